"""A server's events through replicas, restarts and restores."""

import os
import subprocess
import time
import unittest

from servers import Case, Client, wait_until


def keys_of(walk):
    return walk[1], [event["key"] for event in walk[2]]


class Events(Case):
    def start(self, *flags, **options):
        node = self.server(*flags, **options).start()
        node.call("RATELIMIT.DEFINE quota 1 36500d ALGO fixed_window NOTIFY 100 BAN 1h")
        node.call("RATELIMIT.CHECK quota first")
        return node

    def test_a_replica_has_them_all_and_its_cursor_goes_on_after_a_failover(self):
        # The minute ends in a few seconds.
        primary = self.start(clock_shift_s=56 - int(time.time()) % 60)
        replica = self.follow(primary, clock_shift_s=-3600)
        for _ in range(2):
            primary.call("RATELIMIT.CHECK quota second")
        wait_until("the minute is over", lambda: replica.call.events("0", "TYPE", "denied")[2])
        cursor, _, events = primary.call.events()
        self.assertEqual([event["type"] for event in events], ["threshold", "threshold", "ban", "denied"])
        self.assertEqual(replica.call.events()[2], events)
        primary.kill()
        replica.call("REPLICAOF NO ONE")
        replica.call("RATELIMIT.CHECK quota third")
        self.assertEqual(keys_of(replica.call.events(cursor)), (False, ["third"]))

    def test_the_refusals_of_an_open_minute_outlast_a_failover_and_a_restart(self):
        primary = self.start("--appendonly", "yes", clock_shift_s=-(int(time.time()) % 60))
        primary.call("RATELIMIT.CHECK quota early COST 2")
        replica = self.follow(primary, clock_shift_s=120)
        primary.call.pipeline([("RATELIMIT.CHECK", "quota", key, "COST", 2) for key in ("early", "late")])
        # A refusal writes nothing itself. The server sends the sums with its next tick.
        (aof,) = primary.folder.glob("appendonlydir/*.incr.aof")
        wait_until("the sums are sent", lambda: b"late" in aof.read_bytes())
        self.catch_up(replica, primary)
        primary.clock_shift_s = 120
        replica.call("REPLICAOF NO ONE")
        for node in (replica, primary.restart()):
            denied = node.call.events("0", "TYPE", "denied")[2]
            self.assertEqual([(event["key"], event["requests"]) for event in denied], [("early", 2), ("late", 1)])

    def test_a_replica_that_loads_beside_its_old_data_gets_its_primarys_events(self):
        primary, replica = self.start(), self.start("--repl-diskless-load", "swapdb")
        replica.call("REPLICAOF 127.0.0.1", primary.port)
        self.catch_up(replica, primary)
        self.assertEqual(replica.call.events(), primary.call.events())

    def test_the_aof_has_them_before_and_after_a_rewrite(self):
        for preamble in ("yes", "no"):
            node = self.start("--appendonly", "yes", "--aof-use-rdb-preamble", preamble)
            node.call("RATELIMIT.DEFINE other 1 1m")
            before = node.call.events()
            self.assertEqual(node.restart().call.events(), before)
            node.call("BGREWRITEAOF")
            wait_until("it is rewritten", lambda: "rewrite finished successfully" in node.log())
            node.call("RATELIMIT.CHECK quota second")
            self.assertEqual(keys_of(node.restart().call.events()), (False, ["first", "second"]))
            self.assertEqual(keys_of(node.call.events(before[0])), (False, ["second"]))

    def test_a_cursor_from_before_a_restore_has_lost_events(self):
        node = self.start()
        saved = node.call.events()[0]
        node.call("SAVE")
        node.call("RATELIMIT.CHECK quota forgotten")
        ahead = node.call.events()[0]
        self.assertEqual(keys_of(node.restart().call.events(saved)), (False, []))
        self.assertEqual(keys_of(node.call.events(ahead)), (True, []))
        node.call("FLUSHALL")
        self.assertEqual(keys_of(node.call.events(saved)), (True, []))

    def test_each_database_has_its_own(self):
        node = self.start()
        other = Client(node.port, db=3)
        self.addCleanup(other.redis.connection_pool.disconnect)
        self.assertEqual(keys_of(other.events()), (False, []))
        node.call("SWAPDB 0 3")
        self.assertEqual(keys_of(other.events()), (False, ["first"]))
        self.assertEqual(keys_of(node.call.events()), (False, []))

    def test_they_keep_to_their_size_and_to_a_tenth_of_maxmemory(self):
        node = self.start()
        node.call.fill("quota", 30_000)
        self.assertEqual(len(node.call.events("0", "KEY", "first")[2]), 1)
        node.call("CONFIG SET maxmemory 8mb")
        wait_until("the oldest are gone", lambda: not node.call.events("0", "KEY", "first")[2])
        node.call("CONFIG SET hotkv.events-max-size 4kb")
        self.assertIn(len(node.call.events()[2]), range(100))

    def test_a_server_that_has_turned_them_off_can_give_the_module_up(self):
        node = self.start()
        node.call("SAVE")
        node.flags = ("--hotkv.events-max-size", "0")
        node.restart().call("RATELIMIT.CHECK quota second")
        self.assertEqual(keys_of(node.call.events()), (False, []))
        with self.refused("only a restart"):
            node.call("CONFIG SET hotkv.events-max-size 1mb")
        node.call("RATELIMIT.DROP quota")
        node.call("SAVE")
        checker = os.environ.get("REDIS_SERVER", "redis-server").removesuffix("server") + "check-rdb"
        report = subprocess.run([checker, node.folder / "dump.rdb"], capture_output=True, text=True).stdout
        self.assertIn("RDB looks OK", report)
        self.assertNotIn("MODULE AUX", report)

    def test_no_client_can_forge_one(self):
        with self.refused("is internal"):
            self.start().call("RATELIMIT.APPLYEVENTS x y")


if __name__ == "__main__":
    unittest.main()
