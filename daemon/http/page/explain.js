// The form that asks what a gate would do with a request.
import { fetchExplanation, nameOfText } from "./api.js";
import { element, find, identified, keyButton, nameElement, show } from "./dom.js";
import { Repeater } from "./repeater.js";
import { Refusal } from "./request.js";
import { limitInWords, roughly, whole } from "./words.js";

/**
 * @typedef {import("./api.js").Explanation} Explanation
 * @typedef {import("./api.js").ExplainedLimit} ExplainedLimit
 */

const form = find("explain", HTMLFormElement);
const gate = find("explain-gate", HTMLSelectElement);
const answer = find("explanation", HTMLElement);

/** @param {string} name */
const typed = (name) => find(`explain-${name}`, HTMLInputElement).value.trim();

function readHeaders() {
  /** @type {Map<string, string[]>} */
  const headers = new Map();
  for (const line of find("explain-headers", HTMLTextAreaElement).value.split("\n")) {
    if (line.trim() === "") continue;
    const [, name, value] = line.match(/^\s*([^\s:]+)\s*:(.*)$/) ?? [];
    if (!name) throw new Refusal("write each header on a line of its own, as Name: value");
    headers.set(name, [...(headers.get(name) ?? []), value]);
  }
  return Object.fromEntries(headers);
}

function readVisit() {
  // Not with URL, which would normalise the path that is in question.
  const [, host, rest] = typed("path").match(/^(?:https?:\/\/([^/?#]*))?(.*)$/i) ?? [];
  const path = host !== undefined && !rest.startsWith("/") ? `/${rest}` : rest;
  return {
    gate: gate.value,
    address: typed("address"),
    method: typed("method").toUpperCase() || undefined,
    path: path || undefined,
    host: host || undefined,
    headers: readHeaders(),
  };
}

/** @param {Explanation} explanation */
function headline({ allowed, decided_by: rule, retry_after_ms: wait, limits }) {
  if (rule !== null) return `${allowed ? "Allowed" : "Denied"} by the rule ${rule}`;
  if (allowed) return wait > 0 ? `Allowed after a wait of ${roughly(wait)}` : "Allowed";
  if (limits.length === 0) return "Denied because of an error";
  const enforced = limits.filter(({ shadow }) => !shadow);
  if (wait >= 0 && enforced.some((of) => of.banned_ms > 0)) return `Banned, and denied for ${roughly(wait)}`;
  const ban = Math.max(0, ...enforced.map((of) => of.new_ban_ms));
  if (ban > 0) return `Denied, and this request would get it banned for ${roughly(ban)}`;
  return wait < 0 ? "Denied, and no wait would help" : `Denied for ${roughly(wait)}`;
}

/** @param {ExplainedLimit} limit */
function limitRow({ limiter, key, cost, shadow, approximate, rules, decision, refund, reported_cost, ...bans }) {
  const origin = element("div", "quiet", rules.length > 0 ? `by ${rules.join(", ")}` : "by the gate itself");
  let verb = "refuses";
  if (bans.banned_ms > 0) verb = `has banned it for ${roughly(bans.banned_ms)} more`;
  if (bans.new_ban_ms > 0) verb = `refuses, and would ban it for ${roughly(bans.new_ban_ms)}`;
  const refusal = shadow ? element("div", "quiet", "would refuse, as a shadow") : element("div", "bad", verb);
  const where = approximate ? " in its stand-in" : "";
  const inUse = `${whole(decision.current)} of ${limitInWords(decision.limit)}`;
  const estimate = reported_cost ? " as an estimate" : "";
  const refunds = refund.length > 0 ? `, and is refunded after ${refund.join(", ")}` : "";
  const usage = `costs ${whole(cost)}${estimate}, with ${inUse} in use${where}${refunds}`;
  const row = element(
    "tr",
    "",
    element("td", "", nameElement(nameOfText(limiter)), origin),
    element("td", "", keyButton(nameOfText(key))),
    element("td", "", decision.allowed ? element("div", "good", "fits") : refusal, element("div", "quiet", usage)),
  );
  return identified(JSON.stringify([limiter, key]), row);
}

/** @param {Explanation["errors"][number]} error */
function errorLine({ rule, limiter, cause, message }) {
  const owner = rule === null ? "the gate itself" : `the rule ${rule}`;
  const subject = limiter === null ? `The rule ${rule} follows` : `The limiter ${limiter} of ${owner} follows`;
  const noHost = "the request has no host. Type a whole URL, or a Host header";
  return element("p", "bad", `${subject} on_error: ${cause === "no_host" ? noHost : message.replace(/^ERR /, "")}.`);
}

/** @param {NonNullable<Explanation["caller"]>} caller */
function callerLine({ token, account, plan }) {
  /** @type {(Node | string)[]} */
  const parts = token === null ? [] : [`The verdict on the token is ${token}. `];
  if (account !== null) parts.push("The key belongs to the account ", nameElement(nameOfText(account)), ". ");
  else if (token === null) parts.push("The request has no key that is in the table of accounts. ");
  if (plan !== null) parts.push("The request names the plan ", nameElement(nameOfText(plan)), ".");
  return element("p", "", ...parts);
}

/** @param {Explanation} explanation */
function describe(explanation) {
  const { allowed, rules, limits, errors, caller } = explanation;
  const matching = rules.length > 0 ? `Rules that match: ${rules.join(", ")}.` : "No rule matches.";
  return [
    element("p", `figure ${allowed ? "good" : "bad"}`, headline(explanation)),
    element("p", "", matching, limits.length > 0 ? "" : " Nothing would be charged."),
    ...(caller ? [callerLine(caller)] : []),
    ...errors.map(errorLine),
    element("table", "", element("tbody", "", ...limits.map(limitRow))),
  ];
}

let isNew = false;

/** @param {Node[]} parts */
function showAnswer(...parts) {
  show(answer, ...parts);
  if (!isNew) return;
  isNew = false;
  // Taking the focus also closes a phone's keyboard, which would cover the answer.
  answer.focus({ preventScroll: true });
  answer.scrollIntoView({ block: answer.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

const explanation = new Repeater(
  async (round) => showAnswer(...describe(await fetchExplanation(round, readVisit()))),
  (sentence) => showAnswer(element("p", "bad", `There is no answer: ${sentence}`)),
);

function clear() {
  explanation.stop();
  show(answer);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  isNew = true;
  explanation.start();
});
// An answer must not stand under a request that it is not about.
form.addEventListener("input", clear);

/** @param {import("./api.js").Status} status */
export function showGates({ gates }) {
  const chosen = gate.value;
  find("explain-card", HTMLElement).hidden = gates.length === 0;
  show(gate, ...gates.map(({ name }) => identified(name, element("option", "", name))));
  if (gates.some(({ name }) => name === chosen)) gate.value = chosen;
  else clear();
}
