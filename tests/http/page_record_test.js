// What the status page tells from the record of refusals, on one machine and in front of a cluster.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage } from "./page_rig.js";

const GATED = `
  limiter = [{name = "visitors", limit = 8, window = "30d"}, {name = "app", limit = 100, window = "30d"},
             {name = "tokens", limit = 100, window = "30d"}, {name = "routes", limit = 1, window = "30d"}]
  gate = [{name = "site", ipv4_prefix = 24, deadline = "10s", rule = [
            {name = "foes", from = "198.51.100.0/24", action = "deny"},
            {name = "search", path = "/search", limiters = "visitors", cost = 5},
            {name = "token", path = "/api", limiters = "tokens", key = "bearer"},
            {name = "route", path = "/api", limiters = "routes", key = ["bearer", "path"]}]}]`;
const SEARCH = { "X-Forwarded-Uri": "/search" };

/** @type {(count: number, line: (number: number) => string) => string} */
const lines = (count, line) => Array.from({ length: count }, (_, number) => `${line(number)}\n`).join("");

for (const inCluster of [false, true]) {
  const where = inCluster ? "in front of a cluster" : "on one machine";

  test(`a look-up ${where}`, async (context) => {
    const { page, send, visit, pass, record, sees, lookUp } = await openPage(context, GATED, { inCluster });

    await context.test("does not call an empty record a clean one", async () => {
      await lookUp("nobody");
      for (const note of ["#record-note", "#refusals-note", "#denied-note"]) await sees(note, /^The record is empty/);
    });

    await context.test("finds the refusals and the state of an address under its network", async () => {
      for (const [typed, other, network] of [
        ["192.0.2.7", "192.0.2.9", "192.0.2.0/24"],
        ["2001:db8:1:2::7", "2001:db8:1:2::9", "2001:db8:1:2::/64"],
      ]) {
        send(`RATELIMIT.CHECK app ${typed}`);
        assert.deepEqual([await visit(other, SEARCH), await visit(typed, SEARCH)], [200, 429]);
        await record(1);
        await lookUp(typed);
        const what = `1 request over the limit in visitors (rule search of gate site), counted as ${network}.`;
        await sees("#latest li", `${what} It cost 5, with 5 of 8 in use.`);
        await sees("#latest li", /^\d\d:\d\d:\d\d CES?T|^\d+ \w+ \d{4}/);
        await sees("#verdict", new RegExp(`^Blocked for .* at a cost of 5The key ${typed} is refused by visitors`));
        await sees(".report", /costs 5, like its last refused one, fits at .* costs up to 3 fits now/);
      }
    });

    await context.test("names the rule that denies an address", async () => {
      send("RATELIMIT.CHECK app 198.51.100.7");
      await lookUp("198.51.100.7");
      await sees("#verdict", /^Blocked by a rule.*is refused by rule foes of gate site/);
      await visit("198.51.100.7", SEARCH);
      await record(1);
      await sees("#latest", "1 request denied by a rule (rule foes of gate site)");
      await sees("#refusals tr", /^rule foes of gate site1 denied by a rule/);
    });

    await context.test("says that it cannot find a token in a key of several parts", async () => {
      const call = () => visit("192.0.2.7", { "X-Forwarded-Uri": "/api", Authorization: "Bearer k1" });
      assert.deepEqual([await call(), await call()], [200, 429]);
      await record(1);
      await lookUp("k1");
      await sees("#verdict", /^Room for 99 units.*one part of a key, it cannot be found for rule route of gate site/);
    });

    await context.test("tells of an override that no gate uses, though another limiter knows the key", async () => {
      send("RATELIMIT.CHECK app 203.0.113.7\nRATELIMIT.OVERRIDE visitors 203.0.113.7 0");
      await lookUp("203.0.113.7");
      await sees("#verdict", /^No gate uses this key.*under the key '203.0.113.0\/24'/);
    });

    await context.test("goes back for days, and joins the minutes that follow each other", async () => {
      for (const rest of [2 * 1440, 180, 10, 10, 0, 0]) {
        send("RATELIMIT.CHECK app ann COST 101\n".repeat(2));
        pass(1);
        if (rest > 0) pass(rest);
      }
      await record(12);
      await lookUp("ann");
      await sees("#latest li:first-child", "4 requests over the limit in app. The last cost 101, with 0 of 100");
      await page.getByText("2 earlier").click();
      await sees("#earlier li:last-child", /\d{4}.*2 requests over the limit/);
    });

    await context.test("outlasts a reload, and can be sent as a link", async () => {
      send('RATELIMIT.CHECK app "a&b #\\xff" COST 98');
      await page.locator("#near button", { hasText: "a&b" }).click();
      await sees("#verdict", "Room for 2 units");
      await page.fill("#lookup-cost", "3");
      await page.press("#lookup-cost", "Enter");
      await sees("#verdict", "at a cost of 3");
      await page.reload();
      await sees("#verdict", "at a cost of 3The key a&b #\\xff");
      await page.goBack();
      await sees("#verdict", "Room for 2 units");
    });

    await context.test("shows the state even while the record cannot be read", async () => {
      await page.route(/v1\/(events|refusals)/, (route) => route.fulfill({ status: 503, json: { message: "away" } }));
      await lookUp("192.0.2.7");
      for (const note of ["#record-note", "#refusals-note", "#denied-note"]) await sees(note, /^Not known: away/);
      await sees("#verdict", "Room for 3 units");
    });
  });

  test(`a quota ${where}`, async (context) => {
    const { send, pass, sees, lookUp, copy } = await openPage(context, "", { inCluster });
    send("RATELIMIT.DEFINE quota 100 1d ALGO fixed_window KEEP 3 PLAN pro 200");
    for (const line of ["CHECK quota acme COST 30", "ASSIGN acme pro quota\nRATELIMIT.CHECK quota acme COST 150"]) {
      send(`RATELIMIT.${line}`);
      pass(1440);
    }
    send("RATELIMIT.CHECK quota acme COST 200");
    await lookUp("acme");

    await context.test("shows every closed period that is kept", () =>
      sees(".report dl", /Closed periods150 of 200, plan pro \(.*\)\s30 of 100 \(/));

    await context.test("is offered a grant or an override that ends, and keeps its usage", async () => {
      await sees(".report", /RATELIMIT.GRANT quota acme \S+ 20 UNTIL \d+.*RATELIMIT.OVERRIDE quota acme 220 TTL/);
      assert.equal(send(await copy()), "OK\n");
      await sees(".report", /Room for 20 unitsIt has 200 of 220 units in use/);
    });
  });

  test(`the overview ${where}`, async (context) => {
    const { page, send, pass, record, sees } = await openPage(context, "", { inCluster });
    send(lines(60, (number) => `RATELIMIT.DEFINE n${number} 5 30d\nRATELIMIT.CHECK n${number} k`));
    send("RATELIMIT.DEFINE zlogin 1 30d\nRATELIMIT.CHECK zlogin eve");
    send(lines(25, (number) => `RATELIMIT.CHECK n1 big${number} COST 1000000`));
    send("RATELIMIT.CHECK zlogin eve\n".repeat(40));
    await record(65);

    await context.test("ranks by refused requests, and puts trouble first", async () => {
      await sees("#refusals tr:first-child", /^zlogin40 over the limit40 requests/);
      await sees("#denied tr:first-child", /^evezlogin40last at/);
      send("RATELIMIT.CHECK zlogin eve\nRATELIMIT.CHECK n1 big0 COST 1000000");
      await sees("#limiters tr:first-child", /^zlogin/);
    });

    await context.test("sorts the table, over all limiters", async () => {
      await page.getByRole("button", { name: "Name and policy" }).click();
      await sees("#limiters tr:first-child .name", /^n0$/);
      await page.getByRole("button", { name: "Denied", exact: true }).click();
      await sees("#limiters tr:first-child .name", /^n1$/);
      assert.equal(await page.textContent("[aria-sort]"), "Denied");
    });

    await context.test("tells of an incident after it has ended", async () => {
      await record(2);
      pass(10);
      await page.reload();
      await sees("#refusals tr:first-child", /41 requests.*\d\d:\d\d:\d\d.*peak \d+ in 1 min/);
      pass(120);
      await sees("#refusals-note", /^None is on record/);
      for (const span of ["day", "week"]) {
        await page.selectOption("#span", span);
        await sees("#refusals tr:first-child", new RegExp(`^zlogin41 over the limit.*1 ${span} ago`));
      }
      await page.locator("#refusals").getByRole("button", { name: "n1" }).click();
      await sees("#denied tr:first-child", /^big0n1/);
    });

    await context.test("counts refusals for lack of room", async () => {
      send(`RATELIMIT.DEFINE few 5 30d MAXKEYS 2\n${lines(20, (number) => `RATELIMIT.CHECK few k${number}`)}`);
      await record(18);
      await page.fill("#filter", "few");
      await sees("#refusals tr", /^few18 refused for lack of room/);
      await sees("#limiters td:nth-child(5)", /^18$/);
    });
  });
}

test("a flood", async (context) => {
  const { page, send, pass, record, sees } = await openPage(context, 'events = {retention = "2h"}');
  send(`RATELIMIT.DEFINE api 1 1h\n${lines(1200, (number) => `RATELIMIT.CHECK api k${number} COST 2`)}`);
  await record(1200);
  pass(30);
  send(lines(1200, (number) => `RATELIMIT.CHECK api k${number} COST 2`));
  await record(1200);

  await context.test("is not summed up before all of it is read", async () => {
    await page.route(/v1\/refusals.*until/, async (route) => {
      const json = await (await route.fetch()).json();
      await route.fulfill({ json: { ...json, sums: [], more: true } });
    });
    await page.reload();
    await sees("#refusals-note", /^Still reading\. Before .*, these figures are too low/);
    await page.unrouteAll({ behavior: "wait" });
  });

  await context.test("has exact sums, and counts of keys that may be too low", async () => {
    await page.reload();
    await sees("#refusals tr", "2,400 requests");
    await sees("#denied tr", "at least 2");
  });

  await context.test("that is no longer kept is not called none", async () => {
    pass(100);
    await page.selectOption("#span", "day");
    await sees("#refusals-note", /Those before .* are no longer kept/);
  });
});
