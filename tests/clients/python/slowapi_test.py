"""A Starlette application under slowapi. Neither Debian nor conda-forge has it, so this is run before a release."""

import unittest

from slowapi import Limiter, _rate_limit_exceeded_handler
from slowapi.errors import RateLimitExceeded
from slowapi.middleware import SlowAPIASGIMiddleware, SlowAPIMiddleware
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

import hotkvd  # noqa: F401
from support import PATIENT, LibraryCase, example

NAME = f"{__name__}.search:2/day"


class SlowApi(LibraryCase):
    def application(self, url=None, middleware=None, **settings):
        limiter = Limiter(lambda request: request.headers["X-User"], storage_uri=url or self.url(),
                          headers_enabled=True, storage_options={"timeout": PATIENT}, **settings)
        self.addCleanup(limiter._storage.close)

        @limiter.limit("2/day")
        async def search(request):
            return PlainTextResponse("found")

        @limiter.shared_limit("2/day", scope="api")
        def shared(request):
            return PlainTextResponse("found")

        def plain(request):
            return PlainTextResponse("found")

        app = Starlette(exception_handlers={RateLimitExceeded: _rate_limit_exceeded_handler})
        app.state.limiter = limiter
        for view in (search, shared, plain):
            app.add_route(f"/{view.__name__}/{{id}}", view)
        if middleware:
            app.add_middleware(middleware)
        self.client = TestClient(app)

    def visits(self, count, path="/search/1", who="ann"):
        self.responses = [self.client.get(path, headers={"X-User": who}) for _ in range(count)]
        names = ("X-RateLimit-Limit", "X-RateLimit-Remaining")
        return [(response.status_code, *(int(response.headers[name]) for name in names))
                for response in self.responses]

    def test_the_response_follows_a_plan_an_override_and_a_ban(self):
        self.application(key_style="endpoint")
        self.assertEqual(self.visits(3), [(200, 2, 1), (200, 2, 0), (429, 2, 0)])
        self.call("RATELIMIT.DEFINE", NAME, 2, "1d", "PLAN", "pro", 3, "BAN", "10d")
        self.call("RATELIMIT.ASSIGN acme pro", NAME)
        self.call("RATELIMIT.OVERRIDE", NAME, "eve", 0)
        self.assertEqual(self.visits(2, who="eve"), [(429, 0, 0)] * 2)
        self.assertEqual(self.visits(4, who="acme"), [(200, 3, 2), (200, 3, 1), (200, 3, 0), (429, 3, 0)])
        self.assertIn("3 per 1 day", self.responses[-1].text)
        self.assertGreater(int(self.responses[-1].headers["Retry-After"]), 9 * 86_400)
        self.assertEqual(self.calls("info"), 1)

    def test_paths_make_no_limiters(self):
        self.application()
        for path in ("/search/1", "/search/2", "/shared/1"):
            self.assertEqual(self.visits(1, path), [(200, 2, 1)])
        self.assertEqual({name: sorted(self.call.keys(name)) for name in self.names()},
                         {"2/day": ["ann//search/1", "ann//search/2"], "api:2/day": ["ann"]})

    def test_default_limits_in_both_middlewares(self):
        self.call("RATELIMIT.DEFINE", f"{__name__}.plain:9/day", 1, "1d")
        for middleware in (SlowAPIMiddleware, SlowAPIASGIMiddleware):
            self.application(middleware=middleware, default_limits=["9/day"], key_style="endpoint")
            self.assertEqual(self.visits(2, "/plain/1", middleware.__name__), [(200, 1, 0), (429, 1, 0)])

    def test_lost_replies_a_restart_and_an_outage(self):
        self.application(self.lossy_url(), key_style="endpoint")
        self.assertEqual(self.visits(1), [(200, 2, 1)])
        self.restart()
        self.assertEqual((self.visits(2), self.totals(NAME)[0], self.log), ([(200, 2, 0), (429, 2, 0)], 2, []))
        self.hotkvd.stop()
        self.assertEqual((self.visits(3, who="bo"), len(self.log)), ([(200, 2, 1), (200, 2, 0), (429, 2, 0)], 1))

    def test_the_manuals_example(self):
        self.play("import os\nfrom fastapi import FastAPI, Request\nfrom slowapi import Limiter\n"
                  "from slowapi.util import get_remote_address\nfrom starlette.testclient import TestClient\n"
                  f"app = FastAPI()\n{example('slowapi')}\nassert TestClient(app).get('/search').status_code == 200\n")
        self.assertEqual(self.call.used("__main__.search:100/minute", "testclient"), 1)


if __name__ == "__main__":
    unittest.main()
