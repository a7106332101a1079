// Looks one key up in all limiters, whatever the filter, and offers the keys that are similar to it.
import { fetchLookUp, fetchSimilarKeys, nameOfText } from "./api.js";
import { element, find, identified, keyButton, show } from "./dom.js";
import { Repeater } from "./repeater.js";
import { describe } from "./verdict.js";

/**
 * @typedef {import("./api.js").Name} Name
 * @typedef {import("./request.js").Round} Round
 */

const MOST_SIMILAR_KEYS = 10;

const keyInput = find("lookup-key", HTMLInputElement);
const costInput = find("lookup-cost", HTMLInputElement);
const verdict = find("verdict", HTMLElement);
const similar = find("similar", HTMLElement);
const reports = find("reports", HTMLElement);

let wanted = { key: nameOfText(""), cost: "" };
let failed = false;

/** @param {Round} round */
async function refreshAnswer(round) {
  /** @type {import("./api.js").LookUp} */
  const all = { key: wanted.key, reports: [], searched: 0, error_of_checks: null };
  for await (const page of fetchLookUp(round, wanted.key, wanted.cost)) {
    Object.assign(all, page, { reports: all.reports.concat(page.reports), searched: all.searched + page.searched });
  }
  const { summary, cards } = describe(all);
  failed = false;
  show(verdict, ...summary);
  show(reports, ...cards);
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
  show(verdict, element("p", "bad", `The look-up failed: ${sentence}`));
  show(reports);
});
// It fails only when the look-up does, which says why.
const search = new Repeater(findSimilarKeys, () => show(similar));

function clear() {
  answer.stop();
  search.stop();
  failed = false;
  for (const part of [verdict, similar, reports]) show(part);
}

/** @param {Name} key */
function lookUp(key) {
  clear();
  wanted = { key, cost: costInput.value.trim() };
  show(verdict, element("p", "figure quiet", "Looking…"));
  answer.start();
  search.start();
  // Taking the focus also closes a phone's keyboard, which would cover the answer.
  verdict.focus({ preventScroll: true });
  const { top } = verdict.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) find("lookup-card", HTMLElement).scrollIntoView();
}

const form = find("lookup", HTMLFormElement);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  // The text of a key that was clicked may have escapes in it, and still stands for that key.
  lookUp(keyInput.value === wanted.key.text ? wanted.key : nameOfText(keyInput.value));
});
form.addEventListener("input", () => (failed || keyInput.value === "") && clear());

document.addEventListener("click", ({ target }) => {
  const { keyId: id, keyText: text } = (target instanceof Element && target.closest("button")?.dataset) || {};
  if (id === undefined || text === undefined) return;
  keyInput.value = text;
  // A cost that was typed for another key could hide why this one is denied.
  costInput.value = "";
  lookUp({ id, text });
});
