import assert from "node:assert/strict";
import { test } from "node:test";
import { afterAll, HOUR, idle, load, newClient, Server, until } from "./support.js";

const { RateLimiterHotkvd } = load("hotkvd/flexible");
const library = load("rate-limiter-flexible");

const server = await Server.daemon();

function newLimiter(keyPrefix, options = {}) {
  return new RateLimiterHotkvd({ client: newClient(server.url), keyPrefix, points: 3, duration: 3600, ...options });
}

/** A result with its wait in whole hours, which no slow machine changes. */
function brief(result) {
  if (!(result instanceof library.RateLimiterRes)) return result;
  const hours = result.msBeforeNext < 0 ? "never" : Math.round(result.msBeforeNext / HOUR);
  return { remaining: result.remainingPoints, consumed: result.consumedPoints, hours, first: result.isFirstInDuration };
}

function outcome(promise) {
  return promise.then(brief, (refusal) => {
    if (refusal instanceof Error) throw refusal;
    return { refused: brief(refusal) };
  });
}

// The cases of the library's tests for its stores. Its memory limiter says what each step has to give.
const SAME_AS_THE_LIBRARY = {
  "consuming up to the limit and past it": [{}, "consume", "consume 2", "consume"],
  "a cost above the limit": [{}, "consume 4"],
  "a limit of 0": [{ points: 0 }, "consume"],
  "penalty and reward": [{}, "penalty", "consume", "penalty 3", "reward 4", "get"],
  "get and delete": [{}, "get", "delete", "consume", "get", "delete", "get", "consume"],
  blockDuration: [{ blockDuration: 7200 }, "consume 3", "get", "consume", "get", "delete", "consume"],
  "a block that is shorter than the duration": [{ duration: 36_000, blockDuration: 3600 }, "consume 4", "get"],
  block: [{}, "block 7200", "get", "block 3600", "get", "delete", "get", "consume"],
  "a block without end": [{}, "block 0", "get", "delete", "consume"],
  "a duration of 0": [{ duration: 0 }, "consume", "consume", "get", "consume 2"],
  set: [{}, "consume", "set 2 3600", "get", "consume", "block 7200", "set 1 3600", "consume", "set 4 7200", "get"],
};
for (const [title, [options, ...steps]] of Object.entries(SAME_AS_THE_LIBRARY)) {
  test(`as in the library: ${title}`, async () => {
    const ours = newLimiter(title, options);
    const theirs = new library.RateLimiterMemory({ points: 3, duration: 3600, ...options });
    for (const step of steps) {
      const [method, ...numbers] = step.split(" ");
      const run = async (limiter) => {
        const result = await outcome(limiter[method]("ann", ...numbers.map(Number)));
        // The library's own stores disagree on these.
        if (result?.refused) delete result.refused.first;
        return result;
      };
      assert.deepEqual(await run(ours), await run(theirs), step);
    }
  });
}

test("points are whole numbers, also as text, and a key may be a number", async () => {
  const limiter = newLimiter("numbers");
  assert.equal((await limiter.consume(7, "2")).consumedPoints, 2);
  assert.equal(await server.used("numbers", "7"), 2);
  for (const call of [() => limiter.consume(7, 1.1), () => limiter.consume(7, -1), () => limiter.reward(7, "x")]) {
    await assert.rejects(call, /points must be a whole number/);
  }
  assert.equal(limiter.getKey("ann"), "numbers:ann");
});

test("a refusal charges nothing, and a reward stops at 0", async () => {
  const limiter = newLimiter("exact");
  await limiter.consume("ann", 2);
  assert.equal((await outcome(limiter.consume("ann", 2))).refused.consumed, 4);
  assert.equal((await limiter.consume("ann")).remainingPoints, 0);
  assert.equal((await limiter.reward("ann", 10)).remainingPoints, 3);
  assert.deepEqual(await server.totals("exact"), [3, 2, 0, 3]);
});

test("the library's recipe for logins stops the guessing, with and without blockDuration", async () => {
  for (const [blockDuration, guessesLetIn] of [
    [0, 3],
    [7200, 4],
  ]) {
    const limiter = newLimiter(`login-${blockDuration}`, { blockDuration });
    let guesses = 0;
    for (let attempt = 0; attempt < 10; attempt++) {
      if ((await limiter.get("ann"))?.consumedPoints > 3) continue;
      guesses++;
      await outcome(limiter.consume("ann"));
    }
    assert.equal(guesses, guessesLetIn);
  }
});

test("a block holds in every process, and refusals do not make it longer", async () => {
  const limiters = [1, 2, 3].map(() => newLimiter("shared", { points: 1, blockDuration: 7200 }));
  await limiters[0].consume("ann");
  await Promise.all(limiters.flatMap((limiter) => [1, 2].map(() => outcome(limiter.consume("ann")))));
  assert.equal((await outcome(newLimiter("shared", { points: 1 }).consume("ann"))).refused.hours, 2);
  assert.equal((await server.totals("shared"))[0], 1);
});

test("after its block a key starts afresh", async () => {
  const limiter = newLimiter("afresh", { blockDuration: 0.02 });
  await limiter.consume("ann", 3);
  await assert.rejects(limiter.consume("ann"));
  await until("the block is over", async () => (await limiter.get("ann")) === null);
  assert.equal((await limiter.consume("ann")).consumedPoints, 1);
});

test("a plan, an override and a ban are final, also with blockDuration", async () => {
  const limiter = newLimiter("word", { blockDuration: 3600 });
  await idle();
  await server.call("RATELIMIT.DEFINE word 3 1h PLAN pro 10 BAN 5h");
  await server.call("RATELIMIT.ASSIGN pro pro word");
  assert.deepEqual(await outcome(limiter.consume("pro", 8)), { remaining: 2, consumed: 8, hours: 1, first: true });

  await server.call("RATELIMIT.OVERRIDE word bo 0");
  assert.equal((await outcome(limiter.consume("bo"))).refused.remaining, 0);
  assert.equal((await limiter.get("bo")).consumedPoints, 4);
  await server.call("RATELIMIT.OVERRIDE word bo DEFAULT");
  await limiter.consume("bo");

  await limiter.consume("ann", 3);
  assert.equal((await outcome(limiter.consume("ann"))).refused.hours, 5);
  await server.call("RATELIMIT.RESET word:blocks ann");
  assert.deepEqual(await outcome(limiter.get("ann")), { remaining: 0, consumed: 4, hours: 5, first: false });
});

test("a block does not renew an operator's longer quota", async () => {
  await server.call("RATELIMIT.DEFINE quota 3 100h");
  const limiter = newLimiter("quota", { blockDuration: 1 });
  await limiter.consume("ann", 3);
  assert.equal((await outcome(limiter.consume("ann"))).refused.hours, 100);
  assert.equal(await server.used("quota", "ann"), 3);
});

test("either limiter is made again when it is dropped, and the other keeps a newer deploy's limit", async () => {
  const limiter = newLimiter("dropped");
  await limiter.consume("ann");
  await server.call("RATELIMIT.ENSURE dropped 9 1h");
  await server.call("RATELIMIT.DROP dropped:blocks");
  assert.equal((await limiter.consume("ann")).remainingPoints, 7);
  await server.call("RATELIMIT.DROP dropped");
  assert.equal((await limiter.consume("ann")).remainingPoints, 2);
  await server.call("RATELIMIT.DROP dropped:blocks");
  await limiter.block("ann", 3600);
  assert.equal((await server.info("dropped:blocks ann COST 0")).allowed, 0);
});

test("assigning to points changes the limit", async () => {
  const limiter = newLimiter("assigned");
  await limiter.consume("ann", 3);
  limiter.points = 5;
  assert.equal((await limiter.consume("ann")).remainingPoints, 1);
});

test("execEvenly delays as the library does", async (t) => {
  const limiter = newLimiter("evenly", { points: 2, execEvenly: true });
  const delays = [];
  const { setTimeout: sleep } = load("node:timers/promises");
  t.mock.method(load("node:timers/promises"), "setTimeout", (ms) => sleep(0, delays.push(ms)));
  await limiter.consume("ann");
  assert.deepEqual(delays, []);
  limiter.execEvenlyMinDelayMs = 1;
  await limiter.consume("ann");
  assert.deepEqual(
    delays.map((ms) => Math.round((2 * ms) / HOUR)),
    [1],
  );
});

test("the library's wrappers take it", async () => {
  const union = new library.RateLimiterUnion(newLimiter("wide"), newLimiter("narrow", { points: 1 }));
  assert.deepEqual(Object.keys(await union.consume("ann")), ["wide", "narrow"]);
  await assert.rejects(union.consume("ann"), (refusals) => Object.keys(refusals).join() === "narrow");

  const bursty = new library.BurstyRateLimiter(newLimiter("steady", { points: 1 }), newLimiter("burst", { points: 1 }));
  await bursty.consume("ann");
  await bursty.consume("ann");
  await assert.rejects(bursty.consume("ann"), library.RateLimiterRes);

  const queue = new library.RateLimiterQueue(newLimiter("queue", { points: 1, duration: 0.02 }));
  await Promise.all([1, 2, 3].map(() => queue.removeTokens(1)));
  assert.equal((await server.totals("queue"))[0], 3);
});

test("what hotkvd cannot do is refused, and never ignored", async () => {
  const client = newClient(server.url);
  const limiter = newLimiter("cannot", { client, inMemoryBlockOnConsumed: 3 });
  assert.throws(() => newLimiter(undefined), /`keyPrefix` must name the limiter/);
  assert.throws(() => newLimiter("cannot", { client, points: 4 }), /two different limits/);
  assert.throws(() => newLimiter("x", { blockOnConsumed: 5 }), /`blockOnConsumed` is not supported/);
  assert.throws(() => newLimiter("x", { inMemoryBlockDuration: 5 }), /`inMemoryBlockDuration` is not supported/);
  await assert.rejects(limiter.consume("ann", 1, { customDuration: 1 }), /cannot have a duration of its own/);
  await assert.rejects(limiter.set("ann", 1, 5), /cannot have a duration of its own/);
  await assert.rejects(limiter.block("ann"), /a block must last/);
});

afterAll(() => server.stop());
