"""RATELIMIT.THROTTLE and RATELIMIT.HITS in the module."""

import unittest

from servers import Case

THROTTLE = "RATELIMIT.THROTTLE {t}cl.throttle ann 9 1 86400"
HITS = "RATELIMIT.HITS ALWAYS 2 {t}a ann %d DEFAULT {t}b ann %d 5"


class DropIns(Case):
    def leave_usage(self, call):
        self.assertEqual(call(THROTTLE, 7), [0, 10, 3, -1, 7 * 86400])
        call(THROTTLE, -1)
        for name in ("{t}a", "{t}b"):
            call("RATELIMIT.DEFINE", name, 10, "36500d", "ALGO", "fixed_window")
        allowed, first, second = call(HITS % (3, 6))
        self.assertEqual([allowed, first[:3], second[:3]], [0, [1, 7, 10], [0, 0, 5]])

    def expect_usage(self, call):
        self.assertEqual(call(THROTTLE)[:4], [0, 10, 3, -1])
        self.assertEqual([call.used("{t}a", "ann"), call.used("{t}b", "ann")], [3, 5])

    def test_a_replica_takes_over(self):
        primary = self.server().start()
        replica = self.follow(primary, clock_shift_s=86400 * 30)
        self.leave_usage(primary.call)
        self.catch_up(replica, primary)
        replica.call("REPLICAOF NO ONE")
        self.expect_usage(replica.call)

    def test_a_restart_keeps_them(self):
        for flags, saving in (((), "SAVE"), (("--appendonly", "yes"), "PING")):
            node = self.server(*flags).start()
            self.leave_usage(node.call)
            node.call(saving)
            self.expect_usage(node.restart().call)

    def test_routing_and_the_name_that_stays_free(self):
        call = self.server().start().call
        self.assertEqual(call("COMMAND GETKEYS " + HITS % (1, 1)), [b"{t}a", b"{t}b"])
        with self.refused("unknown command"):
            call("CL.THROTTLE ann 1 1 1")


if __name__ == "__main__":
    unittest.main()
