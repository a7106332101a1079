// The lists of keys as they are now: those near their limit, the banned, and those that no gate uses.
import { fetchKeyList } from "./api.js";
import { element, find, identified, keyButton, nameElement, show } from "./dom.js";
import { filter } from "./filter.js";
import { Repeater } from "./repeater.js";
import { limitInWords, moment, roughly, whole } from "./words.js";

/**
 * @typedef {import("./api.js").ListedKey} ListedKey
 * @typedef {import("./api.js").Name} Name
 */

// As many as one answer has.
const MOST_ROWS = 50;

const threshold = find("threshold", HTMLSelectElement);

/** @type {(of: {key: Name, limiter: Name, shadow: boolean}, figure: string, detail: string) => Node} */
export function keyRow({ key, limiter, shadow }, figure, detail) {
  const place = element("div", "quiet", nameElement(limiter), shadow ? " (shadow)" : "");
  const figures = element("td", "number", element("div", "", figure), element("div", "quiet", detail));
  const made = element("tr", "", element("td", "", keyButton(key), place), figures);
  return identified(`${limiter.id} ${key.id} ${shadow}`, made);
}

/** @type {(id: string, rows: Node[], count: number) => void} */
function showList(id, rows, count) {
  const scope = filter.value.trim() ? " in the limiters that pass the filter" : "";
  const some = `The first ${rows.length} of ${whole(count)}${scope}. RATELIMIT.KEYS lists them all.`;
  show(find(id, HTMLElement), ...rows);
  show(find(`${id}-note`, HTMLElement), count === 0 ? `None${scope}.` : count > rows.length ? some : "");
}

/**
 * A list that takes a search through the keys of all limiters.
 * @param {string} id
 * @param {() => Record<string, string>} query
 * @param {(listed: ListedKey) => number} rank
 * @param {(listed: ListedKey, nowMs: number) => Node} toRow
 */
function searchedList(id, query, rank, toRow) {
  /** @param {import("./request.js").Round} round */
  async function refresh(round) {
    if (document.hidden) return;
    /** @type {{listed: ListedKey, nowMs: number}[]} */
    let first = [];
    let count = 0;
    for await (const page of fetchKeyList(round, { ...query(), filter: filter.value })) {
      first.push(...page.keys.map((listed) => ({ listed, nowMs: page.time_ms })));
      first = first.sort((a, b) => rank(b.listed) - rank(a.listed)).slice(0, MOST_ROWS);
      count += page.found;
    }
    showList(id, first.map(({ listed, nowMs }) => toRow(listed, nowMs)), count);
  }
  return new Repeater(refresh, (sentence) => show(find(`${id}-note`, HTMLElement), `Not live: ${sentence}`));
}

const near = searchedList(
  "near",
  () => ({ above: threshold.value }),
  ({ share }) => share,
  (listed) => {
    const percent = listed.limit > 0 ? Math.floor((100 * listed.used) / listed.limit) : 100;
    return keyRow(listed, `${whole(percent)}%`, `${whole(listed.used)} of ${limitInWords(listed.limit)}`);
  },
);

const banned = searchedList(
  "banned",
  () => ({ banned: "true" }),
  ({ banned_ms: left }) => left,
  (listed, nowMs) => keyRow(listed, roughly(listed.banned_ms), `until ${moment(nowMs, listed.banned_ms)}`),
);

export function searchKeys() {
  near.start();
  banned.start();
}

threshold.addEventListener("change", () => near.start());

/** @param {import("./api.js").Status} status */
export function showStrayKeys({ stray_keys: strays }) {
  find("stray-card", HTMLElement).hidden = strays.length === 0;
  const rows = strays.map(({ limiter, key, advice }) => {
    const cell = element("td", "", keyButton(key), element("div", "", "In ", nameElement(limiter), `, ${advice}.`));
    return identified(`${limiter.id} ${key.id}`, element("tr", "", cell));
  });
  show(find("stray", HTMLElement), ...rows);
}
