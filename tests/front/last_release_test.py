"""The last release is upgraded under load, by the steps in docs/changelog.md. `.ci/release upgrade` runs this."""

import itertools
import os
import shutil
import subprocess
import unittest
from pathlib import Path

import ids
from cluster import hand_over
from daemons import AMPLE_LIMITS, Asker, DaemonCase, Payer, cluster_of, fail_closed
from ports import free_port
from servers import BUILD, MODULE_SERVER, await_copy, wait_until

OLD_BUILD = Path(os.environ["HOTKV_OLD_BUILD"])
VISITOR = "127.0.0.5"
KEYS = 50_000


class UnderLoad(DaemonCase):
    def start_old(self, config):
        self.front = self.daemon(config + AMPLE_LIMITS)
        self.front.build = OLD_BUILD
        call = self.front.start().call
        self.assertNotEqual(call.info("hotkv_version"), self.daemon("").start().call.info("hotkv_version"))
        for algo in ("sliding_window", "token_bucket", "leaky_bucket"):
            call(f"RATELIMIT.DEFINE {algo} 10 36500d ALGO {algo}")
            call(f"RATELIMIT.OVERRIDE {algo} user:0 20")
            call.fill(algo, 100)
        ids.leave(call)
        call("RATELIMIT.DEFINE many 10 36500d ALGO fixed_window PLAN pro 50")
        call("RATELIMIT.ASSIGN user:0 pro many")
        call.fill("many", KEYS)
        self.before = self.state()
        visit = self.nginx(self.front, edit=fail_closed)
        self.visitor = self.enterContext(Asker(lambda: visit(VISITOR)))
        self.payer = self.enterContext(Payer(self.front))
        self.await_more()

    def await_more(self):
        self.visitor.await_more()
        self.payer.await_more()

    def state(self):
        call = self.front.call
        names = [name for name in call("RATELIMIT.LIST") if name not in (b"visitors", b"tokens")]
        return {name: (call("RATELIMIT.STATS", name), call.keys(name, "COUNT", 1000)) for name in names}

    def replace_the_daemon(self):
        self.assertEqual(self.front.stop(), 0)
        self.front.build = BUILD
        self.front.start()
        self.await_more()

    def verify(self):
        for asker in (self.visitor, self.payer):
            asker.__exit__()
        call, visits, payments = self.front.call, self.visitor.outcomes, self.payer.outcomes["allowed"]
        self.assertEqual(call.used("tokens", "ann"), payments)
        self.assertNotIn("unmetered", visits)
        self.assertIn(call.used("visitors", VISITOR) - visits["allowed"], range(visits["undecided"] + 1))
        self.assertEqual(self.state(), self.before)
        self.assertEqual(len(self.before[b"many"][1]), KEYS)
        ids.use(self, call)
        call("RATELIMIT.GRANT many user:0 pack 20")
        self.assertEqual(call("RATELIMIT.CHECK many user:0 COST 60")[0], 1)
        print(f"{self.id()}: {payments} checks with ids, each charged once. Visitors waited for at most "
              f"{self.visitor.longest_gap_s:.1f} s.")


class OneMachine(UnderLoad):
    def upgrade(self, config):
        self.start_old(config)
        for program, *words in ((OLD_BUILD / "bin/hotkv-admin", "dump", "--data-dir", "hotkv-data"),
                                (BUILD / "bin/hotkvd", "--config", "hotkv.toml", "--check-config")):
            done = subprocess.run([program, *words], cwd=self.front.folder, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)
        self.await_more()
        self.replace_the_daemon()
        self.verify()

    def test_all_keys_in_memory(self):
        self.upgrade("")

    def test_cold_keys(self):
        self.upgrade("storage.max_disk = '1GiB'\nratelimit.max_memory = '1MiB'\n")
        self.assertGreater(self.front.metric("hotkv_cold_keys"), 0)


class Cluster(UnderLoad):
    def old_node(self):
        node = self.server("--cluster-enabled", "yes", "--cluster-port", str(free_port()), "--appendonly", "yes",
                           "--cluster-node-timeout", "120000")
        node.program = ("redis-server", "--loadmodule", OLD_BUILD / "lib/hotkv-module.so")
        return node.start()

    def old_shards(self):
        """Pairs of a primary and its replica."""
        nodes = [self.old_node() for _ in range(6)]
        subprocess.run(["redis-cli", "--cluster", "create", *(f"127.0.0.1:{node.port}" for node in nodes),
                        "--cluster-replicas", "1", "--cluster-yes"], check=True, stdout=subprocess.DEVNULL)
        wait_until("every node is ready", lambda: all(b"state:ok" in node.call("CLUSTER INFO") for node in nodes))
        by_port = {str(node.port): node for node in nodes}
        return [(by_port[port], node) for node in nodes if (port := node.call.info("master_port"))]

    def test_three_shards_with_replicas(self):
        shards = self.old_shards()
        self.assertEqual(len(shards), 3)
        self.start_old(cluster_of(*itertools.chain(*shards), timeout="1s", partitions=6))
        for primary, replica in shards:
            replica.program = (MODULE_SERVER,)
            await_copy(replica.restart().call, primary.call)
        for primary, replica in shards:
            hand_over(primary.call, replica.call, replica.folder / "log")
            primary.kill()
            self.payer.await_more()
        self.replace_the_daemon()
        for former, heir in shards:
            shutil.rmtree(former.folder / "appendonlydir")
            (former.folder / "dump.rdb").unlink(missing_ok=True)
            former.program = (MODULE_SERVER,)
            await_copy(former.start().call, heir.call)
        # The new replicas have to hold everything too.
        for former, heir in shards:
            hand_over(heir.call, former.call, former.folder / "log")
            self.await_more()
        self.verify()


if __name__ == "__main__":
    unittest.main()
