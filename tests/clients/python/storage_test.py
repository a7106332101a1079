"""The storage under each strategy of `limits`, plain and for asyncio. The first tests follow its own."""

import asyncio
import concurrent.futures
import os
import socket
import subprocess
import threading
import time
import traceback
import unittest
import unittest.mock

import limits.aio.strategies
import limits.strategies
from limits import RateLimitItemPerDay, parse
from limits.storage import storage_from_string

import hotkvd  # noqa: F401
from daemons import cluster_of
from ports import free_port
from servers import wait_until
from support import PASSWORD, PATIENT, LibraryCase, Played

DAY = 86_400
THREE = parse("3/day")


class Plain(LibraryCase):
    scheme, strategies = "", limits.strategies.STRATEGIES

    def storage(self, url=None, timeout=PATIENT, **options):
        storage = Played(storage_from_string(self.scheme + (url or self.url()), timeout=timeout, **options), self.loop)
        self.addCleanup(storage.close)
        return storage

    def limiter(self, storage=None, strategy="fixed-window"):
        return Played(self.strategies[strategy]((storage or self.storage()).target), self.loop)

    def each_strategy(self, url=None):
        """Gives a limiter, and a key that is new."""
        return [(self.limiter(self.storage(url), strategy), strategy) for strategy in self.strategies]

    def hits(self, limiter, count, *identifiers, item=THREE):
        return sum(limiter.hit(item, *identifiers) for _ in range(count))

    def assert_resets(self, limiter, key, began, seconds):
        reset_time = limiter.get_window_stats(THREE, key)[0]
        self.assertTrue(began + seconds - 2 <= reset_time <= time.time() + seconds + 2, (key, reset_time - began))

    def test_counts_up_to_the_limit_and_clears(self):
        for limiter, key in self.each_strategy():
            began = time.time()
            self.assertEqual(limiter.get_window_stats(THREE, key)[1], 3)
            self.assert_resets(limiter, key, began, DAY if key == "moving-window" else 0)
            for remaining in (2, 1, 0):
                self.assertTrue(limiter.test(THREE, key))
                self.assertTrue(limiter.hit(THREE, key))
                self.assertEqual(limiter.get_window_stats(THREE, key)[1], remaining)
                self.assert_resets(limiter, key, began, DAY)
            self.assertEqual((limiter.test(THREE, key), limiter.hit(THREE, key)), (False, False))
            self.assert_resets(limiter, key, began, DAY)
            self.assertTrue(limiter.hit(THREE, key, "another"))
            limiter.clear(THREE, key)
            self.assertEqual(self.hits(limiter, 5, key), 3)
        self.assertEqual((self.names(), self.log), (["3/day"], []))

    def test_a_refused_cost_is_not_charged(self):
        item = parse("1000000 per 2 days")
        for limiter, key in self.each_strategy():
            outcomes = [limiter.hit(item, key, cost=cost) for cost in (1_000_001, 999_995, 6, 0, 5, 1)]
            self.assertEqual(outcomes, [False, True, False, True, True, False])
            self.assertEqual(self.call.used("1000000/2day", key), 1_000_000)
            self.assertRaisesRegex(ValueError, "not -1", limiter.hit, item, key, cost=-1)

    def test_units_come_back(self):
        storage, item = self.storage(), parse("1/second")
        self.assertEqual(storage.incr(item.key_for(), 1), 1)
        wait_until("the window has passed", lambda: storage.get(item.key_for()) == 0)

    def test_the_storages_own_calls(self):
        storage, one = self.storage(), parse("1/day")
        self.assertTrue(storage.check())
        self.assertEqual([storage.incr(one.key_for(), DAY, amount=amount) for amount in (1, 10)], [1, 11])
        self.assertEqual(storage.get(one.key_for()), 1)
        storage.clear(one.key_for())
        self.assertEqual(storage.get(one.key_for()), 0)
        self.assertRaisesRegex(ValueError, "key_for", storage.incr, "bare", 60)

    def test_reset_clears_only_the_librarys_limiters(self):
        self.call("RATELIMIT.DEFINE api 5 1d")
        self.call("RATELIMIT.CHECK api ann")
        self.call("RATELIMIT.DEFINE 3/day 3 1d BAN 1d")
        storage, shop = self.storage(), self.storage(key_prefix="shop")
        for number in range(150):
            storage.incr(THREE.key_for(number), DAY)
        storage.incr(RateLimitItemPerDay(3, namespace="other").key_for("ann"), DAY)
        shop.incr(THREE.key_for("ann"), DAY)
        self.assertEqual(self.hits(self.limiter(storage), 4, "banned"), 3)
        self.assertEqual(self.names(), ["3/day", "api", "other:3/day", "shop:3/day"])
        self.assertEqual((shop.reset(), storage.reset(), storage.reset()), (1, 152, 0))
        self.assertEqual((self.call.used("api", "ann"), self.hits(self.limiter(storage), 1, "banned")), (1, 1))

    def test_plans_overrides_and_bans_decide(self):
        self.call("RATELIMIT.DEFINE 3/day 2 1d PLAN pro 7 PLAN staff unlimited BAN 10d")
        for limiter, key in self.each_strategy():
            self.call("RATELIMIT.ASSIGN", key + "/pro", "pro", "3/day")
            self.call("RATELIMIT.ASSIGN", key + "/staff", "staff", "3/day")
            self.call("RATELIMIT.OVERRIDE 3/day", key + "/blocked", 0)
            self.assertEqual(limiter.get_window_stats(THREE, key, "pro")[1], 7)
            self.assertFalse(limiter.test(THREE, key, "blocked"))
            self.assertEqual([self.hits(limiter, 9, key, who) for who in ("pro", "staff", "blocked")], [7, 9, 0])
            began = time.time()
            self.assertEqual(self.hits(limiter, 3, key), 2)
            self.call("RATELIMIT.ADJUST 3/day", key, -2)
            self.assertEqual((limiter.test(THREE, key), limiter.hit(THREE, key)), (False, False))
            # That strategy of the library cannot state a wait of more than a window.
            self.assert_resets(limiter, key, began, DAY if key == "sliding-window-counter" else 10 * DAY)

    def test_a_shadow_allows_everything(self):
        self.call("RATELIMIT.DEFINE 3/day 3 1d SHADOW")
        for limiter, key in self.each_strategy():
            self.assertEqual((self.hits(limiter, 5, key), limiter.test(THREE, key)), (5, True))

    def test_a_limit_of_zero_refuses_all_but_an_override(self):
        limiter, none = self.limiter(), parse("0/year")
        self.assertFalse(limiter.hit(none, "ann"))
        self.call("RATELIMIT.OVERRIDE 0/year ann 5")
        self.assertEqual((limiter.hit(none, "ann"), self.log), (True, []))

    def test_any_key_is_counted_by_the_server(self):
        limiter = self.limiter()
        for key in ("", "a/b//c/", "1/1/day", "ünï\r\n\0", "\udcff", "x" * 5000, "x" * 5001):
            self.assertEqual(self.hits(limiter, 4, key), 3)
        self.assertEqual(self.hits(limiter, 4, "ann", item=RateLimitItemPerDay(3, namespace="n" * 300)), 3)
        self.assertEqual((self.totals("3/day")[:2], len(self.names()), self.log), ([21, 7], 2, []))

    def test_the_algorithm_is_an_option(self):
        self.limiter(self.storage(algorithm="token_bucket")).hit(THREE, "ann")
        fields = self.call.fields("RATELIMIT.INFO 3/day")
        self.assertEqual((fields["algo"], fields["owner"]), (b"token_bucket", b"app"))
        self.assertEqual((self.hits(self.limiter(), 3, "ann"), self.log), (2, []))

    def test_a_dropped_limiter_is_made_again(self):
        limiter = self.limiter()
        self.assertEqual(self.hits(limiter, 4, "ann"), 3)
        self.call("RATELIMIT.DROP 3/day")
        self.assertEqual((self.hits(limiter, 4, "ann"), self.calls("ensure"), self.log), (3, 2, []))

    def test_totals_are_exact_when_every_reply_is_lost_once(self):
        limiters = self.each_strategy(self.lossy_url())
        self.call("RATELIMIT.DEFINE 3/day 3 1d")
        for limiter, key in limiters:
            self.assertEqual((self.hits(limiter, 4, key), self.call.used("3/day", key)), (3, 3))
        self.assertEqual((self.totals("3/day")[0], self.log), (3 * len(limiters), []))
        self.assertEqual(self.dropped("CHECK"), 4 * len(limiters))

    def test_a_restart_between_requests_goes_unnoticed(self):
        limiter = self.limiter()
        self.assertEqual(self.hits(limiter, 2, "ann"), 2)
        self.restart()
        self.assertEqual((self.hits(limiter, 2, "ann"), self.totals("3/day")[:2], self.log), (1, [3, 1], []))

    def test_memory_limits_while_the_server_is_away(self):
        storage = self.storage()
        self.assertEqual(self.hits(self.limiter(storage), 1, "ann"), 1)
        self.hotkvd.stop()
        for key in self.strategies:
            limiter = self.limiter(storage, key)
            self.assertEqual((limiter.hit(THREE, key, cost=4), limiter.test(THREE, key)), (False, True))
            self.assertEqual((self.hits(limiter, 5, key), limiter.get_window_stats(THREE, key)[1]), (3, 0))
            self.assertFalse(limiter.test(THREE, key))
            limiter.clear(THREE, key)
            self.assertTrue(limiter.hit(THREE, key))
        self.assertFalse(storage.check())
        self.start()
        wait_until("it is back", storage.check)
        self.assertEqual(self.hits(self.limiter(storage), 5, "ann"), 2)
        self.assertRegex("\n".join(self.log), rf"\Ahotkvd at 127.0.0.1:{self.hotkvd.port} is away: .*\n.* is back\Z")

    def test_a_late_charge_stays_only_if_the_request_was_served(self):
        self.call("RATELIMIT.DEFINE 3/day 10 1d")
        served, refused = self.storage(timeout=0.2), self.storage(timeout=0.2)
        wait_until("both are connected", lambda: served.check() and refused.check())
        with self.frozen():
            self.assertTrue(self.limiter(served).hit(THREE, "served", cost=3))
            self.assertFalse(self.limiter(refused).hit(THREE, "refused", cost=4))
            self.assertEqual(self.hits(self.limiter(refused), 50, "never sent"), 3)
        wait_until("both are back", lambda: served.check() and refused.check())
        self.await_calls("check", 2)
        self.assertEqual((self.call.keys("3/day"), self.calls("check")), ({"served": (3, 10)}, 2))

    def test_the_timeout_covers_a_lookup_that_hangs(self):
        released, look_up = threading.Event(), socket.getaddrinfo
        self.addCleanup(released.set)
        self.enterContext(unittest.mock.patch(
            "socket.getaddrinfo", lambda _, *rest, **more: released.wait() and look_up("127.0.0.1", *rest, **more)))
        storage = self.storage(self.url().replace("127.0.0.1", "localhost"), timeout=0.2, socket_connect_timeout=DAY)
        self.assertEqual(self.hits(self.limiter(storage), 5, "ann"), 3)
        self.assertRegex(self.log[0], "is away: no reply in time")
        released.set()
        wait_until("it is back", storage.check)

    def test_a_wrong_password_is_logged_once(self):
        for url in (self.url(password="not-" + PASSWORD), f"hotkvd://127.0.0.1:{self.hotkvd.port}"):
            self.log.clear()
            self.assertEqual(self.hits(self.limiter(self.storage(url)), 5, "ann"), 3)
            self.assertRegex("\n".join(self.log), r"\Ahotkvd at \S+ refuses the login: .*\Z")

    def test_an_error_reply_sends_only_that_request_to_memory(self):
        self.call("RATELIMIT.DEFINE 3/day 3 1d MAXKEYS 1")
        limiter = self.limiter()
        self.assertEqual([self.hits(limiter, 2, key) for key in ("ann", "bo", "ann", "bo")], [2, 2, 1, 1])
        self.assertEqual(self.totals("3/day")[0], 3)
        self.assertRegex("\n".join(self.log), r"\Ahotkvd at \S+ cannot decide for '3/day', .*\Z")

    def test_the_module_serves_alone_and_behind_a_daemon(self):
        server = self.server().start()
        front = self.daemon(cluster_of(self.server().start())).start()
        for port, call in ((server.port, server.call), (front.port, front.call)):
            for limiter, key in self.each_strategy(f"hotkvd://127.0.0.1:{port}"):
                self.assertEqual((self.hits(limiter, 4, key), limiter.test(THREE, key)), (3, False))
                self.assertEqual(call.used("3/day", key), 3)
        self.assertEqual(self.log, [])

    def test_a_server_that_lacks_the_commands_shows_no_key_in_the_log(self):
        path = self.folder() / "socket"
        server = self.enterContext(subprocess.Popen(
            ["redis-server", "--port", "0", "--unixsocket", path], cwd=path.parent, stdout=subprocess.PIPE))
        self.addCleanup(server.kill)
        self.assertTrue(any(b"eady to accept connections" in line for line in server.stdout))
        self.assertEqual(self.hits(self.limiter(self.storage(f"hotkvd+unix://{path}")), 4, PASSWORD), 3)
        self.assertRegex("\n".join(self.log), r"\A.*unknown command .RATELIMIT.CHECK.\Z")

    def test_a_port_of_another_protocol_counts_as_away(self):
        self.assertEqual(self.hits(self.limiter(self.storage(self.url(self.hotkvd.http_port))), 4, "ann"), 3)
        self.assertRegex("\n".join(self.log), r"\Ahotkvd at \S+ is away: .*\Z")

    def test_bad_settings_fail_at_once_and_show_no_password(self):
        for tail in ("/x@host", "#x@host", "?x@host", "@host:port", "@no..host", ""):
            with self.assertRaisesRegex(ValueError, "percent-encoded") as caught:
                self.storage(f"hotkvd://web:{PASSWORD}{tail}")
            self.assertNotIn(PASSWORD, "".join(traceback.format_exception(caught.exception)))
        self.assertRaisesRegex(ValueError, "percent-encoded", self.storage, "hotkvd://web:12/34@127.0.0.1")
        self.assertRaisesRegex(ValueError, "seconds above 0", self.storage, timeout=0)
        self.assertRaisesRegex(ValueError, "not 'sliding'", self.storage, algorithm="sliding")
        self.assertRaisesRegex(TypeError, "timeout_ms", self.storage, timeout_ms=5)

    def test_many_at_once(self):
        for url in (self.url(), self.url(free_port())):
            for limiter, key in self.each_strategy(url):
                self.assertEqual(sum(self.at_once(limiter.target.hit, 100, THREE, key)), 3)
        self.assertEqual(len(self.log), len(self.strategies))

    def at_once(self, work, count, *arguments):
        with concurrent.futures.ThreadPoolExecutor(20) as pool:
            return list(pool.map(lambda _: work(*arguments), range(count)))


class Async(Plain):
    scheme, strategies = "async+", limits.aio.strategies.STRATEGIES

    def at_once(self, work, count, *arguments):
        async def gather():
            return await asyncio.gather(*(work(*arguments) for _ in range(count)))
        return self.loop.run_until_complete(gather())

    def test_one_storage_serves_one_event_loop_after_another(self):
        limiter = self.limiter().target
        self.assertEqual([asyncio.run(limiter.hit(THREE, "ann")) for _ in range(4)], [True, True, True, False])
        self.assertEqual((self.totals("3/day")[:2], self.log), ([3, 1], []))


class Forked(LibraryCase):
    def test_workers_share_no_connection_and_inherit_no_outage(self):
        storage = storage_from_string(self.url(), timeout=PATIENT)
        self.addCleanup(storage.close)
        limiter, item = limits.strategies.FixedWindowRateLimiter(storage), parse("100/day")
        for key in ("connected", "away"):
            if key == "away":
                self.hotkvd.stop()
                self.assertFalse(storage.check())
                self.start()
            else:
                self.assertTrue(storage.check())
            workers = [os.fork() or os._exit(sum(limiter.hit(item, key) for _ in range(50))) for _ in range(4)]
            self.assertEqual(sum(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in workers), 100)


if __name__ == "__main__":
    unittest.main()
