// A daemon, and its status page in headless Chromium. HOTKV_BUILD names the build folder, and CHROMIUM a browser that
// is not on the PATH.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

const BUILD = resolve(process.env.HOTKV_BUILD ?? "build");
const USERS = `user = [{name = "eye", password = "look", role = "read"},
                       {name = "default", password = "all", role = "admin"}]`;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(() => browser.close());

/** A connection to it lingers in TIME_WAIT, so that for a minute the kernel gives the port to nobody else. */
async function freePort() {
  const probe = createServer((accepted) => accepted.end()).listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (probe.address());
  await once(connect(port, "127.0.0.1").resume(), "close");
  await once(probe.close(), "close");
  return port;
}

/**
 * Waits until the program has written the words, and returns what stops it.
 * @type {(program: string, flags: string[], options: import("node:child_process").SpawnOptions, words: string) =>
 *   Promise<() => Promise<unknown[]>>}
 */
async function start(program, flags, options, words) {
  const child = spawn(join(BUILD, program), flags, options);
  const ended = once(child, "exit");
  let log = "";
  await new Promise((ready, fail) => {
    for (const out of [child.stdout, child.stderr]) {
      out?.on("data", (text) => (log += text).includes(words) && ready(undefined));
    }
    ended.then(() => fail(new Error(`${program} did not start: ${log}`)), fail);
  });
  return () => {
    child.kill();
    return ended;
  };
}

/**
 * @param {import("node:test").TestContext} context
 * @param {string} config
 * @param {boolean} inCluster
 */
async function startDaemon(context, config, inCluster) {
  const cwd = mkdtempSync(join(tmpdir(), "hotkv-page-"));
  const stops = /** @type {(() => Promise<unknown>)[]} */ ([]);
  context.after(async () => {
    for (const stop of stops.reverse()) await stop();
    rmSync(cwd, { recursive: true });
  });
  const leadUs = new BigInt64Array(1);
  const leadFile = join(cwd, "lead");
  writeFileSync(leadFile, leadUs);
  /**
   * Moves the clocks of the daemon and its server on, to the start of a minute, so that no other ends by surprise.
   * @param {number} minutes
   */
  const pass = (minutes) => {
    const seconds = (BigInt(Date.now()) / 1000n + leadUs[0] / 1_000_000n) % 60n;
    leadUs[0] += (BigInt(minutes * 60) - seconds) * 1_000_000n;
    writeFileSync(leadFile, leadUs, { flag: "r+" });
  };
  const env = { ...process.env, HOTKV_CLOCK_LEAD_FILE: leadFile };
  if (inCluster) {
    const serverPort = await freePort();
    const flags = ["--bind", "127.0.0.1", "--port", `${serverPort}`, "--save", ""];
    stops.push(await start("tests/bin/module-server", flags, { cwd, env }, "eady to accept connections"));
    config += `\ncluster = {url = "redis://127.0.0.1:${serverPort}", partitions = 2, timeout = "10s"}`;
  }
  writeFileSync(join(cwd, "hotkv.toml"), `${config}\n${USERS}`);
  const [port, httpPort] = [await freePort(), await freePort()];
  const flags = ["--config", "hotkv.toml", "--port", `${port}`, "--http-port", `${httpPort}`];
  const preload = {
    LD_PRELOAD: join(BUILD, "tests/lib/libhotkv_shifted_clock.so"),
    ASAN_OPTIONS: `${process.env.ASAN_OPTIONS ?? ""}:verify_asan_link_order=0`,
  };
  const stop = await start("bin/hotkvd", flags, { cwd, env: { ...env, ...preload } }, " is ready on ");
  stops.push(stop);
  /** @param {string} input Lines for redis-cli. */
  const send = (input) =>
    execFileSync("redis-cli", ["-p", `${port}`, "-a", "all", "--no-auth-warning"], { input, encoding: "utf8" });
  const origin = `http://127.0.0.1:${httpPort}`;
  /** @type {(address: string, headers?: Record<string, string>) => Promise<number>} */
  const visit = async (address, headers) =>
    (await fetch(`${origin}/gate/site`, { headers: { "X-Forwarded-For": address, ...headers } })).status;

  let cursor = "0";
  /** Lets minutes pass until so many more refused requests are on record. @param {number} requests */
  async function record(requests) {
    const headers = { Authorization: `Basic ${btoa("eye:look")}` };
    for (let more = false; requests > 0; await setTimeout(more ? 0 : 300)) {
      if (!more) pass(1);
      const page = await (await fetch(`${origin}/v1/refusals?cursor=${cursor}`, { headers })).json();
      assert.equal(page.error, undefined);
      for (const sum of page.sums) requests -= sum.requests;
      ({ cursor, more } = page);
    }
    assert.equal(requests, 0);
  }
  return { origin, port, send, stop, visit, pass, record };
}

/**
 * The test also fails if the page throws, breaks its security policy, writes anything, or asks another host.
 * @param {import("node:test").TestContext} context
 * @param {string} config
 * @param {import("playwright-core").BrowserContextOptions & {inCluster?: boolean}} options
 */
export async function openPage(context, config, { inCluster = false, ...options } = {}) {
  const daemon = await startDaemon(context, config, inCluster);
  const page = await browser.newPage({
    httpCredentials: { username: "eye", password: "look" },
    locale: "en-GB",
    timezoneId: "Europe/Berlin",
    permissions: ["clipboard-read", "clipboard-write"],
    ...options,
  });
  page.setDefaultTimeout(60_000);
  const faults = /** @type {string[]} */ ([]);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => {
    const onlyReads = request.method() === "GET" || request.url().endsWith("/v1/explain");
    if (!onlyReads || !request.url().startsWith(`${daemon.origin}/`)) faults.push(request.url());
  });
  context.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(daemon.origin);

  /** @type {(selector: string, text: string | RegExp) => Promise<void>} */
  const sees = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
  /** @type {(key: string, cost?: string) => Promise<void>} */
  const lookUp = async (key, cost = "") => {
    await page.fill("#lookup-cost", cost);
    await page.fill("#lookup-key", key);
    await page.press("#lookup-key", "Enter");
  };
  /** Presses the first Copy button, and returns what it has copied. */
  const copy = async () => {
    await page.locator("button.copy").first().click();
    return String(await page.evaluate("navigator.clipboard.readText()"));
  };
  return { ...daemon, page, sees, lookUp, copy };
}
