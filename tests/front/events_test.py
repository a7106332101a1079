"""Events through real daemons: on one machine, and in front of a cluster with partitions."""

import os
import time
import unittest

import redis
from cluster import Cluster
from daemons import DaemonCase, admin, ask, cluster_of, gate, limiter
from servers import BUILD, wait_until

SHIFTED_CLOCK = BUILD / "tests/lib/libhotkv_shifted_clock.so"
QUOTA = limiter("quota", 1, "algo = 'fixed_window'\nnotify = 100")
GATE = gate("quota") + "rule = [{name = 'banned', from = '127.0.0.9', action = 'deny'}]\n"


class Events(DaemonCase):
    def keys_after(self, daemon, cursor, *options):
        cursor, has_lost, events = daemon.call.events(cursor, "TYPE", "threshold", *options)
        self.assertFalse(has_lost)
        return cursor, sorted(event["key"] for event in events)

    def test_a_stop_keeps_the_open_minute_and_a_restore_keeps_no_event(self):
        daemon = self.daemon(QUOTA).start()
        daemon.call.pipeline([("RATELIMIT.CHECK", "quota", "ann")] * 3)
        cursor = self.keys_after(daemon, "0")[0]
        self.assertEqual(daemon.stop(), 0)
        later = {**os.environ, "LD_PRELOAD": str(SHIFTED_CLOCK), "HOTKV_CLOCK_SHIFT_S": "60",
                 "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
        denied = daemon.launch(env=later).await_ready().call.events("0", "TYPE", "denied")[2]
        self.assertEqual(sum(event["requests"] for event in denied), 2)
        self.assertEqual(self.keys_after(daemon, cursor)[1], [])

        restored = self.daemon(QUOTA)
        dump = admin("dump", "--data-dir", daemon.folder / "hotkv-data").stdout
        result = admin("restore", "-", "--data-dir", restored.folder / "hotkv-data", dump=dump)
        self.assertEqual(result.returncode, 0, result.stderr)
        restored.start().call("RATELIMIT.CHECK quota bo")
        _, has_lost, events = restored.call.events(cursor)
        self.assertEqual((has_lost, [event["key"] for event in events]), (True, ["bo"]))

    def test_daemons_share_one_event_a_minute_and_another_prefix_sees_none(self):
        # The server's minute ends in about ten seconds.
        server = self.server(clock_shift_s=50 - int(time.time()) % 60).start()
        daemons = [self.daemon(cluster_of(server, partitions=4) + QUOTA + GATE).start() for _ in range(2)]
        for daemon in daemons * 2:
            for source in ("127.0.0.8", "127.0.0.9"):
                ask(daemon.http_port, "/gate/site", source=source)

        def denied():
            return daemons[0].call.events("0", "TYPE", "denied")[2]

        wait_until("all are told", lambda: sum(event["requests"] for event in denied()) == 7)
        kinds = [(event["cause"], event["limiter"], event["key"], event["gate"], event["rule"]) for event in denied()]
        self.assertEqual(set(kinds), {("limit", "quota", "127.0.0.8", "site", None),
                                      ("rule", None, "127.0.0.9", "site", "banned")})
        self.assertEqual(len({(event["cause"], event["time_ms"]) for event in denied()}), len(kinds))
        self.assertEqual(self.daemon(cluster_of(server, prefix="{other}")).start().call.events()[2], [])

    def test_the_cursor_goes_through_all_shards_a_failover_and_a_move(self):
        cluster = Cluster(self.folder())
        self.addCleanup(cluster.stop)
        section = cluster_of(*cluster.start().nodes, partitions=8)
        writer, reader = (self.daemon(section + QUOTA).start() for _ in range(2))
        cursor = "0"

        def charge_and_read(name):
            nonlocal cursor
            keys = sorted(f"{name}{number}" for number in range(100))
            for key in keys:
                self.assertEqual(writer.call("RATELIMIT.CHECK quota", key)[0], 1)
            while True:
                try:
                    cursor, found = self.keys_after(reader, cursor, "COUNT", 9)
                    return self.assertEqual(found, keys)
                except redis.ResponseError as error:
                    self.assertIn("the events cannot be read", str(error))

        charge_and_read("first")
        name = next(name for node in cluster.primaries() for name in node("RATELIMIT.LIST"))
        old = cluster.owner(name)
        heir = cluster.replica_of(old)
        cluster.hand_over(old, heir)
        charge_and_read("second")
        target = next(node for node in cluster.primaries() if node is not heir)
        cluster.move_key_by_key(heir("CLUSTER KEYSLOT", name), heir, target)
        charge_and_read("third")


if __name__ == "__main__":
    unittest.main()
