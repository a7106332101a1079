// Turns a limiter's running totals into rates.
import { chart } from "./chart.js";
import { short } from "./words.js";

const SPAN_MS = 120_000;
// Over less time than this, one request more or less would be a spike.
const LEAST_STEP_MS = 500;
// After a longer one, as when a filter has hidden the limiter, nobody knows when its traffic came.
const MOST_STEP_MS = 3000;

/** @typedef {{time: number, allowed: number, denied: number}} Totals Its time is the daemon's uptime. */

export class Traffic {
  /** @type {Totals | undefined} */
  #totals;
  /** @type {import("./chart.js").Bar[]} Units a second, oldest first. */
  #rates = [];

  /** @param {Totals} totals */
  add(totals) {
    const before = this.#totals ?? totals;
    const stepMs = totals.time - before.time;
    if (stepMs < 0 || totals.allowed < before.allowed || totals.denied < before.denied) {
      this.#rates = []; // The daemon has restarted.
    } else if (stepMs < LEAST_STEP_MS) {
      totals = before;
    } else if (stepMs <= MOST_STEP_MS) {
      /** @param {"allowed" | "denied"} series */
      const rate = (series) => (1000 * (totals[series] - before[series])) / stepMs;
      this.#rates.push({ from: before.time, to: totals.time, allowed: rate("allowed"), denied: rate("denied") });
    }
    this.#rates = this.#rates.filter(({ to }) => totals.time - to < SPAN_MS);
    this.#totals = totals;
  }

  /** Undefined until two totals in a row are known. */
  get latest() {
    const last = this.#rates.at(-1);
    return last?.to === this.#totals?.time ? last : undefined;
  }

  /** @param {number} time */
  isForgottenAt(time) {
    return Math.abs(time - (this.#totals?.time ?? time)) > SPAN_MS;
  }

  chart() {
    const to = this.#totals?.time ?? 0;
    return chart(this.#rates, { from: to - SPAN_MS, to, labels: ["2 min ago", "now"] }, (peak) => `${short(peak)}/s`);
  }
}
