"""Commands that travel to a server together keep their order, their own errors and their own right to be sent again."""

import unittest

import redis
from daemons import DaemonCase, cluster_of, limiter
from servers import Client, text_of, wait_until


def send(client, *lines):
    connection = client.redis.connection
    connection.send_packed_command([b"".join(connection.pack_commands([line.split() for line in lines]))])


def receive(client, count):
    """An error comes as its text."""
    replies = []
    for _ in range(count):
        try:
            replies.append(client.redis.connection.read_response())
        except redis.ResponseError as error:
            replies.append(text_of(error))
    return replies


def exchange(client, *lines):
    send(client, *lines)
    return receive(client, len(lines))


class Batches(DaemonCase):
    def setUp(self):
        self.node = self.server().start()

    def start(self, more="", **settings):
        return self.daemon(cluster_of(self.node, **settings) + limiter("api", 5) + limiter("web", 5) + more).start()

    def calls(self, server, command):
        return int(server.call.info("cmdstat_ratelimit." + command).split(",")[0].removeprefix("calls="))

    def pause_writes_during(self, act):
        self.node.call("CLIENT PAUSE 120000 WRITE")
        act()
        wait_until("the server has it", lambda: self.node.call.info("blocked_clients") != "0")

    def test_many_checks_are_few_commands_and_few_effects(self):
        replica, daemon = self.follow(self.node), self.start()
        replies = exchange(daemon.call, *(f"RATELIMIT.CHECK {name} k{number % 100}"
                                          for number in range(1000) for name in ("api", "web")))
        self.assertEqual([(reply[0], reply[4]) for reply in replies],
                         [(int(number < 500), min(number // 100, 5)) for number in range(1000) for _ in range(2)])
        self.catch_up(replica, self.node)
        batches = self.calls(self.node, "front.batch")
        self.assertIn(batches, range(8, 100))
        self.assertLess(self.calls(replica, "apply"), batches + 20)
        self.assertEqual(replica.call.snapshot(), self.node.call.snapshot())
        self.assertEqual(replica.call.keys("{hotkv}api"), {f"k{number}": (5, 5) for number in range(100)})

    def test_a_mixed_pipeline_gets_the_replies_of_one_machine(self):
        lines = ["RATELIMIT." + line for line in (
            "CHECK api ann", "CHECK web ann COST 2", "CHECK api ann ID x", "CHECK api ann", "CHECK api ann ID x",
            "PEEK api ann", "CHECK nothing ann", "CHECK api ann COST -1", "ADJUST api ann -2", "CHECK api",
            "CHECKALL 2 web ann 1 api ann 1", "CHECK api ann", "CHECK web ann", "HOLD h 1h 1 api bo 4",
            "CHECK api bo", "SETTLE h 1 api bo 1", "CHECK api bo", "THROTTLE api ann 1 1 1", "RESET api ann",
            "CHECK api ann")] + ["CL.THROTTLE ann 5 1 1000"] * 2

        def timeless(reply):
            """Long decisions have times in them."""
            return [part[:2] if type(part) is list else part for part in reply[:5]] if type(reply) is list else reply

        local = self.daemon(limiter("api", 5) + limiter("web", 5)).start()
        expected = list(map(timeless, exchange(local.call, *lines)))
        for count in (1, 3):
            daemon = self.start(partitions=count, prefix=f"{{of{count}}}")
            self.assertEqual(list(map(timeless, exchange(daemon.call, *lines))), expected)

    def test_what_a_server_says_of_one_limiter_spares_the_others(self):
        self.node.call("SET {hotkv}text 1")
        daemon = self.start()
        self.node.call("ACL SETUSER default resetkeys ~{hotkv}api ~{hotkv}text")
        replies = exchange(daemon.call, *(f"RATELIMIT.CHECK {name} ann" for name in ("api", "web", "text") * 2))
        self.assertEqual([reply[1] for reply in replies[0::3]], [4, 3])
        self.assertEqual(["permissions" in reply for reply in replies[1::3]], [True, True])
        self.assertEqual([reply.split()[0] for reply in replies[2::3]], ["WRONGTYPE"] * 2)

    def test_a_server_that_takes_no_writes_still_answers_reads(self):
        daemon = self.start()
        self.node.call("CONFIG SET min-replicas-to-write 1")
        first, peek, last = exchange(daemon.call, *(f"RATELIMIT.{verb} api ann" for verb in ("CHECK", "PEEK", "CHECK")))
        self.assertEqual(("NOREPLICAS" in first, peek, "NOREPLICAS" in last), (True, [1, 5, 0, 5, 0], True))

    def test_only_what_has_an_id_is_sent_again(self):
        daemon = self.start()
        lines = ["RATELIMIT.CHECK api " + rest for rest in ("ann", "ann ID x", "ann ID y", "ID", "ann ID z")]
        self.pause_writes_during(lambda: send(daemon.call, *lines))
        self.node.call("CLIENT KILL TYPE normal")
        self.node.call("CLIENT UNPAUSE")
        self.assertEqual(["may have been applied" in reply or reply[1] for reply in receive(daemon.call, len(lines))],
                         [True, 4, 3, True, 2])
        self.assertEqual([daemon.call.used("api", key) for key in ("ann", "ID")], [3, 0])

    def test_each_check_of_a_lost_batch_counts_as_failed(self):
        daemon = self.start()
        self.pause_writes_during(lambda: send(daemon.call, *["RATELIMIT.CHECK api ann"] * 20))
        self.node.call("CLIENT KILL TYPE normal")
        self.node.call("CLIENT UNPAUSE")
        self.assertEqual({reply.partition(":")[0] for reply in receive(daemon.call, 20)},
                         {"CLUSTERDOWN the command may have been applied"})
        wait_until("they are counted", lambda: daemon.metric("hotkv_cluster_failed_commands_total") >= 20)

    def test_the_module_runs_nothing_of_a_batch_that_is_not_sound(self):
        for name in ("api", "web"):
            self.node.call("RATELIMIT.DEFINE", name, 1000, "1d")

        def batch(*lines):
            commands = [f"ratelimit.{line}".split() for line in ("check api ann", *lines)]
            return b"".join(self.node.call.redis.connection.pack_commands(commands))

        for unsound in (batch("check web ann"), batch("checkall 2 api ann 1 web ann 1"), batch("drop api"),
                        batch("override api ann 9"), batch("check api"), batch("front.batch api x"), batch()[:-3],
                        batch(*["check api ann"] * 256)):
            with self.refused("invalid message"):
                self.node.call("RATELIMIT.FRONT.BATCH api", unsound)
        self.assertEqual(self.node.call("RATELIMIT.FRONT.BATCH api", batch("reset api bo")),
                         b"*5\r\n:1\r\n:999\r\n:0\r\n:1000\r\n:0\r\n+OK\r\n")

    def test_what_has_run_is_answered_although_a_reload_has_lowered_the_role(self):
        def user(role):
            return f"[[user]]\nname = 'ann'\npassword_file = '{password}'\nrole = '{role}'\n"

        password = self.folder() / "password"
        password.write_text("a-long-enough-secret")
        config = cluster_of(self.node) + limiter("api", 5)
        daemon = self.daemon(config + user("admin")).launch()
        daemon.await_log(" is ready on ")
        client = Client(daemon.port, username="ann", password=password.read_text())
        for lines, replies in ((["MULTI", "RATELIMIT.CHECK api ann", "EXEC"], [b"OK", b"QUEUED", [[1, 4, 0, 5, 0]]]),
                               (["RATELIMIT.OVERRIDE api ann 9"], [b"OK"])):
            daemon.reload(config + user("admin"))
            self.pause_writes_during(lambda: send(client, *lines))
            daemon.reload(config + user("read"))
            self.node.call("CLIENT UNPAUSE")
            self.assertEqual(receive(client, len(lines)), replies)
            self.assertIn("no permissions", exchange(client, "RATELIMIT.CHECK api ann")[0])
        self.assertEqual(client("RATELIMIT.PEEK api ann"), [1, 8, 0, 9, 1])


if __name__ == "__main__":
    unittest.main()
