"""Flask applications under Flask-Limiter."""

import concurrent.futures
import re
import socket
import time
import unittest

import flask
from flask_limiter import Limiter, commands
from limits import parse
from limits.strategies import STRATEGIES

import hotkvd  # noqa: F401
from daemons import ask
from servers import wait_until
from support import PAGE, PATIENT, LibraryCase, example

DAY = 86_400


def user():
    return flask.request.headers.get("X-User", "ann")


class FlaskLimiter(LibraryCase):
    def application(self, url=None, **settings):
        self.app = flask.Flask(__name__)
        self.app.testing = True
        self.limiter = Limiter(user, app=self.app, storage_uri=url or self.url(), headers_enabled=True,
                               storage_options={"timeout": PATIENT}, **settings)
        if url != "memory://":
            self.addCleanup(self.limiter.storage.close)

    def route(self, name, *decorators, view=lambda: "found"):
        def function():
            return view()
        function.__name__ = function.__qualname__ = name
        for decorator in decorators:
            function = decorator(function)
        self.app.add_url_rule(f"/{name}", name, function, methods=["GET", "POST"])

    def search(self, url=None, **settings):
        self.application(url, **settings)
        self.route("search", self.limiter.limit("2/day"))

    def get(self, path="/search", who="ann", method="GET"):
        self.response = self.app.test_client().open(path, method=method, headers={"X-User": who})
        headers = self.response.headers
        return self.response.status_code, int(headers["X-RateLimit-Limit"]), int(headers["X-RateLimit-Remaining"])

    def visits(self, count, *arguments, **options):
        return [self.get(*arguments, **options) for _ in range(count)]

    def assert_waits(self, seconds, began, rounding=0):
        """A visitor who is refused is never told to come too early."""
        headers, now = self.response.headers, time.time()
        self.assertTrue(seconds - rounding - (now - began) <= int(headers["Retry-After"]) <= seconds + 2, headers)
        self.assertTrue(began + seconds <= int(headers["X-RateLimit-Reset"]) <= now + seconds + 2, headers)

    def test_each_strategy_answers_as_on_the_librarys_store_with_one_call(self):
        for strategy in STRATEGIES:
            for url in ("memory://", None):
                self.search(url, strategy=strategy)
                began = time.time()
                for expected in ((200, 2, 1), (200, 2, 0), (429, 2, 0)):
                    self.assertEqual(self.get(who=strategy), expected)
                    if url is None:
                        self.assert_waits(DAY, began, rounding=int(expected[0] == 200))
                self.assertIn("2 per 1 day", self.response.text)
        # Only an application's first request needs a second call, and the very first finds no limiter.
        count = len(STRATEGIES)
        self.assertEqual([self.calls(name) for name in ("check", "checkall", "info")], [count + 1, 2 * count, count])
        self.assertEqual(self.log, [])

    def test_the_response_follows_a_plan_an_override_and_a_ban(self):
        self.search()
        self.get(who="someone")
        self.call("RATELIMIT.DEFINE search:2/day 1 1d PLAN pro 4 BAN 10d")
        self.call("RATELIMIT.ASSIGN acme/eu pro search:2/day")
        self.call("RATELIMIT.OVERRIDE search:2/day eve 0")
        self.assertEqual(self.visits(5, who="acme/eu"), [(200, 4, left) for left in (3, 2, 1, 0)] + [(429, 4, 0)])
        self.assertIn("4 per 1 day", self.response.text)
        self.assertEqual(self.visits(8, who="eve"), [(429, 0, 0)] * 8)
        began = time.time()
        self.assertEqual(self.visits(3), [(200, 1, 0), (429, 1, 0), (429, 1, 0)])
        self.assert_waits(10 * DAY, began)

    def test_limiters_are_named_after_what_stands_in_the_code(self):
        self.application(default_limits=["9/day"], application_limits=["99/day"], key_prefix="shop")
        shared = self.limiter.shared_limit("3/day", scope="api/v1")
        self.route("plain")
        self.route("first", shared)
        self.route("second", shared)
        self.route("both", self.limiter.limit("5/hour;7 per 2 days", per_method=True))
        self.route("part", self.limiter.limit("5/day", scope="upload"))
        self.route("hosts", self.limiter.shared_limit("1/day", scope=lambda _: flask.request.args["host"]))
        for path in ("/plain", "/first", "/second", "/both", "/part", "/hosts?host=a", "/hosts?host=b"):
            self.assertEqual(self.get(path)[0], 200)
        self.assertTrue(self.limiter.limiter.hit(parse("1/day"), "login", "bo"))
        usage = {name: {key: used for key, (used, _) in self.call.keys(name).items()} for name in self.names()}
        self.assertEqual(usage, {
            "1/day": {"shop/ann/a": 1, "shop/ann/b": 1, "login/bo": 1}, "shop:global:99/day": {"ann": 7},
            "shop:plain:9/day": {"ann": 1}, "shop:api%2Fv1:3/day": {"ann": 2}, "shop:part:upload:5/day": {"ann": 1},
            "shop:both:GET:5/hour": {"ann": 1}, "shop:both:GET:7/2day": {"ann": 1}})

    def test_only_a_deducted_request_is_charged(self):
        self.application()
        self.route("login", self.limiter.limit("2/day", deduct_when=lambda response: response.status_code == 401),
                   view=lambda: ("", int(flask.request.args["status"])))
        self.assertEqual([self.get(f"/login?status={status}") for status in (200, 401, 200, 401, 200)],
                         [(200, 2, 2), (401, 2, 1), (200, 2, 1), (401, 2, 0), (429, 2, 0)])
        self.assertEqual(self.totals("login:2/day"), [2, 0, 0, 0])

    def test_an_application_reads_and_clears_its_limits(self):
        breaches = []
        self.search(on_breach=lambda limit: breaches.append((limit.limit.amount, limit.remaining, limit.key)))
        self.call("RATELIMIT.DEFINE search:2/day 1 1d")
        self.assertEqual((self.visits(2), breaches[0][:2]), ([(200, 1, 0), (429, 1, 0)], (1, 0)))
        for clear in (lambda: self.limiter.storage.clear(breaches[0][2]), self.limiter.reset,
                      lambda: self.limiter.limiter.clear(parse("2/day"), "ann", "search"),
                      lambda: self.app.test_cli_runner().invoke(commands.cli, ["clear", "--key", "ann", "-y"])):
            self.assertEqual(self.limiter.limiter.get_window_stats(parse("2/day"), "ann", "search")[1], 0)
            clear()
            self.assertEqual(self.limiter.limiter.get_window_stats(parse("2/day"), "ann", "search")[1], 1)
            self.assertEqual(self.get(), (200, 1, 0))

    def test_the_librarys_commands_work(self):
        self.search()
        self.get()
        for words, text in (("config", "hotkvd at"), ("limits --key ann", "1 out of 2 remaining")):
            output = self.app.test_cli_runner().invoke(commands.cli, words, catch_exceptions=False).output
            self.assertIn(text, output)

    def test_totals_are_exact_through_lost_replies_and_a_restart(self):
        self.search(self.lossy_url())
        self.assertEqual(self.get(), (200, 2, 1))
        self.restart()
        self.assertEqual(self.visits(2), [(200, 2, 0), (429, 2, 0)])
        self.assertEqual((self.totals("search:2/day")[0], self.log), (2, []))
        # The restart itself may take the place of one dropped reply.
        self.assertIn(self.dropped("CHECK"), (2, 3))

    def test_the_site_stays_up_and_limited_without_the_server(self):
        self.hotkvd.stop()
        self.search()
        self.assertEqual(self.visits(3), [(200, 2, 1), (200, 2, 0), (429, 2, 0)])
        self.start()
        wait_until("it is back", self.limiter.storage.check)
        self.assertEqual(self.get(who="bo"), (200, 2, 1))
        self.assertEqual((self.call.used("search:2/day", "bo"), len(self.log)), (1, 2))

    def test_the_manuals_example_under_a_server_that_forks(self):
        folder = self.folder()
        (folder / "site_app.py").write_text(
            "import os\nfrom flask import Flask\nfrom flask_limiter import Limiter\n"
            "from flask_limiter.util import get_remote_address\napp = Flask(__name__)\n" + example("Flask-Limiter")
            + "assert limiter.storage.check()\n")
        for command in re.findall(r"^redis-cli (RATELIMIT.*search:.*)", PAGE.read_text(), re.MULTILINE):
            self.call(command)
        self.assertEqual(self.call("RATELIMIT.PEEK search:100/minute 203.0.113.7")[3], 1000)
        self.call("RATELIMIT.DEFINE search:100/minute 100 1d PLAN pro 1000")
        with socket.create_server(("127.0.0.1", 0), backlog=200) as listener:
            # Debian's gunicorn is plain Python, and so runs under any interpreter.
            server = self.enterContext(self.python(
                "import sys; sys.path.append('/usr/lib/python3/dist-packages')\n"
                "from gunicorn.app.wsgiapp import run; run()", "--preload", "--workers=3", "--threads=4",
                "--log-level=error", "--timeout=0", f"--bind=fd://{listener.fileno()}", "site_app:app", cwd=folder,
                pass_fds=[listener.fileno()]))
            port = listener.getsockname()[1]
        self.addCleanup(server.terminate)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            statuses = list(pool.map(lambda _: ask(port, "/search")[0], range(130)))
        self.assertEqual((statuses.count(200), statuses.count(429)), (100, 30))
        self.assertEqual(self.totals("search:100/minute"), [100, 30, 0, 0])


if __name__ == "__main__":
    unittest.main()
