"""Three primaries with replicas. Forming a cluster takes seconds, so one goes through every step in turn."""

import json
import os
import signal
import subprocess
import unittest

import customers
import ids
from cluster import Cluster, Load
from servers import BUILD, DAY, ROOT, Case, await_copy, manual_example, wait_until

LIMIT = 10**9


class OneCluster(Case):
    def test_every_step(self):
        self.cluster = Cluster(self.folder())
        self.addCleanup(self.cluster.stop)
        self.cluster.start("--enable-debug-command", "local")
        moves = [self.move_a_slot, self.move_the_rest]
        if self.cluster.has_atomic_moves():
            moves += [self.end_an_override_during_a_move, self.make_events_during_a_move]
        for step in (self.spread_a_hot_limiter, self.route_with_ioredis, self.several_parts_need_one_tag,
                     self.check_as_the_manuals_user, self.restore_a_dump, *moves, self.restart_from_rdb_and_aof,
                     self.kill_a_primary):
            step()

    def create(self, name):
        self.cluster.owner(name)("RATELIMIT.CREATE", name, LIMIT, DAY)

    def spread_a_hot_limiter(self):
        recipe = {"cluster": self.cluster.client()}
        exec(manual_example("python"), recipe)
        users = [f"user:{number}" for number in range(60)]
        for remaining in (99, 98):
            self.assertEqual([recipe["check"](user)[1] for user in users], [remaining] * 60)
        self.assertNotIn([], [node("RATELIMIT.LIST") for node in self.cluster.primaries()])
        # Keys that run out would make the later steps' snapshots differ.
        for node in self.cluster.primaries():
            node("FLUSHALL")

    def route_with_ioredis(self):
        names = ["a", "b", "c"]
        for name in names:
            self.create(name)
        for node in self.cluster.nodes:
            node("CONFIG RESETSTAT")
        self.assertEqual(self.check_with_ioredis(names * 10), [str(used) for used in range(10) for _ in names])
        self.assertEqual([node.info("errorstat_MOVED") for node in self.cluster.nodes], [None] * 6)

    def check_with_ioredis(self, names, options=""):
        script = f"""
            import Redis from 'ioredis';
            const cluster = new Redis.Cluster([{{host: '127.0.0.1', port: {self.cluster.nodes[0].port}}}],
                {{retryDelayOnFailover: 0, slotsRefreshTimeout: 120000, redisOptions: {{{options}}}}});
            {manual_example("js")}
            for (const name of {names}) console.log((await check(name, 'ann'))[4]);
            cluster.disconnect();"""
        printed = subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=ROOT / "tests", text=True)
        return printed.split()

    def several_parts_need_one_tag(self):
        for name in ("{acme}:user", "{acme}:total"):
            self.cluster.owner(name)("RATELIMIT.DEFINE", name, LIMIT, DAY, "PLAN", "pro", LIMIT)
        owner = self.cluster.owner("acme")
        self.assertEqual(owner("RATELIMIT.CHECKALL 2 {acme}:user ann 1 {acme}:total all 1")[:2], [1, 0])
        # Neither an id nor a limiter's key has a say in the slot.
        client = self.cluster.client()
        for words in ("CHECKALL 2 {acme}:user bo 1 %s all 1 ID a", "HOLD b 1d 2 {acme}:user bo 5 %s all 5",
                      "SETTLE b 2 {acme}:user bo 2 %s all 2", "ASSIGN bo pro {acme}:user %s"):
            client.execute_command(*("RATELIMIT." + words % "{acme}:total").split())
            with self.refused("don't hash to the same slot"):
                owner("RATELIMIT." + words % "a")
        self.assertEqual([owner.used("{acme}:user", "bo"), owner.used("{acme}:total", "all")], [3, 4])

    def check_as_the_manuals_user(self):
        self.create("guarded")
        for node in self.cluster.nodes:
            node("ACL SETUSER", *manual_example("acl").split()[1:])
        client = self.cluster.client(username="web", password="PASSWORD")
        self.assertEqual(client.execute_command("RATELIMIT.CHECK", "guarded", "ann")[4], 0)
        self.assertEqual(self.check_with_ioredis(["guarded"], "username: 'web', password: 'PASSWORD'"), ["1"])

    def restore_a_dump(self):
        names = [f"restored-{number}" for number in range(12)]
        seconds = int(self.cluster.nodes[0]("TIME")[0])
        lines = [{"type": "header", "format": 1, "time_ms": 1000 * seconds}]
        for name in names:
            lines += [{"type": "limiter", "name": name, "algo": "sliding_window", "limit": 9, "window_ms": DAY},
                      {"type": "key", "limiter": name, "key": "ann", "used": 4}]
        lines.append({"type": "end", "records": 2 * len(names)})
        url = f"redis://127.0.0.1:{self.cluster.nodes[-1].port}"
        subprocess.run([BUILD / "bin/hotkv-admin", "restore", "-", "--url", url], check=True, text=True,
                       input="".join(json.dumps(line) + "\n" for line in lines), stdout=subprocess.DEVNULL)
        self.assertEqual([self.cluster.owner(name).used(name, "ann") for name in names], [4] * 12)
        self.assertEqual(len({self.cluster.owner(name) for name in names}), 3)

    def move_a_slot(self):
        self.create("moving")
        self.cluster.owner("moving").fill("moving", 5000)
        ways = [self.cluster.move_key_by_key]
        if self.cluster.has_atomic_moves():
            ways.append(self.cluster.move_atomically)
        with Load(self.cluster.client, "moving") as load:
            for move in ways:
                load.await_more()
                source = self.cluster.owner("moving")
                target = next(node for node in self.cluster.primaries() if node is not source)
                move(source("CLUSTER KEYSLOT moving"), source, target)
                wait_until("the slot has moved", lambda: self.cluster.owner("moving") is target)
                load.await_more()
                wait_until("the source has let go", lambda: b"moving" not in source("RATELIMIT.LIST"))
        stats = target.fields("RATELIMIT.STATS moving")
        self.assertEqual([target.used("moving", "ann"), stats["total_allowed"], stats["unique_keys"]],
                         [load.acknowledged, 5000 + load.acknowledged, 5001])
        replica = self.cluster.replica_of(target)
        wait_until("the new replica has the limiter", lambda: b"moving" in replica("RATELIMIT.LIST"))
        await_copy(replica, target)
        self.cluster.await_one_map()
        replica("READONLY")
        self.assertEqual(replica.used("moving", "ann"), load.acknowledged)

    def move_the_rest(self):
        for subject in (ids, customers):
            source = self.cluster.owner(subject.NAMES[0])
            target = next(node for node in self.cluster.primaries() if node is not source)
            subject.leave(source)
            self.cluster.move_key_by_key(source("CLUSTER KEYSLOT", subject.NAMES[0]), source, target)
            subject.use(self, target)
            self.cluster.await_one_map()
        # Or the later steps' snapshots would differ.
        wait_until("the key that has only closed usage is swept",
                   lambda: target.fields("RATELIMIT.STATS", customers.QUOTA)["unique_keys"] == 1)

    def end_an_override_during_a_move(self):
        source = self.cluster.owner("ending")
        target = next(node for node in self.cluster.primaries() if node is not source)
        swept = next(name for name in range(1000) if self.cluster.owner(name) is target)
        source("RATELIMIT.DEFINE ending 10 36500d ALGO token_bucket")
        source("DEBUG SLOTMIGRATION PREVENT-PAUSE 1")
        self.cluster.move_atomically(source("CLUSTER KEYSLOT ending"), source, target)
        wait_until("the limiter has arrived", lambda: b"ending" in target("RATELIMIT.LIST"))
        # The pause keeps the source from tidying up, while the target has time for two sweeps.
        source.pipeline([("RATELIMIT.OVERRIDE", "ending", "ann", 10**15, "TTL", 100),
                         ("CLIENT", "PAUSE", 600_000, "WRITE")])
        target("RATELIMIT.DEFINE", swept, 1, 200)
        for _ in range(2):
            target("RATELIMIT.CHECK", swept, "ann")
            wait_until("the target has swept", lambda: target.fields("RATELIMIT.STATS", swept)["unique_keys"] == 0)
        source.pipeline([("CLIENT", "UNPAUSE"), ("RATELIMIT.CHECK", "ending", "ann", "COST", 3),
                         ("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 0)])
        wait_until("the slot has moved", lambda: self.cluster.owner("ending") is target)
        self.assertEqual(target.keys("ending"), {"ann": (3, 10)})
        self.cluster.await_one_map()

    def make_events_during_a_move(self):
        def keys_on(node):
            return [event["key"] for event in node.events("0", "TYPE", "threshold")[2]]

        # The second has the slot of the key that the events' updates name.
        for name in ("noisy", "{hotkv-events}noisy"):
            source = self.cluster.owner(name)
            target = next(node for node in self.cluster.primaries() if node is not source)
            own = next(f"own{number}" for number in range(1000) if self.cluster.owner(f"own{number}") is target)
            for node, limiter in ((source, name), (target, own)):
                node("RATELIMIT.DEFINE", limiter, 1, "36500d", "ALGO", "fixed_window", "NOTIFY", 100)
                node("RATELIMIT.CHECK", limiter, f"before {name}")
            kept = keys_on(target)
            source("DEBUG SLOTMIGRATION PREVENT-PAUSE 1")
            self.cluster.move_atomically(source("CLUSTER KEYSLOT", name), source, target)
            wait_until("the limiter has arrived", lambda: name.encode() in target("RATELIMIT.LIST"))
            source.fill(name, 50)
            source("DEBUG SLOTMIGRATION PREVENT-PAUSE 0")
            wait_until("the slot has moved", lambda: self.cluster.owner(name) is target)
            self.assertEqual(keys_on(source)[-1], "user:49")
            replica = self.cluster.replica_of(target)
            await_copy(replica, target)
            self.assertEqual([keys_on(target), keys_on(replica)], [kept, kept])
            self.cluster.await_one_map()

    def restart_from_rdb_and_aof(self):
        def snapshots():
            return [node.snapshot() for node in self.cluster.primaries()]

        before = snapshots()
        self.cluster.stop()
        self.cluster.start()
        self.assertEqual(snapshots(), before)

        for node in self.cluster.nodes:
            node("CONFIG SET appendonly yes")
        for node in self.cluster.nodes:
            wait_until("the AOF is on", lambda: node.info("aof_rewrite_in_progress") == "0"
                       and node.info("aof_rewrite_scheduled") == "0")
            node("CONFIG SET save", "")
        with Load(self.cluster.client, "a") as load:
            load.await_more()
        before = snapshots()
        self.cluster.stop()
        self.cluster.start("--appendonly", "yes")
        self.assertEqual(snapshots(), before)

    def kill_a_primary(self):
        self.create("failing")
        victim = self.cluster.owner("failing")
        heir = self.cluster.replica_of(victim)
        for node in self.cluster.nodes:
            node("CONFIG SET cluster-node-timeout 1500")
        with Load(lambda: self.cluster.client(through=heir), "failing") as load:
            load.await_more()
            heir("READONLY")
            wait_until("the replica has charges", lambda: b"failing" in heir("RATELIMIT.LIST")
                       and heir.used("failing", "ann") >= 200)
            replicated = heir.used("failing", "ann")
            os.kill(int(victim.info("process_id")), signal.SIGKILL)
            wait_until("the replica takes over", lambda: heir.info("role") == "master")
            after_takeover = load.acknowledged + 1
            load.await_more()
        used = heir.used("failing", "ann")
        self.assertEqual(heir.fields("RATELIMIT.STATS failing")["total_allowed"], used)
        self.assertGreaterEqual(used, replicated + load.acknowledged - after_takeover)
        # A check that got no answer may have been charged all the same.
        self.assertLessEqual(used, load.acknowledged + load.failures)
        print(f"Checks resumed after {load.longest_gap_s:.1f} s. "
              f"{max(0, load.acknowledged - used)} of {load.acknowledged} charges were forgotten.")


if __name__ == "__main__":
    unittest.main()
