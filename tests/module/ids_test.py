"""Receipts, holds and paced turns, wherever the engine takes a limiter. The cluster and restore tests have more."""

import unittest

import ids
from ids import API, STREAMS
from servers import Case, wait_until

YEAR_S = 365 * 86400


class Ids(Case):
    def test_replicas_read_them_and_take_over_whatever_their_clocks_say(self):
        primary = self.server().start()
        early = self.follow(primary, clock_shift_s=YEAR_S)
        ids.leave(primary.call)
        late = self.follow(primary, clock_shift_s=-YEAR_S)
        primary.call("RATELIMIT.DEFINE brief 1 1 ALGO concurrency")
        primary.call("RATELIMIT.HOLD id 1d 1 brief ann 1")
        for replica in (early, late):
            self.catch_up(replica, primary)
        primary.kill()
        for replica in (early, late):
            ids.read(self, replica.call)
            wait_until("the brief hold has lapsed", lambda: replica.call.used("brief", "ann") == 0)
            with self.refused("read only replica"):
                replica.call(f"RATELIMIT.SETTLE job 1 {API} ann 1")
            replica.call("REPLICAOF NO ONE")
            ids.use(self, replica.call)

    def test_restart_from_rdb_and_downtime(self):
        node = self.server().start()
        ids.leave(node.call)
        node.call("SAVE")
        ids.use(self, node.restart().call)
        node.clock_shift_s = 2 * 86400
        call = node.restart().call
        self.assertEqual([call.used(API, "ann"), call.used(STREAMS, "ann")], [9, 0])
        call(f"RATELIMIT.CHECK {API} ann COST 7 ID charge")
        self.assertEqual(call.used(API, "ann"), 16)

    def test_restart_from_aof_and_from_its_rewrite(self):
        for preamble in (None, "yes", "no"):
            with self.subTest(preamble=preamble):
                node = self.server("--appendonly", "yes", "--aof-use-rdb-preamble", preamble or "no").start()
                ids.leave(node.call)
                if preamble:
                    node.call("BGREWRITEAOF")
                    wait_until("it is rewritten", lambda: node.call.info("aof_rewrite_in_progress") == "0")
                    self.assertEqual(node.call.info("aof_last_bgrewrite_status"), "ok")
                ids.use(self, node.restart().call)
                self.assertEqual(node.restart().call.used(API, "ann"), 19)

    def test_restore_copy_and_rename_keep_the_ids(self):
        source, target = self.server().start().call, self.server().start().call
        ids.leave(source)
        for name in ids.NAMES:
            target("RESTORE restored 0", source("DUMP", name))
            target("COPY restored copied")
            target("RENAME copied", name)
            target("DEL restored")
        ids.use(self, target)

    def test_many_of_them_arrive_whole(self):
        call = self.server().start().call
        call("RATELIMIT.DEFINE api 1000000 1d REMEMBER 1d")
        commands = [("RATELIMIT.CHECK", "api", f"user:{number}", "ID", number) for number in range(4000)]
        commands += [("RATELIMIT.HOLD", number, "1d", 3, "api", "hot", 1, "api", number, 1, "api", number % 7 - 7, 1)
                     for number in range(7000)]
        call.pipeline(commands)
        call("RESTORE api 0", call("DUMP api"), "REPLACE")
        call.pipeline(commands)
        self.assertEqual(call.fields("RATELIMIT.STATS api")["total_allowed"], 25_000)

    def test_a_transaction_reaches_the_aof_whole(self):
        node = self.server("--appendonly", "yes").start()
        commands = [("RATELIMIT." + words).split() for words in ids.COMMANDS]
        self.assertEqual(len(node.call.pipeline([("MULTI",), *commands, ("EXEC",)])[-1]), len(commands))
        ids.read(self, node.call)
        ids.use(self, node.restart().call)

    def test_a_repeat_sends_nothing_to_the_aof(self):
        call = self.server("--appendonly", "yes").start().call
        ids.leave(call)
        before = call.info("aof_current_size")
        for words in (*ids.REPEATABLE[:-1], ids.TURN):
            call("RATELIMIT." + words)
        self.assertEqual(call.info("aof_current_size"), before)

    def test_a_full_server_takes_no_new_id_and_serves_those_it_has(self):
        call = self.server().start().call
        ids.leave(call)
        call("CONFIG SET maxmemory 1")
        for words in (f"CHECK {API} ann ID new", f"HOLD new 1h 1 {API} ann 1", f"SETTLE new 1 {API} ann 1",
                      f"SETTLE job 2 {API} ann 1 {API} bo 1"):
            with self.subTest(words), self.refused("max_memory is reached"):
                call("RATELIMIT." + words)
        # Redis 8 queues it.
        if call.info("redis_version").startswith("7.0."):
            call("MULTI")
            with self.refused("not allowed when used memory"):
                call(f"RATELIMIT.SETTLE job 1 {API} ann 1")
            call("DISCARD")
        ids.use(self, call)

    def test_the_widest_hold_and_settle(self):
        call = self.server().start().call
        for number in range(64):
            call("RATELIMIT.DEFINE", number, 3, "1d")
        for words, units in (("HOLD 7 1h 64", 2), ("SETTLE 7 64", 1)):
            call("RATELIMIT." + words, *[word for number in range(64) for word in (number, "k", units)])
            self.assertEqual([call.used(number, "k") for number in range(64)], [units] * 64)


if __name__ == "__main__":
    unittest.main()
