"""Daemons with several partitions, in front of a real cluster. It takes seconds to form, so the tests share one."""

import binascii
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from cluster import Cluster
from daemons import DaemonCase, admin, ask, cluster_of, limiter
from ports import free_port
from servers import BUILD, DAY, MODULE_SERVER, ROOT, Client, wait_until

COUNT = 6


def key_in(partition):
    return next(key for key in map("user:{}".format, range(999))
                if binascii.crc_hqx(key.encode(), 0) % 16384 % COUNT == partition)


class Partitions(DaemonCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = Cluster(Path(cls.enterClassContext(tempfile.TemporaryDirectory())))
        cls.addClassCleanup(cls.cluster.stop)
        cls.cluster.start()

    def front(self, more="", **settings):
        for node in self.cluster.primaries():
            node("FLUSHALL")
        return self.daemon(cluster_of(self.cluster.nodes[-1], partitions=COUNT, **settings) + more).start()

    def portrait(self, call):
        limiters = call.snapshot()
        for name, fields in limiters.items():
            fields["keys"] = call.keys(name, "COUNT", 7)
        return limiters

    def test_merged_replies_are_those_of_one_machine(self):
        front, alone = self.front(), self.daemon("").start()
        for call in (front.call, alone.call):
            call("RATELIMIT.DEFINE api 3 36500d PLAN pro 9 MAXKEYS 6000")
            call.fill("api", 100)
            for number in range(20):
                call("RATELIMIT.CHECK api", f"user:{number}", "COST", 10 + number)
                call("RATELIMIT.OVERRIDE api", f"user:{number + 20}", 50 + number)
                call("RATELIMIT.ASSIGN", f"user:{number + 40}", "pro", "api")
        self.assertEqual(self.portrait(front.call), self.portrait(alone.call))
        for words in ("STATS api", "TOP api COUNT 5", "OVERRIDES api COUNT 4 AFTER user:25", "LIST"):
            self.assertEqual(front.call("RATELIMIT." + words), alone.call("RATELIMIT." + words), words)
        self.assertEqual([len(node("RATELIMIT.LIST")) for node in self.cluster.primaries()], [2, 2, 2])

    def test_max_keys_is_shared_out(self):
        call = self.front(limiter("api", 5, f"max_keys = {COUNT}")).call
        for partition in range(COUNT):
            call("RATELIMIT.CHECK api", key_in(partition))
        with self.refused("limiter 'api' cannot add a key"):
            call("RATELIMIT.CHECK api another")

    def test_keys_of_several_partitions_need_a_tag(self):
        daemon = self.front(limiter("a", 5) + limiter("b", 5))
        call, first, second = daemon.call, key_in(0), key_in(1)
        with self.refused("several partitions"):
            call("RATELIMIT.CHECKALL 2 a", first, 1, "b", second, 1)
        with self.refused("several partitions"):
            call.pipeline([["MULTI"], ["RATELIMIT.CHECK", "a", first], ["RATELIMIT.CHECK", "b", second], ["EXEC"]])
        checks = [{"limiter": "a", "key": first}, {"limiter": "b", "key": second}]
        self.assertEqual(ask(daemon.http_port, "/v1/check", {"checks": checks})[0], 400)
        self.assertEqual([call.used("a", first), call.used("b", second)], [0, 0])
        self.assertEqual(call("RATELIMIT.CHECKALL 2 a {acme}ann 1 b {acme} 1")[0], 1)

    def test_a_gate_stops_at_the_first_refusal(self):
        def rule(name, partition):
            return f"[[gate.rule]]\nname = '{name}'\nlimiters = '{name}'\nkey = 'text:{key_in(partition)}'\n"

        daemon = self.front(limiter("a", 5) + limiter("b", 1) + limiter("c", 5) + "[[gate]]\nname = 'site'\n"
                            + rule("a", 0) + rule("b", 1) + rule("c", 2))
        self.assertEqual([ask(daemon.http_port, "/gate/site")[0] for _ in range(3)], [200, 429, 429])
        self.assertEqual([daemon.call.used(name, key_in(number)) for number, name in enumerate("abc")], [3, 1, 1])

    def test_other_shards_go_on_while_one_is_away(self):
        daemon = self.front(timeout="1s")
        daemon.call("RATELIMIT.DEFINE api 5 1d")
        frozen = int(self.cluster.owner(f"{{{self.first_tag()}}}").info("process_id"))
        os.kill(frozen, signal.SIGSTOP)
        try:
            with self.refused("has not answered"):
                daemon.call("RATELIMIT.CHECK api", key_in(0))
            self.assertEqual(daemon.call("RATELIMIT.CHECK api", key_in(COUNT - 1))[0], 1)
            with self.refused("only 4 of 6 partitions have the change; it is safe to send it again"):
                daemon.call("RATELIMIT.DEFINE api 7 1d")
            self.assertEqual([daemon.metric("hotkv_cluster_shards" + end) for end in ("", "_away")], [3, 1])
        finally:
            os.kill(frozen, signal.SIGCONT)
        wait_until("it is well again", lambda: ask(daemon.http_port, "/healthz")[0] == 200)
        daemon.call("RATELIMIT.DEFINE api 7 1d")
        self.assertEqual({daemon.call("RATELIMIT.PEEK api", key_in(number))[3] for number in range(COUNT)}, {7})

    def periods(self, call):
        infos = (call.fields("RATELIMIT.INFO api", key_in(number)) for number in range(1, COUNT))
        return {info["period_end_ms"] - info["period_start_ms"] for info in infos}

    def test_a_define_that_one_partition_refuses_changes_none(self):
        call, key = self.front().call, key_in(0)
        call("RATELIMIT.DEFINE api 5 36500d ALGO fixed_window KEEP 2 PLAN pro 9")
        for words in (f"ASSIGN {key} pro api", f"CHECK api {key}", f"ANCHOR {key} 2020-01-31 FRESH api"):
            call("RATELIMIT." + words)
        for words, cause in (("1d ALGO fixed_window KEEP 0 PLAN pro 9", "^keys have anchors"),
                             ("36500d ALGO fixed_window KEEP 2", "^plan is in use 'pro'"),
                             ("36500d ALGO fixed_window PLAN pro 9", "^closed periods have keys")):
            with self.refused(cause):
                call("RATELIMIT.DEFINE api 7 " + words)
            self.assertEqual({call("RATELIMIT.PEEK api", key_in(number))[3] for number in range(1, COUNT)}, {5})
        call("RATELIMIT.ANCHOR", key, "DEFAULT", "CARRY", "api")
        call("RATELIMIT.DEFINE api 7 1d ALGO fixed_window KEEP 0 PLAN pro 9")
        self.assertEqual(self.periods(call), {DAY})

    def test_a_file_changes_the_window_in_no_partition_until_all_can_take_it(self):
        declared = limiter("api", 5, "algo = 'fixed_window'")
        daemon = self.front(declared)
        daemon.call("RATELIMIT.ANCHOR", key_in(0), "2020-01-31", "CARRY", "api")
        daemon.reload((daemon.folder / "hotkv.toml").read_text().replace("36500d", "1d"))
        daemon.await_log("keys have anchors")
        self.assertEqual(self.periods(daemon.call), {36500 * DAY})
        daemon.call("RATELIMIT.ANCHOR", key_in(0), "DEFAULT", "CARRY", "api")
        wait_until("the file is applied", lambda: self.periods(daemon.call) == {DAY})

    def first_tag(self):
        names = [name.decode() for node in self.cluster.primaries() for name in node("RATELIMIT.LIST")]
        return next(name[1:name.index("}")] for name in names if "#0/" in name)

    def test_a_move_from_one_machine_and_back_loses_nothing(self):
        alone, front, back = self.daemon("").start(), self.front(), self.daemon("")
        alone.call.make_every_change(rename=False)
        alone.call("RATELIMIT.DEFINE api 9 36500d PLAN pro 20 BAN 1d REMEMBER 1d")
        alone.call.fill("api", 5000)
        repeats = ["CHECK api bo COST 2 ID first", "HOLD job 1d 1 api held 4"]
        for words in ("ASSIGN gold pro api", "CHECK api ann COST 9", "CHECK api ann", *repeats):
            alone.call("RATELIMIT." + words)
        place = ["--url", f"redis://127.0.0.1:{self.cluster.nodes[0].port}", "--prefix", "{hotkv}",
                 "--partitions", COUNT]
        store, new_store = (["--data-dir", daemon.folder / "hotkv-data"] for daemon in (alone, back))
        for source, target in ((store, place), (place, new_store)):
            restored = admin("restore", "-", *target, dump=admin("dump", *source).stdout)
            self.assertEqual(restored.returncode, 0, restored.stderr)
        expected = self.portrait(alone.call)
        self.assertEqual(self.portrait(back.start().call), expected)
        # Each partition gets all receipts, since a receipt does not tell its key.
        expected[b"api"]["receipts"] *= COUNT
        self.assertEqual(self.portrait(front.call), expected)
        for call in (front.call, back.call):
            for words in repeats:
                call("RATELIMIT." + words)
            self.assertEqual([call.used("api", "bo"), call.used("api", "held")], [2, 4])
            self.assertEqual(call.keys("api", "BANNED"), {"ann": (9, 9)})

        def usage(source):
            lines = admin("usage", *source, "--limiter", "api", "--format", "jsonl").stdout.splitlines()
            return {row["key"]: row["used"] for row in map(json.loads, lines)}

        self.assertEqual(len(usage(place)), 5003)
        self.assertEqual(usage(place), usage(store))
        self.assertIn("partitions", admin("dump", *place[:-2]).stderr)


class OtherClocks(DaemonCase):
    def test_usage_goes_no_further_than_the_partition_whose_clock_is_behind(self):
        bus = free_port()
        ahead = self.server("--cluster-enabled", "yes", "--cluster-port", str(free_port())).start()
        behind = self.server("--cluster-enabled", "yes", "--cluster-port", str(bus), clock_shift_s=-3600).start()
        ahead.call("CLUSTER ADDSLOTSRANGE 0 8191")
        behind.call("CLUSTER ADDSLOTSRANGE 8192 16383")
        ahead.call("CLUSTER MEET 127.0.0.1", behind.port, bus)
        wait_until("the cluster is up", lambda: all(b"state:ok" in one.call("CLUSTER INFO") for one in (ahead, behind)))
        call = self.daemon(cluster_of(ahead, partitions=2)).start().call
        call("RATELIMIT.DEFINE api 5 36500d ALGO fixed_window KEEP 1")
        self.assertIn(b"#0/2", ahead.call("RATELIMIT.LIST")[0])

        def usage(seconds_ago):
            return admin("usage", "--url", f"redis://127.0.0.1:{ahead.port}", "--prefix", "{hotkv}", "--partitions", 2,
                         "--limiter", "api", "--to", int(time.time() - seconds_ago) * 1000)

        self.assertEqual(usage(3700).returncode, 0)
        self.assertIn("--to lies ahead of the limiter's time", usage(1800).stderr)


class LocalSetUp(unittest.TestCase):
    def test_its_daemons_share_a_limit(self):
        with subprocess.Popen([ROOT / "tools/local-cluster", "--server", MODULE_SERVER, "--module", "", "--daemons",
                               "2", "--hotkvd", BUILD / "bin/hotkvd"], stdout=subprocess.PIPE, text=True) as set_up:
            try:
                lines = "".join(set_up.stdout.readline() for _ in range(10))
                ports = map(int, re.findall(r"hotkvd +127.0.0.1:(\d+)", lines))
                self.assertEqual([Client(port)("RATELIMIT.CHECK api alice")[1] for port in ports], [99, 98], lines)
            finally:
                set_up.terminate()


if __name__ == "__main__":
    unittest.main()
