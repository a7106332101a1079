// How requests are written and replies are read.
import { randomBytes } from "node:crypto";
import type { Command } from "./connection.js";

export type Algorithm = "sliding_window" | "fixed_window" | "token_bucket" | "leaky_bucket" | "concurrency";

/** One limit that a request has to fit. */
export interface Part {
  limiter: string;
  key: string;
  /** 1 by default. */
  cost?: number | undefined;
}

/** The server's word on one key. An unlimited key has Number.MAX_SAFE_INTEGER as its `limit` and `remaining`. */
export interface Decision {
  allowed: boolean;
  /** The units that are left after the call. */
  remaining: number;
  /** 0 if allowed, and -1 if the request can never fit. */
  retryAfterMs: number;
  limit: number;
  /** The units that were in use before a check, or that are in use after an adjustment. */
  current: number;
  /** The wait until `remaining` next rises. */
  nextMs: number;
  /** The wait until nothing is in use. */
  resetMs: number;
}

/** The server's word on several parts, which are charged all or none. */
export interface Decisions {
  allowed: boolean;
  /** The longest wait among the parts that refuse, or -1 if one of them can never fit. */
  retryAfterMs: number;
  decisions: [Decision, ...Decision[]];
}

const ID_PREFIX = randomBytes(9).toString("base64url");
let idsMade = 0;

/** The server keeps every id for a while, so these are shorter than a UUID. */
export function newId(): string {
  return ID_PREFIX + (idsMade++).toString(36);
}

export function wholeNumber(what: string, value: number, least = 0): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  const bound = least === -Infinity ? "" : ` of at least ${String(least)}`;
  throw new RangeError(`hotkvd: ${what} must be a whole number${bound}, and is ${String(value)}`);
}

/** ioredis would send undefined as an empty key, which all such callers would then share. */
export function target(limiter: string, key: string): [string, string] {
  if (typeof limiter === "string" && (typeof key === "string" || typeof key === "number")) return [limiter, key];
  throw new TypeError("hotkvd: a limiter's name and a key must be strings");
}

export function wordsOf(parts: Part[]): (string | number)[] {
  const words: (string | number)[] = [parts.length];
  for (const { limiter, key, cost = 1 } of parts) {
    words.push(...target(limiter, key), wholeNumber("a cost", cost));
  }
  return words;
}

export function ensureCommand(name: string, limit: number, windowMs: number, algorithm: Algorithm): Command {
  return ["RATELIMIT.ENSURE", name, limit, windowMs, "ALGO", algorithm];
}

export function adjustCommand(limiter: string, key: string, delta: number, id: string, ageMs = 0): Command {
  wholeNumber("a delta", delta, -Infinity);
  return ["RATELIMIT.ADJUST", ...target(limiter, key), delta, "AGE", Math.floor(ageMs), "ID", id];
}

export function toDecision(reply: unknown): Decision {
  const [allowed, remaining, retryAfterMs, limit, current, nextMs, resetMs] = reply as [
    number,
    number,
    number,
    number,
    number,
    number,
    number,
  ];
  return {
    allowed: allowed === 1,
    remaining: Math.min(remaining, Number.MAX_SAFE_INTEGER),
    retryAfterMs,
    limit: Math.min(limit, Number.MAX_SAFE_INTEGER),
    current,
    nextMs,
    resetMs,
  };
}

export function toDecisions(reply: unknown): Decisions {
  const [allowed, retryAfterMs, ...decisions] = reply as [number, number, ...unknown[]];
  return { allowed: allowed === 1, retryAfterMs, decisions: decisions.map(toDecision) as Decisions["decisions"] };
}

/** Reads INFO or STATS, whose names and values alternate. */
export function toFields(reply: unknown): Record<string, unknown> {
  const flat = reply as unknown[];
  const fields: Record<string, unknown> = {};
  for (let index = 0; index < flat.length; index += 2) fields[String(flat[index])] = flat[index + 1];
  return fields;
}
