"""Daemons and primaries are killed, and slots move, while visitors come through nginx and a client sends ids."""

import itertools
import os
import signal
import subprocess
import unittest

import redis
from cluster import Cluster
from daemons import AMPLE_LIMITS, Asker, DaemonCase, Payer, cluster_of, fail_closed, limiter
from servers import Client, await_copy, manual_example, wait_until

# The second has a limit that it soon reaches.
VISITOR, LIMITED, LIMIT = "127.0.0.5", "127.0.0.6", 30


def start_sentinel(sentinel, primary, more=""):
    config = manual_example("sentinel", "cluster.md")
    config = config.replace("10.0.0.5 6379 2", f"127.0.0.1 {primary.port} 1") if primary else ""
    (sentinel.folder / "sentinel.conf").write_text(f"bind 127.0.0.1\nport {sentinel.port}\nlogfile log\n{config}{more}")
    (sentinel.folder / "log").touch()
    sentinel.process = subprocess.Popen([os.environ.get("REDIS_SERVER", "redis-server"), "sentinel.conf", "--sentinel"],
                                        cwd=sentinel.folder)
    wait_until("the Sentinel runs", lambda: "Sentinel ID" in sentinel.log())
    return sentinel


class Failover(DaemonCase):
    def start_load(self, section):
        self.daemons = [self.daemon(section + AMPLE_LIMITS).start() for _ in range(2)]
        self.call = self.daemons[1].call
        self.call("RATELIMIT.OVERRIDE visitors", LIMITED, LIMIT)
        visit = self.nginx(*self.daemons, edit=fail_closed)
        self.askers = Asker(lambda: visit(VISITOR)), Asker(lambda: visit(LIMITED)), Payer(*self.daemons)
        self.visitor, self.limited, self.payer = map(self.enterContext, self.askers)
        self.await_more()

    def await_more(self):
        self.visitor.await_more()
        self.limited.await_more("denied")
        self.payer.await_more()

    def kill_a_daemon(self):
        self.daemons[0].stop(signal.SIGKILL)
        self.await_more()
        self.daemons[0].start()
        self.await_more()

    def kill_a_primary(self, primary, heir):
        """Returns how many charges the replica may have lacked."""
        def charged():
            return self.visitor.outcomes["allowed"] + self.payer.outcomes["allowed"]

        replicated = charged()
        await_copy(heir, primary)
        os.kill(int(primary.info("process_id")), signal.SIGKILL)
        wait_until("checks fail", lambda: self.daemons[1].metric("hotkv_cluster_failed_commands_total") > 0)
        at_risk = charged() - replicated
        self.await_more()
        return at_risk

    def verify(self, at_risk):
        for asker in self.askers:
            asker.__exit__()
            self.assertNotIn("unmetered", asker.outcomes)
        visits, payments = self.visitor.outcomes, self.payer.outcomes["allowed"]
        counted, paid = self.call.used("visitors", VISITOR), self.call.used("tokens", "ann")
        self.assertLessEqual(paid, payments)
        # A request that got no decision may have been charged, as may the one that the killed daemon had.
        self.assertLessEqual(counted, visits["allowed"] + visits["undecided"] + 1)
        forgotten = payments - paid + max(0, visits["allowed"] - counted)
        self.assertLessEqual(forgotten, at_risk)
        self.assertLessEqual(self.limited.outcomes["allowed"], LIMIT)
        self.assertEqual(self.call.used("visitors", LIMITED), LIMIT)
        self.assertEqual(self.daemons[1].metric("hotkv_cluster_lost_limiters_total"), 0)
        print(f"{self.id()}: checks resumed after {max(self.visitor.longest_gap_s, self.payer.longest_gap_s):.1f} s. "
              f"{forgotten} of {visits['allowed'] + payments} charges were forgotten.")

    def test_cluster(self):
        cluster = Cluster(self.folder())
        self.addCleanup(cluster.stop)
        cluster.start()
        self.start_load(cluster_of(cluster.nodes[0], timeout="1s"))
        self.kill_a_daemon()
        for move in [cluster.move_key_by_key] + [cluster.move_atomically] * cluster.has_atomic_moves():
            source = cluster.owner("{hotkv}")
            target = next(node for node in cluster.primaries() if node is not source)
            move(source("CLUSTER KEYSLOT {hotkv}"), source, target)
            wait_until("the slot has moved", lambda: cluster.owner("{hotkv}") is target)
            cluster.await_one_map()
            self.await_more()
        for node in cluster.nodes:
            node("CONFIG SET cluster-node-timeout 1500")
        self.verify(self.kill_a_primary(target, cluster.replica_of(target)))

    def test_sentinel(self):
        primary = self.server().start()
        replica = self.follow(primary)
        sentinel = start_sentinel(self.server(), primary)
        wait_until("the Sentinel knows the replica", lambda: "+slave" in sentinel.log())
        self.assertIn("knows no primary 'other'", self.daemon(cluster_of(sentinel, sentinel="other")).refusal())
        self.start_load(cluster_of(sentinel, sentinel="limits", timeout="1s"))
        self.kill_a_daemon()
        self.verify(self.kill_a_primary(primary.call, replica.call))


class Sentinels(DaemonCase):
    def test_a_planned_failover_keeps_every_override_that_got_ok(self):
        # The second replica goes on confirming changes after the first has been promoted.
        for count in (1, 2):
            with self.subTest(replicas=count):
                self.fail_over_by_plan(count)

    def fail_over_by_plan(self, replica_count):
        primary = self.server().start()
        for _ in range(replica_count):
            self.follow(primary)
        sentinel = start_sentinel(self.server(), primary, "sentinel down-after-milliseconds limits 60000\n")
        ask_sentinel = Client(sentinel.port)
        wait_until("the Sentinel knows the replicas",
                   lambda: sum(b"ok" in row for row in ask_sentinel("SENTINEL REPLICAS limits")) == replica_count)
        daemon = self.daemon(cluster_of(sentinel, sentinel="limits") + limiter("api", 5)).start()
        keys, confirmed = map(str, itertools.count()), []

        def override():
            key = next(keys)
            try:
                daemon.call("RATELIMIT.OVERRIDE api", key, 9)
            except redis.ResponseError:
                return "refused"
            confirmed.append(key)
            return "allowed"

        with Asker(override) as asker:
            asker.await_more()
            ask_sentinel("SENTINEL FAILOVER limits")
            wait_until("the failover is over", lambda: "+switch-master" in sentinel.log())
            heir = Client(int(ask_sentinel("SENTINEL get-master-addr-by-name limits")[1]))
            wait_until("the daemon follows", lambda: b"cmdstat_ratelimit.front.survey" in heir("INFO commandstats"))
            asker.await_more()
        limits = heir.pipeline([("RATELIMIT.PEEK", "{hotkv}api", key) for key in confirmed])
        self.assertEqual([key for key, reply in zip(confirmed, limits) if reply[3] != 9], [])

    def test_one_sentinel_that_knows_the_primary_is_enough(self):
        sentinels = start_sentinel(self.server(), None), start_sentinel(self.server(), self.server().start())
        daemon = self.daemon(cluster_of(*sentinels, sentinel="limits") + limiter("api", 5)).start()
        self.assertEqual(daemon.call("RATELIMIT.CHECK api ann")[0], 1)
        self.assertIn("knows no primary 'other'", self.daemon(cluster_of(*sentinels, sentinel="other")).refusal())

    def test_sentinels_need_not_have_the_servers_user(self):
        primary = self.server().start()
        primary.call("ACL SETUSER", *manual_example("acl", "cluster.md").split()[1:])

        def daemon_for(sentinel, login):
            scheme = f"redis://{login}@"
            daemon = self.daemon(cluster_of(sentinel, scheme=scheme, sentinel="limits", password_file="pw"))
            (daemon.folder / "pw").write_text("PASSWORD")
            return daemon

        for rule in ("", "user default off\nuser hotkvd on >watch +@all\n", "requirepass watch\n"):
            sentinel = start_sentinel(self.server(), primary, rule)
            self.assertEqual(daemon_for(sentinel, "hotkvd:watch").start().call("RATELIMIT.LIST"), [])
        self.assertIn("refuses the password in the URL", daemon_for(sentinel, "hotkvd:wrong").refusal())
        self.assertIn("belongs in the URL", daemon_for(sentinel, "hotkvd:").refusal())


if __name__ == "__main__":
    unittest.main()
