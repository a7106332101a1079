// How the options of the two libraries become a client, a name, a policy and a key.
import { createHash } from "node:crypto";
import { Client } from "./client.js";
import type { Algorithm } from "./commands.js";

export interface ServerOptions {
  /** By default the variable HOTKV_URL, or else hotkvd://127.0.0.1:6379. All limiters with one URL share a connection. */
  url?: string | undefined;
  /** In place of `url`, for another timeout, log or socket. */
  client?: Client | undefined;
  /** sliding_window by default. */
  algorithm?: Exclude<Algorithm, "concurrency"> | undefined;
}

export interface Policy {
  limit: number;
  windowMs: number;
  algorithm: Algorithm;
}

export const LONGEST_WINDOW_MS = 36_500 * 86_400_000;
const LONGEST_NAME_BYTES = 200;
const LONGEST_KEY_BYTES = 4096;
const ALGORITHMS = ["sliding_window", "fixed_window", "token_bucket", "leaky_bucket"];

const clientsByUrl = new Map<string | undefined, Client>();

export function clientOf({ url, client }: ServerOptions): Client {
  if (client) {
    if (!(client instanceof Client)) throw new TypeError("hotkvd: `client` must be a Client of the package hotkvd");
    if (url !== undefined) throw new TypeError("hotkvd: give `url` or `client`, and not both");
    return client;
  }
  const address = url ?? process.env.HOTKV_URL;
  const shared = clientsByUrl.get(address) ?? new Client({ url: address });
  clientsByUrl.set(address, shared);
  return shared;
}

export function checkedName(option: string, name: unknown): string {
  // The server takes 256 bytes, and the rest is for our suffixes.
  if (typeof name === "string" && name && Buffer.byteLength(name) <= LONGEST_NAME_BYTES) return name;
  throw new TypeError(
    `hotkvd: \`${option}\` must name the limiter, such as "api", in up to ${String(LONGEST_NAME_BYTES)} bytes. ` +
      "Limits with one name share their counts.",
  );
}

/** Takes the numbers as loosely as the libraries do. One that is no number would turn limiting off there. */
export function policyOf(limit: unknown, windowMs: unknown, algorithm: Algorithm = "sliding_window"): Policy {
  if (Number.isNaN(Number(limit))) throw new TypeError(`hotkvd: a limit must be a number, and is ${String(limit)}`);
  if (!(Number(windowMs) > 0)) throw new TypeError(`hotkvd: a window must be above 0, and is ${String(windowMs)}`);
  if (!ALGORITHMS.includes(algorithm))
    throw new TypeError(`hotkvd: \`algorithm\` must be one of ${ALGORITHMS.join(", ")}`);
  return {
    limit: Math.min(Math.max(Math.floor(Number(limit)), 0), Number.MAX_SAFE_INTEGER),
    windowMs: Math.min(Math.max(Math.round(Number(windowMs)), 1), LONGEST_WINDOW_MS),
    algorithm,
  };
}

/** A visitor may choose the key, and one that the server would refuse must not escape the shared count. */
export function keyOf(key: unknown): string {
  const text = String(key);
  return Buffer.byteLength(text) <= LONGEST_KEY_BYTES
    ? text
    : `sha256:${createHash("sha256").update(text).digest("hex")}`;
}
