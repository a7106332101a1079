import type { RedisOptions } from "ioredis";
import { parseAddress } from "./address.js";
import {
  adjustCommand,
  type Algorithm,
  type Decision,
  type Decisions,
  ensureCommand,
  newId,
  type Part,
  target,
  toDecision,
  toDecisions,
  toFields,
  wholeNumber,
  wordsOf,
} from "./commands.js";
import { type Command, Connection } from "./connection.js";
import { isNotFound } from "./errors.js";
import { type Hold, runHeld } from "./hold.js";

export interface ClientOptions {
  /** By default the variable HOTKV_URL, or else hotkvd://127.0.0.1:6379. */
  url?: string | undefined;
  /** For a whole call, with its reconnections and repeats. 1,000 by default. */
  timeoutMs?: number | undefined;
  /** Gets a line when the server goes away or comes back, and the like. console.warn by default. */
  log?: ((message: string) => void) | undefined;
  /** Settings of ioredis that go over those of the URL. */
  socket?: Pick<RedisOptions, "path" | "tls" | "username" | "password" | "family"> | undefined;
}

export interface ChargeOptions {
  /** Makes your own repeats of a call count once. By default each call has a new one. */
  id?: string | undefined;
}

/** Connects at its first call. A call rejects with a HotkvdError if the server refuses it or does not answer in time. */
export class Client {
  /** @internal */
  readonly connection: Connection;
  readonly #ensures = new Map<string, Command>();

  constructor(options: ClientOptions | string = {}) {
    const given = typeof options === "string" ? { url: options } : options;
    const { url = process.env.HOTKV_URL ?? "hotkvd://127.0.0.1", timeoutMs = 1000, socket, log } = given;
    const warn = (message: string) => {
      console.warn(message);
    };
    const address = { ...parseAddress(url), ...socket };
    this.connection = new Connection(address, wholeNumber("timeoutMs", timeoutMs, 1), log ?? warn);
  }

  /**
   * Makes the limiter or sets its policy, unless an operator has taken it over. Gives the policy that now holds. A later
   * call that finds the limiter gone, as after an idle day, makes it again.
   */
  async ensure(
    name: string,
    limit: number,
    windowMs: number,
    algorithm: Algorithm = "sliding_window",
  ): Promise<{ limit: number; windowMs: number; algorithm: string; owner: string }> {
    const command = ensureCommand(name, limit, windowMs, algorithm);
    this.#ensures.set(name, command);
    const info = toFields(await this.connection.send(command));
    return {
      limit: Number(info.limit),
      windowMs: Number(info.window_ms),
      algorithm: String(info.algo),
      owner: String(info.owner),
    };
  }

  /** Charges the key if the cost fits. */
  async check(limiter: string, key: string, options: ChargeOptions & Pick<Part, "cost"> = {}): Promise<Decision> {
    return (await this.checkAll([{ limiter, key, cost: options.cost }], options)).decisions[0];
  }

  /** Charges all of the parts, or none. */
  async checkAll(parts: Part[], { id = newId() }: ChargeOptions = {}): Promise<Decisions> {
    return toDecisions(await this.#send(parts, ["RATELIMIT.CHECKALL", ...wordsOf(parts), "ID", id]));
  }

  /** Charges more without asking, or with a negative delta gives back what was charged `ageMs` ago. */
  async adjust(
    limiter: string,
    key: string,
    delta: number,
    { id = newId(), ageMs }: ChargeOptions & { ageMs?: number | undefined } = {},
  ): Promise<Decision> {
    return toDecision(await this.#send([{ limiter }], adjustCommand(limiter, key, delta, id, ageMs)));
  }

  /** Tells whether a cost of 1 would fit, and charges nothing. */
  async peek(limiter: string, key: string): Promise<Decision & { bannedMs: number }> {
    const info = toFields(await this.#send([{ limiter }], ["RATELIMIT.INFO", ...target(limiter, key)]));
    const names = ["allowed", "remaining", "retry_after_ms", "limit", "current", "next_ms", "reset_ms"];
    return { ...toDecision(names.map((name) => info[name])), bannedMs: Number(info.banned_ms) };
  }

  /** Forgets the key's usage, ends its holds and lifts its ban. */
  async reset(limiter: string, key: string): Promise<void> {
    await this.#send([{ limiter }], ["RATELIMIT.RESET", ...target(limiter, key)]);
  }

  /**
   * Sets the parts' costs aside, renews them while the work runs, and settles them however it ends. Rejects with Denied
   * if they do not fit. If this process dies, the hold lapses after `ttlMs`.
   */
  hold<T>(parts: Part | Part[], work: (hold: Hold) => T | Promise<T>, { ttlMs = 30_000 } = {}): Promise<T> {
    const all = [parts].flat();
    return runHeld(this.connection, (command) => this.#send(all, command), all, ttlMs, work);
  }

  /** Waits for refunds and settlements that are still owed. A process need not call it in order to end. */
  close(): Promise<void> {
    return this.connection.close();
  }

  #send(parts: Pick<Part, "limiter">[], command: Command): Promise<unknown> {
    return this.connection.send(command).catch((error: unknown) => {
      const ensures = parts.map(({ limiter }) => this.#ensures.get(limiter)).filter((ensure) => ensure !== undefined);
      if (ensures.length === 0 || !isNotFound(error)) throw error;
      return this.connection.send(...ensures, command);
    });
  }
}
