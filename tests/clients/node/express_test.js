import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { afterAll, byUser, HOUR, idle, load, newClient, PASSWORD, serve, Server, statuses, until } from "./support.js";

const { rateLimit } = load("hotkvd/express");
const library = load("express-rate-limit");

const server = await Server.daemon("[[limiter]]\nname = 'declared'\nlimit = 1\nwindow = '2h'");

/** A middleware as a process of its own would have it. */
function limit(name, options = {}) {
  const client = newClient(server.url);
  const middleware = rateLimit({ client, name, limit: 3, windowMs: HOUR, keyGenerator: byUser, ...options });
  return Object.assign(middleware, { client });
}

function shown({ status, headers }) {
  return [status, Number(headers["x-ratelimit-limit"]), Number(headers["x-ratelimit-remaining"])];
}

function assertAbout(seconds, expected) {
  assert.ok(seconds <= expected && seconds > expected - 600, `${seconds} s is not about ${expected} s`);
}

test("a visitor sees what the library's own store would show", async (t) => {
  for (const standardHeaders of [false, "draft-6", "draft-7", "draft-8"]) {
    const options = { limit: 2, windowMs: HOUR, standardHeaders, message: "Slow down", statusCode: 420 };
    const ours = await serve(
      t,
      rateLimit({ ...options, name: `same-${standardHeaders}`, client: newClient(server.url) }),
    );
    const theirs = await serve(t, library.rateLimit(options));
    const timeless = ({ status, headers, body }) => ({
      status,
      body: body.replace(/"resetTime":"[^"]+"/, "a time"),
      headers: Object.entries(headers)
        .filter(([name]) => /limit|retry/.test(name))
        .map(([name, value]) => `${name}: ${value.replace(/\b(3[0-6]\d\d|\d{10})\b/g, "a time")}`),
    });
    for (let count = 0; count < 4; count++) assert.deepEqual(timeless(await ours()), timeless(await theirs()));
  }
});

test("the limiter is made as the application starts, and the default key is the address", async (t) => {
  const get = await serve(t, limit("start", { keyGenerator: undefined }));
  await idle();
  const { limit: points, window_ms, algo, owner } = await server.info("start");
  assert.deepEqual([points, window_ms, algo, owner], [3, HOUR, "sliding_window", "app"]);
  await statuses(get, 2);
  assert.equal(await server.used("start", "127.0.0.1"), 2);
  assert.equal((await server.info("start")).receipts, 2);
});

test("getKey and resetKey do as in the library's stores", async (t) => {
  const middleware = limit("keys");
  const get = await serve(t, middleware);
  assert.equal(await middleware.getKey("ann"), undefined);
  await statuses(get, 2);
  await get({ user: "bo" });
  const { totalHits, resetTime } = await middleware.getKey("ann");
  assert.equal(totalHits, 2);
  assertAbout((resetTime - Date.now()) / 1000, 3600);
  await middleware.resetKey("ann");
  assert.deepEqual(shown(await get()), [200, 3, 2]);
  assert.equal((await middleware.getKey("bo")).totalHits, 1);
});

test("hits leave with their window", async (t) => {
  const middleware = limit("short", { limit: 1, windowMs: 30 });
  const get = await serve(t, middleware);
  await get();
  await until("the hit has left", async () => (await middleware.getKey("ann")) === undefined);
  assert.deepEqual(shown(await get()), [200, 1, 0]);
});

test("processes with one name share a count, and each of many requests at once gets its own answer", async (t) => {
  const gets = [await serve(t, limit("many", { limit: 10 })), await serve(t, limit("many", { limit: 10 }))];
  await idle();
  await server.call("RATELIMIT.OVERRIDE many bo 20");
  const requests = (user) => Promise.all(Array.from({ length: 30 }, (_, index) => gets[index % 2]({ user })));
  const [ann, bo] = await Promise.all([requests("ann"), requests("bo")]);
  const expected = (most) => Array.from({ length: 30 }, (_, n) => (n < most ? [200, most, n] : [429, most, 0])).sort();
  assert.deepEqual(ann.map(shown).sort(), expected(10));
  assert.deepEqual(bo.map(shown).sort(), expected(20));
});

test("two middlewares with the same limit keep their own counts", async (t) => {
  const client = newClient(server.url);
  const get = await serve(t, limit("first", { client }), limit("second", { client }));
  assert.deepEqual(await statuses(get, 4), [200, 200, 200, 429]);
  assert.deepEqual(
    [await server.totals("first"), await server.totals("second")],
    [
      [3, 1, 0, 0],
      [3, 0, 0, 0],
    ],
  );
});

test("in a rolling deploy the newest limit holds everywhere, and usage stays", async (t) => {
  const busy = await serve(t, limit("deploy"));
  const unused = await serve(t, limit("deploy"));
  await statuses(busy, 2);
  await idle();
  const newer = await serve(t, limit("deploy", { limit: 5 }));
  await idle();
  assert.deepEqual([await unused(), await busy(), await newer(), await busy()].map(shown), [
    [200, 5, 2],
    [200, 5, 1],
    [200, 5, 0],
    [429, 5, 0],
  ]);
});

test("a plan, an override and a ban change the answer, and the headers agree", async (t) => {
  const get = await serve(t, limit("word", { standardHeaders: "draft-7" }));
  await idle();
  await server.call("RATELIMIT.DEFINE word 1 1h PLAN pro 5 PLAN staff unlimited BAN 10h");
  await server.call("RATELIMIT.ASSIGN pro pro word");
  assert.deepEqual(await statuses(get, 4, { user: "pro" }), [200, 200, 200, 200]);
  const last = await get({ user: "pro" });
  assert.deepEqual(shown(last), [200, 5, 0]);
  assert.match(last.headers.ratelimit, /^limit=5, remaining=0, reset=\d+$/);
  assert.equal(last.headers["ratelimit-policy"], "5;w=3600");
  assert.equal(JSON.parse(last.body).used, 5);

  await server.call("RATELIMIT.OVERRIDE word blocked 0");
  const blocked = await get({ user: "blocked" });
  assert.deepEqual(shown(blocked), [429, 0, 0]);
  assert.equal(blocked.headers["retry-after"], "3600");

  assert.deepEqual(await statuses(get, 2), [200, 429]);
  await server.call("RATELIMIT.ASSIGN ann staff word");
  const banned = await get();
  assert.deepEqual(shown(banned), [429, Number.MAX_SAFE_INTEGER, 0]);
  assertAbout(Number(banned.headers["retry-after"]), 36_000);
  await server.call("RATELIMIT.RESET word ann");
  assert.deepEqual(shown(await get()), [200, Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER - 1]);
});

test("the headers show an operator's window", async (t) => {
  const declared = await serve(t, limit("declared", { standardHeaders: "draft-8" }));
  assert.match((await declared()).headers["ratelimit-policy"], /^"1-in-2hrs"; q=1; w=7200;/);

  const get = await serve(t, limit("window", { standardHeaders: true }));
  await get();
  await server.call("RATELIMIT.DEFINE window 7 3h");
  const now = performance.now.bind(performance);
  t.mock.method(performance, "now", () => now() + 5000);
  await get();
  await idle();
  assert.equal((await get()).headers["ratelimit-policy"], "7;w=10800");
});

test("a shadow lets everybody through", async (t) => {
  await server.call("RATELIMIT.DEFINE shadow 1 1h SHADOW");
  assert.deepEqual(await statuses(await serve(t, limit("shadow")), 5), [200, 200, 200, 200, 200]);
});

test("what a shadow only lets through was not charged, and is not given back", async (t) => {
  await server.call("RATELIMIT.DEFINE trial 2 1h SHADOW");
  const get = await serve(t, limit("trial", { skipFailedRequests: true }));
  const settled = await server.calls("ratelimit.settle");
  await statuses(get, 2);
  assert.deepEqual(await statuses(get, 3, { status: 500 }), [500, 500, 500]);
  await until("the receipts are looked for", async () => (await server.calls("ratelimit.settle")) === settled + 3);
  await idle();
  assert.deepEqual(await server.totals("trial"), [2, 3, 0, 0]);
});

test("the last unit is given back although its reply was lost", async (t) => {
  const client = newClient((await server.lossyProxy()).url);
  const get = await serve(t, limit("last", { client, limit: 1, skipFailedRequests: true }));
  assert.equal((await get({ status: 500 })).status, 500);
  await until("it is refunded", async () => (await server.totals("last"))[3] > 0);
  await idle();
  assert.deepEqual(await server.totals("last"), [1, 0, 0, 1]);
});

test("skipFailedRequests gives back failures, and never a refusal", async (t) => {
  const get = await serve(t, limit("failed", { skipFailedRequests: true }));
  for (let count = 1; count <= 5; count++) {
    assert.equal((await get({ status: 500 })).status, 500);
    await until("it is refunded", async () => (await server.totals("failed"))[3] === count);
  }
  assert.deepEqual(await statuses(get, 11), [200, 200, 200, ...Array(8).fill(429)]);
  await idle();
  assert.deepEqual(await server.totals("failed"), [8, 8, 0, 5]);
});

test("skipSuccessfulRequests goes by requestWasSuccessful, and a refusal that it likes gives nothing back", async (t) => {
  const requestWasSuccessful = async (_, response) => response.statusCode !== 401;
  const get = await serve(t, limit("good", { limit: 2, skipSuccessfulRequests: true, requestWasSuccessful }));
  await get({ status: 404 });
  await until("it is refunded", async () => (await server.used("good", "ann")) === 0);
  assert.deepEqual(await statuses(get, 5, { status: 401 }), [401, 401, 429, 429, 429]);
  await idle();
  assert.deepEqual(await server.totals("good"), [3, 3, 0, 1]);
});

test("a request that the visitor gives up has failed", async (t) => {
  const visitor = new AbortController();
  const get = await serve(t, limit("gone", { skipFailedRequests: true }), () => visitor.abort());
  await assert.rejects(get({ signal: visitor.signal }));
  await until("it is refunded", async () => (await server.totals("gone"))[3] === 1);
});

test("a late refund does not erase a newer hit", async (t) => {
  let finish;
  const slow = (request, _, next) => (request.query.status ? (finish = next) : next());
  const get = await serve(t, limit("late", { skipFailedRequests: true }), slow);
  const failing = get({ status: 500 });
  await until("the slow request is charged", () => finish);
  const now = performance.now.bind(performance);
  t.mock.method(performance, "now", () => now() + HOUR);
  await server.call("RATELIMIT.RESET late ann");
  await get();
  const adjusts = await server.calls("ratelimit.adjust");
  finish();
  await failing;
  await until("the refund has come", async () => (await server.calls("ratelimit.adjust")) > adjusts);
  assert.equal(await server.used("late", "ann"), 1);
});

test("skip charges nothing, and the handler gets the application's options", async (t) => {
  const handler = (_request, response, _next, options) => response.status(options.statusCode).send(`${options.limit}`);
  const get = await serve(t, limit("skip", { limit: 1, skip: async (request) => byUser(request) === "bo", handler }));
  assert.deepEqual(await statuses(get, 3, { user: "bo" }), [200, 200, 200]);
  await get();
  assert.equal((await get()).body, "1");
  assert.deepEqual(await server.totals("skip"), [1, 1, 0, 0]);
});

test("a limit that is a function has a limiter for each value", async (t) => {
  const limits = { ann: 1, bo: "2", staff: Infinity, spam: 0 };
  const options = { limit: async (request) => limits[byUser(request)] };
  const get = await serve(t, limit("tiers", options));
  assert.deepEqual(await statuses(get, 2), [200, 429]);
  assert.deepEqual(await statuses(get, 3, { user: "bo" }), [200, 200, 429]);
  assert.deepEqual(await statuses(get, 3, { user: "staff" }), [200, 200, 200]);
  assert.deepEqual(shown(await get({ user: "spam" })), [429, 0, 0]);
  assert.deepEqual(
    [await server.totals("tiers:1"), await server.totals("tiers:2")],
    [
      [1, 1, 0, 0],
      [2, 1, 0, 0],
    ],
  );
  const unknown = await get({ user: "nobody" });
  assert.equal(unknown.status, 500);
  assert.match(unknown.body, /a limit must be a number, and is undefined/);

  const otherProcess = limit("tiers", options);
  assert.equal((await otherProcess.getKey("bo")).totalHits, 2);
  await otherProcess.resetKey("bo");
  assert.deepEqual(shown(await get({ user: "bo" })), [200, 2, 1]);
});

test("a limit of 0 refuses, unless an operator lets a key in, and a later deploy can raise it", async (t) => {
  const get = await serve(t, limit("closed", { limit: 0, validate: false }));
  assert.deepEqual(shown(await get()), [429, 0, 0]);
  await server.call("RATELIMIT.OVERRIDE closed:0 ann 9");
  assert.deepEqual(shown(await get()), [200, 9, 8]);
  assert.deepEqual(shown(await (await serve(t, limit("closed")))()), [200, 3, 2]);
});

test("a limiter that is dropped is made again, once", async (t) => {
  const middleware = limit("dropped", { limit: 5 });
  const get = await serve(t, middleware);
  await get();
  await server.call("RATELIMIT.DROP dropped");
  const ensures = await server.calls("ratelimit.ensure");
  await Promise.all(Array.from({ length: 8 }, () => get()));
  assert.deepEqual(await server.totals("dropped"), [5, 3, 0, 0]);
  assert.equal(await server.calls("ratelimit.ensure"), ensures + 1);
  assert.deepEqual(middleware.client.lines, []);
});

test("if the policy is refused, the limiter that is there counts, and the log says why", async (t) => {
  await server.call("RATELIMIT.ENSURE bucket 2 1h ALGO token_bucket");
  const middleware = limit("bucket");
  assert.deepEqual(await statuses(await serve(t, middleware), 3), [200, 200, 429]);
  assert.deepEqual(middleware.client.lines, [
    'hotkvd: "bucket" could not be given its policy: ERR cannot change algo: drop the limiter first',
  ]);
});

test("a key of any length is counted on the server", async (t) => {
  const get = await serve(t, limit("long", { limit: 1 }));
  assert.deepEqual(await statuses(get, 2, { user: "a".repeat(5000) }), [200, 429]);
  assert.deepEqual(await statuses(get, 1, { user: "a".repeat(5001) }), [200]);
  assert.deepEqual(await statuses(get, 2, { user: "" }), [200, 429]);
  assert.deepEqual(await server.totals("long"), [3, 2, 0, 0]);
});

test("mistakes in the options are refused at the start", () => {
  const client = newClient(server.url);
  limit("taken", { client });
  limit("taken", { client });
  for (const [options, message] of [
    [{ name: undefined }, /`name` must name the limiter/],
    [{ name: "n".repeat(201) }, /up to 200 bytes/],
    [{ name: "taken", limit: 4 }, /two different limits are both named "taken"/],
    [{ name: "taken", limit: () => 3 }, /two different limits/],
    [{ limit: "100/min" }, /a limit must be a number/],
    [{ windowMs: "15m" }, /a window must be above 0/],
    [{ algorithm: "concurrency" }, /`algorithm` must be one of/],
    [{ store: new library.MemoryStore() }, /leave out `store`/],
    [{ client: {} }, /must be a Client/],
    [{ url: server.url }, /not both/],
  ]) {
    assert.throws(() => limit("mistake", { client, ...options }), message);
  }
  assert.doesNotMatch(inspect(limit("secret"), { depth: 20, showHidden: true }), new RegExp(PASSWORD.slice(0, 6)));
});

afterAll(() => server.stop());
