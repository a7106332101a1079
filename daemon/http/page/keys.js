// The most denied keys, and the look-up of one key.
import { fetchKey, messageOf } from "./api.js";
import { bar, element, find, nameElement, show } from "./dom.js";
import { moment, policy, roughly, whole } from "./words.js";

/**
 * @typedef {import("./api.js").Name} Name
 * @typedef {import("./api.js").KeyReport} KeyReport
 */

const limiterInput = find("lookup-limiter", HTMLInputElement);
const keyInput = find("lookup-key", HTMLInputElement);
const deniedRows = find("denied", HTMLElement);

/** @type {import("./api.js").Status | undefined} */
let shown;
/** @type {{limiter: Name, key: Name} | undefined} */
let wanted;

/**
 * Text that the page itself shows may have escapes in it, and stands for the bytes that it came from.
 * @type {(text: string, known: (Name | undefined)[]) => Name}
 */
const nameFor = (text, known) => known.find((name) => name?.text === text) ?? { text, id: encodeURIComponent(text) };

/**
 * A headline, and the reason for it.
 * @type {(report: KeyReport) => [string, string]}
 */
function explain({ decision, limiter, time_ms: now }) {
  if (decision.allowed) return ["Allowed", `${whole(decision.remaining)} of ${whole(decision.limit)} units are left.`];
  const blocked = limiter.shadow ? "Would be blocked" : "Blocked";
  const shadow = limiter.shadow ? " A shadow limiter lets its requests through." : "";
  if (decision.retry_after_ms < 0) {
    return [`${blocked} by an override`, `Its limit is 0 until RATELIMIT.OVERRIDE changes that.${shadow}`];
  }
  const usage = `It has ${whole(decision.current)} of ${whole(decision.limit)} units in use.`;
  const until = `The next request fits at ${moment(now, decision.retry_after_ms)}.`;
  return [`${blocked} for ${roughly(decision.retry_after_ms)}`, `${usage} ${until}${shadow}`];
}

/** @param {KeyReport} report */
function describe(report) {
  const { decision, limiter, override } = report;
  const [headline, reason] = explain(report);
  /** @type {(term: string, value: import("./dom.js").Child) => Node[]} */
  const fact = (term, value) => [element("dt", "", term), element("dd", "", value)];
  const reset = `${moment(report.time_ms, decision.reset_ms)}, in ${roughly(decision.reset_ms)}`;
  return [
    element("p", decision.allowed ? "figure good" : "figure bad", headline),
    element("p", "", reason),
    bar(decision.limit > 0 ? decision.current / decision.limit : 1),
    element(
      "dl",
      "",
      ...fact("Key", nameElement(report.key)),
      ...fact("Limiter", nameElement(limiter.name)),
      ...fact("Policy", policy(limiter)),
      ...(override === null ? [] : fact("Override", `this key's own limit is ${whole(override)}`)),
      ...(decision.reset_ms === 0 ? [] : fact("All units back", reset)),
    ),
  ];
}

export async function refreshLookup() {
  const asked = wanted;
  if (!asked) return;
  const nodes = await fetchKey(asked.limiter, asked.key).then(describe, (error) => {
    // Asking again each second would only add to the daemon's count of errors.
    if (asked === wanted) wanted = undefined;
    return [element("p", "bad", messageOf(error))];
  });
  if (asked === wanted || !wanted) show(find("verdict", HTMLElement), ...nodes);
}

/** @type {(limiter: Name, key: Name) => void} */
function lookUp(limiter, key) {
  wanted = { limiter, key };
  limiterInput.value = limiter.text;
  keyInput.value = key.text;
  refreshLookup();
}

/** @param {import("./api.js").DeniedKey} denied */
function deniedRow({ key, limiter, shadow, units }) {
  return element(
    "tr",
    "",
    element("td", "", element("button", "link", nameElement(key))),
    element("td", "", nameElement(limiter)),
    element("td", "number", shadow ? element("span", "quiet", "shadow ") : "", whole(units)),
  );
}

/** @param {import("./api.js").Status} status */
export function showKeys(status) {
  if (!shown && !limiterInput.value) limiterInput.value = status.limiters[0]?.name.text ?? "";
  shown = status;
  show(deniedRows, ...status.most_denied.map(deniedRow));
  show(find("denied-note", HTMLElement), status.most_denied.length > 0 ? "" : "None in the limiters above.");
  show(find("limiter-names", HTMLElement), ...status.limiters.map(({ name }) => new Option("", name.text)));
}

deniedRows.addEventListener("click", ({ target }) => {
  const row = target instanceof Element ? target.closest("button")?.closest("tr") : undefined;
  const denied = row && shown?.most_denied[row.sectionRowIndex];
  if (denied) lookUp(denied.limiter, denied.key);
});

find("lookup", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  const limiters = shown?.limiters.map(({ name }) => name) ?? [];
  const keys = shown?.most_denied.map(({ key }) => key) ?? [];
  lookUp(nameFor(limiterInput.value, [wanted?.limiter, ...limiters]), nameFor(keyInput.value, [wanted?.key, ...keys]));
});
