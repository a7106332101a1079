import { setTimeout as sleep } from "node:timers/promises";
import { Redis, type RedisOptions } from "ioredis";
import { HotkvdError, messageOf, Unavailable } from "./errors.js";

export type Command = [string, ...(string | number)[]];

interface Call {
  commands: Command[];
  stepsLeft: number;
  wasSent: boolean;
}

const RESEND_PAUSE_MS = 20;
const PROBE_PAUSE_MS = 250;
// A daemon locks an address out after ten failed logins in a second, and that would hit its other applications too.
const LOGIN_PAUSE_MS = 5000;
// Longer than a daemon lets a request wait for its store to load.
const SILENCE_MS = 10_000;
// Half of the default REMEMBER time, so that a command that is sent again still finds its receipt.
const INSIST_MS = 30_000;
const MOST_INSISTING = 10_000;
// A timeout is counted in steps, so that a stall of our own event loop uses up only one of them.
const TIMEOUT_STEPS = 4;
const SERVES_NOBODY = /^(NOAUTH|WRONGPASS|DENIED|LOADING)\b/;

/**
 * One connection, whose calls all end within the timeout. It keeps the process alive only while a call is under way.
 *
 * After a timeout the server is "away": calls fail at once, and a PING is tried in the background. Once that is
 * answered it is "returning", and the first reply to a real call makes it "up". Only those two ends are logged.
 */
export class Connection {
  readonly log: (message: string) => void;
  readonly #redis: Redis;
  readonly #address: string;
  readonly #login: string[];
  readonly #timeoutMs: number;
  readonly #insisting = new Set<Promise<unknown>>();
  #state: "up" | "away" | "returning" | "closed" = "up";
  #cause: string | undefined;
  #outage = "";
  #opening: Promise<void> | undefined;

  constructor({ username, password, ...options }: RedisOptions, timeoutMs: number, log: (message: string) => void) {
    this.log = log;
    this.#login = [username ?? "", password ?? ""].filter(Boolean);
    this.#timeoutMs = timeoutMs;
    this.#address = options.path ?? `${String(options.host)}:${String(options.port)}`;
    // ioredis must neither queue nor resend, or it would deliver charges long after their requests were answered.
    this.#redis = new Redis({
      ...options,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      enableReadyCheck: false,
      disableClientInfo: true,
    });
    this.#redis.on("error", (error) => (this.#cause = describe(error)));
    this.#redis.on("connect", () => this.#redis.stream.unref());
  }

  /**
   * Gives the last command's reply. The commands have to be safe to repeat, as they are sent again when the connection
   * is lost. Several go out in one piece, so they can form a transaction.
   */
  send(...commands: Command[]): Promise<unknown> {
    if (!this.#takesCalls()) return Promise.reject(new Unavailable(this.#outage));
    return new Promise((resolve, reject) => {
      const call: Call = { commands, stepsLeft: TIMEOUT_STEPS, wasSent: false };
      const delivery = this.#deliver(call);
      const timer = setInterval(() => {
        if (--call.stepsLeft > 0) return;
        clearInterval(timer);
        this.#goAway(this.#cause ?? `no reply within ${String(this.#timeoutMs)} ms`);
        reject(new Unavailable(this.#outage, call.wasSent));
      }, this.#timeoutMs / TIMEOUT_STEPS);
      void delivery.then(resolve, reject).then(() => {
        clearInterval(timer);
      });
    });
  }

  /** Sends a refund or a settlement, and goes on trying through a short outage. Each try builds the command anew. */
  insist(command: () => Command): Promise<unknown> {
    const end = performance.now() + (this.#insisting.size < MOST_INSISTING ? INSIST_MS : 0);
    const tries = async () => {
      for (;;) {
        try {
          return await this.send(command());
        } catch (error) {
          if (!(error instanceof Unavailable) || this.#state === "closed" || performance.now() > end) throw error;
          await sleep(PROBE_PAUSE_MS);
        }
      }
    };
    const delivery = tries().finally(() => this.#insisting.delete(delivery));
    this.#insisting.add(delivery);
    return delivery;
  }

  async close(): Promise<void> {
    while (this.#insisting.size > 0) await Promise.allSettled(this.#insisting);
    this.#state = "closed";
    this.#outage = "the client is closed";
    if (this.#redis.status !== "end") this.#redis.disconnect();
  }

  #takesCalls(): boolean {
    return this.#state === "up" || this.#state === "returning";
  }

  async #deliver(call: Call): Promise<unknown> {
    while (call.stepsLeft > 0 && this.#takesCalls()) {
      const wasSentBefore = call.wasSent;
      try {
        if (!this.#isOpen()) {
          await this.#open();
          continue;
        }
        call.wasSent = true;
        const reply = await this.#write(call.commands);
        this.#noteReply(call.stepsLeft > 0);
        return reply;
      } catch (error) {
        if (!isReply(error)) {
          await sleep(RESEND_PAUSE_MS);
          continue;
        }
        const message = describe(error);
        if (message.startsWith("CLUSTERDOWN")) {
          // Other partitions may be well, so the server is not away.
          throw new Unavailable(message, wasSentBefore || !message.includes("nothing was applied"));
        }
        // The error of ioredis is left behind, since it holds the command, which may be an AUTH.
        if (isAnswer(error)) throw new HotkvdError(message);
        this.#goAway(message);
        throw new Unavailable(this.#outage, wasSentBefore);
      }
    }
    throw new Unavailable(this.#outage, call.wasSent);
  }

  #isOpen(): boolean {
    return this.#redis.status === "ready" && !this.#opening;
  }

  #open(): Promise<void> {
    return (this.#opening ??= this.#connect().finally(() => (this.#opening = undefined)));
  }

  /** ioredis would log in without waiting, and a wrong password would then show as the next command's NOAUTH. */
  async #connect(): Promise<void> {
    await this.#redis.connect();
    if (this.#login.length === 0) return;
    await this.#redis.call("AUTH", this.#login).catch((error: unknown) => {
      // A server that has no users refuses any login, and serves us all the same.
      if (isAnswer(error)) return;
      this.#redis.stream.destroy();
      throw error;
    });
  }

  async #write(commands: Command[]): Promise<unknown> {
    // The calls of one turn of the event loop share a packet, which spares both sides most of their system calls.
    const { stream } = this.#redis;
    if (stream.writableCorked === 0) {
      stream.cork();
      setImmediate(() => {
        stream.uncork();
      });
    }
    const replies = await Promise.all(commands.map(([name, ...words]) => this.#redis.call(name, words)));
    return replies.at(-1);
  }

  #noteReply(inTime: boolean): void {
    this.#cause = undefined;
    if (this.#state !== "returning" || !inTime) return;
    this.#state = "up";
    this.log(`hotkvd at ${this.#address} is back`);
  }

  #goAway(cause: string): void {
    if (!this.#takesCalls()) return;
    this.#outage = `hotkvd at ${this.#address} is unavailable: ${cause.replace(/\.$/, "")}`;
    const isNews = this.#state === "up";
    this.#state = "away";
    void this.#probe();
    if (isNews) this.log(`${this.#outage}. Until it is back, the libraries limit in this process's memory.`);
  }

  async #probe(): Promise<void> {
    while (this.#state === "away") {
      // A peer that has vanished never closes its end.
      const silence = setTimeout(() => {
        if (this.#redis.status === "ready") this.#redis.stream.destroy();
      }, SILENCE_MS).unref();
      const failure = await this.#ping();
      clearTimeout(silence);
      if (failure === undefined) this.#noteProbe();
      else
        await sleep(/^(WRONGPASS|DENIED)/.test(failure) ? LOGIN_PAUSE_MS : PROBE_PAUSE_MS, undefined, { ref: false });
    }
  }

  #noteProbe(): void {
    this.#cause = undefined;
    if (this.#state === "away") this.#state = "returning";
  }

  /** Gives the reason if the server still serves nobody. */
  async #ping(): Promise<string | undefined> {
    try {
      if (!this.#isOpen()) await this.#open();
      await this.#redis.ping();
    } catch (error) {
      if (!isAnswer(error)) return describe(error);
    }
    return undefined;
  }
}

/** An error from a server that does serve us. */
function isAnswer(error: unknown): boolean {
  return isReply(error) && !SERVES_NOBODY.test(describe(error));
}

function isReply(error: unknown): boolean {
  return error instanceof Error && error.name === "ReplyError";
}

/** A server that lacks a command quotes its arguments, among which are keys and passwords. */
function describe(error: unknown): string {
  return messageOf(error).replace(/, with args beginning with.*/s, "");
}
