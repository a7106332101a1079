// The sums of all refusals in the last hour, day or week. A full record takes thousands of requests, so this reads the
// latest first, and knows how far it has come.
import { fetchRefusals } from "./api.js";
import { MINUTE_MS } from "./words.js";

/**
 * @typedef {import("./api.js").RefusalSum} RefusalSum
 * @typedef {import("./request.js").Round} Round
 * @typedef {{since: number, until?: number, cursor: string}} Slice
 */

const MOST_REQUESTS = 25;
const MOST_KEYS = 40;

/**
 * Adds the second sum to the first.
 * @type {(sum: RefusalSum, more: RefusalSum) => void}
 */
export function addTo(sum, more) {
  const keys = new Map(sum.keys.map((of) => [of.key.id, of]));
  for (const { key, requests, last_ms: last } of more.keys) {
    const before = keys.get(key.id) ?? { requests: 0, last_ms: 0 };
    keys.set(key.id, { key, requests: before.requests + requests, last_ms: Math.max(before.last_ms, last) });
  }
  sum.keys = [...keys.values()].sort((a, b) => b.requests - a.requests).slice(0, MOST_KEYS);
  sum.requests += more.requests;
  sum.unnamed += more.unnamed;
  sum.first_ms = Math.min(sum.first_ms, more.first_ms);
  sum.last_ms = Math.max(sum.last_ms, more.last_ms);
}

/** @param {RefusalSum} sum */
export const sourceOf = ({ limiter, gate, rule, shadow }) => JSON.stringify([limiter?.id, gate, rule, shadow]);

export class History {
  /** @type {Map<string, RefusalSum>} */
  #sums = new Map();
  /** @type {Slice} It has no end, and is followed for good. */
  #latest;
  /** @type {Slice} Each is twice as long as the one after it. */
  #earlier;
  #steps;
  #nowMs;
  /** Some events of its span were thrown away. */
  lost = false;
  /** It has all events up to this time, or 0 if it has fallen behind. */
  untilMs = 0;

  /**
   * @param {{stepMs: number, steps: number}} span
   * @param {number} nowMs By the daemon's clock.
   */
  constructor({ stepMs, steps }, nowMs) {
    this.stepMs = stepMs;
    this.#steps = steps;
    this.#nowMs = nowMs;
    this.#latest = { since: nowMs - MINUTE_MS, cursor: "0" };
    this.#earlier = this.#sliceBefore(this.#latest.since);
  }

  get toMs() {
    return (Math.floor(this.#nowMs / this.stepMs) + 1) * this.stepMs;
  }

  get fromMs() {
    return this.toMs - (this.#steps + 1) * this.stepMs;
  }

  /** It has all events from this time on. */
  get sinceMs() {
    return Math.max(this.fromMs, Number(this.#earlier.until));
  }

  get isWhole() {
    return this.untilMs > 0 && this.sinceMs === this.fromMs;
  }

  get sums() {
    return [...this.#sums.values()];
  }

  /**
   * Reads on for a little while.
   * @param {Round} round
   */
  async read(round) {
    const most = round.requests + MOST_REQUESTS;
    this.untilMs = 0;
    while (this.untilMs === 0 && round.requests < most) {
      if (await this.#readPage(round, this.#latest)) this.untilMs = this.#nowMs - (this.#nowMs % MINUTE_MS);
    }
    while (!this.isWhole && round.requests < most) {
      if (await this.#readPage(round, this.#earlier)) this.#earlier = this.#sliceBefore(this.#earlier.since);
    }
    for (const [id, { step }] of this.#sums) if (step * this.stepMs < this.fromMs) this.#sums.delete(id);
  }

  /** @param {number} until */
  #sliceBefore(until) {
    return { since: Math.max(this.fromMs, until - Math.max(MINUTE_MS, this.#nowMs - until)), until, cursor: "0" };
  }

  /**
   * True if the slice has no more.
   * @param {Round} round
   * @param {Slice} slice
   */
  async #readPage(round, slice) {
    const page = await fetchRefusals(round, { ...slice, step: this.stepMs });
    for (const sum of page.sums) {
      const id = `${sum.step} ${sum.cause} ${sourceOf(sum)}`;
      const known = this.#sums.get(id);
      if (known) addTo(known, sum);
      else this.#sums.set(id, sum);
    }
    slice.cursor = page.cursor;
    this.lost ||= page.lost;
    this.#nowMs = page.time_ms;
    return !page.more;
  }
}
