import { type ClientRateLimitInfo, MemoryStore, type Options, type Store } from "express-rate-limit";
import type { Client } from "./client.js";
import { type Algorithm, type Decision, newId } from "./commands.js";
import { Limiter, report, usedAfter } from "./limiter.js";
import { keyOf, type Policy, policyOf } from "./options.js";

/** What became of one request, in the library's terms: it is refused if `totalHits` is above `limit`. */
export interface Verdict extends ClientRateLimitInfo {
  key: string;
  limit: number;
  windowMs: number;
  /** Gives back what this request was charged, wherever that was, and nothing if it was not charged. */
  refund: () => void;
}

// The library's memory store forgets everything at once if its timer is set any longer.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class HotkvdStore implements Store {
  readonly #client: Client;
  readonly #name: string;
  readonly #settings: Options;
  readonly #policy: Policy;
  /** None if the limit is a function. */
  readonly #onlyLimiter: Limiter | undefined;
  readonly #memory = new MemoryStore();
  readonly #announced: Verdict[] = [];
  #lastCounted: Promise<unknown> = Promise.resolve();

  constructor(client: Client, name: string, settings: Options, algorithm: Algorithm | undefined) {
    const isFunction = typeof settings.limit === "function";
    this.#client = client;
    this.#name = name;
    this.#settings = settings;
    this.#policy = policyOf(isFunction ? 0 : settings.limit, settings.windowMs, algorithm);
    Limiter.reserve(client, name, this.#policy);
    this.#onlyLimiter = isFunction ? undefined : Limiter.of(client, name, this.#policy);
    this.#memory.init({ ...settings, windowMs: Math.min(this.#policy.windowMs, LONGEST_TIMER_MS) });
  }

  async charge(key: string, limit: number): Promise<Verdict> {
    const { windowMs, algorithm } = this.#policy;
    const limiter =
      this.#onlyLimiter ?? Limiter.of(this.#client, this.#name, policyOf(limit, windowMs, algorithm), true);
    const serverKey = keyOf(key);
    const id = newId();
    let decision: Decision;
    try {
      decision = await limiter.run(() => this.#client.check(limiter.name, serverKey, { id }));
    } catch (error) {
      report(this.#client, this.#name, error);
      return this.#chargeMemory(key, limiter.policy, () => {
        limiter.refundIfApplied(serverKey, 1, id, error);
      });
    }
    if (this.#settings.standardHeaders) limiter.watchWindow();
    const chargedAt = performance.now();
    return {
      key,
      limit: decision.limit,
      windowMs: limiter.windowMs,
      totalHits: decision.allowed ? usedAfter(decision, 1) : decision.limit + 1,
      resetTime: after(waitOf(decision, limiter.windowMs)),
      refund: () => {
        if (!decision.allowed) return;
        // A shadow also allows what does not fit, and charges nothing for it. A repeat can look just the same.
        const hasFitted = decision.remaining > 0 || decision.current + 1 === decision.limit;
        if (hasFitted) limiter.refund(serverKey, 1, chargedAt);
        else limiter.refundIfCharged(serverKey, 1, id, chargedAt);
      },
    };
  }

  /**
   * The library calls `increment` as soon as it has awaited the key, so the calls come in the order of the keys. That
   * is how a request that is already charged gets its own verdict.
   */
  announce(verdict: Verdict): string {
    this.#announced.push(verdict);
    return verdict.key;
  }

  increment(): ClientRateLimitInfo {
    return this.#announced.shift() as Verdict;
  }

  /** A key does not say which request is meant, so refunds go through the verdict. */
  decrement(): never {
    throw new Error("hotkvd: the library was not to refund");
  }

  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    try {
      const decisions = await this.#inEachLimiter((name) => this.#client.peek(name, keyOf(key)));
      const [fullest] = decisions.sort((a, b) => b.current - a.current);
      return fullest?.current ? { totalHits: fullest.current, resetTime: after(fullest.nextMs) } : undefined;
    } catch (error) {
      report(this.#client, this.#name, error);
      return this.#memory.get(key);
    }
  }

  async resetKey(key: string): Promise<void> {
    await this.#memory.resetKey(key);
    await this.#inEachLimiter((name) => this.#client.reset(name, keyOf(key))).catch((error: unknown) => {
      report(this.#client, this.#name, error, "could not reset a key");
    });
  }

  async #inEachLimiter<T>(call: (name: string) => Promise<T>): Promise<T[]> {
    const only = this.#onlyLimiter;
    if (only) return [await only.run(() => call(only.name))];
    // Other processes may have met values that this one has not.
    const names = (await this.#client.connection.send(["RATELIMIT.LIST"])) as string[];
    const isOurs = (name: string) => name.startsWith(this.#name) && /^:\d+$/.test(name.slice(this.#name.length));
    return Promise.all(names.filter(isOurs).map(call));
  }

  async #chargeMemory(key: string, { limit, windowMs }: Policy, refundLateCharge: () => void): Promise<Verdict> {
    // Older versions hand out the store's own record, so each hit is read before the next is counted.
    const counted = this.#lastCounted.then(async () => ({ ...(await this.#memory.increment(key)) }));
    this.#lastCounted = counted;
    const { totalHits, resetTime = after(windowMs) } = await counted;
    const endsAt = resetTime.getTime();
    if (totalHits > limit) refundLateCharge();
    const refund = () => {
      if (totalHits <= limit) refundLateCharge();
      if (Date.now() < endsAt) void this.#memory.decrement(key);
    };
    return { key, limit, windowMs, totalHits, resetTime: new Date(endsAt), refund };
  }
}

function after(ms: number): Date {
  return new Date(Date.now() + ms);
}

function waitOf({ allowed, nextMs, retryAfterMs }: Decision, windowMs: number): number {
  if (allowed) return nextMs;
  return retryAfterMs < 0 ? windowMs : retryAfterMs;
}
