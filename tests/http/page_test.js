// The status page, in headless Chromium. HOTKVD names the daemon, and CHROMIUM a browser that is not on the PATH.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";

const NAME = '<img src=x onerror="document.title=1">&amp;';
const KEY = "</td><script>document.title=2</script>";
const CONFIG = `
  limiter = [{name = '${NAME}', limit = 2, window = 3600000},
             {name = "trial", limit = 1, window = 3600000, shadow = true}]
  gate = [{name = "site", limiters = "absent"}]
  user = [{name = "eye", password = "look", role = "read"}, {name = "default", password = "all", role = "admin"}]`;

/** @returns {Promise<number[]>} */
async function twoFreePorts() {
  const probes = [createServer().listen(0, "127.0.0.1"), createServer().listen(0, "127.0.0.1")];
  await Promise.all(probes.map((probe) => once(probe, "listening")));
  const ports = probes.map((probe) => /** @type {import("node:net").AddressInfo} */ (probe.address()).port);
  await Promise.all(probes.map((probe) => once(probe.close(), "close")));
  return ports;
}

/** @param {import("node:test").TestContext} context */
async function startDaemon(context) {
  const dir = mkdtempSync(join(tmpdir(), "hotkv-page-"));
  writeFileSync(join(dir, "hotkv.toml"), CONFIG);
  const [port, httpPort] = await twoFreePorts();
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
  const send = (input) => execFileSync("redis-cli", ["-p", `${port}`, "-a", "all", "--no-auth-warning"], { input });
  return { origin: `http://127.0.0.1:${httpPort}`, send, stop };
}

/** @param {import("node:test").TestContext} context */
async function openPage(context) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });
  context.after(() => browser.close());
  const page = await browser.newPage({ httpCredentials: { username: "eye", password: "look" } });
  page.setDefaultTimeout(60_000);
  return page;
}

test("the status page", async (context) => {
  const { origin, send, stop } = await startDaemon(context);
  const page = await openPage(context);
  const faults = /** @type {string[]} */ ([]);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => {
    if (request.method() !== "GET" || !request.url().startsWith(`${origin}/`)) faults.push(request.url());
  });
  /** @type {(selector: string, text: string | RegExp) => Promise<void>} */
  const sees = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
  /** @type {(limiter: string, key: string) => Promise<void>} */
  const lookUp = async (limiter, key) => {
    await page.fill("#lookup-limiter", limiter);
    await page.fill("#lookup-key", key);
    await page.press("#lookup-key", "Enter");
  };
  await page.goto(origin);

  await context.test("shows limiters and live rates, with names as text", async () => {
    await sees("#limiters tr", "2 per 1 h · sliding window");
    send(`RATELIMIT.CHECK '${NAME}' '${KEY}'\n`.repeat(7));
    await sees("#limiters tr", "5 in all");
    await page.locator("#limiters .chart .denied polyline").waitFor({ state: "attached" });
    assert.deepEqual(await page.locator("#limiters .name").allTextContents(), [NAME, "trial"]);
    assert.deepEqual(await page.locator("#denied td").allTextContents(), [KEY, NAME, "5"]);
  });

  await context.test("says why a key is blocked, and until when", async () => {
    await page.click("#denied button");
    await sees("#verdict", /Blocked for (1 h|5\d min).*2 of 2 units in use. The next request fits at \d/);
    assert.deepEqual(await page.locator("#verdict .name").allTextContents(), [KEY, NAME]);
    send(`RATELIMIT.OVERRIDE '${NAME}' '${KEY}' 0`);
    await sees("#verdict", "Blocked by an override");
    await lookUp(NAME, "a+b &c");
    await sees("#verdict", /Allowed2 of 2 units are left.*a\+b &c/);
    await lookUp("nothing", "k");
    await sees("#verdict", "limiter not found: 'nothing'");
  });

  await context.test("looks up a key that is not UTF-8, in a shadow limiter", async () => {
    send('RATELIMIT.CHECK trial "\\xff\\n"\n'.repeat(2));
    await page.getByRole("button", { name: "\\xff\\x0a" }).click();
    await sees("#verdict", /Would be blocked for .*1 of 1 units/);
  });

  await context.test("filters by name", async () => {
    await page.fill("#filter", "&amp");
    await page.locator("#limiters tr", { hasText: "trial" }).waitFor({ state: "detached" });
    assert.deepEqual(await page.locator("#limiters .name").allTextContents(), [NAME]);
  });

  await context.test("tells of trouble, and of its end", async () => {
    await sees("#problems", "Limiter 'absent' does not exist, so gate 'site' limits nobody.");
    send("RATELIMIT.CREATE absent 1 1000");
    await sees("#health", "Healthy");
    await page.route("**/v1/status*", async (route) => {
      const json = await (await route.fetch()).json();
      json.store.trouble = "No space left on device";
      await route.fulfill({ json });
    });
    await sees("#problems", "No space left on device. Checks go on from memory");
    await sees("#tiles", "Failing");
    await page.unrouteAll({ behavior: "wait" });
    assert.deepEqual(await stop(), [0, null]);
    await sees("#problems", "hotkvd does not answer");
  });

  assert.equal(await page.title(), "hotkvd");
  assert.equal(await page.locator("main img, main script").count(), 0);
  assert.deepEqual(faults, []);
});
