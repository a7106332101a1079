"""The RDB, the AOF and RESTORE."""

import shutil
import time
import unittest
from pathlib import Path

import redis

import customers
import ids
from rdb import payload_of
from servers import DAY, Case, wait_until

SAMPLES = Path(__file__).parent / "samples"


class Storage(Case):
    def filled(self, *flags):
        node = self.server(*flags).start()
        node.call.make_every_change()
        node.call.fill("token_bucket", 7000)
        node.call.pipeline([("RATELIMIT.OVERRIDE", "leaky_bucket", f"{n:0100}", n) for n in range(900)])
        return node

    def test_restart_from_rdb(self):
        node = self.filled()
        before = node.call.snapshot()
        node.call("SAVE")
        self.assertEqual(node.restart().call.snapshot(), before)

    def test_restart_from_aof_and_from_its_rewrite(self):
        for preamble in ("yes", "no"):
            with self.subTest(preamble=preamble):
                node = self.filled("--appendonly", "yes", "--aof-use-rdb-preamble", preamble)
                before = node.call.snapshot()
                self.assertEqual(node.restart().call.snapshot(), before)
                log = b"".join(path.read_bytes() for path in node.folder.glob("appendonlydir/*.aof"))
                self.assertIn(b"RATELIMIT.APPLY", log)
                self.assertNotIn(b"RATELIMIT.CHECK", log)

                node.call("BGREWRITEAOF")
                wait_until("it is rewritten", lambda: node.call.info("aof_rewrite_in_progress") == "0")
                self.assertEqual(node.call.info("aof_last_bgrewrite_status"), "ok")
                node.call("RATELIMIT.CHECK sliding_window ann")
                before = node.call.snapshot()
                self.assertEqual(node.restart().call.snapshot(), before)

    def test_downtime_counts_by_the_wall_clock_and_never_below_zero(self):
        for flags in ((), ("--appendonly", "yes")):
            for shift_days, used in ((10, 90), (-10, 100)):
                with self.subTest(flags=flags, shift_days=shift_days):
                    node = self.server(*flags).start()
                    node.call("RATELIMIT.CREATE api 100", 100 * DAY, "ALGO", "token_bucket")
                    node.call("RATELIMIT.CHECK api ann COST 100")
                    node.call("SAVE")
                    node.clock_shift_s = shift_days * 86400
                    self.assertEqual(node.restart().call.used("api", "ann"), used)

    def load_samples(self, name, now_s, check_the_rest=None):
        """Each has what make_every_change leaves. `now_s` sets the clock back, so that little or no downtime counts."""
        fresh = self.server().start().call
        fresh.make_every_change()
        for sample, place, flags in ((name + ".rdb", "dump.rdb", ()),
                                     (name + ".aof", "appendonly.aof", ("--appendonly", "yes"))):
            with self.subTest(sample):
                node = self.server(*flags, clock_shift_s=now_s - int(time.time()))
                shutil.copy(SAMPLES / sample, node.folder / place)
                call = node.start().call
                if check_the_rest:
                    ids.use(self, call)
                    check_the_rest(call)
                    call("DEL", *ids.NAMES, *customers.NAMES)
                self.assertEqual(call.snapshot(), fresh.snapshot())

    def test_the_samples_of_format_1_load(self):
        self.load_samples("format-1", 1_700_000_000)

    def test_the_samples_of_format_2_load(self):
        # Periods that were closed in this format have the limit that the key has at the upgrade.
        self.load_samples("format-2", 1_700_000_000,
                          lambda call: customers.read_as_released(self, call, closed_limit=50))

    def test_the_samples_of_format_3_load(self):
        def check(call):
            self.assertIn("thief", [event["key"] for event in call.events("0", "TYPE", "ban")[2]])
            customers.use(self, call)

        # This format takes a clock that is far behind for a correction, which would reopen the closed period.
        self.load_samples("format-3", 1_799_060_400, check)

    def test_a_newer_value_is_refused(self):
        node = self.server().start()
        node.call("RATELIMIT.CREATE api 3", DAY)
        value = bytearray(node.call("DUMP api")[:-10])
        value[9] += 1  # The format is at the end of the type's id.
        with self.refused("Bad data format"):
            node.call("RESTORE later 0", payload_of(bytes(value)))
        self.assertIn("cannot load limiter 'later': it has format 4, and this module reads up to format 3", node.log())

    def test_an_aof_with_a_newer_or_damaged_effect_stops_the_start(self):
        for effect, cause in ((b"\4\0\0\0", "it has format 4"), (b"\1\0\0\0\1\1\0", "the data is damaged")):
            node = self.server("--appendonly", "yes")
            command = redis.Connection().pack_command("RATELIMIT.APPLY", "api", effect)
            (node.folder / "appendonly.aof").write_bytes(b"".join(command))
            node.launch()
            self.assertEqual(node.process.poll(), 1)
            self.assertIn(f"the AOF is refused: cannot apply a change to limiter 'api': {cause}", node.log())

    def test_a_damaged_payload_is_refused_or_harmless(self):
        node = self.server("--rdbcompression", "no").start()
        call = node.call
        call.make_every_change()
        for name in ("sliding_window", "token_bucket", "fixed_window"):
            value = call("DUMP", name)[:-10]
            # The engine reads the first ten bytes, and the last one.
            for size in range(10, len(value) - 1):
                with self.refused("Bad data format"):
                    call("RESTORE copy 0", payload_of(value[:size]))
            refusals = 0
            for at in range(10, len(value) - 3):
                for flip in (0x01, 0x40, 0x80):
                    try:
                        call("RESTORE copy 0", payload_of(value[:at] + bytes([value[at] ^ flip]) + value[at + 1:]))
                    except redis.ResponseError as error:
                        self.assertEqual(str(error), "Bad data format")
                        refusals += 1
                        continue
                    # Whatever is taken must run, and must be saved in a form that loads.
                    call.pipeline([("RATELIMIT.CHECK", "copy", key) for key in ("ann", "gold", "plain")])
                    call("RESTORE copy 0", call("DUMP copy"), "REPLACE")
                    call("DEL copy")
            self.assertGreater(refusals, 100)
        self.assertNotIn(b"copy", call("RATELIMIT.LIST"))
        self.assertIn("cannot load limiter 'copy': the data is damaged: bad page of keys", node.log())


if __name__ == "__main__":
    unittest.main()
