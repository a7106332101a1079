// What status_api.cc sends.

/**
 * A name or key. `text` is for showing, and `id` is its exact bytes, percent-encoded.
 * @typedef {{text: string, id: string}} Name
 *
 * A limiter also has each further row of limiter/policy_fields.cc.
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
 * @property {number} keys
 * @property {number} allowed
 * @property {number} denied
 *
 * @typedef {{limiter: Name, key: Name, units: number, shadow: boolean}} DeniedKey
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {number} uptime_ms
 * @property {boolean} reload_failed
 * @property {number} resp_clients
 * @property {number} http_clients
 * @property {number} memory_bytes
 * @property {number} max_memory_bytes
 * @property {number} keys
 * @property {number} limiter_count
 * @property {number} matching How many limiters pass the filter; `limiters` has the busiest of them.
 * @property {{durability: string, trouble: string | null, oldest_unsaved_ms: number, write_failures: number}} store
 * @property {{name: string, problems: string[]}[]} gates
 * @property {DeniedKey[]} most_denied
 * @property {Limiter[]} limiters
 *
 * @typedef {object} KeyReport
 * @property {Limiter} limiter
 * @property {Name} key
 * @property {{allowed: boolean, limit: number, current: number, remaining: number, retry_after_ms: number,
 *   reset_ms: number}} decision
 * @property {number | null} override
 * @property {number} time_ms
 */

const PATIENCE_MS = 5000;

/**
 * Throws an Error whose message says what went wrong.
 * @param {string} path Relative, so that a proxy may serve the page under a prefix.
 */
async function get(path) {
  // The page's own URL may hold a password, and fetch refuses one that does.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("hotkvd does not answer");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body !== null) return body;
  throw new Error(body?.message ?? `unexpected answer, with status ${response.status}`);
}

/** @type {(filter: string) => Promise<Status>} */
export const fetchStatus = (filter) => get(`v1/status?filter=${encodeURIComponent(filter)}`);

/** @type {(limiter: Name, key: Name) => Promise<KeyReport>} */
export const fetchKey = (limiter, key) => get(`v1/key?limiter=${limiter.id}&key=${key.id}`);

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
