"""hotkv-admin restore --limiter, wherever the limiters are."""

import contextlib
import select
import signal
import socket
import socketserver
import subprocess
import threading
import time
import unittest

import customers
import ids
from daemons import Asker, limiter
from loading import COLD, LoadingCase, audit_lines, directory_of, dump_of, send, url_of
from ports import free_port
from servers import BUILD, DAY, Client, wait_until

API = {"type": "limiter", "name": "api", "algo": "fixed_window", "limit": 100, "window_ms": 36500 * DAY}


def keys(count, used=7):
    return [{"type": "key", "limiter": "api", "key": f"key{n}", "used": used} for n in range(count)]


class Relay(socketserver.ThreadingTCPServer):
    """Passes clients' bytes to a server, and holds them up after so many."""
    daemon_threads = True

    def __init__(self, port, passed_bytes):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.target, self.left = self.server_address[1], port, passed_bytes
        self.is_shut, self.may_go_on = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _address):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(4096):
                self.left -= len(data) if source is client else 0
                if self.left < 0:
                    self.is_shut.set()
                    self.may_go_on.wait()
                (server if source is client else client).sendall(data)


class RestoreLimiter(LoadingCase):
    def restore(self, place, dump, *more, code=0):
        return self.output("restore", "-", *place, "--limiter", "api", *more, dump=dump, code=code)

    def half_restored(self, port):
        """Returns once a restore of 9,000 keys has sent a third of them."""
        path = self.folder() / "dump"
        path.write_text(dump_of(API, *keys(9000)))
        relay = self.enterContext(Relay(port, 70_000))
        self.addCleanup(relay.shutdown)
        process = subprocess.Popen([BUILD / "bin/hotkv-admin", "restore", path, "--limiter", "api", *url_of(relay)],
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        self.assertTrue(relay.is_shut.wait(120))
        return relay, process

    def test_all_that_a_limiter_holds_arrives_and_the_others_stay(self):
        source = self.daemon("")
        customers.restore_last_period(*directory_of(source))
        customers.send_commands(source.start().call)
        ids.leave(source.call)
        dump = self.output("dump", *directory_of(source))
        names = [word for name in customers.NAMES + ids.NAMES for word in ("--limiter", name)]

        def check(daemon, place):
            send(daemon.call, "DEFINE other 5 36500d", "CHECK other ann COST 3", f"DEFINE {ids.API} 1 1d",
                 f"CHECK {ids.API} stranger")
            self.assertIn(f"Replaced limiter '{ids.API}'\n", self.output("restore", "-", *place, *names, dump=dump))
            for name in customers.NAMES + ids.NAMES:
                self.assertEqual(self.records(place, name), self.records(directory_of(source), name))
            ids.use(self, daemon.call)
            customers.read(self, daemon.call)
            self.assertEqual(daemon.call.used("other", "ann"), 3)

        self.in_every_set_up(check)
        with self.subTest("a stopped store"):
            daemon = self.daemon("").start()
            send(daemon.call, "DEFINE other 5 36500d", "CHECK other ann COST 3", f"DEFINE {ids.API} 1 1d")
            daemon.stop()
            self.output("restore", "-", *directory_of(daemon), *names, dump=dump)
            self.output("verify", *directory_of(daemon))
            ids.use(self, daemon.start().call)
            customers.use(self, daemon.call)
            self.assertEqual(daemon.call.used("other", "ann"), 3)

    def test_clients_see_the_old_limiter_or_the_new_one(self):
        dump = dump_of(API, *keys(20000))

        def check(daemon, place):
            send(daemon.call, "DEFINE api 50 36500d", "CHECK api key1 COST 2")
            call = Client(daemon.port)
            with Asker(lambda: tuple(call("RATELIMIT.PEEK api key1")[3:]) + tuple(call("RATELIMIT.LIST"))) as asker:
                asker.await_more((50, 2, b"api"))
                self.restore(place, dump, *(["--memory", "1MB"] if "--data-dir" in place else []))
                asker.await_more((100, 7, b"api"))
            self.assertEqual(len(asker.outcomes), 2, asker.outcomes)
            if "--prefix" not in place:
                self.assertEqual(len(audit_lines(daemon, "RESTORE")), 1)
            daemon.stop(signal.SIGKILL)
            self.assertEqual(daemon.start().call.keys("api"), {f"key{n}": (7, 100) for n in range(20000)})

        self.in_every_set_up(check)

    def test_a_crash_half_way_leaves_the_old_one(self):
        for config in ("", COLD):
            daemon = self.daemon(config).start()
            send(daemon.call, "DEFINE api 50 36500d", "CHECK api key1 COST 2", "OVERRIDE api key2 9")
            before = self.records(directory_of(daemon), "api")
            relay, process = self.half_restored(daemon.port)
            self.output("compact", *directory_of(daemon))
            self.assertEqual(self.records(directory_of(daemon), "api"), before)
            daemon.stop(signal.SIGKILL)
            self.output("verify", *directory_of(daemon))
            self.assertEqual(daemon.start().call("RATELIMIT.LIST"), [b"api"])
            relay.may_go_on.set()
            self.assertEqual(process.wait(), 1)
            self.assertEqual(self.records(directory_of(daemon), "api"), before)

    def test_a_fold_half_way_keeps_what_has_arrived(self):
        daemon = self.daemon("").start()
        relay, process = self.half_restored(daemon.port)
        self.output("compact", *directory_of(daemon))
        relay.may_go_on.set()
        self.assertEqual(process.wait(), 0)
        daemon.stop(signal.SIGKILL)
        self.assertEqual(len(daemon.start().call.keys("api")), 9000)

    def test_of_two_restores_at_once_the_later_wins(self):
        for host in (self.daemon("").start(), self.server().start()):
            relay, process = self.half_restored(host.port)
            self.restore(url_of(host), dump_of(API, *keys(1, used=3)))
            relay.may_go_on.set()
            self.assertIn("the restore was cut off by another one", process.stdout.read())
            self.assertEqual(host.call.keys("api"), {"key0": (3, 100)})

    def test_a_servers_draft_expires_and_its_limiter_does_not(self):
        primary = self.server("--appendonly", "yes").start()
        replica = self.follow(primary)
        primary.call("RATELIMIT.DEFINE api 5 1d")
        relay, process = self.half_restored(primary.port)
        self.catch_up(replica, primary)
        for server in (primary, replica):
            self.assertEqual([server.call("PTTL", key) > 0 for key in server.call("KEYS *draft")], [True])
            self.assertEqual(server.call("RATELIMIT.LIST"), [b"api"])
        relay.may_go_on.set()
        self.assertEqual(process.wait(), 0)
        self.catch_up(replica, primary)
        for server in (replica, primary, None):
            call = (server or primary.restart()).call
            self.assertEqual((call("KEYS *api*"), call("PTTL api"), call("RATELIMIT.LIST")), ([b"api"], -1, [b"api"]))
            self.assertEqual(call.keys("api"), {f"key{n}": (7, 100) for n in range(9000)})

    def test_the_time_since_the_dump_counts_by_the_daemons_own_clock(self):
        daemon = self.daemon("")
        # No time counts as passed since a clock that was so early, so its steady time stays decades behind.
        now_ms = int(1000 * time.time())
        self.output("restore", "-", *directory_of(daemon), dump=dump_of(age_ms=now_ms - 900_000_000_000))
        about = {"limiter": "api", "key": "ann"}
        dump = dump_of({**API, "algo": "sliding_window", "window_ms": 30 * DAY},
                       {"type": "key", **about, "charges": [{"time_ms": now_ms - 30 * DAY - DAY // 4, "units": 5},
                                                            {"time_ms": now_ms - 30 * DAY + DAY // 4, "units": 3}]},
                       {"type": "override", **about, "limit": 9, "until_ms": now_ms + DAY}, age_ms=10 * DAY)
        self.restore(directory_of(daemon.start()), dump)
        self.assertEqual(daemon.call.keys("api"), {"ann": (3, 9)})
        customers.expect_a_day(self, daemon.call, "api", "ann", "override_ttl_ms")

    def test_under_another_name(self):
        daemon = self.daemon("").start()
        send(daemon.call, "DEFINE api 50 36500d")
        dump = dump_of({**API, "name": "first"}, API, *keys(2))
        self.assertIn("Restored 1 limiter, 0 overrides and 2 keys",
                      self.restore(directory_of(daemon), dump, "--as", "was"))
        self.assertEqual((daemon.call("RATELIMIT.LIST"), daemon.call.keys("api")), ([b"api", b"was"], {}))
        self.assertEqual(daemon.call.used("was", "key1"), 7)
        self.assertIn("exactly one --limiter",
                      self.restore(url_of(daemon), dump, "--limiter", "first", "--as", "x", code=2))
        self.assertIn("the dump has no limiter 'api'", self.restore(url_of(daemon), dump_of(), code=1))

    def test_all_three_jobs_work_with_a_user_and_tls(self):
        folder, port = self.folder(), free_port()
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=limits"
                       " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
                       cwd=folder, check=True, capture_output=True)
        self.daemon(f"[tls]\nport = {port}\ncert_file = '{folder}/cert.pem'\nkey_file = '{folder}/key.pem'\n"
                    "[[user]]\nname = 'team'\npassword = 'secret'\nrole = 'admin'\nlimiters = ['api*']\n").start()
        place = ["--url", f"rediss://team:secret@127.0.0.1:{port}", "--ca-file", folder / "cert.pem"]
        self.restore(place, dump_of(API))
        self.restore(place, dump_of(API, *keys(2)), "--as", "api2")
        self.output("import", "-", "--limiter", "api2", *place, dump="key,limit\nkey1,8\n")
        self.output("copy", "api2", "api", *place)
        self.assertIn('"key1",,8,7,', self.output("usage", "--limiter", "api", *place))
        self.assertIn("NOPERM", self.restore(place, dump_of(API), "--as", "theirs", code=1))

    def test_a_declared_limiter_keeps_its_policy(self):
        def check(daemon, place):
            bucket = dump_of({**API, "algo": "token_bucket"})
            self.assertIn("restore it --as another name", self.restore(place, bucket, code=1))
            self.assertIn("keeps the config's policy", self.restore(place, dump_of(API, *keys(1))))
            self.assertEqual(daemon.call.keys("api"), {"key0": (7, 20)})
            self.assertEqual(daemon.call.fields("RATELIMIT.INFO api")["owner"], b"config")

        self.in_every_set_up(check, limiter("api", 20, "algo = 'fixed_window'"))

    def test_a_failure_changes_nothing_and_gives_the_memory_back(self):
        daemon = self.daemon("[ratelimit]\nmax_memory = '1MiB'\n").start()
        send(daemon.call, "DEFINE api 50 36500d", "CHECK api key1 COST 2")
        self.assertIn("is already given", self.restore(url_of(daemon), dump_of(API, *keys(3), *keys(1)), code=3))
        self.assertIn("max_memory is reached", self.restore(url_of(daemon), dump_of(API, *keys(40000)), code=1))
        self.assertEqual(daemon.call.keys("api"), {"key1": (2, 50)})
        wait_until("the draft is freed", lambda: daemon.metric("hotkv_memory_bytes") < 100_000)

    def test_a_stopped_store_takes_cold_keys(self):
        daemon = self.daemon(COLD).start()
        send(daemon.call, "DEFINE other 5 36500d", "CHECK other ann")
        daemon.stop()
        override = {"type": "override", "limiter": "api", "key": "key0", "limit": 9}
        self.assertIn("as cold keys", self.restore(directory_of(daemon), dump_of(API, override, *keys(30000)),
                                                   "--max-memory", "1MB"))
        self.output("verify", *directory_of(daemon))
        self.assertEqual(int(daemon.start().call.info("cold_keys")), 29999)
        self.assertEqual([daemon.call.used("api", "key0"), daemon.call.used("api", "key9"),
                          daemon.call.used("other", "ann")],
                         [7, 7, 1])

    def test_a_whole_restore_names_what_it_removes(self):
        daemon = self.daemon("")
        self.restore(directory_of(daemon), dump_of(API, {**API, "name": "left"}))
        send(daemon.start().call, "DEFINE billing 5 1d", "DEFINE search 5 1d")
        whole = ["restore", "-", *directory_of(daemon)]
        self.assertIn("With --limiter NAME", self.output(*whole, "--force", dump=dump_of(API), code=4))
        daemon.stop()
        self.assertIn("would remove limiters 'billing', 'search', which",
                      self.output(*whole, dump=dump_of(API), code=4))
        self.assertIn("Removed limiters 'billing', 'search', which", self.output(*whole, "--force", dump=dump_of(API)))


if __name__ == "__main__":
    unittest.main()
