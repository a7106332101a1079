// The status page, as support and operators use it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage } from "./page_rig.js";

const NAME = '<img src=x onerror="document.title=1">&amp;';
const KEY = "</td><script>document.title=2</script>";
const API = 'limiter = [{name = "api", limit = 10, window = "1h"}]';

test("the overview", async (context) => {
  const { page, send, sees, lookUp, stop, record } = await openPage(
    context,
    `limiter = [{name = '${NAME}', limit = 2, window = "1h"}, {name = "trial", limit = 1, window = "1h", shadow = true}]
     gate = [{name = "site", limiters = "absent"}]`,
  );

  await context.test("shows limiters and live rates, with names as text", async () => {
    await sees("#limiters tr", "2 per 1 h · sliding window");
    send(`RATELIMIT.CHECK '${NAME}' '${KEY}'\n`.repeat(7));
    await sees("#limiters tr", "5 in all");
    await page.locator("#limiters .chart .denied").waitFor({ state: "attached" });
    assert.deepEqual(await page.locator("#limiters .name").allTextContents(), [NAME, "trial"]);
    await record(5);
    await sees("#denied .number", /^5last at/);
    assert.deepEqual(await page.locator("#denied .name").allTextContents(), [KEY, NAME]);
  });

  await context.test("says why a key is blocked, and until when in a named zone", async () => {
    await page.click("#denied button");
    await sees("#verdict", /Blocked for (1 h|5\d min)/);
    await sees(".report", /2 of 2 units in use. The next request fits at .*\d\d:\d\d:\d\d CES?T\./);
    assert.deepEqual(await page.locator("#verdict .name").allTextContents(), [KEY, NAME]);
    send(`RATELIMIT.OVERRIDE '${NAME}' '${KEY}' 0`);
    await sees("#verdict", "Blocked by an override");
    send(`RATELIMIT.CHECK '${NAME}' 'a+b &c'`);
    await lookUp("a+b &c");
    await sees("#verdict", "Room for 1 unitThe key a+b &c");
  });

  await context.test("looks up a key that is not UTF-8, in a shadow limiter", async () => {
    send('RATELIMIT.CHECK trial "\\xff\\n"\n'.repeat(2));
    await record(1);
    await page.locator("#denied").getByRole("button", { name: "\\xff\\x0a" }).click();
    await sees(".report", /Would be blocked for .*1 of 1 unit/);
    await sees("#verdict", "Only in shadow limiters");
  });

  await context.test("gives totals exactly", async () => {
    send("RATELIMIT.CHECK trial huge COST 9007199254740992");
    await sees("#limiters tr", "9,007,199,254,740,993 in all");
  });

  await context.test("filters by name, in any letter case, as it is typed or shown", async () => {
    send("RATELIMIT.DEFINE Überweisung 1 1h\nRATELIMIT.DEFINE 'CORP\\pay' 1 1h");
    send("RATELIMIT.CHECK Überweisung k COST 2\nRATELIMIT.CHECK 'CORP\\pay' k COST 2");
    await record(3);
    const shown = "CORP\\\\pay";
    const cases = [["corp\\p", shown], ["überweisung", "Überweisung"], [shown, shown], ["&AMP", NAME]];
    for (const [typed, name] of cases) {
      await page.fill("#filter", typed);
      for (const table of ["#limiters", "#refusals"]) await sees(`${table} tr:only-child .name`, name);
    }
  });

  await context.test("tells of trouble, and of its end", async () => {
    await sees("#problems", "Limiter 'absent' does not exist, so gate 'site' limits nobody.");
    send("RATELIMIT.CREATE absent 1 1000");
    await sees("#health", "Healthy");
    await page.route("**/v1/status*", async (route) => {
      const json = await (await route.fetch()).json();
      json.troubles.push({ kind: "store", text: "No space left on device" });
      json.figures.store_status = false;
      await route.fulfill({ json });
    });
    await sees("#problems", "No space left on device");
    await sees("#tiles", "Failing");
    await page.unrouteAll({ behavior: "wait" });
    assert.equal(await page.title(), "hotkvd");
    assert.equal(await page.locator("main img, main script").count(), 0);
    assert.deepEqual(await stop(), [0, null]);
    await sees("#problems", "hotkvd does not answer");
  });
});

test("a key that is refused is never shown as allowed", async (context) => {
  const { page, visit, record, send, sees, lookUp } = await openPage(
    context,
    `limiter = [{name = "api", limit = 10, window = "1h"}, {name = "login", limit = 1, window = "1h"},
                {name = "visitors", limit = 8, window = "1h"}]
     gate = [{name = "site", limiters = "visitors", cost = 5}]`,
  );

  await context.test("whichever limiter the filter shows", async () => {
    send("RATELIMIT.CHECK api ann\nRATELIMIT.CHECK login ann");
    for (const filter of ["login", "api", ""]) {
      await page.fill("#filter", filter);
      await lookUp("ann");
      await sees("#verdict", /^Blocked for .*ann is refused by login\./);
      assert.deepEqual(await page.locator(".report h3 .name").allTextContents(), ["login", "api"]);
    }
  });

  await context.test("when its cost is above 1", async () => {
    assert.equal(await visit("192.0.2.1"), 200);
    await lookUp("192.0.2.1");
    await sees("#verdict", /^Room for 3 unitsThe key 192.0.2.1 has that in visitors\.$/);
    assert.equal(await visit("192.0.2.1"), 429);
    await sees("#verdict", "It was refused in the last five minutes.");
    assert.equal(await page.locator("#answer .good").count(), 0);
  });

  await context.test("when its cost was typed before a click on a similar key", async () => {
    send("RATELIMIT.CHECK api Bob COST 6");
    await lookUp("bob", "5");
    await page.locator("#similar").getByRole("button", { name: "Bob" }).click();
    await sees("#verdict", /^Blocked for .* at a cost of 5The key Bob/);
  });

  await context.test("when it gets OOM", async () => {
    await sees("#health", "Healthy");
    const replies = send("RATELIMIT.DEFINE few 5 1h MAXKEYS 1\nRATELIMIT.CHECK few old\nRATELIMIT.CHECK few new");
    assert.match(replies, /OOM/);
    await lookUp("new");
    await sees("#verdict", /^No usage is recorded.*It would be refused by few, if its requests go there/);
    await record(2);
    await sees("#verdict", /^Refused as a new key.*is refused by few/);
    await sees("#health", "Needs attention");
    await sees("#problems", "MAXKEYS is reached in 'few'");
    send(await page.locator(".report code").innerText());
    await sees("#health", "Healthy");
    assert.doesNotMatch(send("RATELIMIT.CHECK few new\nRATELIMIT.DROP few"), /OOM/);
  });

  await context.test("when it is typed in another way than it is counted", async () => {
    send("RATELIMIT.CHECK login 'Carol@Example.com'\nRATELIMIT.CHECK login 'CORP\\alice'");
    for (const [typed, meant] of [
      ["Carol@Example.com ", "Carol@Example.com"],
      ["carol@example.com", "Carol@Example.com"],
      ["CORP\\\\alice", "CORP\\\\alice"],
    ]) {
      await lookUp(typed);
      await sees("#verdict", /^No usage is recorded/);
      await page.locator("#similar").getByRole("button", { name: meant, exact: true }).click();
      await sees("#verdict", /^Blocked for/);
      assert.equal(await page.locator("#verdict .name").first().textContent(), meant);
    }
  });
});

test("support", async (context) => {
  const { page, port, send, sees, lookUp, copy } = await openPage(context, "");

  await context.test("finds a line to copy on the empty page", async () => {
    const [client, command] = (await copy()).split(/ (?=RATELIMIT)/);
    assert.equal(client, `redis-cli -p ${port}`);
    send(command);
    await sees("#limiters tr", "100 per 1 min");
  });

  await context.test("sees plan, override, ban, holds and closed periods", async () => {
    send(`RATELIMIT.DEFINE quota 10 year ALGO fixed_window KEEP 1 PLAN pro 20 BAN 15m
          RATELIMIT.ASSIGN acme pro quota
          RATELIMIT.OVERRIDE quota acme 30 TTL 2h
          RATELIMIT.HOLD job 1h 1 quota acme 4
          RATELIMIT.CHECK quota acme COST 26
          RATELIMIT.CHECK quota acme COST 5`);
    await lookUp("acme");
    await sees(".report dl", /Planpro.*Override30, until .*, in (2 h|1 h 5\d min).*Banuntil .*, in 1\d min/);
    await sees(".report dl", /Holds4 units in 1 hold.*Closed periodsnone with usage is kept/);
  });

  await context.test("lists who is near a limit, and who is banned", async () => {
    send("RATELIMIT.CHECK quota close COST 9\nRATELIMIT.CHECK quota half COST 5");
    await sees("#near", /^acmequota100%30 of 30closequota90%9 of 10$/);
    await sees("#banned", /^acmequota1\d min.*until .*CES?T$/);
    await page.selectOption("#threshold", "50");
    await page.locator("#near").getByRole("button", { name: "half" }).click();
    await sees("#verdict", "Room for 5 unitsThe key half");
  });

  await context.test("copies a command that redis-cli reads rightly, whatever the key", async () => {
    const name = '"my \\"login\\""';
    const key = '"it\'s \\"a\\" \\\\ $(b) `c`! \\xc3\\xa9\\xff\\x001\\n"';
    send(`RATELIMIT.DEFINE ${name} 1 1h BAN 1d\n${`RATELIMIT.CHECK ${name} ${key}\n`.repeat(2)}`);
    await page.locator("#banned button", { hasText: "it's" }).click();
    await sees("#verdict", /^Banned for/);
    const line = await copy();
    assert.doesNotMatch(line, /[$`!]/, "a shell would expand these");
    assert.equal(send(line), "OK\n");
    assert.match(send(`RATELIMIT.CHECK ${name} ${key}`), /^1\n/);
  });

  await context.test("keeps the focus on a customer when the rows change places", async () => {
    await page.locator("#near").getByRole("button", { name: "half" }).focus();
    send("RATELIMIT.ADJUST quota half 20");
    await sees("#near", /^half/);
    assert.equal(await page.locator(":focus").textContent(), "half");
    send("RATELIMIT.ADJUST quota close 40");
    await sees("#near", /^close/);
    await page.keyboard.press("Enter");
    await sees("#verdict", "The key half is refused");
  });

  await context.test("is rid of a failed look-up", async () => {
    await page.route("**/v1/lookup*", (route) => route.abort());
    await sees("#verdict", "The look-up failed: hotkvd does not answer");
    await page.unrouteAll({ behavior: "wait" });
    await sees("#verdict", "The key half is refused");
    await lookUp("half", "many");
    await sees("#verdict", "invalid cost");
    await page.fill("#lookup-cost", "2");
    assert.equal(await page.textContent("#verdict"), "");
  });
});

test("a request", async (context) => {
  const { page, sees } = await openPage(context, API);
  await sees("#health", "Healthy");

  await context.test("waits for as long as a login prompt holds it up", async () => {
    const failed = /** @type {string[]} */ ([]);
    page.on("requestfailed", (request) => request.url().includes("/v1/") && failed.push(request.url()));
    const held = await new Promise((resolve) => page.route("**/v1/status*", resolve, { times: 1 }));
    // The third probe comes after seven seconds.
    for (let probe = 0; probe < 3; ++probe) await page.waitForResponse("**/livez");
    assert.deepEqual(failed, []);
    await held.fulfill({ status: 400, json: { message: "the held one has come back" } });
    await sees("#problems", "the held one has come back");
    await page.reload();
    await sees("#health", "Healthy");
  });

  await context.test("is given up when the daemon hangs", async () => {
    await page.route(/v1\/status|livez/, () => {});
    await sees("#problems", "hotkvd does not answer");
    await page.unrouteAll();
  });

  await context.test("is not repeated once the prompt is closed", async () => {
    await page.route("**/v1/status*", (route) => route.fulfill({ status: 401, json: {} }), { times: 1 });
    await sees("#problems", "Reload the page to log in.");
    await sees("#near-note", "Reload the page to log in.");
    await sees("#denied-note", "Not known: you are not logged in.");
  });
});

test("a key of CL.THROTTLE is not called allowed while its burst is in use", async (context) => {
  const { send, sees, lookUp, copy } = await openPage(context, "");
  send("CL.THROTTLE ann 0 1 3600");
  await lookUp("ann");
  await sees("#verdict", "May be throttled");
  await sees(".report", /Its whole burst is back at /);
  assert.equal(send(await copy()), "OK\n");
  await sees("#verdict", "No usage is recorded");
});

test("cold keys", async (context) => {
  const { send, sees, lookUp } = await openPage(
    context,
    `${API}
     ratelimit = {max_memory = "64KiB"}
     storage = {max_disk = "1MiB"}`,
  );
  send("RATELIMIT.CHECK api first COST 10\n");
  send(Array.from({ length: 3000 }, (_, key) => `RATELIMIT.CHECK api ${key}\n`).join(""));
  await sees("#tiles div", /Cold keys[\d,]{5}[\d,]+ hot · [\d.]+ KiB of 1(\.0)? MiB on disk/);
  // A new key takes no read. CREATE is answered once the cold keys are on the disk, and so have to be read from there.
  send("RATELIMIT.CREATE other 1 1000\n");
  send(Array.from({ length: 3000 }, (_, key) => `RATELIMIT.PEEK api ${key}\n`).join(""));
  await sees("#tiles div", /Found in memory[\d.]+%since the start · a read takes [\d.]+ ms/);
  await sees("#health", "Healthy");
  await lookUp("first");
  await sees(".report", "10 of 10 units in use");
});
