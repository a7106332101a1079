// The table of limiters.
import { commandElement } from "./command.js";
import { element, find, identified, nameElement, show } from "./dom.js";
import { countRefusals } from "./refusals.js";
import { Traffic } from "./traffic.js";
import { policy, short, whole } from "./words.js";

/**
 * @typedef {import("./api.js").Limiter} Limiter
 * @typedef {import("./api.js").Status} Status
 * @typedef {{limiter: Limiter, history: Traffic, refused: number | undefined}} Row
 */

/** @param {Limiter} limiter */
const isFull = ({ keys, max_keys: most }) => most !== null && keys >= most;

/** @param {Limiter} limiter */
function troubleOf(limiter) {
  if (limiter.shadow) return "";
  if (isFull(limiter)) return "full";
  return limiter.denied_lately > 0 ? "refusing now" : "";
}

/**
 * The highest figures come first, and among equals the daemon's order stays, which is by name.
 * @type {Record<string, (row: Row) => number[]>}
 */
const RANKS = {
  name: () => [],
  keys: ({ limiter }) => [limiter.keys],
  allowed: ({ limiter, history }) => [history.latest?.allowed ?? 0, limiter.allowed],
  denied: ({ limiter, history }) => [history.latest?.denied ?? 0, limiter.denied],
  trouble: ({ limiter, refused }) => [Number(troubleOf(limiter) !== ""), refused ?? 0, limiter.denied_lately],
};

export let order = "trouble";

const head = find("limiter-head", HTMLElement);
for (const button of head.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    order = button.value;
    head.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    button.parentElement?.setAttribute("aria-sort", order === "name" ? "ascending" : "descending");
  });
}

/** @type {(a: Row, b: Row) => number} */
function byOrder(a, b) {
  const [first, second] = [a, b].map(RANKS[order]);
  return second.map((figure, place) => figure - first[place]).find(Boolean) ?? 0;
}

/** @type {Map<number, Traffic>} By serial. It outlasts a change of the filter. */
const traffic = new Map();

/** @type {(rate: number | undefined, total: string, tone: string) => Node} */
function rateCell(rate, total, tone) {
  const figure = element("div", rate ? tone : "", rate === undefined ? "…" : `${short(rate)}/s`);
  return element("td", "number", figure, element("div", "quiet", `${whole(BigInt(total))} in all`));
}

/** @type {(limiter: Limiter, time: number) => Traffic} */
function followTraffic({ serial, allowed, denied }, time) {
  const history = traffic.get(serial) ?? new Traffic();
  traffic.set(serial, history);
  history.add({ time, allowed, denied });
  return history;
}

/** @param {Row} row */
function rowElement({ limiter, history, refused }) {
  const shadow = limiter.shadow ? element("span", "pill", "shadow: not enforced") : "";
  const trouble = troubleOf(limiter) && element("span", "pill bad", troubleOf(limiter));
  const cap = limiter.max_keys === null ? "" : element("div", "quiet", `of ${whole(limiter.max_keys)}`);
  const made = element(
    "tr",
    "",
    element("td", "", nameElement(limiter.name), shadow, trouble, element("div", "quiet", policy(limiter))),
    element("td", isFull(limiter) ? "number bad" : "number", whole(limiter.keys), cap),
    rateCell(history.latest?.allowed, limiter.digits.allowed, "allowed"),
    rateCell(history.latest?.denied, limiter.digits.denied, "denied"),
    element("td", refused ? "number denied" : "number", refused === undefined ? "…" : whole(refused)),
    element("td", "trend", history.chart()),
  );
  return identified(`${limiter.serial}`, made);
}

/** @param {Status} status */
function firstSteps({ resp_port: port }) {
  const client = port === 0 ? "" : `redis-cli -p ${port} `;
  return [
    element("p", "", "No limiters yet. Add a [[limiter]] to the config file, or allow each key 100 requests a minute:"),
    commandElement(`${client}RATELIMIT.DEFINE api 100 1m`),
  ];
}

/** @param {Status} status */
function note({ matching, limiters }) {
  if (matching === 0) return "No limiter's name contains that text.";
  if (matching === limiters.length) return "";
  return `These are the first ${limiters.length} of ${whole(matching)} limiters. Filter to see others.`;
}

/** @param {Status} status */
export function showLimiters(status) {
  for (const [serial, history] of traffic) {
    if (history.isForgottenAt(status.uptime_ms)) traffic.delete(serial);
  }
  const refusals = countRefusals();
  const rows = status.limiters.map((limiter) => ({
    limiter,
    history: followTraffic(limiter, status.uptime_ms),
    refused: refusals ? (refusals.get(limiter.name.id) ?? 0) : undefined,
  }));
  show(find("limiters", HTMLElement), ...rows.sort(byOrder).map(rowElement));
  show(find("limiters-note", HTMLElement), ...(status.figures.limiters === 0 ? firstSteps(status) : [note(status)]));
}
