// Says in words whether a limiter refuses a key, why, and until when.
import { counted, moment, roughly, UNLIMITED, whole } from "./words.js";

/** @typedef {import("./api.js").Report} Report */

/** @param {Report} report */
const costInWords = (report) => whole(report.cost) + (report.as_last_refused ? ", like its last refused one," : "");

/** @param {Report} report */
function usage({ decision }) {
  if (decision.limit >= UNLIMITED) return `It has ${counted(decision.current, "unit")} in use, and no limit.`;
  return `It has ${whole(decision.current)} of ${counted(decision.limit, "unit")} in use.`;
}

/** @param {Report} report */
function nextFit(report) {
  const request = report.cost === 1 ? "The next request" : `A request that costs ${costInWords(report)}`;
  const ban = report.new_ban_ms > 0 ? ` An earlier one would get it banned for ${roughly(report.new_ban_ms)}.` : "";
  return `${request} fits at ${moment(report.time_ms, report.decision.retry_after_ms)}.${ban}`;
}

/** @param {Report} report */
function smallerCosts({ decision: { remaining } }) {
  return remaining > 0 ? ` A request that costs up to ${whole(remaining)} fits now.` : "";
}

/**
 * Each CL.THROTTLE brings its own burst, so the daemon cannot know whether the next one fits.
 * @param {Report} report
 */
export const dependsOnCall = ({ limiter, decision }) => limiter.algo === "throttle" && decision.reset_ms > 0;

/** @type {(report: Report) => [string, string]} */
function explainThrottled({ decision, time_ms: now }) {
  const back = moment(now, decision.reset_ms);
  return ["May be throttled", `That depends on the burst that a call asks for. Its whole burst is back at ${back}.`];
}

/**
 * It does not say "allowed", which depends on what the next request costs.
 * @type {(report: Report) => [string, string]}
 */
function explainRoom(report) {
  if (dependsOnCall(report)) return explainThrottled(report);
  const { limit, remaining } = report.decision;
  if (limit >= UNLIMITED) return ["No limit", usage(report)];
  const reason = `${usage(report)} A request fits if it costs up to ${whole(remaining)}.`;
  return [`Room for ${counted(remaining, "unit")}`, reason];
}

/** @type {(report: Report) => [string, string]} */
function explainBan(report) {
  const wait = report.decision.retry_after_ms;
  // Its usage may outlast the ban.
  const headline = `${wait > report.banned_ms ? "Blocked" : "Banned"} for ${roughly(wait)}`;
  return [headline, `It went over its limit, and was banned for that. ${nextFit(report)}`];
}

/** @type {(report: Report) => [string, string]} */
function explainLimit(report) {
  const { decision, override, plan } = report;
  if (decision.limit === 0 && override !== null) {
    const ttl = report.override_ttl_ms;
    const end = ttl === null ? ", and the override has no end" : ` until ${moment(report.time_ms, ttl)}`;
    return ["Blocked by an override", `Its limit is 0${end}.`];
  }
  if (decision.limit === 0 && plan === null) return ["Blocked", "Its limit is 0, and no credits pay for it."];
  if (decision.limit === 0) return ["Blocked by its plan", `The plan ${plan} has a limit of 0.`];
  if (report.paid > 0 || report.credits > 0) {
    const credits = `its limit and the ${counted(report.credits, "credit")} that it has left`;
    return ["Short of credits", `A request that costs ${costInWords(report)} is more than ${credits}.`];
  }
  const reason = `A request that costs ${costInWords(report)} never fits its limit of ${whole(decision.limit)}.`;
  return [`Blocked at a cost of ${whole(report.cost)}`, reason + smallerCosts(report)];
}

/** @type {(report: Report) => [string, string]} */
function explainUsage(report) {
  const cost = report.cost > 1 ? ` at a cost of ${whole(report.cost)}` : "";
  const reason = `${usage(report)} ${nextFit(report)}${smallerCosts(report)}`;
  return [`Blocked for ${roughly(report.decision.retry_after_ms)}${cost}`, reason];
}

/** @type {(cause: string) => [string, string]} */
const explainLackOfRoom = (cause) => [
  "Refused as a new key",
  `${cause}, so a key that is not tracked yet gets an OOM error. A gate then follows its on_error.`,
];

/** @type {Record<Report["cause"], (report: Report) => [string, string]>} */
const EXPLANATIONS = {
  none: explainRoom,
  limit: explainLimit,
  ban: explainBan,
  usage: explainUsage,
  holds: (report) => [
    "Blocked by work in progress",
    `${usage(report)} A request that costs ${costInWords(report)} fits once enough of its holds are settled or lapse.`,
  ],
  max_keys: (report) => explainLackOfRoom(`MAXKEYS ${whole(report.limiter.max_keys ?? 0)} is reached`),
  max_memory: () => explainLackOfRoom("The daemon's max_memory is reached"),
};

/**
 * A headline, and the reason for it.
 * @type {(report: Report) => [string, string]}
 */
export function explain(report) {
  if (report.stray) return ["No gate uses this key", `Its override or plan does nothing there, since ${report.stray}.`];
  const [headline, reason] = EXPLANATIONS[report.cause](report);
  if (!report.limiter.shadow || report.cause === "none") return [headline, reason];
  return [`Would be ${headline.toLowerCase()}`, `${reason} A shadow limiter lets its requests through.`];
}

/** @param {Report} report */
export const refuses = (report) => report.cause !== "none" && !report.limiter.shadow && !report.stray;
