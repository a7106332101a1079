"""Types the tutorial's and the README's commands into one shell, and starts the demo."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import unittest

from daemons import ask
from ports import free_port
from servers import BUILD, ROOT, Case, wait_until


class Terminal:
    """The daemon's ports are free ones in place of the manual's, and redis-cli prints as it does for a person."""

    def __init__(self, folder):
        self.folder, self.http_port = folder, str(free_port())
        (folder / "build").symlink_to(BUILD)
        port = str(free_port())
        self.shell = subprocess.Popen(
            ["bash"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            env={**os.environ, "HOTKV_PORT": port, "TMPDIR": str(folder)}, start_new_session=True)
        self.type(f'redis-cli() {{ {shutil.which("redis-cli")} --no-raw -p {port} "$@"; }}')

    def close(self):
        os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.communicate()

    def type(self, command):
        """Returns the lines that it has printed."""
        self.shell.stdin.write(f"{{ {command.replace('9380', self.http_port)}\n}} </dev/null; echo; echo DONE\n")
        self.shell.stdin.flush()
        lines = itertools.takewhile(lambda line: line != "DONE\n", self.shell.stdout)
        return [line.rstrip() for line in lines if line.strip()]

    def type_and_pause(self, command):
        """A person is slower than a reload."""
        def reloads():
            return self.type("redis-cli INFO | grep config_reloads:")

        before = reloads() if "kill -HUP" in command else None
        lines = self.type(command)
        if before:
            wait_until("the daemon has reloaded", lambda: reloads() != before)
        return lines


class Manual(Case):
    def setUp(self):
        self.terminal = Terminal(self.folder())
        self.addCleanup(self.terminal.close)

    def play(self, page):
        """A block of TOML is added to hotkv.toml. In what a command prints, '...' stands for anything."""
        played = 0
        for language, block in re.findall(r"^```(console|toml)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M):
            if language == "toml":
                self.terminal.type(f"cat >>hotkv.toml <<'END'\n{block}END")
                continue
            for command, printed in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
                shown = "\n".join(re.sub(r" +# .*", "", line) for line in printed.splitlines())
                pattern = re.escape(shown).replace(re.escape("..."), ".*")
                self.assertRegex("\n".join(self.terminal.type_and_pause(command)), rf"(?s)\A{pattern}\Z", command)
                played += 1
        return played

    def test_the_tutorial(self):
        self.assertGreater(self.play("docs/tutorial.md"), 20)

    def test_the_readme(self):
        self.terminal.type("build/bin/hotkvd 2>log & build/bin/hotkv-admin ping --wait 60")
        self.assertGreater(self.play("README.md"), 1)


class Demo(Case):
    def test_it_shows_allowed_and_denied_traffic_and_leaves_nothing(self):
        folder, http_port = self.folder(), free_port()
        demo = subprocess.Popen([ROOT / "tools/demo", "--port", str(free_port()), "--http-port", str(http_port)],
                                env={**os.environ, "TMPDIR": str(folder)}, stdout=subprocess.PIPE, text=True)
        self.addCleanup(demo.communicate)
        self.addCleanup(demo.terminate)
        self.assertIn(f"http://127.0.0.1:{http_port}/", demo.stdout.readline() + demo.stdout.readline())

        def is_refused(limiter, key):
            _, _, body = ask(http_port, "/v1/check", {"limiter": limiter, "key": key, "cost": 0})
            return not json.loads(body)["allowed"]

        wait_until("the month of globex is used up",
                   lambda: re.search(r'denied_units_total{limiter="monthly"} [1-9]', ask(http_port, "/metrics")[2]))
        wait_until("a guesser is banned", lambda: is_refused("login", "203.0.113.1"))
        self.assertFalse(is_refused("api", "acme"))
        demo.terminate()
        self.assertEqual(demo.wait(), 0)
        self.assertEqual(list(folder.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
