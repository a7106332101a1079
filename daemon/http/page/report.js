// The card that tells all that one limiter knows of a key.
import { commandElement } from "./command.js";
import { bar, element, identified, nameElement } from "./dom.js";
import { dependsOnCall, explain, refuses } from "./reasons.js";
import { at, between, counted, limitInWords, moment, policy, roughly, whole } from "./words.js";

/** @typedef {import("./api.js").Report} Report */

/** @type {(period: import("./api.js").ClosedPeriod, nowMs: number) => string} */
function closedInWords({ start_ms: start, end_ms: end, used, limit, plan, paid, unpaid }, nowMs) {
  const usage = [
    `${whole(used)} of ${limitInWords(limit)}`,
    plan !== null && `plan ${plan}`,
    paid > 0 && `${whole(paid)} by credits`,
    unpaid > 0 && `${whole(unpaid)} unpaid`,
  ];
  return `${usage.filter(Boolean).join(", ")} (${between(nowMs, start, end)})`;
}

/** @type {(report: Report) => [string, string | false][]} */
function subscriptionOf(report) {
  const { period_start_ms: start, period_end_ms: end, anchor_ms: anchor, credits, paid, unpaid } = report;
  /** @param {number | null} ms */
  const when = (ms) => at(report.time_ms, Number(ms));
  const grants = report.grants.map(({ id, units, left, until_ms: until }) =>
    `${id.text} has ${whole(left)} of ${whole(units)}${until === null ? "" : ` until ${when(until)}`}`);
  return [
    ["Own period", anchor !== null && `from ${when(start)} to ${when(end)}, by its anchor of ${when(anchor)}`],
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
  const { decision, limiter, override, override_ttl_ms: overrideTtl } = report;
  /** @param {number} waitMs */
  const when = (waitMs) => `${moment(report.time_ms, waitMs)}, in ${roughly(waitMs)}`;
  const overrideEnd = overrideTtl === null ? "with no end" : `until ${when(overrideTtl)}`;
  const held = `${counted(report.held, "unit")} in ${counted(report.holds, "hold")}`;
  const closed = report.closed.map((period) => closedInWords(period, report.time_ms)).join("\n");
  const noneClosed = limiter.keep ? "none with usage is kept" : "not kept, since the limiter has no KEEP";
  return [
    ["Plan", report.plan ?? (limiter.plans !== null && "none")],
    ["Override", override !== null && `${limitInWords(override)}, ${overrideEnd}`],
    ["Ban", report.banned_ms > 0 && `until ${when(report.banned_ms)}`],
    ["Holds", report.holds > 0 && `${held}; the next lapses at ${when(report.next_lapse_ms)}`],
    ...subscriptionOf(report),
    ["Closed periods", closed || (limiter.algo === "fixed_window" && noneClosed)],
    ["Denied", report.denied_lately > 0 && `${counted(report.denied_lately, "unit")} in the last five minutes`],
    ["Usage clears", decision.reset_ms > 0 && `at ${when(decision.reset_ms)}`],
    ["Policy", policy(limiter)],
  ];
}

/** @param {Report} report */
function remediesOf(report) {
  return report.remedies.map(({ advice, commands }, index) => {
    const lead = element("strong", "", index === 0 ? "To unblock it: " : "Or: ");
    const lines = commands.length > 0 ? commandElement(...commands) : "";
    return element("div", "remedy", element("p", "", lead, advice), lines);
  });
}

/** @type {(typed: import("./api.js").Name, report: Report) => Node} */
export function reportCard(typed, report) {
  const { decision, key, limiter } = report;
  const [headline, reason] = explain(report);
  const tone = refuses(report) ? "bad" : "quiet";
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
