// Lost replies, restarts, silence, wrong logins, and the other kinds of server.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import {
  afterAll,
  byUser,
  freePort,
  HOUR,
  idle,
  load,
  newClient,
  ROOT,
  serve,
  Server,
  statuses,
  timeOut,
  until,
} from "./support.js";

const { Client } = load("hotkvd");
const { rateLimit } = load("hotkvd/express");
const { RateLimiterHotkvd } = load("hotkvd/flexible");
const { RateLimiterMemory, RateLimiterRes } = load("rate-limiter-flexible");

const server = await Server.daemon();

function application(t, client, name, options = {}) {
  return serve(t, rateLimit({ client, name, limit: 3, windowMs: HOUR, keyGenerator: byUser, ...options }));
}

function isBack(client, name) {
  return until("the client has found the server again", () => client.peek(name, "ann").then(Boolean, () => false));
}

/** A proxy that can keep requests back. `cut` ends its connections on the client's side, and `resume` delivers them. */
async function slowProxy(t) {
  const links = [];
  const proxy = { kept: "", isPaused: false };
  const listener = createServer((client) => {
    const link = { client, server: connect(server.port, "127.0.0.1"), kept: [] };
    links.push(link);
    client
      .on("error", () => {})
      .on("data", (bytes) => {
        if (!proxy.isPaused) return link.server.write(bytes);
        link.kept.push(bytes);
        proxy.kept += bytes;
      });
    link.server.on("error", () => {}).on("data", (bytes) => client.write(bytes));
  }).listen(0, "127.0.0.1");
  await once(listener, "listening");
  t.after(() => {
    listener.close();
    for (const link of links) [link.client, link.server].forEach((socket) => socket.destroy());
  });
  return Object.assign(proxy, {
    url: server.urlAt(listener.address().port),
    keeps: (command, count) => until("the requests are kept", () => proxy.kept.split(command).length > count),
    cut: () => links.forEach((link) => link.client.destroy()),
    resume() {
      proxy.isPaused = false;
      for (const link of links) link.server.write(Buffer.concat(link.kept.splice(0)));
    },
  });
}

test("every total is exact when every reply is lost once", async (t) => {
  const proxy = await server.lossyProxy();
  const client = newClient(proxy.url);
  const get = await application(t, client, "lossy", { limit: 5 });
  assert.deepEqual(await statuses(get, 5), [200, 200, 200, 200, 200]);
  assert.deepEqual(await server.totals("lossy"), [5, 0, 0, 0]);
  assert.equal((await get()).status, 429);

  const limiter = new RateLimiterHotkvd({ client, keyPrefix: "flexible", points: 20, duration: 3600 });
  await idle();
  await limiter.consume("ann", 4);
  await limiter.penalty("ann", 3);
  await limiter.reward("ann", 2);
  await client.hold({ limiter: "flexible", key: "ann", cost: 10 }, (hold) => hold.used(6));
  assert.deepEqual(await server.totals("flexible"), [4 + 10, 0, 3, 2 + 4]);
  await limiter.block("ann", 3600);
  assert.equal(Math.round((await limiter.get("ann")).msBeforeNext / HOUR), 1);
  for (const command of ["ENSURE", "CHECKALL", "ADJUST", "HOLD", "SETTLE", "RESET"]) {
    await until(`${command} was lost and resent`, () => proxy.events.includes(`resent ${command}`));
  }
  assert.deepEqual(client.lines, []);
});

test("a refund whose reply is lost is given once", async (t) => {
  const client = newClient((await server.lossyProxy()).url);
  const get = await application(t, client, "refund", { skipFailedRequests: true });
  await get();
  await get({ status: 500 });
  await until("it is refunded", async () => (await server.totals("refund"))[3] > 0);
  await client.close();
  assert.deepEqual(await server.totals("refund"), [2, 0, 0, 1]);
});

test("a restart within the timeout goes unnoticed", async (t) => {
  const client = newClient(server.url);
  const get = await application(t, client, "restart");
  await statuses(get, 2);
  await server.stop();
  const waiting = get();
  await server.start();
  assert.equal((await waiting).headers["x-ratelimit-remaining"], "0");
  assert.equal((await get()).status, 429);
  assert.deepEqual(await server.totals("restart"), [3, 1, 0, 0]);
  assert.deepEqual(client.lines, []);
});

test("through an outage memory limits, the log has one line, and what is owed arrives afterwards", async (t) => {
  const client = newClient(server.url);
  // The library's memory store forgets at once if it is given a window of this length.
  const get = await application(t, client, "outage", { windowMs: 30 * 24 * HOUR });
  const limiter = new RateLimiterHotkvd({ client, keyPrefix: "outage2", points: 2, duration: 3600 });
  await statuses(get, 2);
  await idle();
  await client.hold({ limiter: "outage2", key: "bo", cost: 2 }, async (hold) => {
    hold.used(1);
    await server.stop();
    const first = get();
    await Promise.all([timeOut(), first]);
  });
  assert.deepEqual(await statuses(get, 4), [200, 200, 429, 429]);
  await limiter.consume("ann", 2);
  await assert.rejects(limiter.consume("ann"), RateLimiterRes);
  await assert.rejects(client.check("outage", "ann"), { name: "Unavailable", mayBeApplied: false });
  assert.equal(client.lines.length, 1);
  assert.match(client.lines[0], new RegExp(`^hotkvd at 127.0.0.1:${server.port} is unavailable: .* memory\\.$`));

  await server.start();
  await isBack(client, "outage");
  assert.deepEqual(await statuses(get, 2), [200, 429]);
  assert.deepEqual(await server.totals("outage"), [3, 1, 0, 0]);
  await client.close();
  assert.deepEqual(await server.totals("outage2"), [2, 0, 0, 1]);
  assert.deepEqual(client.lines.slice(1), [`hotkvd at 127.0.0.1:${server.port} is back`]);
});

for (const connection of ["stays", "is lost"]) {
  test(`a charge after its timeout counts only if its request did, when the connection ${connection}`, async (t) => {
    const name = connection.replace(" ", "-");
    const proxy = await slowProxy(t);
    const client = newClient(proxy.url);
    const get = await application(t, client, name, { limit: 2, skipFailedRequests: true });
    await idle();
    await server.call(`RATELIMIT.OVERRIDE ${name} ann 100`);
    proxy.isPaused = true;
    const requests = [get({ user: "bo", status: 500 }), get(), get(), get(), get()];
    await proxy.keeps("CHECKALL", 5);
    await timeOut(5);
    assert.deepEqual((await Promise.all(requests)).map(({ status }) => status).sort(), [200, 200, 429, 429, 500]);
    if (connection === "is lost") proxy.cut();
    proxy.resume();
    await until("the late charges have come", async () => (await server.totals(name))[0] >= 2);
    await until(
      "they are put right",
      async () => (await server.used(name, "ann")) === 2 && !(await server.used(name, "bo")),
    );
    await client.close();
    const [allowed, , , refunded] = await server.totals(name);
    assert.equal(allowed - refunded, 2);
  });
}

test("a consume that memory refuses, and a hold that timed out, leave nothing behind", async (t) => {
  const proxy = await slowProxy(t);
  const client = newClient(proxy.url);
  const insuranceLimiter = new RateLimiterMemory({ points: 1, duration: 3600 });
  const limiter = new RateLimiterHotkvd({ client, keyPrefix: "late", points: 9, duration: 3600, insuranceLimiter });
  await limiter.consume("ann");
  proxy.isPaused = true;
  const refused = assert.rejects(limiter.consume("ann", 2), RateLimiterRes);
  const held = client.hold({ limiter: "late", key: "ann", cost: 4 }, () => assert.fail("the work ran"));
  const timedOut = assert.rejects(held, { name: "Unavailable", mayBeApplied: true });
  await proxy.keeps("RATELIMIT", 2);
  await Promise.all([timeOut(2), refused, timedOut]);
  proxy.resume();
  await client.close();
  assert.deepEqual(await server.totals("late"), [1 + 2 + 4, 0, 0, 2 + 4]);
});

test("with default settings, an application starts and limits without a server, or with a silent one", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const silent = await slowProxy(t);
  silent.isPaused = true;
  const urls = [server.urlAt(freePort()), silent.url];
  const gets = await Promise.all(urls.map((url) => application(t, undefined, "alone", { url })));
  for (const seen of await Promise.all(gets.map((get) => statuses(get, 4))))
    assert.deepEqual(seen, [200, 200, 200, 429]);
  assert.equal(warn.mock.callCount(), 2);
  silent.resume();
  await until(
    "it uses the server",
    async () => (await gets[1]({ user: "new" })) && (await server.call("RATELIMIT.LIST")).includes("alone"),
  );
});

test("a connection that stays silent is given up for a new one", async (t) => {
  const proxy = await slowProxy(t);
  const client = newClient(proxy.url);
  await client.ensure("silent", 1, HOUR);
  const timers = t.mock.method(globalThis, "setTimeout");
  proxy.isPaused = true;
  await Promise.all([assert.rejects(client.peek("silent", "ann"), /no reply within/), timeOut()]);
  await proxy.keeps("ping", 1);
  proxy.isPaused = false;
  const [giveUp] = timers.mock.calls.find((call) => call.arguments[1] === 10_000).arguments;
  giveUp();
  await isBack(client, "silent");
  assert.equal(client.lines.length, 2);
});

test("a stall of the application's own event loop is no outage", async (t) => {
  const steps = [];
  t.mock.method(globalThis, "setInterval", (step) => steps.push(step));
  const reply = new Client(server.url).ensure("stall", 1, HOUR);
  // However long a stall is, a timer fires once after it.
  steps.forEach((step) => step());
  assert.equal((await reply).limit, 1);
});

test("a wrong or missing login is logged once with its cause, and the password is nowhere", async (t) => {
  for (const [url, cause] of [
    [server.urlAt(server.port, "web", "wr0ng"), /WRONGPASS/],
    [`redis://127.0.0.1:${server.port}`, /NOAUTH/],
  ]) {
    const client = newClient(url);
    assert.deepEqual(await statuses(await application(t, client, "login"), 4), [200, 200, 200, 429]);
    const error = await client.check("login", "ann").catch((refusal) => refusal);
    assert.match(error.message, cause);
    assert.equal(client.lines.length, 1);
    assert.match(client.lines[0], cause);
    assert.doesNotMatch(inspect([error, client], { depth: 20, showHidden: true }), /wr0ng/);
    assert.doesNotMatch(client.lines[0], /\.\./);
    await client.close();
  }
});

test("a full limiter sends only its new keys to memory, and is logged once", async (t) => {
  await server.call("RATELIMIT.DEFINE full 9 1h MAXKEYS 1");
  const client = newClient(server.url);
  const get = await application(t, client, "full", { limit: 1 });
  const seen = [];
  for (const user of ["ann", "bo", "ann", "bo", "cy"]) seen.push((await get({ user })).status);
  assert.deepEqual(seen, [200, 200, 200, 429, 200]);
  assert.equal(client.lines.length, 1);
  assert.match(client.lines[0], /^hotkvd: "full" is limited in this process's memory: OOM/);
});

test("a daemon whose cluster is down is logged once, and is owed nothing that it has not applied", async (t) => {
  let heard = "";
  const daemon = createServer((socket) => {
    socket.unref().on("data", (bytes) => {
      heard += bytes;
      socket.write("-CLUSTERDOWN nothing was applied: no server answers\r\n");
    });
  }).listen(0, "127.0.0.1");
  await once(daemon.unref(), "listening");
  const client = newClient(`hotkvd://127.0.0.1:${daemon.address().port}`);
  assert.deepEqual(await statuses(await application(t, client, "api"), 4), [200, 200, 200, 429]);
  await client.close();
  assert.doesNotMatch(heard, /SETTLE/);
  assert.equal(client.lines.length, 1);
  assert.match(client.lines[0], /"api" is limited in this process's memory: CLUSTERDOWN/);
});

test("a Redis without the module is named as the cause, and no key is logged", async (t) => {
  const redis = await Server.redis("user web on >PASSWORD ~* +@all", "redis-server");
  t.after(() => redis.stop());
  const client = newClient(redis.url);
  assert.deepEqual(await statuses(await application(t, client, "api"), 4, { user: "api-key" }), [200, 200, 200, 429]);
  assert.deepEqual(client.lines, [
    `hotkvd: "api" could not be given its policy: ERR unknown command 'RATELIMIT.ENSURE'`,
    `hotkvd: "api" is limited in this process's memory: ERR unknown command 'RATELIMIT.CHECKALL'`,
  ]);
});

test("all works on the module with the manual's user, and on a daemon with partitions in front of it", async (t) => {
  const module = await Server.redis(readFileSync(join(ROOT, "docs/module.md"), "utf8").match(/^user web .*/m)[0]);
  const url = module.urlAt(module.port, "boss").replace("hotkvd:", "redis:");
  const front = await Server.daemon(`[cluster]\nurl = ['${url}']\npartitions = 4\ntimeout = '60s'`);
  t.after(() => front.stop().then(() => module.stop()));
  for (const each of [module, front]) {
    const client = newClient(each.url);
    const get = await application(t, client, "api", { skipFailedRequests: true });
    await get({ status: 500 });
    await until("it is refunded", async () => (await each.totals("api"))[3] === 1);
    assert.deepEqual(await statuses(get, 5), [200, 200, 200, 429, 429]);
    await each.call("RATELIMIT.OVERRIDE api ann 4");
    assert.equal((await get()).headers["x-ratelimit-limit"], "4");

    const limiter = new RateLimiterHotkvd({
      client,
      keyPrefix: "login",
      points: 2,
      duration: 3600,
      blockDuration: 7200,
    });
    await client.hold({ limiter: "api", key: "bo", cost: 3 }, (hold) => hold.used(1));
    await limiter.consume("ann", 2);
    await assert.rejects(limiter.consume("ann"), { msBeforeNext: 2 * HOUR });
    assert.equal(await limiter.delete("ann"), true);
    assert.equal((await limiter.consume("ann")).remainingPoints, 1);
    assert.deepEqual(await each.totals("api"), [8, 2, 0, 3]);
    assert.deepEqual(client.lines, []);
  }
});

afterAll(() => server.stop());
