// Who has refused how many requests, when, and of which keys: the overview that comes from the record.
import { fetchOldestRefusalMs } from "./api.js";
import { chart } from "./chart.js";
import { element, find, identified, show } from "./dom.js";
import { filter, filterButton, passesFilter } from "./filter.js";
import { addTo, History, sourceOf } from "./history.js";
import { keyRow } from "./keys.js";
import { Repeater } from "./repeater.js";
import { at, between, counted, duration, EMPTY_RECORD, MINUTE_MS, REFUSAL_CAUSES, ruleInWords, short, whole }
  from "./words.js";

/**
 * @typedef {import("./api.js").RefusalSum} RefusalSum
 * @typedef {{total: RefusalSum, steps: Map<number, number>, causes: Map<string, number>}} Source A limiter or a rule.
 */

/** @type {Record<string, {stepMs: number, steps: number}>} */
const SPANS = {
  hour: { stepMs: MINUTE_MS, steps: 60 },
  day: { stepMs: 30 * MINUTE_MS, steps: 48 },
  week: { stepMs: 180 * MINUTE_MS, steps: 56 },
};
const MOST_SOURCES = 10;
const MOST_KEYS = 20;
const REST_WHILE_READING_MS = 200;

const span = find("span", HTMLSelectElement);

/** @type {Map<string, History>} By the span's name. */
const histories = new Map();
/** @type {Source[]} The worst first. */
let sources = [];
/** @type {number | null} */
let oldestMs = null;
let nowMs = 0;

/** @param {History} history */
function findSources(history) {
  /** @type {Map<string, Source>} */
  const found = new Map();
  for (const sum of history.sums) {
    const source = found.get(sourceOf(sum)) ?? { total: { ...sum }, steps: new Map(), causes: new Map() };
    if (found.has(sourceOf(sum))) addTo(source.total, sum);
    source.steps.set(sum.step, (source.steps.get(sum.step) ?? 0) + sum.requests);
    source.causes.set(REFUSAL_CAUSES[sum.cause], (source.causes.get(REFUSAL_CAUSES[sum.cause]) ?? 0) + sum.requests);
    found.set(sourceOf(sum), source);
  }
  return [...found.values()].sort(
    ({ total: a }, { total: b }) => Number(a.shadow) - Number(b.shadow) || b.requests - a.requests,
  );
}

/** @param {RefusalSum} sum */
const nameOf = (sum) => sum.limiter ?? { text: ruleInWords(sum), id: encodeURIComponent(ruleInWords(sum)) };

/** @type {(source: Source, history: History) => Node} */
function sourceRow({ total, steps, causes }, { fromMs, toMs, stepMs }) {
  const bars = [...steps].map(([step, denied]) => ({
    from: step * stepMs,
    to: (step + 0.85) * stepMs,
    allowed: 0,
    denied,
  }));
  /** @param {number} peak */
  const inWords = (peak) => `${short(peak)} in ${duration(stepMs)}`;
  const trend = chart(bars, { from: fromMs, to: toMs, labels: [`1 ${span.value} ago`, "now"] }, inWords);
  const why = [...causes].map(([cause, requests]) => `${whole(requests)} ${cause}`).join(" · ");
  const shadow = total.shadow ? element("span", "pill", "shadow: let through") : "";
  const made = element(
    "tr",
    "",
    element("td", "", filterButton(nameOf(total)), shadow, element("div", "quiet", why)),
    element("td", total.shadow ? "number" : "number denied", counted(total.requests, "request")),
    element("td", "when", between(nowMs, total.first_ms, total.last_ms)),
    element("td", total.shadow ? "trend shadow" : "trend", trend),
  );
  return identified(sourceOf(total), made);
}

/** @param {History} history */
function describeReach({ isWhole, lost, sinceMs, untilMs }) {
  if (untilMs === 0) return "Still reading the latest refusals, so these figures are too low.";
  if (!isWhole) return `Still reading. Before ${at(nowMs, sinceMs)}, these figures are too low.`;
  if (oldestMs === null) return EMPTY_RECORD;
  const start = lost ? ` Those before ${at(nowMs, oldestMs)} are no longer kept.` : "";
  return `Refusals since ${at(nowMs, untilMs)} are not on record yet.${start}`;
}

/** @type {(passing: Source[], none: string) => void} */
function showKeys(passing, none) {
  const rows = passing.flatMap(({ total }) => {
    const isExact = total.keys.reduce((sum, { requests }) => sum + requests, 0) === total.requests;
    return total.keys.map((of) => ({ ...of, limiter: nameOf(total), shadow: total.shadow, isExact }));
  });
  rows.sort((a, b) => Number(a.shadow) - Number(b.shadow) || b.requests - a.requests);
  /** @param {typeof rows[number]} of */
  const toRow = (of) =>
    keyRow(of, `${of.isExact ? "" : "at least "}${whole(of.requests)}`, `last at ${at(nowMs, of.last_ms)}`);
  show(find("denied", HTMLElement), ...rows.slice(0, MOST_KEYS).map(toRow));
  const unnamed = passing.reduce((sum, { total }) => sum + total.unnamed, 0);
  const flood = unnamed > 0 ? `In a flood, ${counted(unnamed, "request")} went on record without a key.` : "";
  show(find("denied-note", HTMLElement), flood || none);
}

function showHistory() {
  const history = histories.get(span.value);
  if (!history) return;
  const passing = sources.filter(({ total }) => passesFilter(nameOf(total)));
  show(find("refusals", HTMLElement), ...passing.slice(0, MOST_SOURCES).map((source) => sourceRow(source, history)));
  const scope = filter.value.trim() ? " for the limiters that pass the filter" : "";
  const none = passing.length === 0 && history.isWhole && oldestMs !== null ? `None is on record${scope}. ` : "";
  const some = passing.length > MOST_SOURCES ? `The worst ${MOST_SOURCES} of ${whole(passing.length)}. ` : "";
  show(find("refusals-note", HTMLElement), none + some + describeReach(history));
  showKeys(passing, none || (history.isWhole && oldestMs !== null ? "" : describeReach(history)));
}

const reading = new Repeater(
  async (round) => {
    if (document.hidden) return;
    const history = histories.get(span.value) ?? new History(SPANS[span.value], nowMs);
    histories.set(span.value, history);
    await history.read(round);
    if (oldestMs === null || history.lost) oldestMs = await fetchOldestRefusalMs(round);
    sources = findSources(history);
    showHistory();
    return history.isWhole ? undefined : REST_WHILE_READING_MS;
  },
  (sentence) => {
    for (const id of ["refusals-note", "denied-note"]) show(find(id, HTMLElement), `Not known: ${sentence}`);
  },
);

span.addEventListener("change", () => {
  sources = [];
  for (const id of ["refusals", "denied"]) show(find(id, HTMLElement));
  for (const id of ["refusals-note", "denied-note"]) show(find(id, HTMLElement), "Reading…");
  if (nowMs > 0) reading.start();
});
filter.addEventListener("input", showHistory);

/**
 * The record goes by the daemon's clock, so the reading starts with the first status.
 * @param {import("./api.js").Status} status
 */
export function followRefusals({ time_ms: time }) {
  const isFirst = nowMs === 0;
  nowMs = time;
  if (isFirst) reading.start();
}

/** The refused requests of the chosen span, by the limiter's id. It is null while they are not known. */
export function countRefusals() {
  if (!histories.get(span.value)?.isWhole || oldestMs === null) return null;
  /** @type {Map<string | undefined, number>} */
  const counts = new Map();
  for (const { total } of sources) counts.set(total.limiter?.id, (counts.get(total.limiter?.id) ?? 0) + total.requests);
  return counts;
}
