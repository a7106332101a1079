// The table of limiters.
import { element, find, nameElement, show } from "./dom.js";
import { Traffic } from "./traffic.js";
import { policy, short, whole } from "./words.js";

/** @typedef {import("./api.js").Status} Status */

/** @type {Map<number, Traffic>} By serial. It outlasts a change of the filter. */
const traffic = new Map();

/** @type {(rate: number | undefined, total: number, tone: string) => Node} */
function rateCell(rate, total, tone) {
  const figure = element("div", rate ? tone : "", rate === undefined ? "…" : `${short(rate)}/s`);
  return element("td", "number", figure, element("div", "quiet", `${short(total)} in all`));
}

/** @type {(limiter: import("./api.js").Limiter, time: number) => Node} */
function row(limiter, time) {
  const history = traffic.get(limiter.serial) ?? new Traffic();
  traffic.set(limiter.serial, history);
  history.add({ time, allowed: limiter.allowed, denied: limiter.denied });

  const shadow = limiter.shadow ? element("span", "pill", "shadow: not enforced") : "";
  const full = limiter.max_keys !== null && limiter.keys >= limiter.max_keys;
  const cap = limiter.max_keys === null ? "" : element("div", "quiet", `of ${whole(limiter.max_keys)}`);
  return element(
    "tr",
    "",
    element("td", "", nameElement(limiter.name), shadow, element("div", "quiet", policy(limiter))),
    element("td", full ? "number bad" : "number", whole(limiter.keys), cap),
    rateCell(history.latest?.allowed, limiter.allowed, "allowed"),
    rateCell(history.latest?.denied, limiter.denied, "denied"),
    element("td", "trend", history.chart()),
  );
}

/** @param {Status} status */
function note({ limiter_count: count, matching, limiters }) {
  if (count === 0) return "No limiters yet. Add a [[limiter]] to the config file, or send RATELIMIT.CREATE.";
  if (matching === 0) return "No limiter's name contains that text.";
  if (matching === limiters.length) return "";
  return `These are the ${limiters.length} busiest of ${whole(matching)}. Filter by name to see others.`;
}

/** @param {Status} status */
export function showLimiters(status) {
  for (const [serial, history] of traffic) {
    if (history.isForgottenAt(status.uptime_ms)) traffic.delete(serial);
  }
  show(find("limiters", HTMLElement), ...status.limiters.map((limiter) => row(limiter, status.uptime_ms)));
  show(find("limiters-note", HTMLElement), note(status));
}
