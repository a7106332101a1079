"""A daemon in which the library has the app role, and the ways to take it away."""

import asyncio
import contextlib
import inspect
import logging
import os
import re
import signal
import subprocess
import sys

from daemons import DaemonCase
from servers import ROOT, Client, wait_until

PAGE = ROOT / "docs/clients.md"
PASSWORD = "s3cret-word"
USERS = (f"[[user]]\nname = 'web'\npassword = '{PASSWORD}'\nrole = 'app'\n"
         "[[user]]\nname = 'ops'\npassword = 'ops'\nrole = 'admin'\n")
# It keeps a busy machine from failing a call.
PATIENT = 120


class Played:
    """Plays an object's coroutines as if they were plain methods."""

    def __init__(self, target, loop):
        self.target, self.loop = target, loop

    def __getattr__(self, name):
        def play(*arguments, **options):
            result = getattr(self.target, name)(*arguments, **options)
            return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result
        return play


class Lines(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        self.lines.append(self.format(record))


def example(heading):
    """The first Python under a heading of the manual's page."""
    page = PAGE.read_text()
    return re.search(r"```python\n(.*?)```", page[page.index(f"# {heading}\n"):], re.DOTALL)[1]


class LibraryCase(DaemonCase):
    config = ""

    def setUp(self):
        self.hotkvd = self.daemon(self.config + USERS)
        self.start()
        handler = Lines()
        self.log = handler.lines
        logging.getLogger("hotkvd").addHandler(handler)
        self.addCleanup(logging.getLogger("hotkvd").removeHandler, handler)
        self.addCleanup(lambda: self.assertNotIn(PASSWORD, "".join(self.log)))
        self.loop = asyncio.new_event_loop()
        self.addCleanup(self.loop.close)

    def start(self):
        self.hotkvd.launch().await_log(" is ready on ")
        self.call = self.hotkvd.call = Client(self.hotkvd.port, username="ops", password="ops")

    def restart(self):
        self.assertEqual(self.hotkvd.stop(), 0)
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """The kernel still takes connections and requests, and the daemon runs them afterwards."""
        process = self.hotkvd.process
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def url(self, port=None, password=PASSWORD):
        return f"hotkvd://web:{password}@127.0.0.1:{port or self.hotkvd.port}"

    def lossy_url(self):
        """Through a proxy that drops the first reply to every request. `self.dropped()` ends it, and counts them."""
        proxy = self.enterContext(subprocess.Popen(
            ["node", ROOT / "tests/daemon/lossy_proxy.js", str(self.hotkvd.port), "100000"], stdout=subprocess.PIPE))
        self.addCleanup(proxy.kill)
        self.dropped = lambda command: proxy.kill() or proxy.stdout.read().decode().count(f"dropped {command}")
        return self.url(int(proxy.stdout.readline()))

    def names(self):
        return [name.decode() for name in self.call("RATELIMIT.LIST")]

    def totals(self, name):
        fields = self.call.fields("RATELIMIT.INFO", name)
        return [fields[f"total_{what}"] for what in ("allowed", "denied", "charged", "refunded")]

    def calls(self, command):
        return int(re.match(r"calls=(\d+)", self.call.info(f"cmdstat_ratelimit.{command}") or "calls=0")[1])

    def await_calls(self, command, count):
        wait_until(f"{command} has come {count} times", lambda: self.calls(command) >= count)

    def python(self, code, *arguments, variables={}, **options):
        url = f"{self.url()}?socket_timeout={PATIENT}"
        return subprocess.Popen([sys.executable, "-B", "-c", code, *arguments], text=True,
                                env={**os.environ, "HOTKV_URL": url, **variables}, **options)

    def play(self, code, **variables):
        """Runs a program to its end, and gives what it has printed."""
        program = self.python(code, variables=variables, cwd=self.folder(), stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
        output = program.communicate()[0]
        self.assertEqual(program.returncode, 0, output)
        return output
