"""Leaves receipts, holds and a paced turn on one server, and checks them on whichever has taken them over."""

from servers import DAY

API, STREAMS, PACED = NAMES = ("{ids}api", "{ids}streams", "{ids}paced")

# Each may be sent any number of times.
REPEATABLE = (f"CHECK {API} ann COST 7 ID charge", f"ADJUST {API} ann -2 ID refund",
              f"SETTLE done 2 {API} ann 4 {STREAMS} ann 0", f"HOLD job 1d 2 {API} ann 30 {STREAMS} ann 1")
TURN = f"CHECK {PACED} ann ID turn MAXWAIT 2d"
# Nothing that this leaves runs out within hours.
COMMANDS = (f"DEFINE {API} 100 30d REMEMBER 1d", f"DEFINE {STREAMS} 2 1d ALGO concurrency",
            f"DEFINE {PACED} 1 1d ALGO token_bucket REMEMBER 1d", f"HOLD done 1d 2 {API} ann 9 {STREAMS} ann 1",
            f"HOLD job 1h 1 {API} ann 50", *REPEATABLE, f"HOLD reset 1d 1 {API} bo 5", f"RESET {API} bo",
            f"CHECK {PACED} ann", TURN)


def leave(call):
    for words in COMMANDS:
        call("RATELIMIT." + words)


def read(case, call):
    """It only reads, so it suits a replica."""
    keys = [call.fields("RATELIMIT.INFO", name, key) for name, key in ((API, "ann"), (API, "bo"), (STREAMS, "ann"))]
    case.assertEqual([(key["held"], key["holds"]) for key in keys], [(30, 1), (0, 0), (1, 1)])
    case.assertEqual([call.used(name, "ann") for name in NAMES], [39, 1, 2])
    totals = call.fields("RATELIMIT.INFO", API)
    case.assertEqual([totals[f"total_{name}"] for name in ("allowed", "charged", "refunded")], [71, 0, 27])


def use(case, call):
    read(case, call)
    for words in REPEATABLE:
        call("RATELIMIT." + words)
    allowed, _, wait_ms, _, _ = call("RATELIMIT." + TURN)
    case.assertEqual(allowed, 1)
    case.assertAlmostEqual(wait_ms, DAY, delta=DAY / 24)
    with case.refused("id was already used"):
        call(f"RATELIMIT.CHECK {API} ann COST 8 ID charge")
    with case.refused("id belongs to a hold"):
        call(f"RATELIMIT.CHECK {API} ann ID job")
    case.assertEqual(call(f"RATELIMIT.HOLD other 1h 1 {STREAMS} ann 2")[0], 0)
    read(case, call)

    call(f"RATELIMIT.SETTLE job 2 {API} ann 10 {STREAMS} ann 0")
    case.assertEqual([call.used(API, "ann"), call.used(STREAMS, "ann")], [19, 0])
