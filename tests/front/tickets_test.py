"""A ticket that one daemon gives, and that another in front of the same cluster takes back."""

import socket
import unittest

from cluster import Cluster
from daemons import DaemonCase, ask, cluster_of, limiter
from ports import free_port
from servers import wait_until

GATE = """
[[gate]]
name = 'site'
limiters = ['tokens', 'streams']
key = 'text:acme'
cost = 500
reported_cost = true
rule = [{name = 'all', limiters = 'tokens', key = 'text:everyone'}]
"""


class TwoDaemons(DaemonCase):
    def test_a_ticket_counts_once_at_any_daemon(self):
        cluster = Cluster(self.folder())
        self.addCleanup(cluster.stop)
        cluster.start()
        config = (cluster_of(cluster.nodes[0], partitions=4) + limiter("tokens", 10000) +
                  limiter("streams", 2, "algo = 'concurrency'"))
        port = free_port()
        giver = self.daemon(config + GATE).start()
        taker = self.daemon(config + f"[http]\nreport_port = {port}\n").start()
        first, second = (ask(giver.http_port, "/gate/site")[1]["X-RateLimit-Ticket"] for _ in range(2))
        self.assertEqual(ask(giver.http_port, "/gate/site")[0], 429)

        for daemon, counted in (taker, "true"), (giver, "false"):
            answer = ask(daemon.http_port, "/v1/finish", {"ticket": first, "status": 200, "cost": 700})
            self.assertEqual(answer[2], f'{{"counted":{counted}}}\n')
        with socket.socket(type=socket.SOCK_DGRAM) as log:
            log.sendto(f"<190>nginx: {second} 200 30".encode(), ("127.0.0.1", port))
        for key in "acme", "everyone":
            wait_until("the log line has counted", lambda: giver.call.used("tokens", key) == 730)
        self.assertEqual(giver.call.used("streams", "acme"), 0)


class TwoShards(DaemonCase):
    def setUp(self):
        cluster = Cluster(self.folder())
        self.addCleanup(cluster.stop)
        cluster.start()
        self.cluster, self.shard = cluster, cluster.owner("late")
        self.well = next(name for name in map("well{}".format, range(99)) if cluster.owner(name) is not self.shard)

    def start(self, limiters, settings, **cluster):
        gate = f"[[gate]]\nname = 'site'\nlimiters = '{self.well}'\nkey = 'text:acme'\n{settings}\n"
        return self.daemon(cluster_of(self.cluster.nodes[0], prefix="", **cluster) + limiters + gate).start()

    def await_reports(self, daemon, count, gate=""):
        line = f'hotkv_gate_reports_total{{gate="{gate}",outcome="counted"}} {count}\n'
        wait_until("the reports have counted", lambda: line in ask(daemon.http_port, "/metrics")[2])

    def test_a_refusal_leaves_no_estimate_charged(self):
        daemon = self.start(limiter(self.well, 10000) + limiter("late", 1), """cost = 500
            reported_cost = true
            rule = [{name = 'all', limiters = 'late', key = 'text:everyone', cost = 1}]""")
        self.assertEqual([ask(daemon.http_port, "/gate/site")[0] for _ in range(3)], [200, 429, 429])
        self.await_reports(daemon, 2)
        self.assertEqual(daemon.call.used(self.well, "acme"), 500)

    def test_a_late_answer_leaves_no_place_held(self):
        limiters = limiter(self.well, 2, "algo = 'concurrency'") + limiter("late", 2, "algo = 'concurrency'")
        for mode, status, held in ("deny", 429, 0), ("approximate", 200, 1):
            daemon = self.start(limiters, f"on_error = '{mode}'\ndeadline = '2s'\n"
                                          "rule = [{name = 'all', limiters = 'late'}]")
            self.shard("CLIENT PAUSE 600000 WRITE")
            self.assertEqual(ask(daemon.http_port, "/gate/site")[0], status)
            self.shard("CLIENT UNPAUSE")
            self.await_reports(daemon, 1)
            self.assertEqual([daemon.call.used(name, "acme") for name in (self.well, "late")], [held, 0])

    def test_a_stand_in_limits_streams_while_their_shard_is_away(self):
        daemon = self.start(limiter(self.well, 1, "algo = 'concurrency'"), "deadline = '200ms'")
        self.cluster.owner(self.well)("CLIENT PAUSE 600000 WRITE")
        ticket = ask(daemon.http_port, "/gate/site")[1]["X-RateLimit-Ticket"]
        self.assertEqual(ask(daemon.http_port, "/gate/site")[0], 429)
        report = {"ticket": ticket, "status": 200}
        self.assertEqual(ask(daemon.http_port, "/v1/finish", report)[2], '{"counted":true}\n')
        self.assertEqual(ask(daemon.http_port, "/gate/site")[0], 200)
        self.cluster.owner(self.well)("CLIENT UNPAUSE")

    def test_a_log_line_outlasts_a_shard_that_is_away(self):
        port = free_port()
        daemon = self.start(limiter(self.well, 2, "algo = 'concurrency'"),
                            f"deadline = '1m'\n[http]\nreport_port = {port}", timeout="2s")
        ticket = ask(daemon.http_port, "/gate/site")[1]["X-RateLimit-Ticket"]
        shard = self.cluster.owner(self.well)
        shard("CLIENT PAUSE 600000 WRITE")
        with socket.socket(type=socket.SOCK_DGRAM) as log:
            log.sendto(f"{ticket} 200 -".encode(), ("127.0.0.1", port))
        wait_until("it has timed out", lambda: daemon.metric("hotkv_cluster_failed_commands_total") > 0)
        # The server forgets what it has not run.
        shard("CLIENT KILL TYPE normal SKIPME yes")
        shard("CLIENT UNPAUSE")
        self.await_reports(daemon, 1, "site")
        self.assertEqual(daemon.call.used(self.well, "acme"), 0)


if __name__ == "__main__":
    unittest.main()
