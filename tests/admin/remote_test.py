"""hotkv-admin dump and usage with the URL of a daemon. What they have to say is what its data directory says."""

import json
import os
import random
import socket
import subprocess
import unittest
from unittest import mock

from daemons import Asker, DaemonCase, admin, cluster_of, limiter
from ports import free_port
from servers import Client, wait_until

CUSTOMERS = limiter("month", 100, "algo = 'fixed_window'\nkeep = 2\nremember = '1d'\nban = '1d'\nplans = { pro = 500 }")
COLD = "[storage]\nmax_disk = '1GiB'\n[ratelimit]\nmax_memory = '1MiB'\n"


def user(name, role, more=""):
    return f"[[user]]\nname = '{name}'\npassword = '{name}-secret'\nrole = '{role}'\n{more}\n"


def url_of(daemon, login=""):
    return ["--url", f"redis://{login}127.0.0.1:{daemon.port}"]


def directory_of(daemon):
    return ["--data-dir", daemon.folder / "hotkv-data"]


def add_customers(call, count):
    for first in range(0, count, 2000):
        call.pipeline([["RATELIMIT.CHECK", "month", f"key{n}", "COST", 1 + n % 99]
                       for n in range(first, min(first + 2000, count))])
    call.pipeline([["RATELIMIT.ASSIGN", f"key{n}", "pro", "month"] for n in range(0, 200, 10)])
    for words in ("OVERRIDE month key1 7", "GRANT month key2 gift 50", "ANCHOR key3 2020-01-15 CARRY month",
                  "CHECK month key4 ID first", "HOLD job 1d 1 month key5 4", "CHECK month key6 COST 99"):
        call("RATELIMIT." + words)


class Remote(DaemonCase):
    def output(self, *words):
        result = admin(*words)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def records(self, place, *more):
        """Without what follows the moment of the dump, or the store's secrets."""
        lines = [json.loads(line) for line in self.output("dump", *place, *more).splitlines()[1:]]
        left_out = ("until_ms", "forgiven_at_ms", "id_seed", "id_hash")
        return sorted(str({name: value for name, value in line.items() if name not in left_out}) for line in lines)

    def rows(self, place):
        return sorted(self.output("usage", *place, "--limiter", "month").splitlines())

    def assert_fails(self, words, cause):
        result = admin(*words)
        self.assertEqual((result.returncode, result.stdout), (1, ""), result.stderr)
        self.assertIn(cause, result.stderr)
        self.assertNotIn("secret", result.stderr)

    def test_every_set_up_gives_what_a_data_directory_gives(self):
        alone, cold = self.daemon(CUSTOMERS).start(), self.daemon(COLD + CUSTOMERS).start()
        front = self.daemon(cluster_of(self.server().start(), partitions=3) + CUSTOMERS).start()
        for daemon in (alone, cold, front):
            add_customers(daemon.call, 30000)
        wait_until("keys are cold", lambda: int(cold.call.info("cold_keys")) > 5000)
        records, rows = self.records(directory_of(alone)), self.rows(directory_of(alone))
        self.assertEqual(len(rows), 30001)
        for daemon in (alone, cold, front):
            self.assertCountEqual(self.records(url_of(daemon)), records)
            self.assertCountEqual(self.rows(url_of(daemon)), rows)
        self.assertEqual(self.records(url_of(cold), "--definitions-only"),
                         self.records(directory_of(alone), "--definitions-only"))
        self.assertGreater(int(cold.call.info("cold_keys")), 5000)

    def test_each_key_comes_once_while_keys_come_and_go_cold(self):
        daemon = self.daemon(COLD + limiter("month", 10**9, "algo = 'fixed_window'")).start()
        daemon.call.fill("month", 30000)
        call, draw = Client(daemon.port), random.Random(1)

        def charge():
            call.pipeline([["RATELIMIT.CHECK", "month", f"user:{draw.randrange(30000)}"] for _ in range(200)])
            return "allowed"

        with Asker(charge) as asker:
            asker.await_more()
            for _ in range(3):
                keys = [row.partition(",")[0] for row in self.rows(url_of(daemon))[:-1]]
                self.assertEqual((len(keys), len(set(keys))), (30000, 30000))

    def test_the_password_may_come_from_the_environment(self):
        daemon = self.daemon(CUSTOMERS + user("backup", "admin") + user("default", "read")).start()
        with mock.patch.dict(os.environ, REDISCLI_AUTH="backup-secret"):
            for login in ("backup@", "backup:@"):
                self.output("dump", *url_of(daemon, login))
                self.output("ping", *url_of(daemon, login))
            self.assert_fails(["dump", *url_of(daemon, "backup:other-secret@")], "WRONGPASS")
        self.output("usage", "--limiter", "month", *url_of(daemon, "default-secret@"))

    def test_a_dump_restores_with_its_holds_and_receipts(self):
        source, target = self.daemon(CUSTOMERS).start(), self.daemon(CUSTOMERS)
        add_customers(source.call, 10)
        admin("restore", "-", *directory_of(target), dump=self.output("dump", *url_of(source))).check_returncode()
        call = target.start().call
        call("RATELIMIT.CHECK month key4 ID first")
        call("RATELIMIT.SETTLE job 1 month key5 1")
        self.assertEqual([call.used("month", "key4"), call.used("month", "key5")], [6, 7])

    def test_long_keys_come_in_small_pages(self):
        call = self.daemon(CUSTOMERS).start().call
        call.pipeline([["RATELIMIT.CHECK", "month", f"{n:4000}"] for n in range(2000)])
        cursor, sizes = "0", []
        while not sizes or int(cursor):
            cursor, _, page, _ = call("RATELIMIT.EXPORT month", cursor)
            sizes.append(len(page))
        self.assertGreater(sum(sizes), 2000 * 4000)
        self.assertLess(max(sizes), 2 << 20)

    def test_a_plan_that_stays_in_one_partition_alone_is_dumped(self):
        cluster = cluster_of(self.server().start(), partitions=4)
        front = self.daemon(cluster + limiter("api", 5, "plans = { old = 9, older = 8 }")).start()
        front.call("RATELIMIT.ASSIGN ann old api")
        front.call("RATELIMIT.ASSIGN bob older api")
        front.reload(cluster + limiter("api", 6))
        wait_until("all have it", lambda: all(front.call("RATELIMIT.PEEK api", n)[3] == 6 for n in range(20)))
        back = self.daemon("")
        admin("restore", "-", *directory_of(back), dump=self.output("dump", *url_of(front))).check_returncode()
        call = back.start().call
        self.assertEqual([call("RATELIMIT.PEEK api", key)[3] for key in ("ann", "bob")], [9, 8])

    def test_users_and_tls(self):
        folder, port = self.folder(), free_port()
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=limits"
                       " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
                       cwd=folder, check=True, capture_output=True)
        tls = f"[tls]\nport = {port}\ncert_file = '{folder}/cert.pem'\nkey_file = '{folder}/key.pem'\n"
        daemon = self.daemon(tls + CUSTOMERS + user("root", "admin") + user("billing", "read")).start()
        # The data directory's socket asks for no password.
        with socket.socket(socket.AF_UNIX) as owner:
            owner.connect(str(next((daemon.folder / "hotkv-data").glob("*.sock"))))
            replies = owner.makefile("rb")
            owner.sendall(b"SESSION\r\n")
            self.assertEqual(replies.readline(), b"+OK\r\n")
            owner.sendall(b"SAVE\r\nRATELIMIT.OVERRIDE month ann 5\r\nRATELIMIT.HOLD job 1d 1 month ann 4\r\n")
            self.assertEqual([replies.readline() for _ in range(3)], [b"+OK\r\n", b"+OK\r\n", b"*3\r\n"])
        daemon.await_log("(hotkv-admin)")

        def place(login):
            return ["--url", f"rediss://{login}127.0.0.1:{port}", "--ca-file", folder / "cert.pem"]

        root, billing = place("root:root-secret@"), place("billing:billing-secret@")
        self.assertEqual(self.records(root), self.records(directory_of(daemon)))
        self.assertEqual(self.rows(billing), self.rows(directory_of(daemon)))
        self.assertIn('"ann",,5,4,', self.rows(billing)[0])
        self.assertIn('"limit":5', self.output("dump", *billing, "--definitions-only"))
        self.assert_fails(["dump", *billing], "NOPERM")
        self.assert_fails(["dump", *place("root:wrong-secret@")], "WRONGPASS")
        self.assert_fails(["dump", *place("")], "wants a password")
        self.assert_fails(["dump", *root[:2]], "does not agree on TLS")
        self.assert_fails(["dump", *root, "--limiter", "mnoth"], "there is no limiter 'mnoth'")
        self.assert_fails(["dump", *root, "--prefix", "{hotkv}"], "is a hotkvd, which needs no --prefix")

    def test_a_team_gets_only_its_own_limiters(self):
        daemon = self.daemon(CUSTOMERS + limiter("search", 5) + user("team", "admin", "limiters = ['search']")).start()
        team = url_of(daemon, "team:team-secret@")
        self.assertEqual([json.loads(line).get("name") for line in self.output("dump", *team).splitlines()],
                         [None, "search", None])
        self.assert_fails(["dump", *team, "--limiter", "month"], "NOPERM")
        self.assert_fails(["usage", *team, "--limiter", "month"], "NOPERM")

    def test_a_reader_does_not_get_the_seed_of_ids(self):
        daemon = self.daemon(CUSTOMERS).start()
        daemon.call("RATELIMIT.CHECK month ann ID first")
        seed = json.loads(self.output("dump", *url_of(daemon)).splitlines()[1])["id_seed"].encode()
        self.assertIn(seed, daemon.call("RATELIMIT.EXPORT month 0")[2])
        self.assertNotIn(seed, daemon.call("RATELIMIT.INSPECT month 0")[2])


if __name__ == "__main__":
    unittest.main()
