// Looks one key up in the record and in all limiters, whatever the filter, and offers the keys that are similar to it.
import { fetchLookUp, fetchReport, fetchSimilarKeys, nameOfText } from "./api.js";
import { element, find, identified, keyButton, show } from "./dom.js";
import { KeyRecord, listRuns } from "./key_record.js";
import { Repeater } from "./repeater.js";
import { describe } from "./verdict.js";
import { MINUTE_MS, whole } from "./words.js";

/**
 * @typedef {import("./api.js").LookUp} LookUp
 * @typedef {import("./api.js").Name} Name
 * @typedef {import("./api.js").Report} Report
 * @typedef {import("./request.js").Round} Round
 */

const MOST_SIMILAR_KEYS = 10;
const DAY_MS = 24 * 60 * MINUTE_MS;

const keyInput = find("lookup-key", HTMLInputElement);
const costInput = find("lookup-cost", HTMLInputElement);
const answerPart = find("answer", HTMLElement);
const verdict = find("verdict", HTMLElement);
const similar = find("similar", HTMLElement);
const reports = find("reports", HTMLElement);

let wanted = { key: nameOfText(""), cost: "", record: new KeyRecord(), isInAddress: false };
let failed = false;

/** @param {Round} round */
async function fetchWholeLookUp(round) {
  const pages = [];
  for await (const page of fetchLookUp(round, wanted.key, wanted.cost)) pages.push(page);
  return {
    ...pages[pages.length - 1],
    keys: [...new Map(pages.flatMap(({ keys }) => keys).map((key) => [key.id, key])).values()],
    reports: pages.flatMap((page) => page.reports),
    searched: pages.reduce((sum, { searched }) => sum + searched, 0),
  };
}

/**
 * A key may have some room, but too little for the request that it was last refused.
 * @type {(round: Round, report: Report) => Promise<Report>}
 */
async function weighLastRefusal(round, report) {
  const { limiter, key, decision } = report;
  const last = wanted.record.runs.find((run) => run.limiter_id === limiter.name.id && run.name.id === key.id);
  const matters = last && last.cost > Math.max(1, decision.remaining) && report.time_ms - last.last_ms < DAY_MS;
  if (wanted.cost || !matters || !Number.isSafeInteger(last.cost)) return report;
  // Another cost does not change why a blocked key is blocked, but it may change until when.
  if (report.cause !== "none" && (report.cause !== "usage" || last.cost > decision.limit)) return report;
  return { ...(await fetchReport(round, limiter.name, key, last.cost)), stray: report.stray, as_last_refused: true };
}

/** @type {(latest: Node[], earlier: Node[], note: string) => void} */
function showRecord(latest, earlier, note) {
  show(find("latest", HTMLElement), ...latest);
  show(find("earlier", HTMLElement), ...earlier);
  show(find("earlier-title", HTMLElement), `${whole(earlier.length)} earlier`);
  find("earlier-part", HTMLElement).hidden = earlier.length === 0;
  show(find("record-note", HTMLElement), note);
}

/**
 * The state is worth showing even while the record cannot be read.
 * @type {(round: Round, lookUp: LookUp, reading: Promise<void>) => Promise<boolean>}
 */
async function showRecordAfter(round, { key, time_ms: now }, reading) {
  const failure = await reading.then(() => "", (error) => `Not known: ${error.message}.`);
  round.signal.throwIfAborted();
  showRecord(...listRuns(wanted.record, key, now), failure || wanted.record.describeReach(now));
  return failure === "";
}

/** @param {LookUp} lookUp */
function keepInAddress({ key, reports: all }) {
  // A token that is counted by its digest must not end up in a link, or in the browser's history.
  const known = all.filter(({ recorded }) => recorded).map((of) => of.key);
  known.push(...wanted.record.runs.map(({ name }) => name));
  const { id } = known.find((of) => of.id === key.id) ?? known.find((of) => of.text.startsWith("sha256:")) ?? key;
  const hash = `#key=${id}${wanted.cost && `&cost=${encodeURIComponent(wanted.cost)}`}`;
  if (hash !== location.hash) history.pushState(null, "", hash);
}

/** @param {Round} round */
async function refreshAnswer(round) {
  const lookUp = await fetchWholeLookUp(round);
  const { keys, time_ms: now } = lookUp;
  const hasRecord = await showRecordAfter(round, lookUp, wanted.record.readRecent(round, keys, now));
  lookUp.reports = await Promise.all(lookUp.reports.map((report) => weighLastRefusal(round, report)));
  const { summary, cards } = describe(lookUp, wanted.record.runs);
  failed = false;
  show(verdict, ...summary);
  show(reports, ...cards);
  if (!wanted.isInAddress) keepInAddress(lookUp);
  wanted.isInAddress = true;
  if (hasRecord) await showRecordAfter(round, lookUp, wanted.record.readEarlier(round, keys));
}

/** @param {import("./api.js").SimilarKey} found */
const offer = ({ key, difference }) =>
  identified(key.id, element("p", "", "Did you mean ", keyButton(key), `? ${difference}`));

/** @param {Round} round */
async function findSimilarKeys(round) {
  /** @type {Map<string, import("./api.js").SimilarKey>} */
  const found = new Map();
  for await (const page of fetchSimilarKeys(round, wanted.key)) {
    for (const one of page.keys) found.set(one.key.id, one);
    show(similar, ...[...found.values()].slice(0, MOST_SIMILAR_KEYS).map(offer));
  }
  search.stop();
}

const answer = new Repeater(refreshAnswer, (sentence) => {
  failed = true;
  showRecord([], [], "Not known.");
  show(verdict, element("p", "bad", `The look-up failed: ${sentence}`));
  show(reports);
});
// It fails only when the look-up does, which says why.
const search = new Repeater(findSimilarKeys, () => show(similar));

function clear() {
  answer.stop();
  search.stop();
  failed = false;
  answerPart.hidden = true;
  showRecord([], [], "Reading…");
  for (const part of [verdict, similar, reports]) show(part);
}

/** @type {(key: Name, isInAddress?: boolean) => void} */
function lookUp(key, isInAddress = false) {
  clear();
  keyInput.value = key.text;
  wanted = { key, cost: costInput.value.trim(), record: new KeyRecord(), isInAddress };
  show(verdict, element("p", "figure quiet", "Looking…"));
  answerPart.hidden = false;
  answer.start();
  search.start();
  // Taking the focus also closes a phone's keyboard, which would cover the answer.
  answerPart.focus({ preventScroll: true });
  // The form stays in view if that leaves room for the answer.
  for (const part of [find("lookup-card", HTMLElement), answerPart]) {
    const { top } = answerPart.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 3) part.scrollIntoView();
  }
}

function followAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const id = location.hash.match(/^#key=([^&#]*)/)?.[1];
  costInput.value = parameters.get("cost") ?? "";
  if (id !== undefined) return lookUp({ id, text: parameters.get("key") ?? "" }, true);
  keyInput.value = "";
  clear();
}

const form = find("lookup", HTMLFormElement);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  // The text of a key that was clicked may have escapes in it, and still stands for that key.
  lookUp(keyInput.value === wanted.key.text ? wanted.key : nameOfText(keyInput.value));
});
form.addEventListener("input", () => {
  if (failed || keyInput.value === "") clear();
  if (keyInput.value === "" && location.hash) history.pushState(null, "", "#");
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const { keyId: id, keyText: text } = target.closest("button")?.dataset ?? {};
  if (id === undefined || text === undefined) return;
  // A similar key is the same customer's. Any other has nothing to do with the cost that was typed.
  if (!similar.contains(target)) costInput.value = "";
  lookUp({ id, text });
});

addEventListener("popstate", followAddress);
if (location.hash) followAddress();
