import { isIP } from "node:net";
import type { RedisOptions } from "ioredis";

const USES_TLS: Record<string, boolean> = { "hotkvd:": false, "redis:": false, "hotkvds:": true, "rediss:": true };

/** No error of this function quotes the URL, or has another error as its cause, since the URL may hold a password. */
export function parseAddress(text: string): RedisOptions {
  try {
    const url = new URL(text);
    const tls = USES_TLS[url.protocol];
    // A password with a bare / ? or # would otherwise be read as a host and a path, and be shown as those.
    if (tls !== undefined && url.hostname && /^(\/\d*)?$/.test(url.pathname) && !url.search && !url.hash) {
      const host = url.hostname.replace(/^\[(.*)\]$/, "$1");
      return {
        host,
        port: Number(url.port || 6379),
        db: Number(url.pathname.slice(1)),
        username: decodeURIComponent(url.username),
        password: decodeURIComponent(url.password),
        ...(tls && { tls: isIP(host) ? {} : { servername: host } }),
      };
    }
  } catch {
    // The error below says all that is safe to say.
  }
  throw new TypeError(
    "hotkvd: the URL must look like hotkvd://user:password@host:port, or begin with hotkvds:// for TLS. " +
      "Write the password as encodeURIComponent gives it.",
  );
}
