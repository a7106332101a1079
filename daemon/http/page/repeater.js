// Keeps a part of the page up to date.
import { Refusal } from "./request.js";

const LEAST_REST_MS = 1000;
// A request takes the daemon about a millisecond, so a search through millions of keys earns it a longer rest.
const REST_PER_REQUEST_MS = 50;

/** @typedef {import("./request.js").Round} Round */

export class Repeater {
  #job;
  #showFailure;
  #latest = new AbortController();
  #timer = 0;

  /**
   * @param {(round: Round) => Promise<number | void>} job It may say how long to rest.
   * @param {(sentence: string) => void} showFailure The sentence starts in lower case.
   */
  constructor(job, showFailure) {
    this.#job = job;
    this.#showFailure = showFailure;
  }

  /** Runs the job now. An earlier round gets no more answers, so they cannot overtake each other. */
  async start() {
    this.stop();
    this.#latest = new AbortController();
    const round = { signal: this.#latest.signal, requests: 0 };
    let restMs = LEAST_REST_MS;
    try {
      restMs = (await this.#job(round)) ?? Math.max(restMs, round.requests * REST_PER_REQUEST_MS);
    } catch (error) {
      if (round.signal.aborted) return;
      const cause = error instanceof Error ? error.message : String(error);
      if (error instanceof Refusal) return this.#showFailure(`${cause}.`);
      this.#showFailure(`${cause}. Trying again every second.`);
    }
    if (!round.signal.aborted) this.#timer = setTimeout(() => this.start(), restMs);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#latest.abort();
  }
}
