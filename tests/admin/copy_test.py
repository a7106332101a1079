"""hotkv-admin copy, and the manual's steps that use it."""

import itertools
import re
import shlex
import signal
import time
import unittest

from daemons import Asker
from loading import COLD, LoadingCase, audit_lines, directory_of, dump_of, send, url_of
from servers import DAY, ROOT, Client, wait_until

ALGORITHMS = ("fixed_window", "sliding_window", "token_bucket", "leaky_bucket")
QUOTA = "10 36500d ALGO fixed_window PLAN pro 100 PLAN max 900 BAN 1d"


class Copy(LoadingCase):
    def setUp(self):
        self.host = self.daemon("").start()
        self.call = self.host.call

    def copy(self, old="old", new="new", code=0):
        return self.output("copy", old, new, *directory_of(self.host), code=code)

    def key(self, key, *fields):
        info = self.call.fields("RATELIMIT.INFO new", key)
        return [info[field] for field in fields]

    def test_a_twin_gets_everything_once(self):
        def check(daemon, place):
            call = daemon.call
            send(call, f"DEFINE old {QUOTA}", f"DEFINE new {QUOTA}", "ASSIGN acme pro old", "CHECK old acme COST 60",
                 "OVERRIDE old gold 500", "OVERRIDE old trial 50 TTL 1d", "OVERRIDE old barred 0",
                 "ANCHOR own 2020-01-31 FRESH old", "GRANT old own pack 20", "GRANT old own promo 3 UNTIL 2999-01-01",
                 "CHECK old own COST 15", "ADJUST old debtor 14", "CHECK old thief COST 10", "CHECK old thief")
            call.fill("old", 12000)

            def state(name):
                return [line for line in self.records(place, name)
                        if "'limiter'" not in line and "copy_notes" not in line]

            for _ in range(2):
                self.assertEqual(self.output("copy", "old", "new", *place),
                                 "Copied 'old' to 'new': 12004 keys with usage, 1 plan, 3 overrides, 1 anchor, 2 grants"
                                 " and 1 ban\n")
                daemon.stop(signal.SIGKILL)
                call = daemon.start().call
            self.assertCountEqual(state("new"), state("old"))
            for key, field in (("trial", "override_ttl_ms"), ("thief", "banned_ms")):
                self.assertAlmostEqual(call.fields("RATELIMIT.INFO new", key)[field], DAY, delta=DAY / 24)

        self.in_every_set_up(check)

    def test_usage_adds_up_between_any_two_algorithms(self):
        for number, (first, second) in enumerate(itertools.product(ALGORITHMS, repeat=2)):
            with self.subTest(first=first, second=second):
                old, new = f"old{number}", f"new{number}"
                send(self.call, f"DEFINE {old} 100 36500d ALGO {first}", f"DEFINE {new} 100 36500d ALGO {second}",
                     f"CHECK {old} ann COST 30", f"CHECK {new} ann COST 1")
                self.copy(old, new)
                self.assertEqual(self.call.used(new, "ann"), 31)
                send(self.call, f"CHECK {old} ann COST 4", f"CHECK {new} ann COST 20")
                for _ in range(2):
                    self.copy(old, new)
                    self.assertEqual(self.call.used(new, "ann"), 55)

    def test_a_charge_that_has_merged_with_a_later_one_is_not_counted_again(self):
        first_ms = int(1000 * time.time()) - 60_000
        charges = [{"time_ms": first_ms + n, "units": 100} for n in range(1500)]
        dump = dump_of({"type": "limiter", "name": "old", "algo": "sliding_window", "limit": 10**6,
                        "window_ms": 36500 * DAY}, {"type": "key", "limiter": "old", "key": "ann", "charges": charges})
        self.output("restore", "-", *url_of(self.host), dump=dump)
        send(self.call, "DEFINE new 1000000 36500d")
        for used in range(150_001, 150_004):
            send(self.call, "CHECK old ann")
            self.copy()
            self.assertEqual(self.call.used("new", "ann"), used)

    def test_a_copy_back_brings_only_what_did_not_come_from_there(self):
        for algorithm in ALGORITHMS:
            with self.subTest(algorithm):
                send(self.call, "DEFINE old 100 36500d ALGO fixed_window", f"DEFINE new 100 36500d ALGO {algorithm}",
                     "CHECK old ann COST 30")
                self.copy()
                send(self.call, "CHECK new ann COST 4")
                self.copy("new", "old")
                self.assertEqual(self.call.used("old", "ann"), 34)
                send(self.call, "CHECK old ann COST 2", "CHECK new ann")
                for names in (("old", "new"), ("new", "old")) * 2:
                    self.copy(*names)
                self.assertEqual([self.call.used(name, "ann") for name in ("old", "new")], [37, 37])
                # The manual's way to keep a name.
                send(self.call, "DROP old", "DEFINE old 100 36500d")
                self.copy("new", "old")
                self.assertEqual(self.call.used("old", "ann"), 37)
                send(self.call, "DROP old", "DROP new")

    def test_a_copy_back_spends_no_credit_twice(self):
        send(self.call, f"DEFINE old {QUOTA}", f"DEFINE new {QUOTA}", "GRANT old ann pack 50", "CHECK old ann COST 15",
             "ADJUST old debtor 14")
        self.copy()
        send(self.call, "CHECK new ann COST 3", "ADJUST new debtor 1")
        self.copy("new", "old")
        self.copy()
        for name in ("old", "new"):
            ann, debtor = (self.call.fields("RATELIMIT.INFO", name, key) for key in ("ann", "debtor"))
            self.assertEqual((ann["current"], ann["paid"], ann["grants"]), (18, 8, [[b"pack", 50, 42, None]]))
            self.assertEqual((debtor["current"], debtor["unpaid"]), (15, 5))

    def test_an_idle_key_loses_what_the_old_limiter_has_taken_from_it(self):
        def check(daemon, place):
            send(daemon.call, f"DEFINE old {QUOTA}", f"DEFINE new {QUOTA}", "ASSIGN left pro old",
                 "ASSIGN kept pro old", "OVERRIDE old gold unlimited", "ANCHOR own 2020-01-31 CARRY old",
                 "OVERRIDE old trial 50 TTL 1d")
            self.output("copy", "old", "new", *place)
            send(daemon.call, "ASSIGN left DEFAULT old", "OVERRIDE old gold DEFAULT", "ANCHOR own DEFAULT CARRY old",
                 "OVERRIDE old trial 50 TTL 9d")
            daemon.stop()
            call = daemon.start().call
            self.assertNotIn("Not carried", self.output("copy", "old", "new", *place))
            info = {key: call.fields("RATELIMIT.INFO new", key) for key in ("left", "kept", "gold", "own", "trial")}
            self.assertEqual([fields["limit"] for fields in info.values()], [10, 100, 10, 10, 50])
            self.assertIsNone(info["own"]["anchor_ms"])
            self.assertGreater(info["trial"]["override_ttl_ms"], 8 * DAY)

            send(call, "DROP old", f"DEFINE old {QUOTA}", "CHECK old kept")
            self.assertIn("Not carried: 2 keys, whose plan", self.output("copy", "old", "new", *place))
            self.assertEqual([call("RATELIMIT.PEEK new", key)[3] for key in ("kept", "trial")], [100, 50])

        self.in_every_set_up(check)

    def test_a_bucket_that_drains_is_not_counted_again(self):
        send(self.call, "DEFINE old 1000000000 1000s ALGO token_bucket", "DEFINE new 1 36500d ALGO fixed_window",
             "CHECK old ann COST 1000000000")
        self.copy()
        first = self.call.used("new", "ann")
        self.copy()
        self.assertEqual(self.call.used("new", "ann"), first)
        send(self.call, "ADJUST old ann 5000000")
        self.copy()
        # A thousand units drain in each of the milliseconds that it counts in.
        self.assertAlmostEqual(self.call.used("new", "ann") - first, 5_000_000, delta=2000)

    def test_throttles_copy_only_to_each_other(self):
        send(self.call, "DEFINE old 99 1d ALGO throttle", "DEFINE new 99 1d ALGO throttle", "DEFINE plain 5 1d",
             "THROTTLE old ann 9 1 86400 4")
        for _ in range(2):
            self.copy()
            self.assertEqual(self.call("RATELIMIT.THROTTLE new ann 9 1 86400 0")[2], 6)
        self.assertIn("Not carried: 1 key, whose usage in a throttle means nothing to a sliding_window",
                      self.copy("old", "plain"))

    def test_credits_are_spent_once(self):
        send(self.call, f"DEFINE old {QUOTA}", f"DEFINE new {QUOTA}", "GRANT old ann pack 50", "CHECK old ann COST 15")
        self.copy()
        send(self.call, "CHECK old ann COST 2", "CHECK new ann COST 3", "GRANT old ann both 9", "GRANT new ann both 9",
             "GRANT old ann pack 60")
        for _ in range(2):
            self.assertNotIn("Not carried", self.copy())
            self.assertEqual(self.key("ann", "current", "paid", "grants"),
                             [20, 10, [[b"pack", 60, 50, None], [b"both", 9, 9, None]]])

    def test_a_later_copy_brings_changes_and_undoes_none(self):
        send(self.call, f"DEFINE old {QUOTA}", f"DEFINE new {QUOTA}", "ASSIGN own max new",
             *[f"ASSIGN {key} pro old" for key in ("raised", "left", "moved", "own")], "CHECK old left",
             "CHECK old pardoned COST 10", "CHECK old pardoned", "OVERRIDE old gold 5", "CHECK old renewed COST 4")
        self.assertIn("Not carried: 1 change, of a plan", self.copy())
        send(self.call, "ASSIGN raised max old", "ASSIGN left DEFAULT old", "ASSIGN moved DEFAULT new",
             "RESET new pardoned", "OVERRIDE new gold 6", "ANCHOR renewed 2020-01-31 FRESH old", "CHECK old renewed")
        self.copy()
        self.assertEqual([self.key(key, "limit")[0] for key in ("raised", "left", "moved", "own", "gold")],
                         [900, 10, 10, 900, 6])
        self.assertEqual(self.key("pardoned", "banned_ms", "current"), [0, 0])
        self.assertEqual(self.call.used("new", "renewed"), 1)

    def test_two_limiters_merge_and_the_notes_are_in_dumps(self):
        send(self.call, *[f"DEFINE {name} {QUOTA}" for name in ("a", "b", "new")], "CHECK a ann COST 2",
             "CHECK b ann COST 3")
        self.copy("a")
        self.copy("b")
        self.output("restore", "-", "--limiter", "new", *url_of(self.host),
                    dump=self.output("dump", *url_of(self.host)))
        self.copy("a")
        self.assertEqual(self.call.used("new", "ann"), 5)

    def test_the_notes_go_cold_with_their_keys(self):
        daemon = self.daemon(COLD).start()
        send(daemon.call, f"DEFINE old {QUOTA}", "DEFINE new 10 36500d ALGO token_bucket")
        daemon.call.fill("old", 30000)
        for _ in range(2):
            self.output("copy", "old", "new", *url_of(daemon))
            wait_until("memory is within its cap", lambda: daemon.metric("hotkv_memory_bytes") < 1 << 20)
        self.assertEqual(daemon.call.keys("new"), {f"user:{n}": (1, 10) for n in range(30000)})
        self.output("verify", *directory_of(daemon))

    def test_it_says_what_it_could_not_carry(self):
        send(self.call, f"DEFINE old {QUOTA} KEEP 1", "DEFINE new 10 36500d ALGO token_bucket PLAN max 900",
             "ASSIGN acme pro old", "CHECK old own", "ANCHOR own 2020-01-31 FRESH old", "GRANT old own pack 20",
             "CHECK old thief COST 10", "CHECK old thief", "HOLD job 1d 1 old ann 1")
        report = self.copy(code=1)
        for text in ("1 assignment, since 'new' lacks 'pro'", "1 ban, since 'new' has no BAN", "1 hold, ",
                     "1 anchor, since 'new' is no fixed_window", "1 grant, since", "1 closed usage record, "):
            self.assertIn("Not carried: " + text, report)
        send(self.call, "DEFINE new 10 36500d ALGO token_bucket PLAN pro 70")
        self.copy()
        self.assertEqual((self.key("acme", "limit"), self.call.used("new", "thief")), ([70], 10))
        self.assertIn(" address=admin.sock:0 ", audit_lines(self.host, "COPY")[0])
        self.assertEqual([line.split("action=")[1] for line in audit_lines(self.host, "COPY")],
                         ['COPY limiter=new old=none new="copied from old"'] * 2)

    def test_a_copy_that_runs_out_of_memory_says_so_and_can_be_finished(self):
        daemon = self.daemon("[ratelimit]\nmax_memory = '1MiB'\n").start()
        send(daemon.call, f"DEFINE old {QUOTA}", f"DEFINE new {QUOTA}")
        daemon.call.fill("old", 7000)
        self.assertIn("max_memory is reached. The copy is not whole, so keep 'old'",
                      self.output("copy", "old", "new", *url_of(daemon), code=1))
        daemon.reload("[ratelimit]\nmax_memory = '64MiB'\n")
        self.output("copy", "old", "new", *url_of(daemon))
        self.assertEqual(daemon.call.keys("new"), {f"user:{n}": (1, 10) for n in range(7000)})

    def test_mistakes(self):
        send(self.call, "DEFINE old 1 1d")
        self.assertIn("there is no limiter 'new'", self.copy(code=1))
        self.assertIn("are the same", self.copy("old", "old", code=2))
        self.host.stop()
        self.assertIn("no hotkvd runs in", self.copy(code=1))

    def test_a_team_copies_only_between_its_own_limiters(self):
        users = "".join(f"[[user]]\nname = '{name}'\npassword = 'secret'\nrole = '{role}'\n{more}\n"
                        for name, role, more in
                        (("team", "admin", "limiters = ['team.*']"), ("desk", "support", "")))
        config = "".join(f"[[limiter]]\nname = '{name}'\nlimit = 5\nwindow = '1d'\n"
                         for name in ("team.a", "team.b", "theirs"))
        daemon = self.daemon(users + config).start()
        team = url_of(daemon, "team:secret@")
        self.output("copy", "team.a", "team.b", *team)
        for words in (["team.a", "theirs", *team], ["theirs", "team.a", *team],
                      ["team.a", "team.b", *url_of(daemon, "desk:secret@")]):
            self.assertIn("NOPERM", self.output("copy", *words, code=1))


class Manual(LoadingCase):
    def play(self, daemon, place, old_policy):
        """Customers keep asking, on their plans, and nothing that they were allowed is lost or counted twice."""
        steps = re.search(r"## Rename a limiter, or change its algorithm\n.*?```sh\n(.*?)```",
                          (ROOT / "docs/backup.md").read_text(), re.DOTALL)[1].splitlines()
        limits = {"free": 100_000, "acme": 5_000_000, "partner": 7_000_000}
        send(daemon.call, f"DEFINE api 100000 36500d {old_policy} PLAN pro 5000000", "ASSIGN acme pro api",
             "OVERRIDE api partner 7000000", "OVERRIDE api barred 0", "CHECK api spent COST 100000")
        daemon.call.fill("api", 3000)
        call, name, charged = Client(daemon.port), "api", dict.fromkeys(limits, 0)

        def attempt():
            asked = name
            for key, limit in limits.items():
                decision = call("RATELIMIT.CHECK", asked, key)
                self.assertEqual((decision[0], decision[3]), (1, limit))
                charged[key] += 1
            self.assertEqual([call("RATELIMIT.CHECK", asked, key, "COST", 1000)[0] for key in ("barred", "spent")],
                             [0, 0])
            return asked

        with Asker(attempt) as asker:
            for step in steps:
                asker.await_more(name)
                # Nothing may come back while the test counts.
                words = shlex.split(step.replace(" 30d", " 36500d"), comments=True)
                if not words:
                    name = "requests"
                elif words[0] == "redis-cli":
                    self.assertEqual(daemon.call(*words[1:]), b"OK")
                else:
                    self.output(*words[1:], *place)
        self.assertEqual(daemon.call("RATELIMIT.LIST"), [b"requests"])
        self.assertEqual({key: daemon.call.used("requests", key) for key in limits}, charged)
        daemon.call("RATELIMIT.DROP requests")

    def test_renaming_and_changing_the_algorithm_under_traffic(self):
        def check(daemon, place):
            for algorithm in ("fixed_window", "token_bucket"):
                self.play(daemon, place, "ALGO " + algorithm)

        self.in_every_set_up(check)


if __name__ == "__main__":
    unittest.main()
