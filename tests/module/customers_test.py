"""Plans, overrides with a TTL, bans and closed periods in the engine. The cluster and restore tests have more."""

import unittest

import customers
from customers import API, LOGIN, QUOTA
from servers import Case, wait_until

YEAR_S = 365 * 86400


def history(call, key):
    """The key's usage in the closed periods of `brief` that have any, newest first."""
    periods = [call.fields("RATELIMIT.INFO brief", key, "PERIOD", ago)["current"] for ago in range(1, 37)]
    return [used for used in periods if used]


def is_stored(call, name, text):
    call("CONFIG SET rdbcompression no")
    return text in call("DUMP", name)


class Customers(Case):
    def test_replicas_read_them_and_take_over_whatever_their_clocks_say(self):
        primary = self.server().start()
        early = self.follow(primary, clock_shift_s=20 * YEAR_S)
        customers.leave(primary.call)
        late = self.follow(primary, clock_shift_s=-20 * YEAR_S)
        for replica in (early, late):
            self.catch_up(replica, primary)
        primary.kill()
        for replica in (early, late):
            customers.read(self, replica.call)
            with self.refused("read only replica"):
                replica.call(f"RATELIMIT.ASSIGN ann pro {API}")
            replica.call("REPLICAOF NO ONE")
            self.assertEqual(replica.call.keys(API, "PLAN", "pro"), {"acme": (60, 200)})
            customers.expect_a_day(self, replica.call, API, "trial", "override_ttl_ms")
            customers.expect_a_day(self, replica.call, LOGIN, "thief", "banned_ms")

    def test_a_replica_that_takes_over_goes_on_where_the_primary_was(self):
        primary = self.server().start()
        replica = self.follow(primary)
        customers.leave(primary.call)
        self.catch_up(replica, primary)
        replica.call("REPLICAOF NO ONE")
        customers.use(self, replica.call)

    def test_restart_from_rdb_and_downtime(self):
        node = self.server().start()
        customers.leave(node.call)
        node.call("SAVE")
        customers.use(self, node.restart().call)
        node.clock_shift_s = customers.PERIOD_MS // 1000
        call = node.restart().call
        # In a fiftieth of the window about that share of the limit drains, and the override has ended on the first day.
        self.assertEqual(call.keys(API), {"acme": (57, 200), "left": (3, 10), "trial": (400, 10)})
        self.assertEqual(call.keys(LOGIN, "BANNED"), {})
        self.assertEqual([call.keys(QUOTA, "PERIOD", ago) for ago in range(3)],
                         [{}, {"acme": (2, 50)}, {"acme": (7, 10), "idle": (9, 10)}])

    def test_restart_from_aof_and_from_its_rewrite(self):
        for preamble in (None, "yes", "no"):
            with self.subTest(preamble=preamble):
                node = self.server("--appendonly", "yes", "--aof-use-rdb-preamble", preamble or "no").start()
                customers.leave(node.call)
                if preamble:
                    node.call("BGREWRITEAOF")
                    wait_until("it is rewritten", lambda: node.call.info("aof_rewrite_in_progress") == "0")
                    self.assertEqual(node.call.info("aof_last_bgrewrite_status"), "ok")
                customers.use(self, node.restart().call)
                self.assertEqual(node.restart().call.keys(API, "PLAN", "pro"), {})

    def test_restore_copy_and_rename_keep_them(self):
        source, target = self.server().start().call, self.server().start().call
        customers.leave(source)
        for name in customers.NAMES:
            target("RESTORE restored 0", source("DUMP", name))
            target("COPY restored copied")
            target("RENAME copied", name)
            target("DEL restored")
        customers.use(self, target)

    def test_tidying_overrides_reaches_the_replica_and_the_aof(self):
        primary = self.server("--appendonly", "yes").start()
        replica = self.follow(primary)
        call = primary.call
        # The odometers of the keys run far ahead of those that they come back to.
        call("RATELIMIT.DEFINE api 1000000 1s ALGO token_bucket PLAN pro 10")
        call.pipeline([("RATELIMIT.OVERRIDE", "api", f"user:{number}", 100) for number in range(2500)])
        call("RATELIMIT.OVERRIDE api ending 5000000")
        call("RATELIMIT.ASSIGN ending pro api")
        wait_until("time has passed", lambda: call("RATELIMIT.CHECK api ending")[4] == 0)
        call("RATELIMIT.DEFINE api 1000000 36500d ALGO token_bucket PLAN pro 10")
        call.fill("api", 2500)
        call("RATELIMIT.RESET api ending")
        call("RATELIMIT.CHECK api ending COST 7")
        call("RATELIMIT.OVERRIDE api ending 123456789 TTL 1")
        expected = {"ending": (7, 10), **{f"user:{number}": (1, 100) for number in range(2500)}}

        def is_tidy(node):
            return not is_stored(node, "api", b"former_policy") and node("DUMP api").count(b"ending") == 2

        wait_until("the primary has tidied up", lambda: is_tidy(call))
        self.catch_up(replica, primary)
        for node in (call, replica.call):
            self.assertTrue(is_tidy(node))
            self.assertEqual(node.keys("api"), expected)
        self.assertEqual(primary.restart().call.keys("api"), expected)

    def test_only_a_primary_that_takes_writes_tidies_overrides(self):
        primary = self.server().start()
        replica = self.follow(primary)
        for words in ("DEFINE api 1 1d", "OVERRIDE api ending 5 TTL 100", "DEFINE swept 1 1500"):
            primary.call("RATELIMIT." + words)
        primary.call.pipeline([("RATELIMIT.CHECK", "swept", "k"), ("CLIENT", "PAUSE", 600_000, "WRITE")])
        offset = primary.call.info("master_repl_offset")
        for node in (primary, replica):
            wait_until("a sweep has passed", lambda: b"swept" in node.call("RATELIMIT.LIST")
                       and node.call.fields("RATELIMIT.STATS swept")["total_allowed"] == 1
                       and node.call.fields("RATELIMIT.STATS swept")["unique_keys"] == 0)
            self.assertEqual(node.call("RATELIMIT.OVERRIDES api"), [])
        self.assertEqual(primary.call.info("master_repl_offset"), offset)
        primary.kill()
        replica.call("REPLICAOF NO ONE")
        wait_until("the new primary has tidied up", lambda: not is_stored(replica.call, "api", b"ending"))

    def test_every_copy_closes_periods_and_forgets_bans_by_itself(self):
        primary = self.server("--appendonly", "yes").start()
        replica = self.follow(primary)
        call = primary.call
        for words in ("DEFINE login 1 100 BAN 100 FORGIVE 100", *["CHECK login thief"] * 9,
                      "DEFINE short 9 100 ALGO fixed_window KEEP 2", "CHECK short customer",
                      "DEFINE brief 9 1s ALGO fixed_window KEEP 36", "CHECKALL 2 brief ann 3 brief bo 2"):
            call("RATELIMIT." + words)
        wait_until("the period has ended", lambda: call.used("brief", "ann") == 0)
        call("RATELIMIT.RESET brief ann")
        call("RATELIMIT.CHECK brief ann COST 5")
        self.catch_up(replica, primary)

        def expect_the_same(node):
            wait_until("it has both periods", lambda: (history(node, "ann"), history(node, "bo")) == ([5, 3], [2]))
            wait_until("it has forgotten", lambda: not is_stored(node, "login", b"thief")
                       and not is_stored(node, "short", b"customer"))

        expect_the_same(call)
        expect_the_same(replica.call)
        expect_the_same(primary.restart().call)

    def test_a_change_that_reaches_a_replica_after_its_period_has_closed_there(self):
        primary = self.server().start()
        replica = self.follow(primary)
        call = primary.call
        call("RATELIMIT.DEFINE brief 9 1s ALGO fixed_window KEEP 36")
        call("RATELIMIT.CHECK brief start")
        wait_until("a period has begun", lambda: call.used("brief", "start") == 0)
        call("RATELIMIT.CHECKALL 3 brief reset 3 brief more 3 brief less 3")
        self.catch_up(replica, primary)
        replica.call("CLIENT PAUSE 600000 WRITE")
        for words in ("RESET brief reset", "CHECK brief more", "ADJUST brief less -1"):
            call("RATELIMIT." + words)
        wait_until("the replica has swept", lambda: replica.call.fields("RATELIMIT.STATS brief")["unique_keys"] == 0)
        replica.call("CLIENT UNPAUSE")
        self.catch_up(replica, primary)
        wait_until("the primary has closed the period", lambda: not call.keys("brief"))
        for key in ("reset", "more", "less"):
            wait_until(f"both agree on {key}", lambda: history(replica.call, key) == history(call, key))

    def test_the_widest_assign_is_all_or_nothing(self):
        primary = self.server().start()
        replica = self.follow(primary)
        names = range(64)
        for name in names:
            primary.call("RATELIMIT.DEFINE", name, 1, "1d", "PLAN", "pro", 5, "PLAN", f"only-{name}", 7)
        primary.call("SET text text")
        primary.call("RATELIMIT.ASSIGN 0 pro", *names)
        for words, cause in (("only-0 0 1", "plan not found"), ("only-0 0 text", "WRONGTYPE"),
                             ("DEFAULT 0 missing", "limiter not found")):
            with self.subTest(words), self.refused(cause):
                primary.call("RATELIMIT.ASSIGN 0 " + words)
        self.catch_up(replica, primary)
        for node in (primary, replica):
            self.assertEqual([node.call.keys(name, "PLAN", "pro") for name in names], [{"0": (0, 5)}] * 64)

    def test_a_full_server_takes_no_new_assignment_or_ban(self):
        call = self.server().start().call
        customers.leave(call)
        call(f"RATELIMIT.CHECK {LOGIN} new")
        call("CONFIG SET maxmemory 1")
        with self.refused("max_memory is reached"):
            call(f"RATELIMIT.ASSIGN new pro {API}")
        self.assertEqual(call(f"RATELIMIT.CHECK {LOGIN} new")[0], 0)
        customers.use(self, call)


if __name__ == "__main__":
    unittest.main()
