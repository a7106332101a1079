"""A limiter as one of the engine's keys."""

import re
import subprocess
import unittest

from servers import BUILD, DAY, Case, Client, manual_example, wait_until


class Keys(Case):
    def setUp(self):
        self.node = self.server().start()
        self.call = self.node.call
        self.call("RATELIMIT.CREATE api 3", DAY)
        self.call("RATELIMIT.CHECK api ann")

    def names(self):
        return b" ".join(self.call("RATELIMIT.LIST")).decode()

    def test_another_type_is_wrongtype_and_stays(self):
        self.call("SET text hello")
        for words in ("CREATE text 1 1", "DEFINE text 1 1", "CHECK text k", "PEEK text k", "RESET text k", "STATS text",
                      "DROP text", "OVERRIDE text k 1", "OVERRIDES text", "ADJUST text k 1", "INFO text", "TOP text",
                      "CHECKALL 2 api ann 1 text k 1", "HOLD id 1h 2 api ann 1 text k 1",
                      "SETTLE id 2 api ann 1 text k 1"):
            with self.subTest(words), self.refused("^WRONGTYPE"):
                self.call("RATELIMIT." + words)
        with self.refused("invalid COST"):
            self.call("RATELIMIT.CHECK text k COST x")
        with self.refused("^WRONGTYPE"):
            self.call("GET api")
        self.assertEqual([self.call("GET text"), self.call("TYPE api")], [b"hello", b"hotkv-lim"])
        self.assertEqual([self.names(), self.call.used("api", "ann")], ["api", 1])

    def test_every_way_to_delete_a_key_deletes_the_limiter(self):
        for words in ("DEL api", "UNLINK api", "FLUSHALL SYNC", "FLUSHALL ASYNC", "FLUSHDB", "PEXPIREAT api 1",
                      "SET api text", "RATELIMIT.DROP api"):
            with self.subTest(words):
                self.call.fill("api", 100)
                self.call(words)
                self.assertEqual(self.names(), "")
                self.call("DEL api")
                self.call("RATELIMIT.CREATE api 3", DAY)
                self.assertEqual(self.call.used("api", "user:0"), 0)

    def test_rename_and_copy_carry_the_usage(self):
        self.call("RATELIMIT.CREATE web 9", DAY)
        self.call("RENAME api web")
        self.call("COPY web twin")
        self.call("RATELIMIT.CHECK twin ann")
        self.assertEqual(self.names(), "twin web")
        for name, used in ((b"web", 1), (b"twin", 2)):
            stats = self.call.fields("RATELIMIT.STATS", name)
            self.assertEqual([stats["name"], stats["limit"], self.call.used(name, "ann")], [name, 3, used])

    def test_a_name_too_long_for_the_commands_can_be_saved_and_taken_back(self):
        self.call("RENAME api", "n" * 300)
        self.call("SAVE")
        self.node.restart().call("RENAME", "n" * 300, "api")
        self.assertEqual(self.node.call.used("api", "ann"), 1)

    def test_each_database_lists_its_own(self):
        self.call("MOVE api 1")
        self.call("RATELIMIT.CREATE web 9", DAY)
        self.assertEqual(self.names(), "web")
        self.call("SWAPDB 0 1")
        self.assertEqual(self.names(), "api")
        self.call("FLUSHDB")
        self.call("SELECT 1")
        self.assertEqual(self.names(), "web")

    def test_a_limiter_is_found_after_moves_that_no_command_saw(self):
        for words in ("RENAME api a", "RENAME a b", "MOVE b 3", "SET text 1", "COPY text text DB 2"):
            self.call(words)
        self.assertEqual(self.names(), "")
        self.assertIn(b" db=0 ", self.call("CLIENT INFO"))
        self.call("SELECT 3")
        self.assertEqual(self.names(), "b")
        self.call("RENAME b c")
        self.assertEqual(self.call.fields("RATELIMIT.STATS c")["name"], b"c")

    def test_the_cap_counts_the_limiters_that_are_left(self):
        self.call("CONFIG SET hotkv.max-limiters 1")
        self.call("RENAME api other")
        with self.refused("limiter already exists or limit reached"):
            self.call("RATELIMIT.CREATE web 1 1")
        with self.refused("max_limiters reached"):
            self.call("RATELIMIT.DEFINE web 1 1")
        for words in ("FLUSHALL ASYNC", "RATELIMIT.DROP web", "DEL web"):
            self.call(words)
            self.assertEqual(self.call("RATELIMIT.CREATE web 1 1"), b"OK")

    def test_memory_is_counted_and_a_big_limiter_is_freed_in_the_background(self):
        def used_memory():
            return int(self.call.info("used_memory")) - int(self.call.info("mem_clients_normal"))

        # The engine makes a command's latency histogram at its first use.
        self.call("CONFIG SET latency-tracking no")
        before = used_memory()
        self.call("RATELIMIT.CREATE big 3", DAY, "ALGO", "token_bucket")
        self.call.fill("big", 40_000)
        usage = self.call("MEMORY USAGE big")
        # An entry has 32 bytes. Up to a fifth of the entries are spare, and the index takes 5 to 11 bytes for each.
        self.assertAlmostEqual(usage / 40_000, 44, delta=7)
        # The allocator rounds blocks up, by as much as a quarter.
        wait_until("used_memory agrees", lambda: 0.95 < (used_memory() - before) / usage < 1.3)
        self.call("RATELIMIT.DROP big")
        wait_until("it is freed", lambda: self.call.info("lazyfreed_objects") == "1")
        wait_until("the memory is back", lambda: abs(used_memory() - before) < usage / 10)

    def test_no_memory_changes_hands_with_a_shared_library(self):
        imports = subprocess.check_output(["nm", "-DuC", BUILD / "lib/hotkv-module.so"], text=True)
        self.assertIn("clock_gettime", imports)
        # Under a sanitizer, Abseil's B-tree lends this hook a message before it aborts.
        imports = imports.replace("internal_log_function[abi:cxx11]", "")
        # Its string is for an error's text, and ParseMoment asks for none.
        imports = re.sub(r".*::ParseTime\(.*", "", imports)
        self.assertNotRegex(imports, r"operator (new|delete)|\[abi:cxx11\]|GLIBCXX|basic_string<[^()]*> >\*")

    def test_a_full_server_adds_no_key_and_serves_those_it_has(self):
        self.call("CONFIG SET maxmemory 1")
        self.assertEqual(self.call("RATELIMIT.CHECK api ann"), [1, 1, 0, 3, 1])
        with self.refused("limiter 'api' cannot add a key: max_memory is reached"):
            self.call("RATELIMIT.CHECK api bo")
        self.call("CONFIG SET maxmemory 0")
        self.assertEqual(self.call("RATELIMIT.CHECK api bo"), [1, 2, 0, 3, 0])

    def test_the_sweep_goes_through_many_slices_and_limiters(self):
        for name in ("first", "second"):
            self.call("RATELIMIT.CREATE", name, 3, DAY)
            self.call.fill(name, 12_000)
        for name in ("first", "second"):
            self.call("RATELIMIT.DEFINE", name, 3, 1)
        for name in ("first", "second"):
            wait_until("its keys have left", lambda: self.call.fields("RATELIMIT.STATS", name)["unique_keys"] == 0)
        self.assertEqual(self.call.used("api", "ann"), 1)

    def test_watch_sees_changes_only(self):
        other = Client(self.node.port)
        for words, outcome in (("PEEK api ann", []), ("CHECK api ann COST 0", []), ("CHECK api ann", None),
                               ("DROP api", None)):
            self.call("WATCH api")
            other("RATELIMIT." + words)
            self.call("MULTI")
            self.assertEqual(self.call("EXEC"), outcome, words)

    def test_the_widest_checkall_and_longer_commands(self):
        parts = []
        for number in range(64):
            self.call("RATELIMIT.CREATE", number, 3, DAY)
            parts += [number, "k", 2]
        self.assertEqual([decision[1] for decision in self.call("RATELIMIT.CHECKALL 64", *parts)[2:]], [1] * 64)
        self.assertEqual(self.call("RATELIMIT.CHECK api bo" + " COST 9" * 200 + " COST 2"), [1, 1, 0, 3, 0])

    def test_time_zones_are_found(self):
        self.call("RATELIMIT.DEFINE daily 5 day ALGO fixed_window TZ Asia/Kolkata")
        self.assertEqual(self.call.fields("RATELIMIT.INFO daily")["tz"], b"Asia/Kolkata")
        with self.refused("unknown time zone 'America/Nowhere_At_All'"):
            self.call("RATELIMIT.DEFINE daily 5 day ALGO fixed_window TZ America/Nowhere_At_All")

    def test_the_start_names_what_is_wrong(self):
        module = BUILD / "lib/hotkv-module.so"
        self.assertIn("may delete whole limiters",
                      self.server("--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru").start().log())
        for flags, cause in ((("--loadmodule", module), "hotkv: the module is already loaded"),
                             (("--hotkv.max-limiters", "0"), "must be between 1 and 1000000")):
            node = self.server(*flags)
            node.launch()
            self.assertEqual(node.process.poll(), 1)
            self.assertIn(cause, node.log())

    def test_the_manuals_user_can_check_but_cannot_change_a_limiter(self):
        node = self.server(*("--" + manual_example("acl")).split()).start()
        node.call("RATELIMIT.CREATE api 9", DAY)
        app = Client(node.port)
        self.addCleanup(app.redis.connection_pool.disconnect)
        app("AUTH web PASSWORD")
        for words in ("CHECKALL 1 api ann 1", "ADJUST api ann 1", "RESET api ann", "PEEK api ann", "STATS api",
                      "INFO api", "LIST", "OVERRIDES api", "TOP api", "HOLD id 1h 1 api bo 1", "SETTLE id 1 api bo 1",
                      "KEYS api 0"):
            app("RATELIMIT." + words)
        self.assertEqual(app.pipeline([("MULTI",), ("RATELIMIT.CHECK", "api", "ann"), ("EXEC",)])[2], [[1, 8, 0, 9, 0]])
        for words in ("RATELIMIT.DROP api", "RATELIMIT.DEFINE api 99 1", "RATELIMIT.CREATE other 1 1",
                      "RATELIMIT.OVERRIDE api ann 99", "DEL api", "UNLINK api", "RENAME api other", "EXPIRE api 1",
                      "SET api text", "FLUSHALL", "EVAL return 0", "CLIENT PAUSE 1", "CLIENT KILL USER default",
                      "RATELIMIT.ASSIGN ann DEFAULT api"):
            with self.subTest(words), self.refused("no permissions"):
                app(words)
        node.call("ACL SETUSER web", *manual_example("text").split())
        self.assertEqual([app("RATELIMIT.ASSIGN ann DEFAULT api"), app("RATELIMIT.OVERRIDE api ann 99")], [b"OK"] * 2)

    def test_clients_and_scripts_cannot_send_effects(self):
        with self.refused("RATELIMIT.APPLY is internal"):
            self.call("RATELIMIT.APPLY api x")
        with self.refused("RATELIMIT.APPLY is internal"):
            self.call("EVAL", "return redis.call('RATELIMIT.APPLY', KEYS[1], 'x')", 1, "api")


if __name__ == "__main__":
    unittest.main()
