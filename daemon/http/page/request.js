// Asks the daemon.

const PATIENCE_MS = 5000;

/**
 * One run of a Repeater's job.
 * @typedef {object} Round
 * @property {AbortSignal} signal Tells that a newer round has taken its place.
 * @property {number} requests How many it has made.
 */

/** An error that asking again would not mend. */
export class Refusal extends Error {}

// Once the user has closed the login prompt, any further request would open it again.
let loginDeclined = false;

/**
 * The page's own URL may hold a password, and fetch refuses one that does.
 * @param {string} path Relative, so that a proxy may serve the page under a prefix.
 */
const urlOf = (path) => new URL(path, location.origin + location.pathname);

/**
 * A request also waits while the browser asks for a password, and to abort it would close the prompt. So a slow one is
 * given up only if the daemon does not answer /livez either, which never prompts.
 * @param {string} path
 * @param {RequestInit} options
 */
async function fetchPatiently(path, options) {
  const giveUp = new AbortController();
  const probe = () => fetch(urlOf("livez"), { credentials: "omit", signal: AbortSignal.timeout(PATIENCE_MS / 2) });
  const watch = setInterval(() => probe().catch(() => giveUp.abort()), PATIENCE_MS / 2);
  try {
    const response = await fetch(urlOf(path), { ...options, signal: giveUp.signal });
    return { status: response.status, body: await response.json().catch(() => null) };
  } catch {
    throw new Error("hotkvd does not answer");
  } finally {
    clearInterval(watch);
  }
}

/**
 * Throws an Error whose message says what went wrong.
 * @param {Round} round
 * @param {string} path
 * @param {RequestInit} options
 */
export async function ask(round, path, options = {}) {
  ++round.requests;
  const { status, body } = loginDeclined ? { status: 401, body: null } : await fetchPatiently(path, options);
  loginDeclined ||= status === 401;
  round.signal.throwIfAborted();
  if (status === 200 && body !== null) return body;
  if (status === 401) throw new Refusal("you are not logged in. Reload the page to log in");
  const message = body?.message ?? `unexpected answer, with status ${status}`;
  throw [400, 413, 414, 431].includes(status) ? new Refusal(message) : new Error(message);
}

/**
 * The answers of a search that the daemon does a slice at a time.
 * @param {Round} round
 * @param {string} path It has a query.
 */
export async function* getPages(round, path) {
  let cursor = "0";
  do {
    const page = await ask(round, `${path}&cursor=${cursor}`);
    yield page;
    cursor = page.cursor;
  } while (cursor !== "0");
}
