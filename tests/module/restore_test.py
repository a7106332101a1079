"""hotkv-admin restore --url, with one server. cluster_test.py has the cluster."""

import json
import os
import subprocess
import time
import unittest

import customers
import ids
from ports import free_port
from servers import BUILD, DAY, Case, Client, wait_until

LIMITER = {"type": "limiter", "name": "api", "algo": "token_bucket", "limit": 100, "window_ms": 100 * DAY}
KEY = {"type": "key", "limiter": "api", "key": "ann", "used": 100}


def dump_of(*records, age_ms=0):
    header = {"type": "header", "format": 1, "time_ms": int(1000 * time.time()) - age_ms}
    return "".join(json.dumps(line) + "\n" for line in (header, *records, {"type": "end", "records": len(records)}))


def admin(*words, dump="", **environment):
    done = subprocess.run([BUILD / "bin/hotkv-admin", *words], input=dump, capture_output=True, text=True,
                          env={**os.environ, "REDISCLI_AUTH": "", **environment}, check=False)
    return done.returncode, done.stdout + done.stderr


class Restore(Case):
    def setUp(self):
        self.node = self.server().start()
        self.call = self.node.call
        self.address = f"127.0.0.1:{self.node.port}"

    def expect(self, code, text, dump, *flags, url=None, **environment):
        outcome = admin("restore", "-", "--url", url or f"redis://{self.address}", *flags, dump=dump, **environment)
        self.assertIn(text, outcome[1])
        self.assertEqual(outcome[0], code, outcome[1])

    def other_server(self, *command):
        folder, port = self.folder(), free_port()
        with open(folder / "log", "w") as log:
            process = subprocess.Popen([*command, "--bind", "127.0.0.1", "--port", str(port)], cwd=folder, stdout=log,
                                       stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        wait_until("it is ready", lambda: any(text in (folder / "log").read_text()
                                              for text in (" is ready on ", "eady to accept")))
        return folder, port

    def test_a_daemons_dump_arrives_whole(self):
        folder, port = self.other_server(BUILD / "bin/hotkvd", "--data-dir", "data")
        daemon = Client(port)
        daemon.make_every_change(rename=False)
        daemon.fill("sliding_window", 7000)
        code, dump = admin("dump", "--data-dir", folder / "data")
        self.assertEqual(code, 0)
        self.expect(0, "Restored 4 limiters, 8 overrides and 7012 keys", dump)
        self.assertEqual(self.call.snapshot(), daemon.snapshot())
        daemon("RATELIMIT.RESET fixed_window ann")
        self.expect(0, "Replaced limiters", dump, "--force", url=f"redis://127.0.0.1:{port}")
        self.assertEqual(daemon.snapshot(), self.call.snapshot())

    def test_a_daemons_holds_and_receipts_arrive(self):
        folder, port = self.other_server(BUILD / "bin/hotkvd", "--data-dir", "data")
        ids.leave(Client(port))
        self.expect(0, "2 holds and 4 receipts", admin("dump", "--data-dir", folder / "data")[1])
        ids.use(self, self.call)

    def test_a_daemons_plans_bans_and_closed_periods_arrive(self):
        data = self.folder()
        customers.restore_last_period("--data-dir", data)
        customers.send_commands(Client(self.other_server(BUILD / "bin/hotkvd", "--data-dir", data)[1]))
        self.expect(0, "2 assignments, 2 bans, 4 closed usage records, 1 anchor and 2 grants",
                    admin("dump", "--data-dir", data)[1])
        customers.use(self, self.call)

    def test_the_time_since_the_dump_counts(self):
        self.expect(0, "Restored 1 limiter", dump_of(LIMITER, KEY, age_ms=10 * DAY))
        self.assertEqual(self.call.used("api", "ann"), 90)

    def test_nothing_is_sent_if_a_name_is_taken_or_the_dump_is_bad(self):
        dump = dump_of({**LIMITER, "name": "first"}, LIMITER, KEY)
        self.expect(3, "key 'ann' of limiter 'api' is already given", dump_of(LIMITER, KEY, KEY))
        self.call("SET api text")
        self.expect(4, "has a key 'api' that is not a limiter", dump, "--force")
        self.call("DEL api")
        self.call("RATELIMIT.CREATE api 1 1")
        self.expect(4, "already a limiter 'api': --force replaces it", dump)
        self.assertEqual(self.call("RATELIMIT.LIST"), [b"api"])
        self.expect(0, "Restored 2 limiters", dump, "--force")
        self.assertEqual(self.call.used("api", "ann"), 100)

    def test_a_limiter_may_be_larger_than_a_command(self):
        self.call("CONFIG SET proto-max-bulk-len 1mb")
        keys = [{**KEY, "key": f"{number:04000}"} for number in range(300)]
        self.expect(0, "300 keys", dump_of(LIMITER, *keys))
        self.assertEqual(len(self.call.keys("api")), 300)

    def test_a_name_with_odd_braces_arrives(self):
        self.expect(0, "Restored 1 limiter", dump_of({**LIMITER, "name": "a}{}"}))
        self.assertEqual(self.call("KEYS *"), [b"a}{}"])

    def test_passwords_users_and_databases(self):
        self.call("ACL SETUSER mover on >p@ss/% ~* +@all")
        self.call("CONFIG SET requirepass secret")
        dump = dump_of(LIMITER)
        self.expect(1, "NOAUTH", dump)
        self.expect(1, "refuses AUTH: WRONGPASS", dump, url=f"redis://:wrong@{self.address}")
        self.expect(0, "Restored", dump, url=f"redis://mover:p%40ss%2F%25@{self.address}/2")
        self.expect(0, "Restored", dump, url=f"valkey://{self.address}/3", REDISCLI_AUTH="secret")
        for database, names in ((0, []), (2, [b"api"]), (3, [b"api"])):
            self.assertEqual(Client(self.node.port, db=database, password="secret")("RATELIMIT.LIST"), names)

    def test_a_wrong_server_or_url_is_named(self):
        dump = dump_of(LIMITER)
        _, port = self.other_server(os.environ.get("REDIS_SERVER", "redis-server"))
        self.expect(1, "has not loaded hotkv-module.so", dump, url=f"redis://127.0.0.1:{port}")
        for url, cause in ((self.address, "write it as redis://"), (f"http://{self.address}", "write it as redis://"),
                           ("redis://127.0.0.1:0", "the port must be"), (f"redis://:{port}", "the host is missing"),
                           (f"redis://{self.address}/x", "the database must be"),
                           (f"redis://:%g@{self.address}", "must be written %25")):
            self.expect(2, cause, dump, url=url)
        self.expect(2, "excludes", dump, "--data-dir", self.folder())
        self.assertEqual(admin("restore", "-")[0], 2)
        self.node.kill()
        self.expect(1, f"cannot connect to {self.address}", dump)


if __name__ == "__main__":
    unittest.main()
