// Turns a limiter's running totals into rates, and draws them.

const SPAN_MS = 120_000;
// Over less time than this, one request more or less would be a spike.
const LEAST_STEP_MS = 500;
const HEIGHT = 100;

/**
 * @typedef {{time: number, allowed: number, denied: number}} Sample
 * @typedef {"allowed" | "denied"} Series
 */

/** @type {(tag: string, attributes: Record<string, string>, ...children: Node[]) => SVGElement} */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export class Traffic {
  /** @type {Sample | undefined} */
  #totals;
  /** @type {Sample[]} Units a second, oldest first. */
  #rates = [];

  /** @param {Sample} totals Its time is the daemon's uptime. */
  add(totals) {
    const before = this.#totals;
    if (before && (totals.time < before.time || totals.allowed < before.allowed || totals.denied < before.denied)) {
      this.#rates = []; // The daemon has restarted.
    } else if (before) {
      if (totals.time - before.time < LEAST_STEP_MS) return;
      /** @param {Series} series */
      const rate = (series) => (1000 * (totals[series] - before[series])) / (totals.time - before.time);
      this.#rates.push({ time: totals.time, allowed: rate("allowed"), denied: rate("denied") });
      this.#rates = this.#rates.filter((sample) => totals.time - sample.time <= SPAN_MS);
    }
    this.#totals = totals;
  }

  /** Undefined until two totals are known. */
  get latest() {
    return this.#rates.at(-1);
  }

  /** @param {number} time */
  isForgottenAt(time) {
    return Math.abs(time - (this.#totals?.time ?? time)) > SPAN_MS;
  }

  /** Both series on one scale, from zero to the higher peak. */
  chart() {
    const peak = Math.max(0, ...this.#rates.flatMap((sample) => [sample.allowed, sample.denied]));
    /** @param {Sample} sample */
    const x = (sample) => (sample.time - (this.#totals?.time ?? 0) + SPAN_MS) / 1000;
    /** @param {Series} series */
    const draw = (series) => {
      if (!this.#rates.some((sample) => sample[series] > 0)) return shape("g", {});
      const line = this.#rates.map((sample) => `${x(sample)},${HEIGHT * (1 - (0.92 * sample[series]) / peak)}`);
      const area = [`${x(this.#rates[0])},${HEIGHT}`, ...line, `${SPAN_MS / 1000},${HEIGHT}`];
      const outline = shape("polyline", { points: line.join(" ") });
      return shape("g", { class: series }, shape("polygon", { points: area.join(" ") }), outline);
    };
    const title = shape("title", {}, document.createTextNode(`Peak: ${Math.round(peak)} units a second`));
    const box = { viewBox: `0 0 ${SPAN_MS / 1000} ${HEIGHT}`, preserveAspectRatio: "none" };
    return shape("svg", { class: "chart", role: "img", ...box }, title, draw("allowed"), draw("denied"));
  }
}
