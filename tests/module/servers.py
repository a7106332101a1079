"""Servers with the module, for the tests beside this file. $REDIS_SERVER picks another engine than redis-server."""

import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import redis

from ports import free_port

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HOTKV_BUILD", ROOT / "build"))
MODULE_SERVER = BUILD / "tests/bin/module-server"
DAY = 86_400_000


def wait_until(what, done):
    """The limit only keeps a broken build from hanging."""
    deadline = time.monotonic() + 120
    while not done():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.02)


def await_copy(replica, primary):
    """Both are clients. It writes no key, so it works in a cluster too."""
    wait_until("the replica is up", lambda: replica.info("master_link_status") == "up")
    offset = int(primary.info("master_repl_offset"))
    wait_until("it has all so far", lambda: int(replica.info("master_repl_offset")) >= offset)


def manual_example(language, page="module.md"):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def text_of(error):
    """As the server sent it. Each version of redis-py takes other codes off."""
    codes = {redis.exceptions.ClusterDownError: "CLUSTERDOWN ", redis.exceptions.BusyLoadingError: "LOADING "}
    return codes.get(type(error), "") + str(error)


class Client:
    """client("RATELIMIT.CHECK api", key) splits its first argument into words, and gives the reply as it came."""

    def __init__(self, port, **options):
        self.port = port
        # From version 5 on, redis-py names itself as it connects, and fails if the server first wants a password.
        if redis.VERSION >= (5,):
            options.update(lib_name=None, lib_version=None)
        self.redis = redis.Redis("127.0.0.1", port, single_connection_client=True, socket_timeout=120, **options)
        self.redis.response_callbacks.clear()

    def __call__(self, words, *more):
        return self.redis.execute_command(*words.split(), *more)

    def pipeline(self, commands):
        connection = self.redis.connection
        connection.send_packed_command(connection.pack_commands(commands))
        return [connection.read_response() for _ in commands]

    def fill(self, name, count):
        self.pipeline([("RATELIMIT.CHECK", name, f"user:{number}") for number in range(count)])

    def fields(self, words, *more):
        reply = self(words, *more)
        return {name.decode(): value for name, value in zip(reply[::2], reply[1::2])}

    def info(self, field):
        found = re.search(rf"^{field}:(.*)\r", self("INFO everything").decode(), re.MULTILINE)
        return found and found[1]

    def used(self, name, key):
        return self("RATELIMIT.PEEK", name, key)[4]

    def keys(self, name, *options):
        """A whole walk, as {key: (used, limit)}."""
        found, cursor = {}, 0
        while cursor != b"0":
            cursor, page = self("RATELIMIT.KEYS", name, cursor, *options)
            found.update({key.decode(): (used, limit) for key, used, limit in page})
        return found

    def events(self, cursor="0", *options):
        """A whole walk, as the next cursor, whether any were lost, and the events."""
        events, more, has_lost = [], True, False
        while more:
            cursor, more, lost, page = self("RATELIMIT.EVENTS", cursor, *options)
            has_lost |= lost == 1
            for event in page:
                texts = [word.decode() if isinstance(word, bytes) else word for word in event]
                events.append(dict(zip(texts[::2], texts[1::2])))
        return cursor, has_lost, events

    def snapshot(self):
        """All of the limiters that does not depend on the moment."""
        limiters = {}
        for name in self("RATELIMIT.LIST"):
            limiters[name] = self.fields("RATELIMIT.INFO", name)
            del limiters[name]["memory_bytes"]
            limiters[name]["own limits"] = self("RATELIMIT.OVERRIDES", name, "COUNT", 1000)
            for key in ("ann", "bo", "gold", "barred", "plain", "user:0"):
                allowed, remaining, _, limit, current = self("RATELIMIT.PEEK", name, key)
                limiters[name][key] = (allowed, remaining, limit, current)
        return limiters

    def make_every_change(self, rename=True):
        """Nothing that this charges comes back within years."""
        century = 36500 * DAY
        for algo in ("sliding_window", "token_bucket", "leaky_bucket", "fixed_window"):
            for words in (f"DEFINE {algo} 10 {century} ALGO {algo}", f"CHECK {algo} ann COST 3", f"CHECK {algo} bo",
                          f"CHECK {algo} ann COST 99", f"OVERRIDE {algo} gold 500", f"OVERRIDE {algo} barred 0",
                          f"OVERRIDE {algo} plain 50", f"CHECK {algo} plain COST 4", f"OVERRIDE {algo} plain DEFAULT",
                          f"CHECK {algo} gold COST 400", f"DEFINE {algo} 20 {century} ALGO {algo} MAXKEYS 99999",
                          f"ADJUST {algo} gold -150", f"ADJUST {algo} ann 2", f"RESET {algo} bo"):
                self("RATELIMIT." + words)
        self("RATELIMIT.CHECKALL 3 sliding_window ann 1 token_bucket ann 1 sliding_window gold 1")
        self("RATELIMIT.CHECKALL 2 fixed_window ann 1 leaky_bucket barred 7")
        self("RATELIMIT.CREATE dropped 1 1")
        self("RATELIMIT.DROP dropped")
        if rename:
            self("RATELIMIT.DEFINE old 5", century, "SHADOW")
            self("RENAME old renamed")
            self("RATELIMIT.CHECK renamed ann")


class Server:
    def __init__(self, folder, flags, clock_shift_s):
        self.folder, self.flags, self.clock_shift_s = folder, flags, clock_shift_s
        self.program, self.port = (MODULE_SERVER,), free_port()
        self.process = self.call = None

    def launch(self):
        environment = {**os.environ, "HOTKV_CLOCK_SHIFT_S": str(self.clock_shift_s or "")}
        # By default a server answers before it writes its AOF while a sync is under way, and a kill would lose that.
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [*self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--repl-diskless-sync-delay", "0",
                 "--save", "", "--appendfsync", "always", *self.flags],
                cwd=self.folder, env=environment, stdout=log, stderr=log)
        wait_until("the server starts or fails", lambda: self.process.poll() is not None or self.is_ready())

    def is_ready(self):
        return "eady to accept connections" in self.log()

    def start(self):
        self.launch()
        assert self.is_ready(), self.log()
        self.call = Client(self.port)
        return self

    def kill(self):
        if self.call:
            self.call.redis.connection_pool.disconnect()
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        return self.start()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")


class Case(unittest.TestCase):
    maxDiff = None

    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def server(self, *flags, clock_shift_s=0):
        """It is not started yet."""
        server = Server(self.folder(), flags, clock_shift_s)
        self.addCleanup(server.kill)
        return server

    def follow(self, primary, *flags, clock_shift_s=0):
        replica = self.server(*flags, clock_shift_s=clock_shift_s).start()
        replica.call("REPLICAOF 127.0.0.1", primary.port)
        self.catch_up(replica, primary)
        return replica

    def catch_up(self, replica, primary):
        wait_until("the replica is up", lambda: replica.call.info("master_link_status") == "up")
        # An earlier mark could come with the snapshot, ahead of the commands that wait behind it.
        mark = primary.call("INCR mark")
        wait_until("it has caught up", lambda: replica.call("GET mark") == b"%d" % mark)
        self.assertNotIn("CRITICAL", replica.log())

    def refused(self, text):
        return self.assertRaisesRegex(redis.RedisError, text)
