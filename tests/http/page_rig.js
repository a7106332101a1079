// A daemon, and its status page in headless Chromium. HOTKVD names the daemon, and CHROMIUM a browser that is not on
// the PATH.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";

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
 * @param {import("node:test").TestContext} context
 * @param {string} config
 */
async function startDaemon(context, config) {
  const dir = mkdtempSync(join(tmpdir(), "hotkv-page-"));
  writeFileSync(join(dir, "hotkv.toml"), `${config}\n${USERS}`);
  const [port, httpPort] = [await freePort(), await freePort()];
  const flags = ["--config", "hotkv.toml", "--port", `${port}`, "--http-port", `${httpPort}`];
  const daemon = spawn(process.env.HOTKVD ?? "hotkvd", flags, { cwd: dir });
  const ended = once(daemon, "exit");
  const stop = () => {
    daemon.kill();
    return ended;
  };
  context.after(() => stop().finally(() => rmSync(dir, { recursive: true })));
  let log = "";
  await new Promise((resolve, reject) => {
    daemon.stderr.on("data", (text) => (log += text).includes(" is ready on ") && resolve(undefined));
    ended.then(() => reject(new Error(`hotkvd did not start: ${log}`)), reject);
  });
  /** @param {string} input Lines for redis-cli. */
  const send = (input) =>
    execFileSync("redis-cli", ["-p", `${port}`, "-a", "all", "--no-auth-warning"], { input, encoding: "utf8" });
  return { origin: `http://127.0.0.1:${httpPort}`, port, send, stop };
}

/**
 * The test also fails if the page throws, breaks its security policy, writes anything, or asks another host.
 * @param {import("node:test").TestContext} context
 * @param {string} config
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function openPage(context, config, options = {}) {
  const daemon = await startDaemon(context, config);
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
