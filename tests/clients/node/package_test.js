// The package as a user gets it, and the examples of the manual as they stand there.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { afterAll, PACKAGE, ROOT, scratchFolder, Server } from "./support.js";

const server = await Server.daemon();

async function run(cwd, program, ...words) {
  const env = { ...process.env, HOTKV_URL: server.url, npm_config_prefer_offline: "true", npm_config_audit: "false" };
  return promisify(execFile)(program, words, { cwd, env });
}

/** The folder as git has it. */
function checkout() {
  const folder = scratchFolder();
  cpSync(PACKAGE, folder, { recursive: true, filter: (path) => !["node_modules", "dist"].includes(basename(path)) });
  return folder;
}

/** A project with the libraries, and without ioredis. The lock file keeps it to versions that npm has in its cache. */
async function projectWith(...installWords) {
  const folder = scratchFolder();
  const { devDependencies } = JSON.parse(readFileSync(join(PACKAGE, "package.json")));
  const names = ["express", "express-rate-limit", "rate-limiter-flexible", "@types/express", "@types/node"];
  const dependencies = Object.fromEntries(names.map((name) => [name, devDependencies[name]]));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ name: "shop", dependencies }));
  cpSync(join(PACKAGE, "package-lock.json"), join(folder, "package-lock.json"));
  await run(folder, "npm", "install", ...installWords);
  return folder;
}

function example(page, heading) {
  const text = readFileSync(join(ROOT, page), "utf8");
  assert.ok(text.includes(`\n${heading}\n`), heading);
  return text.slice(text.indexOf(`\n${heading}\n`)).match(/```js\n(.*?)```/s)[1];
}

/** The program has to end by itself, and to log nothing. Its timeouts are stretched, for a slow machine. */
async function play(project, code, file = "example.mjs") {
  const patience = "const every = setInterval; globalThis.setInterval = (step, ms) => every(step, 100 * ms);\n";
  writeFileSync(join(project, file), patience + code);
  const { stdout, stderr } = await run(project, process.execPath, file);
  assert.equal(stderr, "");
  return stdout;
}

const VISIT = `
  const listener = app.get("/", (_, response) => response.end()).listen(0, "127.0.0.1", async () => {
    const { headers } = await fetch("http://127.0.0.1:" + listener.address().port);
    console.log(headers.get("X-RateLimit-Remaining"));
    listener.close();
    listener.closeAllConnections();
  });`;

async function playLibraries(project) {
  for (const name of await server.call("RATELIMIT.LIST")) await server.call(`RATELIMIT.DROP ${name}`);
  assert.equal(await play(project, example("docs/clients.md", "### express-rate-limit") + VISIT), "99\n");
  assert.equal(await play(project, example("docs/clients.md", "### rate-limiter-flexible")), "4 tries left\n");
  assert.equal(await server.used("login", "ann"), 1);
}

const SHARES_THE_LIBRARY = `
  const { RateLimiterRes } = require("rate-limiter-flexible");
  const { RateLimiterHotkvd } = require("hotkvd/flexible");
  new RateLimiterHotkvd({ keyPrefix: "none", points: 0, duration: 1 })
    .consume("ann").catch((refusal) => console.log(refusal instanceof RateLimiterRes));`;

test("npm pack gives a package that works by import and by require, and has its types", async () => {
  const source = checkout();
  await run(source, "npm", "pack");
  const project = await projectWith(
    join(
      source,
      readdirSync(source).find((name) => name.endsWith(".tgz")),
    ),
  );
  const files = readdirSync(join(project, "node_modules/hotkvd"));
  assert.deepEqual(files.sort(), ["README.md", "dist", "package.json"]);
  await playLibraries(project);
  assert.equal(await play(project, SHARES_THE_LIBRARY, "example.cjs"), "true\n");
  const app = 'import express from "express"; const app = express();\n';
  assert.equal(await play(project, app + example("README.md", "## In an application") + VISIT), "98\n");
  const work = "const generate = async () => ({ text: 'Hello', tokens: 1200 });\n";
  assert.equal(await play(project, work + example("docs/clients.md", "### The Node.js client")), "allowed\nHello\n");
  assert.equal(await server.used("tokens", "ann"), 1 + 1200);

  const typed = `
    import express from "express";
    import { Client, type Decision } from "hotkvd";
    import { rateLimit } from "hotkvd/express";
    import { RateLimiterHotkvd } from "hotkvd/flexible";
    import { RateLimiterUnion } from "rate-limiter-flexible";
    const client = new Client();
    express().use(rateLimit({ client, name: "api", limit: (request) => request.path.length }));
    new RateLimiterUnion(new RateLimiterHotkvd({ keyPrefix: "login", points: 5, duration: 60 }));
    export const results: [Decision, number] = [await client.check("api", "ann"), await client.hold([], () => 1)];
    // @ts-expect-error
    rateLimit({ limit: 5 });`;
  writeFileSync(join(project, "typed.mts"), typed);
  const flags = "--strict --noEmit --module node16 --target es2022 --lib es2022 --skipLibCheck".split(" ");
  await run(project, join(PACKAGE, "node_modules/.bin/tsc"), ...flags, "typed.mts");
});

test("the folder of a fresh checkout installs as the manual says", async () => {
  const project = await projectWith("--install-links", checkout());
  await playLibraries(project);
  assert.equal(await play(project, SHARES_THE_LIBRARY, "example.cjs"), "true\n");
});

test("the folder also works as a link, which is npm's default", async () => {
  await playLibraries(await projectWith(checkout()));
});

afterAll(() => server.stop());
