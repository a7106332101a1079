"""A primary and its replica, whose wall clocks may be far apart."""

import itertools
import os
import re
import signal
import struct
import time
import unittest
from unittest import mock

from servers import DAY, Case, wait_until

YEAR_S = 365 * 86400


class Replication(Case):
    def setUp(self):
        self.primary = self.server("--repl-timeout", "600").start()

    def await_sweep(self, replica):
        """Two, so that one of them began after everything so far."""
        for _ in range(2):
            self.primary.call("RATELIMIT.DEFINE brief 1 1")
            self.primary.call("RATELIMIT.CHECK brief k")
            self.catch_up(replica, self.primary)
            wait_until("it has swept", lambda: replica.call.fields("RATELIMIT.STATS brief")["unique_keys"] == 0)
        self.primary.call("RATELIMIT.DROP brief")
        self.catch_up(replica, self.primary)

    def test_an_abandoned_limiter_goes_from_the_replica_and_the_aof_too(self):
        lead = self.folder() / "lead"
        lead.write_bytes(bytes(8))
        with mock.patch.dict(os.environ, HOTKV_CLOCK_LEAD_FILE=str(lead)):
            self.primary = self.server("--appendonly", "yes").start()
        replica = self.follow(self.primary)
        for name in ("idle", "used"):
            self.primary.call("RATELIMIT.ENSURE", name, 5, "36500d")
        self.primary.call("RATELIMIT.CHECK used ann")
        days = itertools.count(1)

        def is_gone_a_day_later():
            with lead.open("r+b") as file:
                file.write(struct.pack("q", min(next(days), 500) * DAY * 1000))
            time.sleep(0.1)
            return replica.call("RATELIMIT.LIST") == [b"used"]

        self.catch_up(replica, self.primary)
        wait_until("the replica has dropped it", is_gone_a_day_later)
        self.assertEqual(replica.call.fields("RATELIMIT.INFO used")["owner"], b"app")
        self.assertEqual(self.primary.restart().call("RATELIMIT.LIST"), [b"used"])

    def test_a_replica_that_lacks_a_time_zone_follows_and_takes_over(self):
        self.primary.call("RATELIMIT.DEFINE early 9 month ALGO fixed_window TZ Asia/Kathmandu")
        with mock.patch.dict(os.environ, TZDIR=str(self.folder())):
            replica = self.follow(self.primary)
        self.primary.call("RATELIMIT.DEFINE late 9 month ALGO fixed_window TZ Asia/Kathmandu")
        for _ in range(2):
            self.primary.call("RATELIMIT.CHECKALL 2 early k 2 late k 2")
        self.catch_up(replica, self.primary)
        replica.call("REPLICAOF NO ONE")
        for name in ("early", "late"):
            self.assertEqual(replica.call("RATELIMIT.CHECK", name, "k"), [1, 4, 0, 9, 4])
            self.assertEqual(replica.log().count(f"limiter '{name}' has the time zone 'Asia/Kathmandu'"), 1)

    def test_replicas_read_and_take_over_whatever_their_clocks_say(self):
        early = [self.follow(self.primary, clock_shift_s=shift) for shift in (20 * YEAR_S, -20 * YEAR_S)]
        self.primary.call.make_every_change()
        late = [self.follow(self.primary, "--repl-diskless-load", load, clock_shift_s=20 * YEAR_S)
                for load in ("disabled", "swapdb")]
        expected = self.primary.call.snapshot()
        for replica in early + late:
            self.catch_up(replica, self.primary)
            self.assertEqual(replica.call.snapshot(), expected)
            self.assertIsNone(replica.call.info("cmdstat_ratelimit.check"))
            with self.refused("read only replica"):
                replica.call("RATELIMIT.CHECK token_bucket ann")
            replica.call("REPLICAOF NO ONE")
            self.assertEqual(replica.call.snapshot(), expected)
            self.assertEqual(replica.call("RATELIMIT.CHECK token_bucket ann"), [1, 13, 0, 20, 6])

    def test_swapdb_serves_the_old_limiters_until_the_new_ones_have_all_arrived(self):
        call = self.primary.call
        call.make_every_change()
        replica = self.follow(self.primary, "--repl-diskless-load", "swapdb", "--repl-timeout", "600",
                              "--loading-process-events-interval-bytes", "1024")
        old = replica.call.snapshot()

        # The replica misses more than the backlog holds. The padding and the delay make the next transfer a slow one.
        call("CONFIG SET repl-backlog-size 16384 rdbcompression no rdb-key-save-delay 1000000")
        call.pipeline([("MULTI",), ("CLIENT", "KILL", "TYPE", "replica"), ("RATELIMIT.DROP", "renamed"),
                       ("RATELIMIT.CHECK", "token_bucket", "ann"),
                       *[("RATELIMIT.CREATE", f"new-{number}", 1, DAY) for number in range(500)],
                       *[("RATELIMIT.OVERRIDE", f"new-{number}", letter * 4000, 2)
                         for number in range(500) for letter in "abcde"], ("EXEC",)])
        wait_until("some new limiters are loaded",
                   lambda: replica.call.info("async_loading") == "1"
                   and int(replica.call.info("loading_loaded_bytes")) > 40_000)
        self.assertEqual(replica.call("RATELIMIT.LIST"), list(old))
        self.assertEqual(replica.call.used("token_bucket", "ann"), 6)

        call("CONFIG SET repl-diskless-sync-delay 600 rdb-key-save-delay 0")
        # The primary's child holds the connection open, and under ThreadSanitizer it misses the signal to end.
        os.kill(int(re.findall(r"transfer started by pid (\d+)", self.primary.log())[-1]), signal.SIGKILL)
        call("CLIENT KILL TYPE replica")
        wait_until("the transfer has broken off", lambda: replica.call.info("async_loading") == "0")
        self.assertEqual(replica.call.snapshot(), old)

        call("CONFIG SET repl-diskless-sync-delay 0")
        self.catch_up(replica, self.primary)
        self.assertEqual(replica.call.snapshot(), call.snapshot())
        self.assertEqual(replica.call.used("token_bucket", "ann"), 7)

    def test_a_replica_keeps_the_primarys_period_also_across_a_restart(self):
        # The primary's period ends in 2069, which the replica's clock has passed.
        replica = self.follow(self.primary, "--replicaof", "127.0.0.1", str(self.primary.port),
                              clock_shift_s=100 * YEAR_S)
        self.primary.call("RATELIMIT.DEFINE quota 5", 36500 * DAY, "ALGO", "fixed_window")
        self.primary.call("RATELIMIT.CHECK quota ann COST 4")
        self.await_sweep(replica)
        self.assertEqual(replica.call.used("quota", "ann"), 4)
        replica.call("SAVE")
        self.primary.kill()
        self.assertEqual(replica.restart().call.used("quota", "ann"), 4)

    def test_checkall_charges_each_limiter_by_its_own_clock(self):
        # After a restart with the clock set back, the old limiter's time is a year ahead of a new one's.
        self.primary.call("RATELIMIT.CREATE old 5", DAY)
        self.primary.call("SAVE")
        self.primary.clock_shift_s = -YEAR_S
        call = self.primary.restart().call
        call("RATELIMIT.CREATE new 5", DAY)
        call("RATELIMIT.CHECKALL 2 old ann 1 new ann 1")
        call("RATELIMIT.CHECKALL 2 new bo 1 old bo 1")
        for name in ("old", "new"):
            for key in ("ann", "bo"):
                self.assertAlmostEqual(call.fields("RATELIMIT.INFO", name, key)["reset_ms"], DAY, delta=DAY / 24)

    def test_a_replica_learns_the_age_of_a_restored_limiter(self):
        past = self.server(clock_shift_s=-10 * 86400).start().call
        past("RATELIMIT.CREATE api 100", 100 * DAY, "ALGO", "token_bucket")
        past("RATELIMIT.CHECK api ann COST 100")
        replica = self.follow(self.primary, clock_shift_s=YEAR_S)
        self.primary.call("RESTORE api 0", past("DUMP api"))
        self.catch_up(replica, self.primary)
        self.assertEqual(self.primary.call.used("api", "ann"), 90)
        wait_until("the replica has the time", lambda: replica.call.used("api", "ann") == 90)

    def test_a_change_applies_after_the_charges_before_it_ran_out_on_the_replica(self):
        replica = self.follow(self.primary)
        call = self.primary.call
        call("RATELIMIT.CREATE api 9 1500")
        call("RATELIMIT.CHECK api ann")
        self.catch_up(replica, self.primary)
        # The pause holds back what the primary sends, while the replica's clock runs on.
        replica.call("CLIENT PAUSE 600000 WRITE")
        call.pipeline([("RATELIMIT.DEFINE", "api", 9, DAY), ("RATELIMIT.CHECK", "api", "ann", "COST", 5)])
        wait_until("the replica has forgotten", lambda: replica.call.fields("RATELIMIT.STATS api")["unique_keys"] == 0)
        replica.call("CLIENT UNPAUSE")
        self.catch_up(replica, self.primary)
        self.assertEqual(replica.call.used("api", "ann"), 5)

    def test_a_planned_failover_and_a_replicas_own_aof(self):
        replica = self.follow(self.primary, "--appendonly", "yes")
        wait_until("its AOF is on", lambda: replica.call.info("aof_rewrite_in_progress") == "0")
        self.primary.call.make_every_change()
        self.primary.call("FAILOVER")
        wait_until("they have traded", lambda: self.primary.call.info("master_link_status") == "up")
        replica.call("RATELIMIT.CHECK sliding_window ann")
        self.catch_up(self.primary, replica)
        expected = self.primary.call.snapshot()
        self.assertEqual(expected[b"sliding_window"]["ann"], (1, 13, 20, 7))
        self.assertEqual(replica.restart().call.snapshot(), expected)


if __name__ == "__main__":
    unittest.main()
