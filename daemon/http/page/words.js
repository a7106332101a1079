// Figures as people read them.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "long" });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @type {[string, number][]} */
const TIME_UNITS = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000], ["ms", 1]];

export const MINUTE_MS = 60_000;

/** Each goes on from a number of requests. */
export const REFUSAL_CAUSES = {
  limit: "over the limit",
  ban: "during a ban",
  rule: "denied by a rule",
  full: "refused for lack of room",
  error: "refused after an error",
};

export const EMPTY_RECORD =
  "The record is empty so far. Refusals reach it within a minute, unless events are turned off.";

/** The limit that stands for none. */
export const UNLIMITED = 2 ** 63;

/** @param {number | bigint} value */
export const whole = (value) => WHOLE.format(value);

/** @param {number} limit */
export const limitInWords = (limit) => (limit >= UNLIMITED ? "unlimited" : whole(limit));

/** @param {number} value */
export const short = (value) => SHORT.format(value);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} count */
export function bytes(count) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return `${Number((count / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/**
 * Exact, as in "1 min 30 s".
 * @param {number} ms
 */
export function duration(ms) {
  const parts = [];
  for (const [unit, size] of TIME_UNITS) {
    if (ms >= size) parts.push(`${whole(Math.floor(ms / size))} ${unit}`);
    ms %= size;
  }
  return parts.join(" ") || "0 ms";
}

/**
 * Rounded up to two units at most, and to whole seconds from one second on.
 * @param {number} ms
 */
export function roughly(ms) {
  const step = ms >= 86_400_000 ? 3_600_000 : ms >= 3_600_000 ? 60_000 : ms >= 1000 ? 1000 : 1;
  return duration(Math.ceil(ms / step) * step);
}

/** @type {(nowMs: number, ...times: Date[]) => Intl.DateTimeFormat} */
const formatFor = (nowMs, ...times) =>
  times.every((time) => time.toDateString() === new Date(nowMs).toDateString()) ? TIME : DATE_AND_TIME;

/**
 * In the browser's time zone, which it names, and with the date unless it is today.
 * @type {(nowMs: number, thenMs: number) => string}
 */
export function at(nowMs, thenMs) {
  const then = new Date(thenMs);
  return Number.isNaN(then.getTime()) ? "the far future" : formatFor(nowMs, then).format(then);
}

/** @type {(nowMs: number, fromMs: number, toMs: number) => string} */
export function between(nowMs, fromMs, toMs) {
  const [from, to] = [new Date(fromMs), new Date(toMs)];
  const format = formatFor(nowMs, from, to);
  return format.format(from) === format.format(to) ? format.format(to) : format.formatRange(from, to);
}

/**
 * To the nearest second, so that it stays the same while the wait runs down.
 * @type {(nowMs: number, waitMs: number) => string}
 */
export const moment = (nowMs, waitMs) => at(nowMs, Math.round((nowMs + waitMs) / 1000) * 1000);

/** @param {import("./api.js").Origin} origin */
export const ruleInWords = ({ gate, rule }) => `${rule === null ? "" : `rule ${rule} of `}gate ${gate}`;

/** The fields of a limiter that the page has its own words or place for. Any other is an option of its policy. */
const KNOWN_FIELDS = new Set(
  "serial name algo limit window_ms period tz rate max_keys shadow keys allowed denied denied_lately digits".split(" "),
);

/** @param {import("./api.js").Limiter} limiter */
function pace(limiter) {
  if (limiter.algo === "concurrency") return `at a time, renewed every ${duration(limiter.window_ms)}`;
  if (limiter.algo === "throttle") return "at once, or less if a call says so";
  if (limiter.rate) return `at once, then ${limiter.rate} a second`;
  return `per ${limiter.period ? `${limiter.period} (${limiter.tz})` : duration(limiter.window_ms)}`;
}

/** @type {(field: [string, unknown]) => string} */
function option([name, value]) {
  if (value === true) return name;
  if (name.endsWith("_ms")) return `${name.slice(0, -"_ms".length)} ${duration(Number(value))}`;
  return `${name} ${String(value).replaceAll(",", ", ")}`;
}

/** @param {import("./api.js").Limiter} limiter */
export function policy(limiter) {
  const options = Object.entries(limiter)
    .filter(([name, value]) => !KNOWN_FIELDS.has(name) && value !== null && value !== false)
    .map(option);
  const algorithm = limiter.algo.replaceAll("_", " ");
  return [`${limitInWords(limiter.limit)} ${pace(limiter)}`, algorithm, ...options].join(" · ");
}
