"""What the tests of restore --limiter, copy and import share."""

import json
import time

from daemons import DaemonCase, admin, cluster_of

COLD = "[storage]\nmax_disk = '1GiB'\n[ratelimit]\nmax_memory = '1MiB'\n"


def url_of(daemon, login=""):
    return ["--url", f"redis://{login}127.0.0.1:{daemon.port}"]


def directory_of(daemon):
    return ["--data-dir", daemon.folder / "hotkv-data"]


def dump_of(*records, age_ms=0):
    header = {"type": "header", "format": 3, "time_ms": int(1000 * time.time()) - age_ms}
    return "".join(json.dumps(line) + "\n" for line in (header, *records, {"type": "end", "records": len(records)}))


def send(call, *commands):
    for words in commands:
        call("RATELIMIT." + words)


def audit_lines(daemon, action):
    daemon.call("RATELIMIT.DEFINE last.audited 1 1")
    daemon.call("RATELIMIT.DROP last.audited")
    daemon.await_log("action=DROP limiter=last.audited")
    return [line for line in daemon.log().splitlines() if f"action={action} " in line]


class LoadingCase(DaemonCase):
    def output(self, *words, dump="", code=0):
        result = admin(*words, dump=dump)
        self.assertEqual(result.returncode, code, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def in_every_set_up(self, test, config=""):
        """Calls `test` with a daemon, and with the options that lead hotkv-admin to its limiters."""
        def front(prefix):
            server = self.server().start()
            return self.daemon(cluster_of(server, partitions=3, prefix=prefix) + config).start(), server

        with self.subTest("one machine"):
            daemon = self.daemon(config).start()
            test(daemon, directory_of(daemon))
        with self.subTest("cold keys"):
            daemon = self.daemon(COLD + config).start()
            test(daemon, url_of(daemon))
        with self.subTest("through a daemon in front"):
            daemon, _ = front("{hotkv}")
            test(daemon, url_of(daemon))
        with self.subTest("straight to the servers"):
            daemon, server = front("{own}")
            test(daemon, [*url_of(server), "--prefix", "{own}", "--partitions", 3])

    def records(self, place, name):
        """A limiter's dump, without its name or what follows the moment of the dump."""
        def plain(line):
            line.pop("name", None) or line.pop("limiter")
            line["charges"] = [charge["units"] for charge in line.get("charges", [])]
            line["used"] = round(line.get("used", 0), 2)
            return str({field: value for field, value in line.items()
                        if field not in ("until_ms", "forgiven_at_ms", "wait_until_ms")})

        return sorted(plain(json.loads(line))
                      for line in self.output("dump", *place, "--limiter", name).splitlines()[1:-1])
