// A limiter for rate-limiter-flexible with its counts in hotkvd.
import { setTimeout as sleep } from "node:timers/promises";
import { RateLimiterMemory, RateLimiterRes } from "rate-limiter-flexible";
import { type Decision, type Decisions, newId, toFields, wholeNumber } from "./commands.js";
import type { Command } from "./connection.js";
import { HotkvdError } from "./errors.js";
import { Limiter, usedAfter } from "./limiter.js";
import {
  checkedName,
  clientOf,
  keyOf,
  LONGEST_WINDOW_MS,
  type Policy,
  policyOf,
  type ServerOptions,
} from "./options.js";

type Key = string | number;
/** The library's Redis store also takes digits as text. */
type Points = number | string;
type CallOptions = Record<string, unknown>;
type MemoryOptions = ConstructorParameters<typeof RateLimiterMemory>[0];
type Insurance = Pick<RateLimiterMemory, "consume" | "penalty" | "reward" | "get" | "set" | "block" | "delete">;

export interface RateLimiterHotkvdOptions extends MemoryOptions, ServerOptions {
  /** The limiter's name in hotkvd. */
  keyPrefix: string;
}

// An application may not ban a key. So a block is a debt in a second limiter, a bucket that drains one unit in each
// millisecond. A key in debt is refused even a cost of 0, and is told to wait for exactly the rest of its block.
const BLOCKS: Policy = { limit: 1, windowMs: 1, algorithm: "leaky_bucket" };
const UNSUPPORTED = ["blockOnConsumed", "inMemoryBlockDuration"];

/** It extends RateLimiterMemory because the library's wrappers take only its own classes. */
export class RateLimiterHotkvd extends RateLimiterMemory {
  /** Decides while the server cannot. */
  readonly insuranceLimiter: Insurance;
  readonly #algorithm: Policy["algorithm"] | undefined;
  #limiter: Limiter;
  readonly #blocks: Limiter;

  constructor(options: RateLimiterHotkvdOptions) {
    super(options);
    const name = checkedName("keyPrefix", options.keyPrefix);
    const unsupported = UNSUPPORTED.find((option) => (options as unknown as CallOptions)[option]);
    if (unsupported) throw new TypeError(`hotkvd: \`${unsupported}\` is not supported. Use \`blockDuration\`.`);
    const client = clientOf(options);
    this.#algorithm = options.algorithm;
    Limiter.reserve(client, name, this.#policy());
    this.#limiter = Limiter.of(client, name, this.#policy());
    this.#blocks = Limiter.of(client, `${name}:blocks`, BLOCKS);
    this.insuranceLimiter = options.insuranceLimiter ?? new RateLimiterMemory(options);
  }

  override async consume(key: Key, points: Points = 1, options: CallOptions = {}): Promise<RateLimiterRes> {
    const cost = wholeNumber("points", Number(points));
    const serverKey = keyOf(key);
    const limiter = this.#current(options);
    const id = newId();
    const parts = [
      { limiter: limiter.name, key: serverKey, cost },
      { limiter: this.#blocks.name, key: serverKey, cost: 0 },
    ];
    let verdict: Decisions;
    try {
      verdict = await this.#run(() => limiter.client.checkAll(parts, { id }));
    } catch (error) {
      limiter.report(error);
      return this.insuranceLimiter.consume(key, cost, options).catch((refusal: unknown) => {
        limiter.refundIfApplied(serverKey, cost, id, error);
        throw refusal;
      });
    }
    const [decision, block] = verdict.decisions;
    if (verdict.allowed) return this.#paced(resultOf(decision, usedAfter(decision, cost), cost));

    let waitMs = verdict.retryAfterMs < 0 ? limiter.windowMs : verdict.retryAfterMs;
    // A key with a limit of 0 has not gone over it, and is to be free as soon as the operator says so.
    if (this.blockDuration > 0 && block?.allowed && decision.limit > 0) {
      waitMs = await this.#block(serverKey, this.blockDuration * 1000).catch((error: unknown) => {
        limiter.report(error, "could not block a key");
        return waitMs;
      });
    }
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- The library's callers tell a refusal by its class.
    throw this.#refusal(decision, waitMs, cost);
  }

  override penalty(key: Key, points: Points = 1, options: CallOptions = {}): Promise<RateLimiterRes> {
    const units = Number(points);
    return this.#adjust(key, units, options, () => this.insuranceLimiter.penalty(key, units, options));
  }

  override reward(key: Key, points: Points = 1, options: CallOptions = {}): Promise<RateLimiterRes> {
    const units = Number(points);
    return this.#adjust(key, -units, options, () => this.insuranceLimiter.reward(key, units, options));
  }

  override get(key: Key, options: CallOptions = {}): Promise<RateLimiterRes | null> {
    return this.#insured(
      async () => {
        const [decision, blockMs] = await this.#read(keyOf(key));
        // Logins are guarded by `consumedPoints > points`, and the server does not count a refusal. So a key reads as
        // over once it would be refused, unless that refusal is still to start a block.
        const isToBeBlocked = this.blockDuration > 0 && decision.limit > 0 && decision.bannedMs === 0;
        if (blockMs === 0 && (decision.allowed || isToBeBlocked)) {
          return decision.current === 0 ? null : resultOf(decision, decision.current, 0);
        }
        const waitMs = decision.retryAfterMs < 0 ? this.#limiter.windowMs : decision.retryAfterMs;
        return this.#refusal(decision, Math.max(blockMs, waitMs), 0);
      },
      () => this.insuranceLimiter.get(key, options),
    );
  }

  override async set(key: Key, points: Points, seconds?: number, options: CallOptions = {}): Promise<RateLimiterRes> {
    const units = wholeNumber("points", Number(points));
    const duration = seconds ?? this.duration;
    if (units > this.points) return this.block(key, duration, options);
    const { name } = this.#current({ customDuration: duration });
    const serverKey = keyOf(key);
    return this.#insured(
      async () => {
        await this.#transact(...setCommands(name, serverKey, units), ["RATELIMIT.RESET", this.#blocks.name, serverKey]);
        return new RateLimiterRes(0, shown(this.#limiter.windowMs), units, false);
      },
      () => this.insuranceLimiter.set(key, units, duration, options),
    );
  }

  override async block(key: Key, seconds: number, options: CallOptions = {}): Promise<RateLimiterRes> {
    if (!(seconds >= 0))
      throw new RangeError(`hotkvd: a block must last 0 seconds or more, and not ${String(seconds)}`);
    return this.#insured(
      async () => new RateLimiterRes(0, shown(await this.#block(keyOf(key), seconds * 1000)), this.points + 1, false),
      () => this.insuranceLimiter.block(key, seconds, options),
    );
  }

  override async delete(key: Key, options: CallOptions = {}): Promise<boolean> {
    const serverKey = keyOf(key);
    return this.#insured(
      async () => {
        const [decision, blockMs] = await this.#read(serverKey);
        const reset = ({ name }: Limiter): Command => ["RATELIMIT.RESET", name, serverKey];
        await this.#transact(reset(this.#limiter), reset(this.#blocks));
        return decision.current > 0 || blockMs > 0;
      },
      () => this.insuranceLimiter.delete(key, options),
    );
  }

  #policy(): Policy {
    return policyOf(this.points, this.duration === 0 ? LONGEST_WINDOW_MS : this.duration * 1000, this.#algorithm);
  }

  /** The library lets a program assign to `points` and `duration`. */
  #current({ customDuration = this.duration }: CallOptions): Limiter {
    if (customDuration !== this.duration) {
      throw new RangeError("hotkvd: a key cannot have a duration of its own. Use a second limiter, or block().");
    }
    const policy = this.#policy();
    const { client, policy: former } = this.#limiter;
    if (policy.limit !== former.limit || policy.windowMs !== former.windowMs) {
      this.#limiter = Limiter.of(client, this.keyPrefix, policy);
    }
    return this.#limiter;
  }

  #run<T>(call: () => Promise<T>): Promise<T> {
    // The limiter of blocks is mostly empty, and so the likelier one to have gone.
    return this.#limiter.run(() => this.#blocks.run(call));
  }

  async #insured<T>(call: () => Promise<T>, fallback: () => Promise<T>): Promise<T> {
    this.#current({});
    return call().catch((error: unknown) => {
      this.#limiter.report(error);
      return fallback();
    });
  }

  async #adjust(
    key: Key,
    delta: number,
    options: CallOptions,
    fallback: () => Promise<RateLimiterRes>,
  ): Promise<RateLimiterRes> {
    const { client, name } = this.#current(options);
    wholeNumber("points", delta, -Infinity);
    return this.#insured(async () => {
      const decision = await this.#limiter.run(() => client.adjust(name, keyOf(key), delta));
      return resultOf(decision, decision.current, delta);
    }, fallback);
  }

  /** The key's state, and the rest of its block. */
  async #read(key: string): Promise<[Decision & { bannedMs: number }, number]> {
    const { client, name } = this.#limiter;
    const readBlock = () => client.connection.send(["RATELIMIT.INFO", this.#blocks.name, key, "COST", 0]);
    const [decision, block] = await this.#run(() => Promise.all([client.peek(name, key), readBlock()]));
    return [decision, Number(toFields(block).retry_after_ms)];
  }

  /** Gives the wait until the key is let in again. */
  async #block(key: string, ms: number): Promise<number> {
    const { client, name, policy } = this.#limiter;
    const blockMs = ms === 0 ? LONGEST_WINDOW_MS : Math.min(Math.ceil(ms), LONGEST_WINDOW_MS);
    const commands = setCommands(this.#blocks.name, key, blockMs + BLOCKS.limit);
    // In the library a key starts afresh after its block. That must not lift an operator's ban, or renew their quota.
    const info = toFields(await this.#limiter.run(() => client.connection.send(["RATELIMIT.INFO", name])));
    const startsAfresh = info.window_ms === policy.windowMs && info.ban === null;
    if (startsAfresh) commands.push(["RATELIMIT.RESET", name, key]);
    await this.#transact(...commands);
    return startsAfresh ? blockMs : Math.max(blockMs, (await client.peek(name, key)).retryAfterMs);
  }

  #transact(...commands: Command[]): Promise<void> {
    return this.#run(async () => {
      const replies = await this.#limiter.client.connection.send(["MULTI"], ...commands, ["EXEC"]);
      const failure = (replies as unknown[]).find((reply) => reply instanceof Error);
      if (failure) throw new HotkvdError(failure.message);
    });
  }

  #refusal({ limit, current }: Decision, waitMs: number, cost: number): RateLimiterRes {
    return new RateLimiterRes(0, shown(waitMs), Math.max(current + cost, limit + 1, this.points + 1), false);
  }

  /** With execEvenly, the points that are left share the time that is left, as in the library's own stores. */
  async #paced(result: RateLimiterRes): Promise<RateLimiterRes> {
    const { remainingPoints, msBeforeNext, consumedPoints, isFirstInDuration } = result;
    if (!this.execEvenly || isFirstInDuration || msBeforeNext <= 0) return result;
    const shareMs = Math.ceil(msBeforeNext / (remainingPoints + 2));
    const delayMs = shareMs < this.execEvenlyMinDelayMs ? consumedPoints * this.execEvenlyMinDelayMs : shareMs;
    await sleep(delayMs);
    return new RateLimiterRes(remainingPoints, Math.max(msBeforeNext - delayMs, 0), consumedPoints, false);
  }
}

/** These are safe to repeat as they are. With an id, a repeat would reset the key and then skip the charge. */
function setCommands(name: string, key: string, units: number): Command[] {
  return [
    ["RATELIMIT.RESET", name, key],
    ["RATELIMIT.ADJUST", name, key, units],
  ];
}

function resultOf(decision: Decision, consumed: number, cost: number): RateLimiterRes {
  return new RateLimiterRes(decision.remaining, shown(decision.nextMs), consumed, consumed === cost);
}

/** The library writes "never" as -1. */
function shown(waitMs: number): number {
  return waitMs > LONGEST_WINDOW_MS / 2 ? -1 : waitMs;
}
