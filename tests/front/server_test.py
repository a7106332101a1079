"""Daemons in front of one server: their start, their declared limiters, and a server that goes away."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
import unittest

import redis
from daemons import DaemonCase, admin, ask, cluster_of, gate, limiter
from servers import DAY, manual_example, wait_until

APPLIED = "hotkv_config_last_reload_successful"


class Start(DaemonCase):
    def test_a_missing_or_old_module_is_named(self):
        plain = self.server()
        plain.process = subprocess.Popen(
            [os.environ.get("REDIS_SERVER", "redis-server"), "--bind", "127.0.0.1", "--port", str(plain.port)],
            cwd=plain.folder, stdout=subprocess.DEVNULL)
        self.assertIn(f"127.0.0.1:{plain.port} has not loaded hotkv-module.so",
                      self.daemon(cluster_of(plain)).refusal())
        # Like an old module, a daemon has the limiters' commands and not those for daemons.
        self.assertIn("too old", self.daemon(cluster_of(self.daemon("").start())).refusal())

    def test_a_wrong_password_is_named_and_never_shown(self):
        server = self.server("--requirepass", "right")
        server.launch()
        self.assertIn("wants a password", self.daemon(cluster_of(server)).refusal())
        daemon = self.daemon(cluster_of(server, password_file="password"))
        (daemon.folder / "password").write_text("mistaken\n")
        self.assertIn("refuses AUTH: WRONGPASS", daemon.refusal())
        self.assertNotIn("mistaken", daemon.log())
        (daemon.folder / "password").write_text("right\r\n")
        self.assertEqual(daemon.start().call("RATELIMIT.LIST"), [])

    def test_the_url_names_the_user_of_a_password_file(self):
        server = self.server().start()
        server.call("ACL SETUSER hotkvd on >right ~* +@all")
        daemon = self.daemon(cluster_of(server, scheme="redis://hotkvd@", password_file="password"))
        (daemon.folder / "password").write_text("right\n")
        self.assertEqual(daemon.start().call("RATELIMIT.LIST"), [])
        self.assertIn("user=hotkvd", str(server.call("CLIENT LIST")))

    def test_another_count_of_partitions_and_unrelated_servers_are_refused(self):
        server, other = self.server().start(), self.server().start()
        self.daemon(cluster_of(server, partitions=2) + limiter("api", 5)).start()
        for count in (1, 3):
            self.assertIn(f"cluster.partitions is {count}, but the cluster has limiter 'api' in 2 partitions",
                          self.daemon(cluster_of(server, partitions=count)).refusal())
        self.assertIn("is no node of a cluster", self.daemon(cluster_of(server, other)).refusal())

    def test_it_waits_for_a_server_that_is_not_up_yet(self):
        server = self.server()
        daemon = self.daemon(cluster_of(server) + limiter("api", 5)).launch()
        daemon.await_log("the cluster is in trouble")
        self.assertEqual([ask(daemon.http_port, path)[0] for path in ("/readyz", "/healthz", "/livez")],
                         [503, 503, 200])
        self.assertEqual(ask(daemon.http_port, "/readyz")[2], "LOADING hotkvd is waiting for its cluster\n")
        server.start()
        self.assertEqual(daemon.await_ready().call("RATELIMIT.CHECK api ann"), [1, 4, 0, 5, 0])
        self.assertEqual(sorted(path.name for path in daemon.folder.iterdir()), ["hotkv.toml", "log"])
        self.assertEqual(daemon.stop(), 0)

    def test_an_empty_prefix_serves_the_limiters_of_module_users(self):
        server = self.server().start()
        server.call("RATELIMIT.CREATE api 5", DAY)
        server.call("RATELIMIT.CHECK api ann")
        self.assertEqual(self.daemon(cluster_of(server, prefix="")).start().call.used("api", "ann"), 1)
        self.assertEqual(self.daemon(cluster_of(server)).start().call("RATELIMIT.LIST"), [])

    def test_the_manuals_user_over_tls(self):
        folder, tls = self.folder(), self.server()
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=limits"
                       " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
                       cwd=folder, check=True, capture_output=True)
        cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
        server = self.server("--tls-port", str(tls.port), "--tls-cert-file", cert, "--tls-key-file", key,
                             "--tls-ca-cert-file", cert).start()
        server.call("ACL SETUSER", *manual_example("acl", "cluster.md").split()[1:])
        self.follow(server)
        scheme = "rediss://hotkvd:PASSWORD@"
        untrusting = cluster_of(tls, scheme=scheme, cert_file=cert, key_file=key)
        self.assertIn("does not agree on TLS", self.daemon(untrusting).refusal())

        daemon = self.daemon(untrusting + f"ca_file = '{cert}'\n" + limiter("api", 5) + gate("api")).start()
        daemon.call.make_every_change(rename=False)
        self.assertEqual(daemon.call.pipeline([["MULTI"], ["RATELIMIT.CHECK", "api", "ann"], ["EXEC"]])[2][0][0], 1)
        self.assertEqual(ask(daemon.http_port, "/gate/site")[0], 200)
        self.assertNotIn("PASSWORD", daemon.log() + str(daemon.call("CONFIG GET *")) + str(daemon.call("INFO")))
        place = ["--url", f"{scheme}127.0.0.1:{tls.port}", "--prefix", "{hotkv}", "--ca-file", cert,
                 "--cert-file", cert, "--key-file", key]
        restored = admin("restore", "-", "--force", *place, dump=admin("dump", *place).stdout)
        self.assertEqual((restored.returncode, daemon.call.used("api", "ann")), (0, 1), restored.stderr)
        self.assertEqual(server.call("ACL LOG"), [])


class Serving(DaemonCase):
    def setUp(self):
        self.node = self.server().start()

    def limit_of(self, daemon):
        return daemon.call("RATELIMIT.PEEK api ann")[3]

    def test_an_older_file_never_overwrites_a_newer_one(self):
        def config(revision, limit):
            return f"revision = {revision}\n" + cluster_of(self.node) + limiter("api", limit)

        first = self.daemon(config(1, 5)).start()
        first.call("RATELIMIT.CHECK api ann")
        self.daemon(config(2, 7)).start()
        late = self.daemon(config(1, 5)).start()
        self.assertIn("has revision 1, but the cluster's limiters are of revision 2", late.log())
        first.reload(config(1, 6))
        self.assertEqual(late.call("RATELIMIT.CHECK api ann"), [1, 5, 0, 7, 1])
        first.reload(config(3, 9))
        wait_until("the newest file applies", lambda: self.limit_of(late) == 9)
        with self.refused("config"):
            late.call("RATELIMIT.DROP api")

    def test_of_two_files_with_one_revision_the_first_stays(self):
        head = "revision = 4\n" + cluster_of(self.node)
        first = self.daemon(head + limiter("api", 5) + limiter("other", 5)).start()
        second = self.daemon(head + limiter("api", 7)).start()
        self.assertIn("another file of revision 4 has declared it differently", second.log())
        self.assertIn("limiter 'other' keeps", second.log())
        self.assertEqual([self.limit_of(second), first.metric(APPLIED), second.metric(APPLIED)], [5, 1, 0])
        with self.refused("config"):
            second.call("RATELIMIT.DROP other")
        second.reload(head.replace("= 4", "= 5") + limiter("api", 7))
        wait_until("the file applies", lambda: second.metric(APPLIED) == 1)
        self.assertEqual(self.limit_of(first), 7)

    def test_a_reload_waits_for_a_server_that_is_away(self):
        config = cluster_of(self.node, timeout="1s")
        daemon = self.daemon(config + limiter("api", 5)).start()
        self.node.process.send_signal(signal.SIGSTOP)
        daemon.await_log("the cluster is in trouble")
        daemon.reload(config + limiter("api", 7))
        daemon.await_log("limiter 'api' waits for a shard that is away")
        self.assertEqual(daemon.metric(APPLIED), 0)
        self.node.process.send_signal(signal.SIGCONT)
        wait_until("the file applies", lambda: daemon.metric(APPLIED) == 1)
        self.assertEqual(self.limit_of(daemon), 7)

    def test_clients_share_the_surveys_of_many_limiters(self):
        self.node.call.pipeline([("RATELIMIT.CREATE", f"{{hotkv}}n{number}", 5, DAY) for number in range(2000)])
        daemon = self.daemon(cluster_of(self.node)).start()
        self.node.call("CONFIG RESETSTAT")
        began = time.monotonic()
        for _ in range(100):
            self.assertEqual((daemon.call.info("limiters"), daemon.metric("hotkv_limiters")), ("2000", 2000))
        surveys = re.match(r"calls=(\d+)", self.node.call.info("cmdstat_ratelimit.front.survey") or "calls=0")[1]
        # However slow this machine is, each is followed by a rest of 0.4 s.
        self.assertLessEqual(int(surveys), 2 + (time.monotonic() - began) / 0.4)

    def test_a_lost_limiter_is_made_again(self):
        daemon = self.daemon(cluster_of(self.node) + limiter("api", 5)).start()
        self.node.restart()
        daemon.await_log("the cluster had lost limiter 'api'")
        self.assertEqual((self.limit_of(daemon), daemon.metric("hotkv_cluster_lost_limiters_total")), (5, 1))

    def test_a_limiter_made_by_command_is_missed_unless_it_was_dropped(self):
        daemon, other = (self.daemon(cluster_of(self.node)).start() for _ in range(2))
        daemon.call("RATELIMIT.DEFINE lost 5 1m")
        self.node.restart()
        daemon.await_log("the cluster has lost limiter 'lost'")
        wait_until("both are well", lambda: daemon.metric("hotkv_healthy") == other.metric("hotkv_healthy") == 1)
        daemon.call("RATELIMIT.DEFINE dropped 5 1m")
        other.call("RATELIMIT.DROP dropped")
        wait_until("it has heard of that", lambda: daemon.metric("hotkv_limiters") == 0)
        # The review that counts a server's memory also looks at what is missing.
        self.node.call("CONFIG SET maxmemory 1000000000")
        wait_until("it has had a review", lambda: daemon.call.info("max_limiter_memory") == "1000000000")
        self.assertEqual(daemon.metric("hotkv_cluster_lost_limiters_total"), 1)

    def test_a_server_that_evicts_limiters_is_named(self):
        daemon = self.daemon(cluster_of(self.node)).start()
        daemon.call("RATELIMIT.DEFINE api 5 1m")
        self.node.call("CONFIG SET maxmemory-policy allkeys-lru")
        daemon.await_log(f"127.0.0.1:{self.node.port} has maxmemory-policy allkeys-lru")
        self.assertEqual([daemon.metric(name) for name in ('hotkv_troubles{kind="eviction"}', "hotkv_healthy")], [1, 1])
        self.node.call("CONFIG SET maxmemory 1")
        daemon.await_log("the cluster has lost limiter 'api'")
        self.node.call("CONFIG SET maxmemory 0 maxmemory-policy noeviction")
        wait_until("the warning ends", lambda: daemon.call.info("trouble_eviction") is None)

    def test_changes_are_audited_under_their_own_names(self):
        daemon = self.daemon(cluster_of(self.node, partitions=3)).start()
        for words in ("DEFINE api 5 1m", "OVERRIDE api ann 9", "DEFINE api 6 1m"):
            daemon.call("RATELIMIT." + words)
        daemon.await_log('action=DEFINE limiter=api old="5 1m')
        self.assertIn("action=OVERRIDE limiter=api key=ann old=DEFAULT new=9", daemon.log())
        self.assertEqual(daemon.log().count("audit:"), 3)

    def test_the_audit_trail_hides_a_token_even_if_no_reply_comes(self):
        daemon = self.daemon(cluster_of(self.node) + limiter("api", 5) + gate("api") + "key = 'bearer'\n").start()
        daemon.call("RATELIMIT.OVERRIDE api s3cret 9")
        daemon.await_log('action=OVERRIDE limiter=api key="(hidden) the text of sha256:')
        self.node.call("CLIENT PAUSE 600000 WRITE")
        connection = daemon.call.redis.connection
        connection.send_command("RATELIMIT.OVERRIDE", "api", "s3cret", "8")
        # The list also shows the last command of a client that is not blocked.
        wait_until("it is held up", lambda: re.search(rb"flags=\w*b.*audited", self.node.call("CLIENT LIST")))
        self.node.call("CLIENT KILL TYPE normal SKIPME yes")
        self.node.call("CLIENT UNPAUSE")
        daemon.await_log("no reply came to RATELIMIT.OVERRIDE api")
        self.assertNotIn("s3cret", daemon.log())

    def test_the_reset_of_an_application_is_audited_where_periods_are_kept(self):
        kept = limiter("bill", 5, "algo = 'fixed_window'\nkeep = 1")
        config = cluster_of(self.node, partitions=3) + limiter("login", 5) + kept
        daemon = self.daemon(config).start()
        daemon.reload(config + "[[user]]\nname = 'web'\npassword = 'p'\nrole = 'app'\n")
        for words in ("AUTH web p", "RATELIMIT.RESET login ann", "RATELIMIT.RESET bill ann"):
            daemon.call(words)
        daemon.await_log("action=RESET limiter=bill key=ann")
        self.assertEqual(daemon.log().count("action=RESET"), 1)

    def test_a_change_of_policy_waits_for_a_replica(self):
        replica = self.follow(self.node)
        # A replica has its data a moment before the primary counts it as online.
        wait_until("the primary knows", lambda: "state=online" in self.node.call.info("slave0"))
        daemon = self.daemon(cluster_of(self.node)).start()
        replica.process.send_signal(signal.SIGSTOP)
        with self.refused("MISCONF the command was applied, but no replica has confirmed it"):
            daemon.call("RATELIMIT.DEFINE api 5 1m")
        self.assertEqual(daemon.call("RATELIMIT.CHECK api ann")[0], 1)
        replica.process.send_signal(signal.SIGCONT)
        self.catch_up(replica, self.node)
        daemon.call("RATELIMIT.OVERRIDE api ann 9")
        self.assertEqual(replica.call("RATELIMIT.PEEK {hotkv}api ann")[3], 9)

    def test_the_module_survives_any_message(self):
        self.node.call("RATELIMIT.DEFINE api 5 1m ALGO token_bucket")
        draw, connection = random.Random(1), self.node.call.redis.connection
        shapes = ["DECLARE api %", "AUDITED % api", "REQUEST % api", "DIAGNOSE api ann %",
                  "OLDKEYS api %", "TRY api %"]

        def field(number, depth):
            """Messages are protocol buffers of small numbers, so many of these pass for one."""
            if depth == 0 or draw.random() < 0.3:
                return bytes([number << 3, draw.choice([0, 1, 2, 4, 6, 255])])
            inner = b"".join(field(draw.randint(1, 8), draw.choice([0, depth - 1])) for _ in range(draw.randrange(4)))
            return bytes([number << 3 | 2, len(inner)]) + inner

        accepted = set()
        for shape in shapes * 2000:
            message = field(1, 3)
            connection.send_command(*(message if word == "%" else word for word in f"RATELIMIT.FRONT.{shape}".split()))
            with contextlib.suppress(redis.ResponseError):
                connection.read_response()
                accepted.add(shape)
        self.assertEqual(accepted, set(shapes) - {"AUDITED % api", "TRY api %"})

    def test_a_change_in_json_waits_for_no_store_of_the_daemon(self):
        daemon = self.daemon(cluster_of(self.node) + limiter("quota", 1, "algo = 'fixed_window'")).start()
        grant = {"limiter": "quota", "key": "ann", "id": "pack", "units": 3}
        self.assertEqual(ask(daemon.http_port, "/v1/grant", grant)[0], 200)
        self.assertEqual(daemon.call.fields("RATELIMIT.INFO quota ann")["credits"], 3)

    def test_a_frozen_server_fails_checks_and_none_is_sent_twice(self):
        daemon = self.daemon(cluster_of(self.node, timeout="1s") + limiter("api", 50) + gate("api")).start()
        self.node.process.send_signal(signal.SIGSTOP)
        with self.refused("the command may have been applied"):
            daemon.call("RATELIMIT.CHECK api ann")
        wait_until("it is noticed", lambda: ask(daemon.http_port, "/healthz")[0] == 503)
        status, headers, _ = ask(daemon.http_port, "/gate/site")
        self.assertEqual((status, headers["X-RateLimit-Error"].split()[0]), (403, "CLUSTERDOWN"))
        status, _, body = ask(daemon.http_port, "/v1/check", {"limiter": "api", "key": "bo"})
        self.assertEqual(status, 503)
        self.assertIn("nothing was applied", body)
        self.assertEqual([daemon.metric("hotkv_cluster_" + name) for name in ("healthy", "shards_away")], [0, 1])
        self.node.process.send_signal(signal.SIGCONT)
        wait_until("it is well again", lambda: ask(daemon.http_port, "/healthz")[0] == 200)
        self.assertEqual([daemon.call.used("api", key) for key in ("ann", "bo")], [1, 0])


class TooFewReplicas(DaemonCase):
    """A server that answers, and refuses every write."""
    error = "NOREPLICAS"

    def refuse(self):
        self.node.call("CONFIG SET min-replicas-to-write 1")

    def relent(self):
        self.node.call("CONFIG SET min-replicas-to-write 0")

    def setUp(self):
        self.node = self.server().start()
        self.cluster = cluster_of(self.node)
        self.first = self.daemon(self.cluster + limiter("api", 5) + gate("api")).start()
        self.refuse()

    def health_of(self, daemon):
        return [ask(daemon.http_port, "/healthz")[0], daemon.call.info("health_status"),
                daemon.call.info("backend_status"), daemon.metric("hotkv_cluster_healthy")]

    def test_failing_checks_show_everywhere_until_they_work_again(self):
        for _ in range(3):
            self.assertEqual(ask(self.first.http_port, "/gate/site")[1]["X-RateLimit-Error"], self.error)
        self.assertEqual(self.health_of(self.first), [503, "err", "err", 0])
        self.assertIn("3 of the last 3 checks have failed. The latest error: " + self.error,
                      ask(self.first.http_port, "/v1/status")[2])
        self.relent()
        self.first.call.fill("api", 100)
        self.assertEqual(self.health_of(self.first), [200, "ok", "ok", 1])

    def test_a_start_and_a_reload_wait_for_it(self):
        unchanged = self.daemon(self.cluster + limiter("api", 5)).start()
        self.assertEqual((unchanged.metric(APPLIED), self.health_of(unchanged)), (1, [503, "err", "err", 0]))
        unchanged.stop()
        added = self.daemon(self.cluster + limiter("api", 5) + limiter("new", 1)).start()
        self.assertEqual(added.metric(APPLIED), 0)
        added.stop()
        self.first.reload(self.cluster + limiter("api", 7))
        self.first.await_log("the cluster refuses limiter 'api': " + self.error)
        self.assertEqual(self.first.metric(APPLIED), 0)
        self.relent()
        wait_until("it is well", lambda: self.first.metric(APPLIED) == self.first.metric("hotkv_healthy") == 1)
        self.assertEqual(self.first.call("RATELIMIT.PEEK api ann")[3], 7)


class FailedSave(TooFewReplicas):
    error = "MISCONF"

    def refuse(self):
        (self.node.folder / "dump.rdb").mkdir()
        self.node.call("CONFIG SET save", "86400 1")
        self.node.call("BGSAVE")
        wait_until("the save has failed", lambda: self.node.call.info("rdb_last_bgsave_status") == "err")

    def relent(self):
        (self.node.folder / "dump.rdb").rmdir()
        self.node.call("SAVE")


if __name__ == "__main__":
    unittest.main()
