"""Leaves plans, overrides with a TTL, bans, credits and closed periods on one server, and checks them on another."""

import json
import subprocess
import time

from servers import BUILD, DAY, wait_until

API, LOGIN, QUOTA, PAID = NAMES = ("{customers}api", "{customers}login", "{customers}quota", "{customers}paid")
PERIOD_MS = 700 * DAY
DEFINE_QUOTA = f"DEFINE {QUOTA} 10 {PERIOD_MS} ALGO fixed_window PLAN pro 50"

# Nothing that this leaves runs out within hours, but for the first bans.
COMMANDS = (f"DEFINE {API} 10 36500d ALGO token_bucket PLAN pro 100 PLAN staff unlimited", f"CHECK {API} acme COST 6",
            f"ASSIGN acme pro {API} {QUOTA}", f"CHECK {API} acme COST 54", f"ASSIGN left pro {API}",
            f"CHECK {API} left COST 3", f"ASSIGN left DEFAULT {API}", f"OVERRIDE {API} trial 500 TTL 1d",
            f"CHECK {API} trial COST 400", f"DEFINE {API} 10 36500d ALGO token_bucket PLAN pro 200",
            f"CHECK {QUOTA} acme COST 2", f"RESET {QUOTA} idle",
            f"DEFINE {LOGIN} 1 36500d BAN 1d", *[f"CHECK {LOGIN} lifted"] * 2, f"DEFINE {LOGIN} 1 36500d",
            f"DEFINE {LOGIN} 1 36500d BAN 1,1d,7d",
            *[f"CHECK {LOGIN} {key}" for key in ("again", "reset", "thief") * 2],
            f"DEFINE {PAID} 5 36500d ALGO fixed_window KEEP 1", f"GRANT {PAID} acme pack 20",
            f"GRANT {PAID} acme promo 3 UNTIL 2999-01-01", f"CHECK {PAID} acme COST 9",
            f"ANCHOR acme 2020-01-31 FRESH {PAID}", f"CHECK {PAID} acme COST 11", f"ADJUST {PAID} acme -2")


def last_period():
    """A dump from one period ago, which a test would otherwise have to wait for."""
    lines = [{"type": "header", "format": 2, "time_ms": int(1000 * time.time()) - PERIOD_MS},
             {"type": "limiter", "name": QUOTA, "algo": "fixed_window", "limit": 10, "window_ms": PERIOD_MS,
              "plans": "pro=50", "keep": 2},
             {"type": "key", "limiter": QUOTA, "key": "acme", "used": 7},
             {"type": "key", "limiter": QUOTA, "key": "idle", "used": 9},
             {"type": "closed_usage", "limiter": QUOTA, "key": "acme", "periods_ago": 1, "used": 4},
             {"type": "end", "records": 4}]
    return "".join(json.dumps(line) + "\n" for line in lines)


def restore_last_period(*target):
    subprocess.run([BUILD / "bin/hotkv-admin", "restore", "-", *target], input=last_period(), text=True, check=True,
                   stdout=subprocess.DEVNULL)


def leave(call):
    restore_last_period("--url", f"redis://127.0.0.1:{call.port}")
    send_commands(call)


def send_commands(call):
    for words in COMMANDS:
        call("RATELIMIT." + words)
    wait_until("the first bans have ended", lambda: not call.keys(LOGIN, "BANNED"))
    for words in (f"CHECK {LOGIN} thief", f"CHECK {LOGIN} reset", f"RESET {LOGIN} reset"):
        call("RATELIMIT." + words)


def expect_a_day(case, call, name, key, field):
    case.assertAlmostEqual(call.fields("RATELIMIT.INFO", name, key)[field], DAY, delta=DAY / 24)


def read(case, call):
    """It only reads, so it suits a replica."""
    read_as_released(case, call, closed_limit=10)
    periods = [call.fields("RATELIMIT.INFO", PAID, "acme", "PERIOD", ago) for ago in range(2)]
    case.assertEqual([(of["current"], of["paid"], of["credits"]) for of in periods], [(9, 4, 15), (9, 4, 15)])
    case.assertEqual(periods[0]["period_end_ms"], periods[0]["anchor_ms"] + 36500 * DAY)


def read_as_released(case, call, closed_limit):
    """What format 2 could hold. `closed_limit` is acme's in the periods before it got its plan."""
    case.assertEqual(call.keys(API), {"acme": (60, 200), "left": (3, 10), "trial": (400, 500)})
    case.assertEqual(call.fields("RATELIMIT.INFO", API)["plans"], [[b"pro", 200, 1]])
    expect_a_day(case, call, API, "trial", "override_ttl_ms")
    case.assertEqual(call.keys(LOGIN, "BANNED"), {"thief": (1, 1)})
    expect_a_day(case, call, LOGIN, "thief", "banned_ms")
    case.assertEqual([call.keys(QUOTA, "PERIOD", ago) for ago in range(3)],
                     [{"acme": (2, 50)}, {"acme": (7, closed_limit), "idle": (9, 10)}, {"acme": (4, closed_limit)}])


def use(case, call):
    read(case, call)
    for words in (f"ANCHOR acme 2020-01-31 FRESH {PAID}", f"GRANT {PAID} acme promo 3", f"ADJUST {PAID} acme -1"):
        call("RATELIMIT." + words)
    case.assertEqual(call.fields("RATELIMIT.INFO", PAID, "acme")["grants"], [[b"pack", 20, 16, None]])
    with case.refused("plan is in use 'pro'"):
        call(f"RATELIMIT.DEFINE {API} 10 36500d ALGO token_bucket")
    with case.refused("closed periods have keys"):
        call("RATELIMIT." + DEFINE_QUOTA)
    call(f"RATELIMIT.CHECK {LOGIN} again")
    expect_a_day(case, call, LOGIN, "again", "banned_ms")
    call(f"RATELIMIT.ASSIGN acme DEFAULT {API}")
    case.assertEqual(call.keys(API, "MATCH", "ac*"), {"acme": (60, 10)})
