// What is in a key's way now: one headline for all limiters together, and then a card for each.
import { element, nameElement } from "./dom.js";
import { dependsOnCall, explain, refuses } from "./reasons.js";
import { reportCard } from "./report.js";
import { at, counted, ruleInWords, whole } from "./words.js";

/**
 * @typedef {import("./api.js").LookUp} LookUp
 * @typedef {import("./api.js").Report} Report
 * @typedef {import("./dom.js").Child} Child
 * @typedef {import("./key_record.js").Run} Run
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
 * A limiter that is full or prepaid would refuse any stranger, and may have nothing to do with this key.
 * @type {(report: Report, runs: Run[]) => boolean}
 */
const concerns = ({ recorded, limiter }, runs) => recorded || runs.some((run) => run.limiter_id === limiter.name.id);

/**
 * The headline's tone, the headline, and a sentence that goes on from "The key K".
 * @type {(lookUp: LookUp, sorted: Report[], runs: Run[]) => [string, string, ...Child[]]}
 */
function summarize({ error_of_checks: error, denying_rules: rules, searched }, sorted, runs) {
  const ban = rules.find(({ all }) => all);
  if (ban) return ["bad", "Blocked by a rule", `is refused by ${ruleInWords(ban)}, whatever it has in use.`];
  if (error) return ["bad", "Every check fails", `gets this error, as all keys do: ${error}.`];
  const known = sorted.filter((report) => report.recorded && !report.stray);
  const refusals = sorted.filter((report) => refuses(report) && concerns(report, runs));
  if (refusals.length > 0) {
    const others = refusals.length > 1 ? ` and by ${counted(refusals.length - 1, "other limiter")}` : "";
    return ["bad", explain(refusals[0])[0], "is refused by ", nameElement(refusals[0].limiter.name), `${others}.`];
  }
  if (rules.length > 0) return ["bad", "Partly blocked by a rule", "is refused for some requests."];
  const stray = sorted.find((report) => report.stray);
  if (stray) return ["", explain(stray)[0], `has an override or a plan, but ${stray.stray}.`];
  const throttled = sorted.find((report) => dependsOnCall(report) && !report.limiter.shadow);
  if (throttled) {
    return ["", explain(throttled)[0], "has used some of its burst in ", nameElement(throttled.limiter.name), "."];
  }
  if (known.length === 0) {
    const hint = "Its requests may be counted under another key.";
    return ["", "No usage is recorded", `was looked for in ${counted(searched, "limiter")}. ${hint}`];
  }
  const enforced = known.filter(({ limiter }) => !limiter.shadow);
  const [tightest] = enforced.sort((a, b) => a.decision.remaining - b.decision.remaining);
  if (!tightest) return ["", "Only in shadow limiters", "is known to no limiter that is enforced."];
  const others = known.length > 1 ? `, the tightest of the ${whole(known.length)} limiters that know it.` : ".";
  return ["", explain(tightest)[0], "has that in ", nameElement(tightest.limiter.name), others];
}

/**
 * What the headline leaves out.
 * @type {(lookUp: LookUp, runs: Run[]) => Node[]}
 */
function findNotes({ reports, denying_rules: denying, indirect_rules: indirect, time_ms: now }, runs) {
  const notes = denying.filter(({ all }) => !all).map((rule) =>
    element("p", "bad", `The ${ruleInWords(rule)} refuses this address, depending on what it asks for.`));
  const [first, ...others] = reports.filter((report) => refuses(report) && !concerns(report, runs));
  if (first) {
    const rest = `${others.length > 0 ? ` and ${whole(others.length)} more` : ""}, if its requests go there.`;
    notes.push(element("p", "bad", "It would be refused by ", nameElement(first.limiter.name), rest));
  }
  const lastRefusedMs = runs.find(({ shadow }) => !shadow)?.last_ms;
  if (reports.some((report) => report.denied_lately > 0 && !report.limiter.shadow)) {
    notes.push(element("p", "bad", "It was refused in the last five minutes."));
  } else if (lastRefusedMs !== undefined) {
    notes.push(element("p", "", `Its last refusal on record was at ${at(now, lastRefusedMs)}.`));
  }
  if (indirect.length > 0) {
    const rules = indirect.map(ruleInWords).join(", and ");
    const sentence = `If this is a token or one part of a key, it cannot be found for ${rules}. Try a request instead.`;
    notes.push(element("p", "", sentence));
  }
  return notes;
}

/** @type {(lookUp: LookUp, runs: Run[]) => {summary: Node[], cards: Node[]}} */
export function describe(lookUp, runs) {
  const sorted = [...lookUp.reports].sort(byUrgency);
  const [tone, headline, ...rest] = summarize(lookUp, sorted, runs);
  const cards = sorted.slice(0, MOST_CARDS).map((report) => reportCard(lookUp.key, report));
  if (sorted.length > MOST_CARDS) {
    cards.push(element("p", "quiet", `These are the ${MOST_CARDS} most urgent of ${whole(sorted.length)} limiters.`));
  }
  const sentence = element("p", "", "The key ", nameElement(lookUp.key), " ", ...rest);
  return { summary: [element("p", `figure ${tone}`, headline), sentence, ...findNotes(lookUp, runs)], cards };
}
