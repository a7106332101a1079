// The card that tells all that one limiter knows of a key.
import { commandElement } from "./command.js";
import { bar, element, identified, nameElement } from "./dom.js";
import { costInWords, dependsOnCall, explain, refuses } from "./reasons.js";
import { counted, limitInWords, moment, policy, roughly, whole } from "./words.js";

/** @typedef {import("./api.js").Report} Report */

/** @param {import("./api.js").Weighing} weighing */
function atCost(weighing) {
  const { allowed, retry_after_ms: wait } = weighing.decision;
  return `a cost of ${costInWords(weighing)} ${allowed ? "fits now" : wait < 0 ? "never fits" : "does not fit now"}`;
}

/** @type {(report: Report) => [string, string | false][]} */
function subscriptionOf(report) {
  const { period_start_ms: start, period_end_ms: end, anchor_ms: anchor, credits, paid, unpaid } = report;
  /** @param {number | null} ms */
  const at = (ms) => moment(report.time_ms, Number(ms) - report.time_ms);
  const grants = report.grants.map(({ id, units, left, until_ms: until }) =>
    `${id.text} has ${whole(left)} of ${whole(units)}${until === null ? "" : ` until ${at(until)}`}`);
  return [
    ["Own period", anchor !== null && `from ${at(start)} to ${at(end)}, by its anchor of ${at(anchor)}`],
    ["Credits", credits > 0 && `${counted(credits, "unit")}. ${grants.join("; ")}`],
    ["Paid by credits", paid > 0 && `${counted(paid, "unit")} in this period`],
    ["Unpaid", unpaid > 0 && `${counted(unpaid, "unit")} beyond its limit and credits`],
  ];
}

/**
 * Each is a term and its value. One without a value does not apply to this key.
 * @type {(report: Report) => [string, string | false][]}
 */
function factsOf(report) {
  const { decision, limiter, override, override_ttl_ms: overrideTtl, last_period: lastPeriod } = report;
  /** @param {number} waitMs */
  const when = (waitMs) => `${moment(report.time_ms, waitMs)}, in ${roughly(waitMs)}`;
  const overrideEnd = overrideTtl === null ? "with no end" : `until ${when(overrideTtl)}`;
  const held = `${counted(report.held, "unit")} in ${counted(report.holds, "hold")}`;
  const notKept = limiter.algo === "fixed_window" && "not kept, since the limiter has no KEEP";
  return [
    ["Plan", report.plan ?? (limiter.plans !== null && "none")],
    ["Override", override !== null && `${limitInWords(override)}, ${overrideEnd}`],
    ["Ban", report.banned_ms > 0 && `until ${when(report.banned_ms)}`],
    ["Holds", report.holds > 0 && `${held}; the next lapses at ${when(report.next_lapse_ms)}`],
    ...subscriptionOf(report),
    ["Last period", lastPeriod === null ? notKept : `${counted(lastPeriod, "unit")} used`],
    ["Denied", report.denied_lately > 0 && `${counted(report.denied_lately, "unit")} in the last five minutes`],
    ["Other costs", report.other_costs.map(atCost).join("; ")],
    ["Usage clears", decision.reset_ms > 0 && `at ${when(decision.reset_ms)}`],
    ["Policy", policy(limiter)],
  ];
}

/** @param {Report} report */
function remediesOf(report) {
  return report.remedies.map(({ advice, commands }, index) => {
    const lead = element("strong", "", index === 0 ? "To unblock it: " : "Or: ");
    return element("div", "remedy", element("p", "", lead, advice), ...commands.map(commandElement));
  });
}

/** @type {(typed: import("./api.js").Name, report: Report) => Node} */
export function reportCard(typed, report) {
  const { decision, key, limiter } = report;
  const [headline, reason] = explain(report);
  const isAllowed = report.cause === "none" && !report.stray && !dependsOnCall(report);
  const tone = refuses(report) ? "bad" : isAllowed ? "good" : "quiet";
  const facts = factsOf(report).flatMap(([term, value]) =>
    value ? [element("dt", "", term), element("dd", "", value)] : [],
  );
  const digest = key.id === typed.id ? [] : [element("dt", "", "Counted as"), element("dd", "", nameElement(key))];
  const card = element(
    "article",
    "report",
    element("h3", "", nameElement(limiter.name), element("span", `pill ${tone}`, headline)),
    element("p", "", reason),
    bar(decision.limit > 0 ? decision.current / decision.limit : 1),
    element("dl", "", ...digest, ...facts),
    ...(refuses(report) || dependsOnCall(report) ? remediesOf(report) : []),
  );
  return identified(`${limiter.serial} ${key.id}`, card);
}
