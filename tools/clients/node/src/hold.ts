import { setTimeout as sleep } from "node:timers/promises";
import { type Decisions, newId, type Part, toDecisions, toFields, wholeNumber, wordsOf } from "./commands.js";
import type { Command, Connection } from "./connection.js";
import { HotkvdError, messageOf, Unavailable } from "./errors.js";

// Work that ends sooner than this costs no call beyond its HOLD and SETTLE.
const FIRST_RENEWAL_MS = 100;
const LONGEST_PAUSE_MS = 3_600_000;

/** A hold did not fit, so its work was not started. */
export class Denied extends HotkvdError implements Decisions {
  override name = "Denied";
  readonly allowed = false;
  readonly retryAfterMs: number;
  readonly decisions: Decisions["decisions"];

  constructor({ retryAfterMs, decisions }: Decisions) {
    super(
      retryAfterMs < 0 ? "the hold can never fit" : `the hold does not fit, try again in ${String(retryAfterMs)} ms`,
    );
    this.retryAfterMs = retryAfterMs;
    this.decisions = decisions;
  }
}

/** What the work gets. */
export interface Hold {
  readonly decisions: Decisions["decisions"];
  /** Aborts if the hold was lost, as after a long outage, and others have taken its room. */
  readonly signal: AbortSignal;
  /** Says what the work has used so far, for each part in order. A part that is never given is charged its estimate. */
  used: (...units: number[]) => void;
}

export async function runHeld<T>(
  connection: Connection,
  take: (command: Command) => Promise<unknown>,
  parts: Part[],
  ttlMs: number,
  work: (hold: Hold) => T | Promise<T>,
): Promise<T> {
  const id = newId();
  const command: Command = ["RATELIMIT.HOLD", id, wholeNumber("ttlMs", ttlMs, 1), ...wordsOf(parts)];
  let held: Decisions;
  try {
    held = toDecisions(await take(command));
  } catch (error) {
    const nothing = parts.map((part) => ({ ...part, cost: 0 }));
    if (error instanceof Unavailable && error.mayBeApplied) void settle(connection, id, nothing);
    throw error;
  }
  if (!held.allowed) throw new Denied(held);

  const ended = new AbortController();
  const lost = new AbortController();
  const renewals = renew(connection, command, parts, ttlMs, ended.signal, lost);
  let charges = parts;
  const used = (...units: number[]) => {
    if (units.length > parts.length) throw new RangeError("hotkvd: used() got more numbers than the hold has parts");
    for (const number of units) wholeNumber("what was used", number);
    charges = charges.map((part, index) => ({ ...part, cost: units[index] ?? part.cost }));
  };
  try {
    return await work({ decisions: held.decisions, signal: lost.signal, used });
  } finally {
    ended.abort();
    // A renewal that overtook the SETTLE would take the place again.
    await renewals;
    await settle(connection, id, charges);
  }
}

async function renew(
  connection: Connection,
  command: Command,
  parts: Part[],
  ttlMs: number,
  ended: AbortSignal,
  lost: AbortController,
): Promise<void> {
  const pause = (ms: number) => sleep(ms, true, { signal: ended, ref: false }).catch(() => false);
  let lifeMs: number | undefined;
  let pauseMs = Math.min(ttlMs / 3, FIRST_RENEWAL_MS);
  while (await pause(pauseMs)) {
    try {
      const renewal = toDecisions(await connection.send(command));
      if (!renewal.allowed) throw new Denied(renewal);
      lifeMs ??= Math.min(ttlMs, ...(await Promise.all(parts.map((part) => longestHoldMs(connection, part)))));
      pauseMs = Math.min(lifeMs / 3, LONGEST_PAUSE_MS);
    } catch (error) {
      if (!(error instanceof Unavailable)) {
        lost.abort(error);
        return;
      }
      pauseMs = Math.min(pauseMs, FIRST_RENEWAL_MS);
    }
  }
}

/** A limit on concurrency cuts a hold's time down to its window. */
async function longestHoldMs(connection: Connection, { limiter }: Part): Promise<number> {
  const stats = toFields(await connection.send(["RATELIMIT.STATS", limiter]));
  return stats.algo === "concurrency" ? Number(stats.window_ms) : Infinity;
}

/** Never fails, and waits for one try only, so that the caller gets the outcome of its work whatever the server does. */
async function settle(connection: Connection, id: string, charges: Part[]): Promise<void> {
  const command: Command = ["RATELIMIT.SETTLE", id, ...wordsOf(charges)];
  const giveUp = (error: unknown) => {
    const names = charges.map((part) => `${String(part.cost ?? 1)} in ${JSON.stringify(part.limiter)}`).join(", ");
    connection.log(`hotkvd could not settle a hold for ${names}: ${messageOf(error)}`);
  };
  await connection.send(command).catch((error: unknown) => {
    if (error instanceof Unavailable) connection.insist(() => command).catch(giveUp);
    else giveUp(error);
  });
}
