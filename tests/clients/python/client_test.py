"""The typed client, plain and for asyncio."""

import asyncio
import contextlib
import subprocess
import unittest

import hotkvd
from hotkvd import Denied, HotkvdError, Part, Unavailable
from servers import wait_until
from support import PASSWORD, PATIENT, LibraryCase, Played, example

HOUR = 3600
JOB = [("tokens", "ann", 800), ("streams", "ann", 1)]


class Plain(LibraryCase):
    kind = hotkvd.Client
    config = ("[[limiter]]\nname = 'tokens'\nlimit = 1000\nwindow = '1d'\n"
              "[[limiter]]\nname = 'streams'\nlimit = 1\nwindow = '1h'\nalgo = 'concurrency'\n")

    def client(self, url=None, timeout=PATIENT, **options):
        client = Played(self.kind(url or self.url(), timeout=timeout, **options), self.loop)
        self.addCleanup(client.close)
        return client

    def hold(self, client, parts=JOB, ttl=HOUR):
        return client.hold(parts, ttl=ttl)

    def wait(self, what, done):
        wait_until(what, done)

    def state(self):
        """The tokens in use, those of them that are held, and the streams."""
        tokens = self.call.fields("RATELIMIT.INFO tokens ann")
        return tokens["current"], tokens["held"], self.call.used("streams", "ann")

    def test_check(self):
        client = self.client()
        self.assertEqual(client.check("tokens", "ann", 600)[:5], (True, 400, 0, 1000, 0))
        refusal = client.check("tokens", b"ann", 600)
        self.assertFalse(refusal)
        self.assertEqual((refusal.allowed, refusal.remaining, refusal.retry_after_ms), (False, 400, refusal.reset_ms))
        self.assertEqual(client.check("tokens", "ann", 1001).retry_after_ms, -1)
        self.assertEqual([client.check("tokens", "ann", 300, id="job").remaining for _ in range(2)], [100, 100])

    def test_check_all_charges_all_or_none(self):
        client = self.client(decode_responses=True)
        client.ensure("calls", 2, HOUR)
        outcomes = [client.check_all([Part("calls", "ann"), ("tokens", "ann", 100)]) for _ in range(3)]
        self.assertEqual([bool(outcome) for outcome in outcomes], [True, True, False])
        self.assertEqual([(bool(part), part.remaining) for part in outcomes[2].decisions], [(False, 0), (True, 800)])
        self.assertEqual(outcomes[2].retry_after_ms, outcomes[2].decisions[0].retry_after_ms)

    def test_mistakes_are_named(self):
        client = self.client()
        self.assertRaisesRegex(HotkvdError, "limiter not found", client.check, "tokenz", "ann")
        self.assertRaisesRegex(ValueError, "whole number", client.check, "tokens", "ann", 0.5)
        self.assertRaisesRegex(TypeError, "not NoneType", client.check, "tokens", None)
        self.assertRaisesRegex(HotkvdError, "algo", client.ensure, "calls", 5, 60, "sliding")
        with self.assertRaisesRegex(Unavailable, "refuses the login") as caught:
            self.client(self.url(password="not-" + PASSWORD)).check("tokens", "ann")
        self.assertNotIn(PASSWORD, repr(caught.exception))
        with self.assertRaisesRegex(ValueError, "has 2 parts"), self.hold(client) as hold:
            hold.used(5)

    def test_an_ensure_is_sent_again_when_it_is_needed(self):
        self.client().ensure("calls", 2, HOUR)
        self.hotkvd.stop()
        client = self.client()
        client.ensure("calls", 5, HOUR)
        self.assertRaisesRegex(Unavailable, "is away", client.check, "calls", "ann")
        self.start()

        def limit():
            with contextlib.suppress(Unavailable):
                return client.check("calls", "ann", 0).limit
        self.wait("it is back", limit)
        self.assertEqual(limit(), 5)
        self.call("RATELIMIT.DROP calls")
        self.assertEqual((limit(), self.calls("ensure")), (5, 2))

    def test_a_hold_is_settled_however_the_work_ends(self):
        client = self.client()
        with self.hold(client) as hold:
            self.assertEqual((self.state(), hold.decisions[0].remaining), ((800, 800, 1), 200))
            hold.used(30, 0)
        self.assertEqual(self.state(), (30, 0, 0))
        with self.assertRaises(ZeroDivisionError), self.hold(client) as hold:
            hold.used(50, 0)
            raise ZeroDivisionError
        self.assertEqual(self.state(), (80, 0, 0))
        with self.assertRaises(KeyError), self.hold(client):
            raise KeyError
        self.assertEqual(self.state(), (880, 0, 0))

    def test_a_refused_hold_runs_nothing_and_settles_nothing(self):
        client = self.client()
        with self.hold(client):
            with self.assertRaisesRegex(Denied, "try again in 1000 ms") as caught, self.hold(client):
                self.fail("the block has run")
            self.assertEqual([bool(part) for part in caught.exception.decisions], [False, False])
            self.assertEqual((self.state(), self.calls("settle")), ((800, 800, 1), 0))

    def test_a_hold_is_renewed_within_its_ttl_and_within_a_shorter_window(self):
        client = self.client()
        client.ensure("short", 1, 0.06, "concurrency")
        for parts, ttl in ((JOB, 0.06), ([("short", "ann", 1)], HOUR)):
            with self.hold(client, parts, ttl):
                goal = self.calls("hold") + 5
                self.wait("it is renewed", lambda: self.calls("hold") >= goal)
        self.assertEqual((self.state(), self.call.used("short", "ann"), self.log), ((800, 0, 0), 0, []))

    def test_totals_are_exact_when_every_reply_is_lost_once(self):
        client = self.client(self.lossy_url())
        for _ in range(3):
            self.assertTrue(client.check("tokens", "ann", 7))
            with self.hold(client) as hold:
                hold.used(20, 0)
        self.assertEqual((self.state(), self.totals("tokens")), ((81, 0, 0), [3 * 807, 0, 0, 3 * 780]))
        self.assertEqual((self.dropped("SETTLE"), self.log), (3, []))

    def test_work_that_ends_during_a_restart_is_settled_afterwards(self):
        with self.hold(self.client()) as hold:
            hold.used(30, 0)
            self.hotkvd.stop()
        self.assertRegex(self.log[-1], "not settled yet")
        self.start()
        self.wait("it is settled", lambda: self.state() == (30, 0, 0))

    def test_a_hold_that_arrives_after_its_timeout_is_given_back(self):
        client = self.client(timeout=0.2)

        def is_connected():
            with contextlib.suppress(Unavailable):
                return client.check("tokens", "ann", 0)
        self.wait("it is connected", is_connected)
        with self.frozen(), self.assertRaises(Unavailable), self.hold(client):
            self.fail("the block has run")
        self.await_calls("hold", 1)
        self.await_calls("settle", 1)
        self.assertEqual(self.state(), (0, 0, 0))


class Async(Plain):
    kind = hotkvd.AsyncClient

    @contextlib.contextmanager
    def hold(self, client, parts=JOB, ttl=HOUR):
        block = Played(client.hold(parts, ttl=ttl), self.loop)
        hold = block.__getattr__("__aenter__")()
        try:
            yield hold
        except Exception as error:
            self.assertFalse(block.__getattr__("__aexit__")(type(error), error, error.__traceback__))
            raise
        block.__getattr__("__aexit__")(None, None, None)

    def wait(self, what, done):
        wait_until(what, lambda: self.loop.run_until_complete(asyncio.sleep(0.005)) or done())

    async def work(self, client):
        async with client.hold(JOB, ttl=HOUR) as hold:
            hold.used(30, 0)
            self.is_working = True
            await asyncio.Event().wait()

    def test_cancelled_work_is_settled(self):
        self.is_working = False
        task = self.loop.create_task(self.work(self.client().target))
        self.wait("it works", lambda: self.is_working)
        self.wait("it has ended", lambda: not task.cancel())
        self.wait("it is settled", lambda: self.state() == (30, 0, 0))

    def test_work_that_the_loops_end_cuts_short_is_settled(self):
        async def main():
            self.is_working = False
            self.task = asyncio.create_task(self.work(self.client().target))
            while not self.is_working:
                await asyncio.sleep(0.005)
        asyncio.run(main())
        self.assertEqual(self.state(), (30, 0, 0))

    def test_a_cancelled_call_leaves_no_hold_and_no_reply_behind(self):
        client = self.client()
        client.check("tokens", "ann", 0)
        with self.frozen():
            for call in (client.target.check("tokens", "bo", 999), self.work(client.target)):
                with self.assertRaises(asyncio.TimeoutError):
                    self.loop.run_until_complete(asyncio.wait_for(call, 0.05))
        self.assertEqual(client.check("tokens", "cy", 5).remaining, 995)
        self.wait("the hold is given back", lambda: self.calls("settle") == 1)
        self.assertEqual(self.state(), (0, 0, 0))


class Ending(LibraryCase):
    def test_a_program_settles_before_it_ends(self):
        self.call("RATELIMIT.DEFINE tokens 1000 1d")
        work = "client.hold([('tokens', 'ann', 100)]) as hold: hold.used(30); print(flush=True); input()\n"
        programs = [self.enterContext(self.python(
            f"import asyncio, hotkvd\n{code}print('ended', flush=True)", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL)) for code in (
                f"client = hotkvd.Client()\nwith {work}",
                f"client = hotkvd.AsyncClient()\nasync def main():\n async with {work}asyncio.run(main())\n")]
        self.assertEqual([program.stdout.readline() for program in programs], ["\n"] * 2)
        self.hotkvd.stop()
        for program in programs:
            print(file=program.stdin, flush=True)
            self.assertEqual(program.stdout.readline(), "ended\n")
        self.start()
        self.assertEqual([program.wait() for program in programs], [0, 0])
        self.assertEqual(self.call.used("tokens", "ann"), 60)


class Manual(LibraryCase):
    def test_the_example(self):
        code = "def answer(): return 1200\n" + example("The Python client")
        self.call("RATELIMIT.DEFINE tokens 10000 1d")
        self.assertEqual(self.play(code), "")
        self.assertEqual((self.call.used("api", "ann"), self.call.used("tokens", "ann")), (1, 1200))


if __name__ == "__main__":
    unittest.main()
