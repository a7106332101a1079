import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import { afterAll, freePort, HOUR, load, newClient, PASSWORD, scratchFolder, Server, until } from "./support.js";

const { Client, Denied, HotkvdError } = load("hotkvd");

const server = await Server.daemon();
const client = newClient(server.url);

test("check, checkAll, adjust, peek and reset", async () => {
  const policy = await client.ensure("api", 10, HOUR);
  assert.deepEqual(policy, { limit: 10, windowMs: HOUR, algorithm: "sliding_window", owner: "app" });
  await client.ensure("all", 5, HOUR, "token_bucket");
  assert.deepEqual(await client.check("api", "ann", { cost: 4, id: "job" }), {
    allowed: true,
    remaining: 6,
    retryAfterMs: 0,
    limit: 10,
    current: 0,
    nextMs: HOUR,
    resetMs: HOUR,
  });
  assert.equal((await client.check("api", "ann", { cost: 4, id: "job" })).remaining, 6);
  const both = await client.checkAll([
    { limiter: "api", key: "ann" },
    { limiter: "all", key: "ann", cost: 6 },
  ]);
  assert.deepEqual(
    [both.allowed, both.retryAfterMs, ...both.decisions.map((part) => part.allowed)],
    [false, -1, true, false],
  );
  assert.equal((await client.adjust("api", "ann", -3)).current, 1);
  assert.equal((await client.peek("api", "ann")).remaining, 9);
  await client.reset("api", "ann");
  assert.equal(await server.used("api", "ann"), 0);
});

test("a mistake gets an error that names it", async () => {
  await assert.rejects(client.check("nothing", "ann"), new HotkvdError("ERR limiter not found"));
  await assert.rejects(client.check("api", undefined), /a key must be strings/);
  await assert.rejects(client.reset("api", undefined), /a key must be strings/);
  await assert.rejects(
    client.check("api", "ann", { cost: 0.5 }),
    /a cost must be a whole number of at least 0, and is 0.5/,
  );
  assert.throws(() => new Client({ timeoutMs: 0 }), /timeoutMs must be/);
});

test("a bad URL is refused without being shown", () => {
  for (const url of [
    "http://web:s3cret@host",
    "hotkvd://web:s3cret/x@host",
    "hotkvd://web:1/s3cret@host",
    "web:s3cret@host",
    "hotkvd://web:1#s3cret@host",
    "hotkvd://web:s3cret%@host",
    "hotkvd://host?password=s3cret",
    "",
  ]) {
    assert.throws(
      () => new Client(url),
      (error) => /the URL must look like/.test(error) && !/s3cret/.test(inspect(error)),
      url,
    );
  }
});

test("it speaks TLS, checks the certificate, and takes a unix socket", async (t) => {
  const folder = scratchFolder();
  const [cert, key, path] = ["cert.pem", "key.pem", "socket"].map((name) => join(folder, name));
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
  const port = freePort();
  const secure = await Server.daemon(
    `[server]\nunix_socket = '${path}'\n[tls]\nport = ${port}\ncert_file = '${cert}'\nkey_file = '${key}'`,
  );
  t.after(() => secure.stop());
  const url = secure.urlAt(port).replace("hotkvd:", "hotkvds:");
  await newClient(url, { socket: { tls: { ca: readFileSync(cert) } } }).ensure("api", 1, HOUR);
  await assert.rejects(newClient(url, { timeoutMs: 100 }).check("api", "ann"), {
    name: "Unavailable",
    mayBeApplied: false,
  });
  const local = newClient(secure.urlAt(port), { socket: { path, username: "web", password: PASSWORD } });
  assert.equal((await local.check("api", "ann")).allowed, true);
});

test("a hold sets its estimate aside, and is settled however the work ends", async () => {
  await client.ensure("tokens", 1000, HOUR);
  const part = { limiter: "tokens", key: "ann", cost: 300 };
  const result = await client.hold(part, async (hold) => {
    assert.equal(hold.decisions[0].remaining, 700);
    assert.equal((await server.info("tokens ann")).held, 300);
    hold.used(10);
    return "done";
  });
  assert.equal(result, "done");
  assert.equal(await server.used("tokens", "ann"), 10);

  const failure = new Error("the work failed");
  const fail =
    (...units) =>
    (hold) => {
      hold.used(...units);
      throw failure;
    };
  await assert.rejects(client.hold(part, fail(5)), (error) => error === failure);
  assert.equal(await server.used("tokens", "ann"), 15);
  await assert.rejects(client.hold(part, fail()), (error) => error === failure);
  await assert.rejects(client.hold(part, fail(NaN)), /what was used must be a whole number/);
  const { current, holds } = await server.info("tokens ann");
  assert.deepEqual([current, holds], [615, 0]);

  const refused = client.hold({ ...part, cost: 400 }, () => assert.fail("the work ran"));
  await assert.rejects(
    refused,
    (error) => error instanceof Denied && error.retryAfterMs > 0 && error.decisions[0].remaining === 385,
  );
});

test("a hold is renewed within a concurrency limiter's window, and not after its end", async (t) => {
  await client.ensure("streams", 1, HOUR, "concurrency");
  await client.ensure("words", 100, HOUR);
  const timers = load("node:timers/promises");
  const { setTimeout: sleep } = timers;
  const pauses = [];
  t.mock.method(timers, "setTimeout", (ms, ...rest) => sleep(Math.min(pauses.push(ms), 1), ...rest));
  const before = await server.calls("ratelimit.hold");
  const parts = [
    { limiter: "words", key: "ann", cost: 50 },
    { limiter: "streams", key: "ann" },
  ];
  const work = async (hold) => {
    await until("it is renewed twice", async () => (await server.calls("ratelimit.hold")) >= before + 3);
    hold.used(7);
  };
  await client.hold(parts, work, { ttlMs: 30 * HOUR });
  assert.deepEqual(pauses.slice(0, 2), [100, HOUR / 3]);
  assert.deepEqual([await server.used("words", "ann"), await server.used("streams", "ann")], [7, 0]);
});

test("the work is told if its hold is lost, and is charged all the same", async () => {
  await client.ensure("lost", 10, HOUR);
  const work = async (hold) => {
    await server.call("RATELIMIT.OVERRIDE lost ann 0");
    await server.call("RATELIMIT.RESET lost ann");
    await until("the signal aborts", () => hold.signal.aborted);
    assert.ok(hold.signal.reason instanceof Denied);
  };
  await client.hold({ limiter: "lost", key: "ann", cost: 4 }, work, { ttlMs: 30 });
  assert.equal(await server.used("lost", "ann"), 4);
});

test("a settlement that is refused is logged, and does not replace the work's result", async () => {
  const own = newClient(server.url);
  await own.ensure("dropped", 10, HOUR);
  assert.equal(await own.hold({ limiter: "dropped", key: "ann" }, () => server.call("RATELIMIT.DROP dropped")), "OK");
  assert.deepEqual(own.lines, ['hotkvd could not settle a hold for 1 in "dropped": ERR limiter not found']);
  await own.close();
  await assert.rejects(own.check("api", "ann"), /the client is closed/);
});

test("a limiter that the client has ensured is made again when it has gone", async () => {
  const own = newClient(server.url);
  await own.ensure("weekdays", 5, HOUR);
  const calls = [
    () => own.check("weekdays", "ann"),
    () => own.adjust("weekdays", "ann", 1),
    () => own.hold({ limiter: "weekdays", key: "ann" }, () => {}),
    () => own.peek("weekdays", "ann"),
    () => own.reset("weekdays", "ann"),
  ];
  const used = [];
  for (const call of calls) {
    await server.call("RATELIMIT.DROP weekdays");
    await call();
    used.push(await server.used("weekdays", "ann"));
  }
  assert.deepEqual(used, [1, 1, 1, 0, 0]);
});

afterAll(() => server.stop());
