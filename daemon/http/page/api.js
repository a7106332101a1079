// What status_api.cc, lookup_api.cc, key_list_api.cc and explain_api.cc send.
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
 * @property {boolean} shadow
 * @property {string | null} plans
 * @property {number} keys
 * @property {number} allowed
 * @property {number} denied
 * @property {{allowed: string, denied: string}} digits The same two totals, which a number may round.
 *
 * @typedef {{limiter: Name, key: Name, units: number, shadow: boolean}} DeniedKey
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
 * @property {number} matching How many limiters pass the filter; `limiters` has the busiest of them.
 * @property {number} resp_port
 * @property {{name: string}[]} gates
 * @property {{limiter: Name, key: Name, advice: string}[]} stray_keys Overrides and plans that no gate uses.
 * @property {DeniedKey[]} most_denied
 * @property {Limiter[]} limiters
 *
 * @typedef {object} Weighing
 * @property {number} cost
 * @property {string | null} cost_origin
 * @property {{allowed: boolean, limit: number, current: number, remaining: number, retry_after_ms: number,
 *   reset_ms: number}} decision
 *
 * @typedef {object} Standing
 * @property {Limiter} limiter
 * @property {Name} key The one that was typed, or its digest.
 * @property {string | null} stray If no gate charges the key, this says which key or rule was meant.
 * @property {boolean} recorded False if the limiter knows nothing of the key, and would refuse it all the same.
 * @property {"none" | "limit" | "ban" | "usage" | "holds" | "max_keys" | "max_memory"} cause
 * @property {Weighing[]} other_costs
 * @property {string | null} plan
 * @property {number | null} override
 * @property {number | null} override_ttl_ms
 * @property {number} banned_ms
 * @property {number} held
 * @property {number} holds
 * @property {number} next_lapse_ms
 * @property {number | null} last_period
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
 * @typedef {Standing & Weighing} Report One key in one limiter.
 * @typedef {{key: Name, reports: Report[], searched: number, error_of_checks: string | null}} LookUp
 * @typedef {{key: Name, difference: string}} SimilarKey
 *
 * @typedef {{limiter: Name, key: Name, shadow: boolean, used: number, limit: number, share: number,
 *   banned_ms: number}} ListedKey
 * @typedef {{keys: ListedKey[], found: number, time_ms: number}} KeyList
 *
 * @typedef {object} ExplainedLimit
 * @property {string} limiter
 * @property {string} key
 * @property {number} cost
 * @property {boolean} shadow
 * @property {boolean} approximate
 * @property {string[]} rules
 * @property {Weighing["decision"]} decision
 *
 * @typedef {object} Explanation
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

/** @type {(round: Round, filter: string) => Promise<Status>} */
export const fetchStatus = (round, filter) => ask(round, `v1/status?${new URLSearchParams({ filter })}`);

/** @type {(round: Round, key: Name, cost: string) => AsyncIterable<LookUp>} */
export const fetchLookUp = (round, key, cost) =>
  getPages(round, `v1/lookup?key=${key.id}${cost && `&${new URLSearchParams({ cost })}`}`);

/** @type {(round: Round, key: Name) => AsyncIterable<{keys: SimilarKey[]}>} */
export const fetchSimilarKeys = (round, key) => getPages(round, `v1/similar?key=${key.id}`);

/** @type {(round: Round, query: Record<string, string>) => AsyncIterable<KeyList>} */
export const fetchKeyList = (round, query) => getPages(round, `v1/keys?${new URLSearchParams(query)}`);

/** @type {(round: Round, visit: object) => Promise<Explanation>} */
export const fetchExplanation = (round, visit) =>
  ask(round, "v1/explain", { method: "POST", body: JSON.stringify(visit) });
