"""tools/local-cluster, and load on it from redis-py's cluster client."""

import logging
import re
import subprocess
import threading
import time

import redis
from redis.cluster import RedisCluster

from servers import MODULE_SERVER, ROOT, Client, wait_until

# The client logs a traceback for each redirection and each refused connection.
logging.getLogger("redis").setLevel(logging.CRITICAL)


def hand_over(primary, heir, heirs_log):
    """The servers give a planned failover up after five seconds, and do not try it again by themselves."""
    def timeouts():
        return heirs_log.read_text().count("failover timed out")

    wait_until("the heir may take over", lambda: b"state:ok" in heir("CLUSTER INFO"))
    for _ in range(3):
        before = timeouts()
        heir("CLUSTER FAILOVER")
        wait_until("it has taken over or given up", lambda: primary.info("role") == "slave" or timeouts() > before)
        if heir.info("role") == "master":
            return
    raise AssertionError(heirs_log.read_text())


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.process = None

    def start(self, *settings):
        # No node is taken for dead, however busy the machine is, until a test asks for that.
        self.process = subprocess.Popen(
            [ROOT / "tools/local-cluster", "--dir", self.folder, "--server", MODULE_SERVER, "--module", "", "--",
             "--cluster-node-timeout", "120000", *settings], stdout=subprocess.PIPE, text=True)
        lines = [self.process.stdout.readline() for _ in range(7)]
        assert lines[-1].startswith("Ready."), lines
        self.nodes = [Client(int(re.search(r":(\d+)", line)[1])) for line in lines[:-1]]
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.communicate()
        self.process = None

    def primaries(self):
        return [node for node in self.nodes if node.info("role") == "master"]

    def owner(self, name):
        slot = self.nodes[0]("CLUSTER KEYSLOT", name)
        port = next(row[2][1] for row in self.nodes[0]("CLUSTER SLOTS") if row[0] <= slot <= row[1])
        return next(node for node in self.nodes if node.port == port)

    def has_atomic_moves(self):
        return int((self.nodes[0].info("valkey_version") or "0").split(".")[0]) >= 9

    def await_one_map(self):
        def slot_map(node):
            return frozenset((row[0], row[1], row[2][1]) for row in node("CLUSTER SLOTS"))

        wait_until("every node knows", lambda: len({slot_map(node) for node in self.nodes}) == 1)

    def replica_of(self, primary):
        return next(node for node in self.nodes if node.info("master_port") == str(primary.port))

    def hand_over(self, primary, heir):
        hand_over(primary, heir, self.folder / f"node-{self.nodes.index(heir)}/log")
        self.await_one_map()

    def move_key_by_key(self, slot, source, target):
        self.await_one_map()
        target("CLUSTER SETSLOT", slot, "IMPORTING", source("CLUSTER MYID"))
        source("CLUSTER SETSLOT", slot, "MIGRATING", target("CLUSTER MYID"))
        source("MIGRATE 127.0.0.1", target.port, "", 0, 120_000, "KEYS", *source("CLUSTER GETKEYSINSLOT", slot, 1000))
        for node in (target, source):
            node("CLUSTER SETSLOT", slot, "NODE", target("CLUSTER MYID"))

    def move_atomically(self, slot, source, target):
        # A target that has not heard of the slot's last move refuses this one.
        self.await_one_map()
        source("CLUSTER MIGRATESLOTS SLOTSRANGE", slot, slot, "NODE", target("CLUSTER MYID"))

    def client(self, through=None, **options):
        port = (through or self.nodes[0]).port
        return RedisCluster("127.0.0.1", port, cluster_error_retry_attempts=1, socket_timeout=120, **options)


class Load(threading.Thread):
    """Charges the key "ann" of a limiter, one unit at a time, for as long as the `with` lasts."""

    def __init__(self, connect, name):
        super().__init__()
        self.connect, self.limiter = connect, name
        self.acknowledged = self.failures = self.longest_gap_s = 0
        self.ending = False

    def run(self):
        client, last = None, time.monotonic()
        while not self.ending:
            try:
                client = client or self.connect()
                self.acknowledged += client.execute_command("RATELIMIT.CHECK", self.limiter, "ann")[0]
            except (redis.RedisError, redis.exceptions.RedisClusterException):
                client = None
                self.failures += 1
                time.sleep(0.05)
                continue
            self.longest_gap_s, last = max(self.longest_gap_s, time.monotonic() - last), time.monotonic()

    def await_more(self):
        goal = self.acknowledged + 200
        wait_until("more checks are answered", lambda: self.acknowledged >= goal)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ending = True
        self.join()
