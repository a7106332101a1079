// An Express application for libraries.py: node express_app.js redis|hotkvd LIBRARY STORE_PORT PORT
const { createRequire } = require("node:module");
const { join } = require("node:path");

const load = createRequire(join(__dirname, "../clients/node/package.json"));
const [store, library, storePort, port] = process.argv.slice(2);
const url = `redis://127.0.0.1:${storePort}`;
const LIMIT = 1_000_000;

function expressRateLimit() {
  const options = { limit: LIMIT, windowMs: 60_000, keyGenerator: (request) => request.get("X-User") };
  if (store === "hotkvd") return load("hotkvd/express").rateLimit({ ...options, url, name: "express" });
  const redis = new (load("ioredis").Redis)(url);
  const redisStore = new (load("rate-limit-redis").RedisStore)({ sendCommand: (...words) => redis.call(...words) });
  return load("express-rate-limit").rateLimit({ ...options, store: redisStore });
}

function rateLimiterFlexible() {
  const options = { points: LIMIT, duration: 60, keyPrefix: "express" };
  const limiter =
    store === "hotkvd"
      ? new (load("hotkvd/flexible").RateLimiterHotkvd)({ ...options, url })
      : new (load("rate-limiter-flexible").RateLimiterRedis)({
          ...options,
          storeClient: new (load("ioredis").Redis)(url),
        });
  return async (request, response, next) => {
    const result = await limiter.consume(request.get("X-User"));
    response.set("X-RateLimit-Remaining", result.remainingPoints);
    next();
  };
}

const app = load("express")();
app.use({ "express-rate-limit": expressRateLimit, "rate-limiter-flexible": rateLimiterFlexible }[library]());
app.get("/", (_, response) => response.send("Hello"));
app.listen(Number(port), "127.0.0.1");
