// express-rate-limit with its counts in hotkvd.
//
// The library tells a store only the key. It compares with its own limit, writes that into the headers, and takes back
// hits that the server had refused. So the store cannot stand alone, and this function sets the library up around it.
import type { NextFunction, Request, Response } from "express";
import {
  type ClientRateLimitInfo,
  rateLimit as libraryRateLimit,
  MemoryStore,
  type Options,
  type RateLimitRequestHandler,
} from "express-rate-limit";
import { HotkvdStore, type Verdict } from "./express-store.js";
import { checkedName, clientOf, type ServerOptions } from "./options.js";

export interface RateLimitOptions extends Partial<Omit<Options, "store">>, ServerOptions {
  /** The limiter's name in hotkvd. A `limit` that is a function makes one for each value, such as "api:100". */
  name: string;
}

export interface RateLimitHandler extends RateLimitRequestHandler {
  resetKey: (key: string) => Promise<void>;
  getKey: (key: string) => Promise<ClientRateLimitInfo | undefined>;
}

/** Takes the options of express-rate-limit's `rateLimit`, with a `name` in place of the `store`. */
export function rateLimit(options: RateLimitOptions): RateLimitHandler {
  const { name, url, client, algorithm, ...own } = { ...options };
  if ("store" in own) throw new TypeError("hotkvd: leave out `store`, since this rateLimit brings its own");
  checkedName("name", name);
  const settings = withDefaults(own);
  const server = clientOf({ url, client });
  const store = new HotkvdStore(server, name, settings, algorithm);
  // The library awaits a handler, whatever its type says.
  const handler: (...given: Parameters<Options["handler"]>) => unknown = settings.handler;
  const verdicts = new WeakMap<Request, Verdict>();
  const verdictOf = (request: Request) => verdicts.get(request) as Verdict;

  // The library writes the headers and calls the handler. It cannot change its window, so another window needs another.
  const newResponder = (windowMs: number) => ({
    windowMs,
    respond: libraryRateLimit({
      ...own,
      windowMs,
      store,
      keyGenerator: (request) => store.announce(verdictOf(request)),
      limit: (request) => verdictOf(request).limit,
      handler: (request, response, next): unknown => handler(request, response, next, settings),
      skip: () => false,
      skipFailedRequests: false,
      skipSuccessfulRequests: false,
      validate: false,
    }),
  });
  let responder = newResponder(settings.windowMs);

  let hasValidated = false;
  const limitRequest = async (request: Request, response: Response, next: NextFunction) => {
    const ending = settings.skipFailedRequests || settings.skipSuccessfulRequests ? endOf(response) : undefined;
    if (await settings.skip(request, response)) {
      next();
      return;
    }
    const key = await settings.keyGenerator(request, response);
    // Older versions of the library check the proxy's settings at every request, until their middleware turns that off.
    if (!hasValidated)
      for (const check in settings.validate as object) Reflect.set(settings.validate as object, check, false);
    hasValidated = true;
    const limit = typeof settings.limit === "function" ? await settings.limit(request, response) : settings.limit;
    const verdict = await store.charge(key, limit);
    ending
      ?.then(async (isWhole) => {
        const succeeded = isWhole && (await settings.requestWasSuccessful(request, response));
        if (succeeded ? settings.skipSuccessfulRequests : settings.skipFailedRequests) verdict.refund();
      })
      .catch((error: unknown) => {
        server.connection.log(`hotkvd: requestWasSuccessful failed, so the request counts: ${String(error)}`);
      });
    verdicts.set(request, verdict);
    if (responder.windowMs !== verdict.windowMs) responder = newResponder(verdict.windowMs);
    await responder.respond(request, response, next);
  };

  return Object.assign(
    (request: Request, response: Response, next: NextFunction) => {
      // Express 4 does not look at a middleware's promise.
      limitRequest(request, response, next).catch(next);
    },
    { resetKey: (key: string) => store.resetKey(key), getKey: (key: string) => store.get(key) },
  );
}

/** The library checks the options and fills in its defaults, and shows the outcome only to a store. */
function withDefaults(options: Partial<Options>): Options {
  let settings: Options | undefined;
  const store = Object.assign(new MemoryStore(), { init: (given: Options) => void (settings = given) });
  libraryRateLimit({ ...options, store });
  return settings as Options;
}

/** Resolves when the response is over, to whether the application had ended it. */
function endOf(response: Response): Promise<boolean> {
  if (response.closed) return Promise.resolve(response.writableEnded);
  return new Promise((resolve) => {
    response.once("close", () => {
      resolve(response.writableEnded);
    });
  });
}
