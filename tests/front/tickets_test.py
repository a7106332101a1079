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


if __name__ == "__main__":
    unittest.main()
