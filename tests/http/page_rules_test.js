// What the status page tells of a gate's rules and keys.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { openPage } from "./page_rig.js";

const CONFIG = `
  limiter = [{name = "visitors", limit = 10, window = "1h"},
             {name = "api", limit = 2, window = "1h", max_keys = 1, plans = {pro = 50}}]
  gate = [{name = "other", limiters = "visitors"},
          {name = "site", limiters = "visitors", rule = [
            {name = "office", from = "10.0.0.0/8", action = "allow"},
            {name = "admin", host = "admin.example", method = "DELETE", action = "deny"},
            {name = "search", path = "/search", limiters = "visitors", key = "query:q"},
            {name = "tokens", path = "/api/*", limiters = "api", key = "bearer"}]}]`;
const DIGEST = `sha256:${createHash("sha256").update("k1").digest("hex")}`;

test("a gate with rules", async (context) => {
  const { page, send, sees, lookUp } = await openPage(context, CONFIG);
  await page.click("#explain-card summary");
  /** @type {(address: string, method: string, path: string, headers?: string) => Promise<void>} */
  const explain = async (address, method, path, headers = "") => {
    await page.selectOption("#explain-gate", "site");
    for (const [name, value] of Object.entries({ address, method, path, headers })) {
      await page.fill(`#explain-${name}`, value);
    }
    await page.click("#explain button");
  };

  await context.test("the form tells the rules, keys and decisions, and charges nothing", async () => {
    await explain("2001:db8::1", "", "/x/../API/a", "authorization: bearer k1\n");
    await sees("#explanation", "AllowedRules that match: tokens.");
    assert.deepEqual(await page.locator("#explanation .name").allTextContents(), [
      "visitors",
      "2001:db8::/64",
      "api",
      DIGEST,
    ]);
    assert.match(send(`RATELIMIT.CHECK api ${DIGEST} COST 2`), /^1\n0\n/);
    await sees("#explanation", /Denied for (1 h|5\d min).*refusescosts 1, with 2 of 2 in use/);
    await page.locator("#explanation").getByRole("button", { name: DIGEST }).click();
    await sees("#verdict", "is refused by api");
  });

  await context.test("the form names the rule that decides, and what is wrong with a question", async () => {
    await explain("10.0.0.1", "", "");
    await sees("#explanation", "Allowed by the rule office");
    await explain("192.0.2.1", "delete", "https://admin.example:8443");
    await sees("#explanation", "Denied by the rule admin");
    await page.fill("#explain-path", "/");
    assert.equal(await page.textContent("#explanation"), "");
    await page.press("#explain-path", "Enter");
    await sees("#explanation", "The rule admin follows on_error: the request has no host.");
    await explain("192.0.2.1", "", "/search?q=%3Cimg src=x%3E");
    await sees("#explanation button", "<img src=x>");
    await explain("localhost", "", "/");
    await sees("#explanation", "address must be an IP address, not 'localhost'.");
    await explain("192.0.2.1", "POST /login", "");
    await sees("#explanation", "method must be one word such as POST, without a path, unlike 'POST /login'.");
    await explain("192.0.2.1", "", "/", "Bearer k1");
    await sees("#explanation", "as Name: value.");
  });

  await context.test("a token is looked up in its hashed form", async () => {
    for (const typed of ["k1", "Bearer k1 "]) {
      await lookUp(typed);
      await sees("#verdict", new RegExp(`^Blocked for .*The key ${typed} is refused by api.$`));
      await sees(".report", `Counted as${DIGEST}`);
      assert.equal(new URL(page.url()).hash, `#key=${DIGEST}`, "a link must not hold the token");
      await sees(".report code", `RATELIMIT.RESET api ${DIGEST}`);
    }
    // The limiter is full, and would refuse the token itself as a new key.
    send(`RATELIMIT.ASSIGN ${DIGEST} pro api`);
    await sees("#verdict", "Room for 48 units");
  });

  await context.test("an override or a plan that no gate uses names the key or rule that was meant", async () => {
    assert.equal(await page.isVisible("#stray-card"), false);
    send("RATELIMIT.OVERRIDE visitors 192.0.2.0/24 0\nRATELIMIT.ASSIGN k1 pro api");
    await sees("#stray tr", 'give it a [[gate.rule]] with from = "192.0.2.0/24"');
    await sees("#stray tr", `counts that one under '${DIGEST}'`);
    await page.locator("#stray").getByRole("button", { name: "192.0.2.0/24" }).click();
    await sees("#verdict", /^No gate uses this key.*from = "192.0.2.0\/24"/);
    send("RATELIMIT.OVERRIDE visitors 192.0.2.0/24 DEFAULT\nRATELIMIT.ASSIGN k1 DEFAULT api");
    await page.locator("#stray-card").waitFor({ state: "hidden" });
  });
});

test("the form tells who is calling, and what a report would change", async (context) => {
  const folder = mkdtempSync(`${tmpdir()}/hotkv-`);
  context.after(() => rmSync(folder, { recursive: true }));
  const [table, secret] = [`${folder}/keys.csv`, `${folder}/secret`];
  writeFileSync(table, "key,account,plan\nk1,<b>acme,pro\n");
  writeFileSync(secret, "s".repeat(32));
  const { page, sees } = await openPage(
    context,
    `limiter = [{name = "v", limit = 2, window = "1h", plans = {pro = 50}}]
    gate = [{name = "accounts", limiters = "v", key = "account", accounts = "${table}", reported_cost = true, refund = [
              "5xx", "404"]},
            {name = "tokens", limiters = "v", key = "jwt:sub", jwt = {secret_file = "${secret}", issuer = "i", audience = [
              "a"]}}]`,
  );
  await page.click("#explain-card summary");
  await page.fill("#explain-address", "192.0.2.1");
  for (const [gate, key, text] of [
    ["accounts", "k1", "The key belongs to the account <b>acme. The request names the plan pro."],
    ["accounts", "k1", "costs 1 as an estimate, with 0 of 50 in use, and is refunded after 5xx, 404"],
    ["accounts", "k2", "The request has no key that is in the table of accounts."],
    ["tokens", "k1", "The verdict on the token is malformed."],
  ]) {
    await page.selectOption("#explain-gate", gate);
    await page.fill("#explain-headers", `Authorization: Bearer ${key}`);
    await page.click("#explain button");
    await sees("#explanation", text);
  }
});

test("an override of one IPv6 address names its network", async (context) => {
  const { send, sees, lookUp } = await openPage(
    context,
    'limiter = [{name = "v", limit = 2, window = "1h"}]\ngate = [{name = "site", limiters = "v", ipv6_prefix = 56}]',
  );
  send("RATELIMIT.OVERRIDE v 2001:db8:5:5::1 0");
  await sees("#stray", "In v, gate 'site' counts 2001:db8:5:5::1 under the key '2001:db8:5::/56'.");
  await lookUp("2001:db8:5:5::1");
  await sees(".report", /No gate uses this key.*under the key '2001:db8:5::\/56'/);
  // An application does charge it.
  send("RATELIMIT.CHECK v 2001:db8:5:5::1");
  await sees("#verdict", "Blocked by an override");
});

test("the form tells of a ban before and after it starts", async (context) => {
  const { page, visit, sees } = await openPage(
    context,
    'limiter = [{name = "v", limit = 1, window = "1h", ban = "1d"}]\ngate = [{name = "site", limiters = "v"}]',
  );
  await visit("192.0.2.1");
  await page.click("#explain-card summary");
  await page.fill("#explain-address", "192.0.2.1");
  await page.click("#explain button");
  await sees("#explanation", /^Denied, and this request would get it banned for 1 d.*would ban it for 1 d/);
  await visit("192.0.2.1");
  await sees("#explanation", /^Banned, and denied for 1 d.*has banned it/);
});
