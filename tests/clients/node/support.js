// Real servers and applications for the tests of the Node package.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const PACKAGE = join(ROOT, "tools/clients/node");
export const HOUR = 3_600_000;
export const PASSWORD = "s3cret/p@ss";
const BUILD = process.env.HOTKV_BUILD ?? join(ROOT, "build");

/** Loads our package, and the very copies of the libraries that it uses. */
export const load = createRequire(join(PACKAGE, "package.json"));
const { Client } = load("hotkvd");
const { Redis } = load("ioredis");
const express = load("express");

export async function until(what, condition) {
  const end = performance.now() + 120_000;
  while (!(await condition())) {
    if (performance.now() > end) throw new Error(`gave up waiting until ${what}`);
    await sleep(10);
  }
}

// No timeout of a test's client runs out by itself, however slow the machine is. A test ends them with timeOut.
const TIMEOUT_MS = 4 * 123_456;
const timeoutSteps = new Map();
const real = { setInterval, clearInterval };
globalThis.setInterval = (step, ms, ...rest) => {
  const timer = real.setInterval(step, ms, ...rest);
  if (ms === TIMEOUT_MS / 4) timeoutSteps.set(timer, step);
  return timer;
};
globalThis.clearInterval = (timer) => {
  timeoutSteps.delete(timer);
  real.clearInterval(timer);
};

/** Waits until so many calls are under way, and lets their time run out. */
export async function timeOut(calls = 1) {
  await until("the calls are under way", () => timeoutSteps.size >= calls);
  for (const [timer, step] of [...timeoutSteps]) while (timeoutSteps.has(timer)) step();
}

export function idle() {
  return until("no call is under way", () => timeoutSteps.size === 0);
}

/** Call it last. Node 18 runs its own `after` only once nothing keeps the process alive. */
export function afterAll(cleanUp) {
  test("no call is left under way", () => idle().finally(cleanUp));
}

/** Its `lines` are what it has logged. */
export function newClient(url, options = {}) {
  const lines = [];
  return Object.assign(new Client({ url, timeoutMs: TIMEOUT_MS, log: (line) => lines.push(line), ...options }), {
    lines,
  });
}

export function freePort() {
  return Number(execFileSync(join(ROOT, "tests/support/free-port")));
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "hotkvd-node-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The child neither keeps this process alive nor outlives it. */
function background(command, options = {}) {
  const child = spawn("setpriv", ["--pdeathsig", "KILL", ...command], { stdio: "ignore", ...options });
  child.unref();
  child.stdout?.unref();
  return child;
}

export class Server {
  port = freePort();
  folder = scratchFolder();
  /** For an application, which has the role `app`. */
  url = this.urlAt(this.port);
  #command;
  #child;
  #admin;

  static async daemon(config = "") {
    const server = new Server();
    const users = [
      ["web", "app"],
      ["boss", "admin"],
    ];
    const userLines = users.map(
      ([name, role]) => `[[user]]\nname = '${name}'\npassword = '${PASSWORD}'\nrole = '${role}'\n`,
    );
    writeFileSync(join(server.folder, "hotkv.toml"), `${config}\n${userLines.join("")}`, { mode: 0o600 });
    server.#command = [join(BUILD, "bin/hotkvd"), "--config", "hotkv.toml"];
    return server.start();
  }

  /** The application's user is given as the line of an ACL file that the manual has. */
  static async redis(userLine, program = join(BUILD, "tests/bin/module-server")) {
    const server = new Server();
    writeFileSync(
      join(server.folder, "users.acl"),
      `${userLine.replace("PASSWORD", PASSWORD)}\nuser boss on >${PASSWORD} ~* +@all\n`,
    );
    server.#command = [program, "--save", "", "--aclfile", "users.acl"];
    return server.start();
  }

  urlAt(port, user = "web", password = PASSWORD) {
    return `hotkvd://${user}:${encodeURIComponent(password)}@127.0.0.1:${port}`;
  }

  async start() {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("HOTKV")));
    this.#child = background([...this.#command, "--bind", "127.0.0.1", "--port", this.port], { cwd: this.folder, env });
    await until("the server answers", async () => {
      if (this.#child.exitCode !== null) throw new Error(`${this.#command[0]} did not start`);
      const options = { host: "127.0.0.1", port: this.port, username: "boss", password: PASSWORD };
      this.#admin?.disconnect();
      this.#admin = new Redis({ ...options, retryStrategy: null, enableReadyCheck: false }).on("error", () => {});
      return this.#admin.ping().then(Boolean, () => false);
    });
    return this;
  }

  async stop() {
    this.#admin.disconnect();
    this.#child.ref();
    this.#child.kill("SIGTERM");
    this.#child.kill("SIGCONT");
    if (this.#child.exitCode === null) await once(this.#child, "exit");
  }

  /** Runs a command as an operator. */
  call(line) {
    return this.#admin.call(...line.split(" "));
  }

  async info(words) {
    const flat = await this.call(`RATELIMIT.INFO ${words}`);
    return Object.fromEntries(flat.flatMap((name, index) => (index % 2 ? [] : [[name, flat[index + 1]]])));
  }

  async used(name, key) {
    return (await this.info(`${name} ${key}`)).current;
  }

  /** The units that are allowed, denied, charged and refunded. */
  async totals(name) {
    const info = await this.info(name);
    return [info.total_allowed, info.total_denied, info.total_charged, info.total_refunded];
  }

  async calls(command) {
    return Number((await this.call("INFO commandstats")).match(`cmdstat_${command}:calls=(\\d+)`)?.[1] ?? 0);
  }

  /** A proxy that loses the first reply to each request. Its `events` are the lines of lossy_proxy.js. */
  async lossyProxy(count = 1_000_000) {
    const script = join(ROOT, "tests/daemon/lossy_proxy.js");
    const child = background([process.execPath, script, this.port, count], { stdio: ["ignore", "pipe", "inherit"] });
    const events = [];
    createInterface(child.stdout).on("line", (line) => events.push(line));
    await until("the proxy listens", () => events.length > 0);
    return { url: this.urlAt(events.shift()), events };
  }
}

/**
 * Serves an Express application behind the middlewares. A request's `status` parameter is what the handler answers, and
 * the header X-User is for a keyGenerator. Gives a function that makes a request.
 */
export async function serve(context, ...middlewares) {
  const app = express();
  app.set("env", "test");
  app.use(...middlewares, (request, response) =>
    response.status(Number(request.query.status ?? 200)).json(request.rateLimit ?? {}),
  );
  const server = app.listen(0, "127.0.0.1");
  // A connection that the server closes for being idle could meet a request on its way.
  server.keepAliveTimeout = 0;
  await once(server, "listening");
  context.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return async ({ user = "ann", signal, ...query } = {}) => {
    const url = `http://127.0.0.1:${server.address().port}/?${new URLSearchParams(query)}`;
    const response = await fetch(url, { headers: { "X-User": user }, signal });
    return { status: response.status, headers: Object.fromEntries(response.headers), body: await response.text() };
  };
}

export const byUser = (request) => request.get("X-User");

/** The statuses of so many requests, one after another. */
export async function statuses(get, count, request) {
  const seen = [];
  while (seen.length < count) seen.push((await get(request)).status);
  return seen;
}
