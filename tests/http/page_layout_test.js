// The status page on a phone, with a keyboard, and for weak eyes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage } from "./page_rig.js";

const CONFIG = 'limiter = [{name = "api", limit = 10, window = "1h"}]\ngate = [{name = "site", limiters = "api"}]';
const MANY = [...Array(50).keys()].map((n) => `RATELIMIT.DEFINE n${n} 1 1h\nRATELIMIT.CHECK n${n} k${n}\n`).join("");
const PHONE = { viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true };

/** @type {(page: import("playwright-core").Page, selector: string) => Promise<void>} */
async function assertInView(page, selector) {
  const box = await page.locator(selector).first().boundingBox();
  const height = page.viewportSize()?.height ?? 0;
  assert.ok(box && box.y >= -1 && box.y + box.height <= height + 1, `${selector} is at ${JSON.stringify(box)}`);
}

/** @param {string} color As getComputedStyle gives it. */
function luminance(color) {
  const scale = color.startsWith("rgb") ? 255 : 1;
  const [red, green, blue] = (color.match(/[\d.]+/g) ?? [])
    .map((part) => Number(part) / scale)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

// The colour of each piece of text, and the one behind it.
const COLORS = `[...document.querySelectorAll("body *")]
  .filter((one) => one.checkVisibility() && [...one.childNodes].some((node) => node.nodeValue?.trim()))
  .map((one) => {
    let behind = one;
    while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
    return [one.textContent, getComputedStyle(one).color, getComputedStyle(behind).backgroundColor];
  })`;

test("on a phone", async (context) => {
  const { page, send, record, sees, stop } = await openPage(context, CONFIG, PHONE);
  send(`${MANY}${`RATELIMIT.CHECK api ${"long".repeat(30)} COST 10\n`.repeat(2)}`);
  await record(1);

  await context.test("a look-up comes into view", async () => {
    await page.tap("#denied button");
    await sees("#verdict", /^Blocked for/);
    for (const part of ["#latest li", "#verdict .figure"]) await assertInView(page, part);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), PHONE.viewport.width);
  });

  await context.test("the gate's answer comes into view", async () => {
    await page.tap("#explain-card summary");
    await page.fill("#explain-address", "192.0.2.1");
    await page.press("#explain-address", "Enter");
    await sees("#explanation", "Allowed");
    await assertInView(page, "#explanation");
  });

  await context.test("links are large enough for a finger", async () => {
    // The lists fill at their next refresh.
    await page.locator("button.link").nth(50).waitFor({ state: "attached" });
    await page.locator("#limiters tr").nth(30).waitFor();
    const heights = await page.locator("button.link").evaluateAll((all) => all.map((one) => one.offsetHeight));
    assert.ok(heights.length > 50 && Math.min(...heights) >= 44, `${heights}`);
  });

  await context.test("all text has a contrast of 4.5 to 1, in the light and in the dark", async () => {
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      await page.emulateMedia({ colorScheme });
      for (const [text, ...colors] of await page.evaluate(COLORS)) {
        const [low, high] = colors.map(luminance).sort((a, b) => a - b);
        assert.ok((high + 0.05) / (low + 0.05) >= 4.5, `${text}: ${colors}`);
      }
    }
  });

  await context.test("the column names and an outage's banner stay on the screen", async () => {
    await page.locator("#limiters tr").nth(30).scrollIntoViewIfNeeded();
    await assertInView(page, "#limiter-head");
    await stop();
    await sees("#problems", "hotkvd does not answer");
    await assertInView(page, "#problems");
    await page.evaluate("scrollTo(0, 0)");
    await assertInView(page, "#problems");
  });
});

test("the gate's form is a few presses of Tab away, however long the lists are", async (context) => {
  const { page, send, sees } = await openPage(context, CONFIG);
  send(MANY);
  await sees("#near", "k49");
  for (const key of ["Tab", "Tab", "Tab", "Tab", "Enter", "Tab", "Tab"]) await page.keyboard.press(key);
  await page.keyboard.type("192.0.2.1\n");
  await sees("#explanation", "Allowed");
});

test("a chart has a scale, and draws nothing for a time in which the filter hid its limiter", async (context) => {
  const { page, send, pass, sees } = await openPage(context, CONFIG);
  await sees("#limiters tr", "0/s");
  await page.fill("#filter", "other");
  await sees("#limiters-note", "No limiter's name contains that text.");
  send("RATELIMIT.CHECK api ann COST 9");
  // The first minute may be about to end.
  pass(2);
  await page.fill("#filter", "");
  await sees("#limiters tr", "0/s9 in all");
  assert.equal(await page.locator("#limiters path").count(), 0);
  send("RATELIMIT.CHECK api bob COST 9");
  await sees("#limiters .scale", /^2 min agopeak [\d.]+\/snow$/);
});
