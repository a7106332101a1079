// The answer to a look-up: one headline for all limiters together, and then a card for each.
import { element, nameElement } from "./dom.js";
import { dependsOnCall, explain, refuses } from "./reasons.js";
import { reportCard } from "./report.js";
import { counted, whole } from "./words.js";

/**
 * @typedef {import("./api.js").LookUp} LookUp
 * @typedef {import("./api.js").Report} Report
 * @typedef {import("./dom.js").Child} Child
 */

const MOST_CARDS = 60;

/**
 * A limiter that refuses comes first, then one that knows the key, then the one with the longest wait.
 * @type {(a: Report, b: Report) => number}
 */
function byUrgency(a, b) {
  /** @param {Report} report */
  const wait = ({ decision }) => (decision.retry_after_ms < 0 ? Number.MAX_VALUE : decision.retry_after_ms);
  return Number(refuses(b)) - Number(refuses(a)) || Number(b.recorded) - Number(a.recorded) || wait(b) - wait(a);
}

/**
 * The headline's tone, the headline, and a sentence that goes on from "The key K".
 * @type {(lookUp: LookUp, sorted: Report[]) => [string, string, ...Child[]]}
 */
function summarize({ error_of_checks: error, searched }, sorted) {
  if (error) return ["bad", "Every check fails", `gets this error, as all keys do: ${error}.`];
  const recorded = sorted.filter((report) => report.recorded && !report.stray).length;
  const stray = sorted.find((report) => report.stray);
  if (recorded === 0 && stray) return ["", explain(stray)[0], `has an override or a plan, but ${stray.stray}.`];
  const refusals = sorted.filter(refuses);
  if (refusals.length > 0) {
    const others = refusals.length > 1 ? ` and by ${counted(refusals.length - 1, "other limiter")}` : "";
    const end = recorded > 0 ? "." : ". No usage is recorded for it in any limiter.";
    return ["bad", explain(refusals[0])[0], "is refused by ", nameElement(refusals[0].limiter.name), others + end];
  }
  const throttled = sorted.find((report) => dependsOnCall(report) && !report.limiter.shadow);
  if (throttled) {
    return ["", explain(throttled)[0], "has used some of its burst in ", nameElement(throttled.limiter.name), "."];
  }
  if (recorded === 0) {
    const hint = "If its requests are refused, they are counted under another key.";
    return ["", "No usage is recorded", `was looked for in ${counted(searched, "limiter")}. ${hint}`];
  }
  const denied = sorted.some((report) => report.denied_lately > 0 && !report.limiter.shadow);
  const note = denied ? " It was denied in the last five minutes." : "";
  return ["good", "Allowed", `is known to ${counted(recorded, "limiter")}, and none refuses it now.${note}`];
}

/** @type {(lookUp: LookUp) => {summary: Node[], cards: Node[]}} */
export function describe(lookUp) {
  const sorted = [...lookUp.reports].sort(byUrgency);
  const [tone, headline, ...rest] = summarize(lookUp, sorted);
  const cards = sorted.slice(0, MOST_CARDS).map((report) => reportCard(lookUp.key, report));
  if (sorted.length > MOST_CARDS) {
    cards.push(element("p", "quiet", `These are the ${MOST_CARDS} most urgent of ${whole(sorted.length)} limiters.`));
  }
  const sentence = element("p", "", "The key ", nameElement(lookUp.key), " ", ...rest);
  return { summary: [element("p", `figure ${tone}`, headline), sentence], cards };
}
