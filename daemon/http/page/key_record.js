// What the record has of one key, in all the forms in which it is counted.
import { fetchDeniedEvents, fetchOldestRefusalMs } from "./api.js";
import { element, identified, nameElement } from "./dom.js";
import { at, between, counted, EMPTY_RECORD, limitInWords, MINUTE_MS, REFUSAL_CAUSES, ruleInWords, whole }
  from "./words.js";

/**
 * @typedef {import("./api.js").Name} Name
 * @typedef {import("./request.js").Round} Round
 * @typedef {import("./api.js").DeniedEvent & {name: Name}} Run Like refusals in minutes that follow each other.
 */

const RECENT_MS = 60 * MINUTE_MS;
const MOST_RUNS = 200;
const SHOWN_RUNS = 3;

/** @param {Run} run */
const kindOf = ({ limiter_id: limiter, name, cause, gate, rule, shadow }) =>
  JSON.stringify([limiter, name.id, cause, gate, rule, shadow]);

/**
 * The latest first.
 * @param {Run[]} parts
 */
function joinRuns(parts) {
  /** @type {Map<string, Run>} */
  const open = new Map();
  const runs = [];
  for (const part of [...parts].sort((a, b) => b.last_ms - a.last_ms)) {
    const later = open.get(kindOf(part));
    if (later && Math.floor(later.first_ms / MINUTE_MS) - Math.floor(part.last_ms / MINUTE_MS) <= 1) {
      later.first_ms = Math.min(later.first_ms, part.first_ms);
      later.requests += part.requests;
    } else {
      open.set(kindOf(part), part);
      runs.push(part);
    }
  }
  return runs.slice(0, MOST_RUNS);
}

export class KeyRecord {
  /** @type {Run[]} */
  runs = [];
  /** @type {Map<string, string>} By the key's id. The last hour is read first, and followed from then on. */
  #recentCursors = new Map();
  /** @type {Map<string, string | null>} Null once all is read. */
  #earlierCursors = new Map();
  #recentMs = 0;
  /** @type {number | null | undefined} */
  #oldestMs;

  /** @type {(round: Round, keys: Name[], nowMs: number) => Promise<void>} */
  async readRecent(round, keys, nowMs) {
    this.#recentMs ||= nowMs - RECENT_MS;
    for (const key of keys) {
      for (let more = true; more; ) {
        const page = await fetchDeniedEvents(round, key, this.#recentCursors.get(key.id) ?? "0", this.#recentMs);
        this.#add(key, page.events);
        this.#recentCursors.set(key.id, page.cursor);
        more = page.more;
      }
    }
  }

  /** @type {(round: Round, keys: Name[]) => Promise<void>} */
  async readEarlier(round, keys) {
    for (const key of keys) {
      while (this.#earlierCursors.get(key.id) !== null) {
        const page = await fetchDeniedEvents(round, key, this.#earlierCursors.get(key.id) ?? "0");
        const earlier = page.events.filter(({ time_ms: time }) => time < this.#recentMs);
        this.#add(key, earlier);
        this.#earlierCursors.set(key.id, page.more && earlier.length === page.events.length ? page.cursor : null);
      }
    }
    this.#oldestMs ??= await fetchOldestRefusalMs(round);
  }

  /**
   * @param {Name} name
   * @param {import("./api.js").DeniedEvent[]} events
   */
  #add(name, events) {
    this.runs = joinRuns([...this.runs, ...events.map((event) => ({ ...event, name }))]);
  }

  /**
   * What the runs leave open.
   * @param {number} nowMs
   */
  describeReach(nowMs) {
    if (this.#oldestMs === undefined) return "Still reading the record from before the last hour.";
    if (this.#oldestMs === null) return EMPTY_RECORD;
    const from = this.runs.length === MOST_RUNS ? this.runs[MOST_RUNS - 1].first_ms : this.#oldestMs;
    const reach = `This covers ${between(nowMs, from, Math.max(from, nowMs - (nowMs % MINUTE_MS)))}.`;
    const none = this.runs.length === 0 ? "None is on record. " : "";
    return `${none}${reach} A refusal takes up to a minute to show, and in a flood not every key is named.`;
  }
}

/** @type {(run: Run, typed: Name, nowMs: number) => Node} */
function runItem(run, typed, nowMs) {
  const { limiter, name, requests, cost, used, limit } = run;
  const usage = used === null || limit === null ? "" : `, with ${whole(used)} of ${limitInWords(limit)} in use`;
  const last = run.cause === "rule" ? "" : ` ${requests > 1 ? "The last" : "It"} cost ${whole(cost)}${usage}.`;
  const what = element(
    "div",
    "",
    element("strong", run.shadow ? "" : "denied", `${counted(requests, "request")} ${REFUSAL_CAUSES[run.cause]}`),
    ...(limiter === null ? [] : [" in ", nameElement({ text: limiter, id: "" })]),
    run.shadow ? ", which let them through as a shadow" : "",
    run.gate === null ? "" : ` (${ruleInWords(run)})`,
    ...(name.id === typed.id ? [] : [", counted as ", nameElement(name)]),
    `.${last}`,
  );
  const when = requests > 1 ? between(nowMs, run.first_ms, run.last_ms) : at(nowMs, run.last_ms);
  return identified(`${kindOf(run)} ${run.first_ms}`, element("li", "", element("div", "", when), what));
}

/**
 * The latest few runs, and the others.
 * @type {(record: KeyRecord, typed: Name, nowMs: number) => [Node[], Node[]]}
 */
export function listRuns({ runs }, typed, nowMs) {
  const items = runs.map((run) => runItem(run, typed, nowMs));
  return [items.slice(0, SHOWN_RUNS), items.slice(SHOWN_RUNS)];
}
