// What the two libraries' adapters share: a limiter whose policy stands in the application's code.
import type { Client } from "./client.js";
import { adjustCommand, type Decision, ensureCommand, newId, toFields } from "./commands.js";
import { HotkvdError, isNotFound, messageOf, Unavailable } from "./errors.js";
import type { Policy } from "./options.js";

// The default of max_limiters. Beyond it the oldest is forgotten, which costs one more ENSURE if it is used again.
const MOST_LIMITERS = 10_000;
const REFUSED_PAUSE_MS = 1000;
const WINDOW_REFRESH_MS = 5000;
// A complaint is logged again only after this long without it.
const QUIET_MS = 600_000;

const namesByClient = new WeakMap<Client, Names>();

interface Names {
  policies: Map<string, string>;
  limiters: Map<string, Limiter>;
  /** When each was last seen. */
  complaints: Map<string, number>;
}

function namesOf(client: Client): Names {
  const names = namesByClient.get(client) ?? { policies: new Map(), limiters: new Map(), complaints: new Map() };
  namesByClient.set(client, names);
  return names;
}

function remember<T>(byName: Map<string, T>, name: string, value: T): T {
  byName.set(name, value);
  if (byName.size > MOST_LIMITERS) byName.delete(byName.keys().next().value ?? name);
  return value;
}

/** The units in use after an allowed charge. It goes by `remaining`, so that the libraries' subtraction gives that. */
export function usedAfter(decision: Decision, cost: number): number {
  return decision.limit === Number.MAX_SAFE_INTEGER ? decision.current + cost : decision.limit - decision.remaining;
}

/** Logs why the server has not decided, once for each name and cause. Any other error is the caller's, and goes on. */
export function report(
  client: Client,
  name: string,
  error: unknown,
  what = "is limited in this process's memory",
): void {
  if (!(error instanceof HotkvdError)) throw error;
  // The connection logs an outage once for all limiters.
  if (error instanceof Unavailable && !error.message.startsWith("CLUSTERDOWN")) return;
  // The first words name the cause, and the later ones may vary.
  const complaint = `${name} ${what} ${error.message.split(" ", 3).join(" ")}`;
  const { complaints } = namesOf(client);
  const lastSeen = complaints.get(complaint) ?? -Infinity;
  if (remember(complaints, complaint, performance.now()) - lastSeen < QUIET_MS) return;
  client.connection.log(`hotkvd: ${JSON.stringify(name)} ${what}: ${error.message}`);
}

export class Limiter {
  readonly client: Client;
  readonly name: string;
  #policy: Policy;
  /** The server's, which is another if an operator has taken the limiter over. */
  #windowMs: number;
  #windowReadAt = performance.now();
  #ensured: Promise<void> | undefined;
  #refusedAt = -Infinity;

  /** Throws if the process uses the name for another policy, since the two would overwrite each other's. */
  static reserve(client: Client, name: string, policy: Policy): void {
    const { policies } = namesOf(client);
    const text = JSON.stringify(policy);
    if ((policies.get(name) ?? text) !== text) {
      throw new TypeError(
        `hotkvd: two different limits are both named ${JSON.stringify(name)}. Give each its own name.`,
      );
    }
    remember(policies, name, text);
  }

  /**
   * The process's limiter of that name, which gets this policy. Only a fixed window can have a limit of 0, and a limiter
   * cannot change its algorithm. So that limit has a limiter of its own, as has each one that a function gives.
   */
  static of(client: Client, name: string, policy: Policy, isOneOfMany = false): Limiter {
    const fullName = isOneOfMany || policy.limit === 0 ? `${name}:${String(policy.limit)}` : name;
    const { limiters } = namesOf(client);
    const limiter = limiters.get(fullName) ?? remember(limiters, fullName, new Limiter(client, fullName, policy));
    if (limiter.#policy.limit !== policy.limit || limiter.#policy.windowMs !== policy.windowMs) limiter.#define(policy);
    return limiter;
  }

  private constructor(client: Client, name: string, policy: Policy) {
    this.client = client;
    this.name = name;
    this.#policy = policy;
    this.#windowMs = policy.windowMs;
    this.#define(policy);
  }

  get policy(): Policy {
    return this.#policy;
  }

  get windowMs(): number {
    return this.#windowMs;
  }

  /** Makes a call that names this limiter, and makes the limiter again if it has gone. */
  async run<T>(call: () => Promise<T>): Promise<T> {
    const ensured = this.#ensured ?? this.#ensure();
    await ensured;
    try {
      return await call();
    } catch (error) {
      if (!isNotFound(error) || performance.now() - this.#refusedAt < REFUSED_PAUSE_MS) throw error;
      await (this.#ensured !== ensured && this.#ensured ? this.#ensured : this.#ensure());
      return call();
    }
  }

  /** Brings `windowMs` up to date in the background, now and then. A decision does not say what the window is. */
  watchWindow(): void {
    if (performance.now() - this.#windowReadAt < WINDOW_REFRESH_MS) return;
    this.#windowReadAt = performance.now();
    this.client.connection.send(["RATELIMIT.STATS", this.name]).then(
      (stats) => (this.#windowMs = Number(toFields(stats).window_ms)),
      () => undefined,
    );
  }

  /** Gives back a charge whose reply came at that time of performance.now(). */
  refund(key: string, cost: number, chargedAt: number): void {
    const id = newId();
    this.client.connection
      .insist(() => adjustCommand(this.name, key, -cost, id, performance.now() - chargedAt))
      .catch((error: unknown) => {
        if (!isNotFound(error)) this.report(error);
      });
  }

  /** Gives back what the check with this id has charged, if it has reached the server in spite of its error. */
  refundIfApplied(key: string, cost: number, id: string, error: unknown): void {
    if (error instanceof Unavailable && error.mayBeApplied) this.refundIfCharged(key, cost, id);
  }

  refundIfCharged(key: string, cost: number, id: string, chargedAt?: number): void {
    // This fails if the check has left a receipt. If not, its own receipt stops a check that is still on its way.
    this.client.connection
      .insist(() => ["RATELIMIT.SETTLE", id, 1, this.name, key, 0])
      .catch((refusal: unknown) => {
        if (!messageOf(refusal).startsWith("ERR id was already used")) return;
        this.refund(key, cost, chargedAt ?? performance.now());
      });
  }

  report(error: unknown, what?: string): void {
    report(this.client, this.name, error, what);
  }

  /** The last ENSURE wins, so it is sent now. At its first request an old process would undo a newer one's limit. */
  #define(policy: Policy): void {
    this.#policy = policy;
    this.#windowMs = policy.windowMs;
    this.#ensure().catch((error: unknown) => {
      this.report(error);
    });
  }

  #ensure(): Promise<void> {
    const { limit, windowMs, algorithm } = this.#policy;
    const command = ensureCommand(this.name, limit, windowMs, limit ? algorithm : "fixed_window");
    return (this.#ensured = this.client.connection.send(command).then(
      (info) => {
        this.#windowMs = Number(toFields(info).window_ms);
      },
      (error: unknown) => {
        if (error instanceof Unavailable) {
          this.#ensured = undefined;
          throw error;
        }
        // A limiter of that name may be there all the same, and its shared count is better than none.
        this.#refusedAt = performance.now();
        this.report(error, "could not be given its policy");
      },
    ));
  }
}
