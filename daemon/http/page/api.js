// What the routes of status, look-ups, key lists, refusals, events and explanations send.
import { ask, getPages } from "./request.js";

/**
 * A name or key. `text` is for showing, and `id` is its exact bytes, percent-encoded.
 * @typedef {{text: string, id: string}} Name
 *
 * A limiter also has each further row of limiter/policy/policy_fields.cc.
 * @typedef {object} Limiter
 * @property {number} serial Differs for a limiter that is created again under the same name.
 * @property {Name} name
 * @property {string} algo
 * @property {number} limit
 * @property {number} window_ms
 * @property {string | null} period
 * @property {string | null} tz
 * @property {string | null} rate
 * @property {number | null} max_keys
 * @property {number | null} keep
 * @property {boolean} shadow
 * @property {string | null} plans
 * @property {number} keys
 * @property {number} allowed
 * @property {number} denied
 * @property {number} denied_lately Units in this minute and the one before it.
 * @property {{allowed: string, denied: string}} digits The same two totals, which a number may round.
 *
 * The rows of daemon/service/health/figure_table.cc that this daemon has, by their names in INFO.
 * @typedef {Record<string, number> & {hotkv_version: string, durability: string, store_status: boolean,
 *   backend_status: boolean}} Figures
 *
 * @typedef {object} Status
 * @property {{kind: string, text: string}[]} troubles
 * @property {Figures} figures
 * @property {number} uptime_ms
 * @property {number} resp_clients
 * @property {number} http_clients
 * @property {number} matching How many limiters pass the filter; `limiters` has the first 50 of them.
 * @property {number} resp_port
 * @property {{name: string}[]} gates
 * @property {{limiter: Name, key: Name, advice: string}[]} stray_keys Overrides and plans that no gate uses.
 * @property {number} time_ms
 * @property {Limiter[]} limiters
 *
 * @typedef {{allowed: boolean, limit: number, current: number, remaining: number, retry_after_ms: number,
 *   reset_ms: number}} Decision
 * @typedef {{start_ms: number, end_ms: number, used: number, limit: number, plan: string | null, paid: number,
 *   unpaid: number}} ClosedPeriod
 *
 * @typedef {object} Report One key in one limiter.
 * @property {Limiter} limiter
 * @property {Name} key The one that was typed, or its digest or network.
 * @property {string | null} stray If no gate charges the key, this says which key or rule was meant.
 * @property {boolean} recorded False if the limiter knows nothing of the key, and would refuse it all the same.
 * @property {"none" | "limit" | "ban" | "usage" | "holds" | "max_keys" | "max_memory"} cause
 * @property {number} cost
 * @property {boolean} [as_last_refused] The page has taken the cost from the record.
 * @property {Decision} decision
 * @property {number} new_ban_ms The ban that a request of this cost would start.
 * @property {string | null} plan
 * @property {number | null} override
 * @property {number | null} override_ttl_ms
 * @property {number} banned_ms
 * @property {number} held
 * @property {number} holds
 * @property {number} next_lapse_ms
 * @property {ClosedPeriod[]} closed Those with usage, the latest first.
 * @property {number | null} period_start_ms
 * @property {number | null} period_end_ms
 * @property {number | null} anchor_ms
 * @property {number} credits
 * @property {number} paid
 * @property {number} unpaid
 * @property {{id: Name, units: number, left: number, until_ms: number | null}[]} grants The first ten to be spent.
 * @property {number} denied_lately
 * @property {{advice: string, commands: string[]}[]} remedies
 * @property {number} time_ms
 *
 * @typedef {{gate: string | null, rule: string | null}} Origin
 *
 * @typedef {object} LookUp
 * @property {Name} key
 * @property {Name[]} keys All those under which it may be counted.
 * @property {Report[]} reports
 * @property {(Origin & {all: boolean})[]} denying_rules Those that refuse all or some requests from the address.
 * @property {Origin[]} indirect_rules Those whose keys have several parts, or stand behind a token.
 * @property {number} searched
 * @property {string | null} error_of_checks
 * @property {number} time_ms
 *
 * @typedef {{key: Name, difference: string}} SimilarKey
 *
 * @typedef {{limiter: Name, key: Name, shadow: boolean, used: number, limit: number, share: number,
 *   banned_ms: number}} ListedKey
 * @typedef {{keys: ListedKey[], found: number, time_ms: number}} KeyList
 *
 * @typedef {Origin & {cause: "limit" | "ban" | "rule" | "full" | "error", shadow: boolean, requests: number,
 *   first_ms: number, last_ms: number}} Refusals
 * @typedef {Refusals & {time_ms: number, limiter: string | null, limiter_id: string | null, cost: number,
 *   used: number | null, limit: number | null}} DeniedEvent
 * @typedef {Refusals & {step: number, limiter: Name | null, unnamed: number,
 *   keys: {key: Name, requests: number, last_ms: number}[]}} RefusalSum
 * @typedef {{cursor: string, more: boolean, lost: boolean, time_ms: number}} RecordPage
 * @typedef {RecordPage & {events: DeniedEvent[]}} EventPage
 *
 * @typedef {object} ExplainedLimit
 * @property {string} limiter
 * @property {string} key
 * @property {number} cost
 * @property {boolean} shadow
 * @property {boolean} approximate
 * @property {string[]} rules
 * @property {Decision} decision
 * @property {number} banned_ms
 * @property {number} new_ban_ms
 * @property {string[]} refund
 * @property {boolean} reported_cost
 *
 * @typedef {object} Explanation
 * @property {{token: string | null, account: string | null, plan: string | null}} [caller]
 * @property {boolean} allowed
 * @property {number} retry_after_ms
 * @property {string | null} decided_by
 * @property {string[]} rules
 * @property {ExplainedLimit[]} limits
 * @property {{rule: string | null, limiter: string | null, cause: string, message: string}[]} errors
 *
 * @typedef {import("./request.js").Round} Round
 */

/** @type {(text: string) => Name} */
export const nameOfText = (text) => ({ text, id: new URLSearchParams({ "": text }).toString().slice(1) });

/** @type {(round: Round, filter: string, order: string) => Promise<Status>} */
export const fetchStatus = (round, filter, order) => ask(round, `v1/status?${new URLSearchParams({ filter, order })}`);

/** @type {(round: Round, key: Name, cost: string) => AsyncIterable<LookUp>} */
export const fetchLookUp = (round, key, cost) =>
  getPages(round, `v1/lookup?key=${key.id}${cost && `&${new URLSearchParams({ cost })}`}`);

/** @type {(round: Round, limiter: Name, key: Name, cost: number) => Promise<Report>} */
export const fetchReport = (round, limiter, key, cost) =>
  ask(round, `v1/key?limiter=${limiter.id}&key=${key.id}&cost=${cost}`);

/** @type {(round: Round, key: Name) => AsyncIterable<{keys: SimilarKey[]}>} */
export const fetchSimilarKeys = (round, key) => getPages(round, `v1/similar?key=${key.id}`);

/** @type {(round: Round, query: Record<string, string>) => AsyncIterable<KeyList>} */
export const fetchKeyList = (round, query) => getPages(round, `v1/keys?${new URLSearchParams(query)}`);

/** @type {(round: Round, visit: object) => Promise<Explanation>} */
export const fetchExplanation = (round, visit) =>
  ask(round, "v1/explain", { method: "POST", body: JSON.stringify(visit) });

/** @type {(round: Round, query: object) => Promise<RecordPage & {sums: RefusalSum[]}>} */
export const fetchRefusals = (round, query) => ask(round, `v1/refusals?${new URLSearchParams(Object.entries(query))}`);

/** @type {(round: Round, key: Name, cursor: string, sinceMs?: number) => Promise<EventPage>} */
export const fetchDeniedEvents = (round, key, cursor, sinceMs) =>
  ask(round, `v1/events?type=denied&count=500&key=${key.id}&cursor=${cursor}${sinceMs ? `&since=${sinceMs}` : ""}`);

/**
 * Null if the record has no refusal.
 * @type {(round: Round) => Promise<number | null>}
 */
export async function fetchOldestRefusalMs(round) {
  let page = { cursor: "0", more: true, events: /** @type {DeniedEvent[]} */ ([]) };
  while (page.more && page.events.length === 0) {
    page = await ask(round, `v1/events?type=denied&count=1&cursor=${page.cursor}`);
  }
  return page.events[0]?.first_ms ?? null;
}
