"""What short races miss: long runs, ten million keys, and one huge key."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from servers import BIN, DAY, QUIET, Result, Server, configured, hotkvd

ALGOS = ("token_bucket", "sliding_window")
MILLION = 1_000_000
MIB = 1 << 20


def fill(server: Server, keys: int) -> Result:
    return server.load(clients=1, depth=50, keys=keys, once=True, seconds=300)


def longest_wait_ms(server: Server, *command: object, keys_left: int = 0) -> float:
    """The longest that a PING waits, from before the command until its keys have gone."""
    def ping() -> float:
        return server.load("PING", clients=1, seconds=3).longest_ms

    with ThreadPoolExecutor() as pool:
        pinging = pool.submit(ping)
        time.sleep(0.3)
        server.call(*command)
        longest = pinging.result()
    while server.info("tracked_keys") > keys_left:
        longest = max(longest, ping())
    return longest


def endurance() -> None:
    for algo in ALGOS:
        with hotkvd(algo) as server, ThreadPoolExecutor() as pool:
            short = server.load(depth=64)
            loading = pool.submit(lambda: server.load(depth=64, seconds=300))
            samples = []
            while not loading.done():
                samples.append((server.info("store_journal_bytes") / MIB, server.info("store_backlog_bytes") / MIB,
                                server.disk_bytes() / MIB, server.resident_bytes() / MIB,
                                server.info("store_oldest_unsaved_ms")))
                time.sleep(1)
            rate = loading.result().per_second
            journal, backlog, disk, resident, unsaved = (max(column) for column in zip(*samples))
            print(f"{algo}, 5 minutes: {rate:,.0f}/s, {rate / short.per_second:.0%} of its first 2 s, with "
                  f"{server.info('store_folds')} folds and {server.info('store_backlog_overflows')} overflows. Peaks: "
                  f"journal {journal:.0f} MiB, backlog {backlog:.0f} MiB, disk {disk:.0f} MiB, resident "
                  f"{resident:.0f} MiB, oldest unsaved change {unsaved:.0f} ms (over 100 ms in "
                  f"{sum(sample[-1] > 100 for sample in samples)} of {len(samples)} samples)")


def growth() -> None:
    for algo in ALGOS:
        with hotkvd(algo, window_ms=DAY) as server:
            small = fill(server, MILLION)
        with hotkvd(algo, window_ms=DAY) as server:
            large = fill(server, 10 * MILLION)
            print(f"{algo}, growing to 10M keys: {large.per_second / small.per_second:.0%} of the rate to 1M, "
                  f"longest wait {large.longest_ms:.1f} ms")
            time.sleep(15)
            before = server.cpu_seconds()
            time.sleep(20)
            print(f"  idle: {(server.cpu_seconds() - before) / 20:.2%} of a core")
            wait = longest_wait_ms(server, "RATELIMIT.DEFINE", "api", 50, DAY, "ALGO", algo, keys_left=10 * MILLION)
            print(f"  DEFINE: longest wait {wait:.1f} ms")
        for what, command in (("DROP", "RATELIMIT.DROP api"), ("expiry", f"RATELIMIT.DEFINE api 100 1 ALGO {algo}")):
            with hotkvd(algo, window_ms=DAY) as server:
                fill(server, 10 * MILLION)
                wait = longest_wait_ms(server, *command.split())
                time.sleep(15)
                print(f"  {what} of all: longest wait {wait:.1f} ms; {server.resident_bytes() / MIB:.0f} MiB resident "
                      "15 s later")


def startup() -> None:
    for algo in ALGOS:
        for keys in (MILLION, 10 * MILLION):
            with hotkvd(algo, window_ms=DAY) as server, ThreadPoolExecutor() as pool:
                fill(server, keys)
                server.stop(signal.SIGTERM)
                clean = server.start()
                # The worst moment is late in a fold: the journal is at its longest, and the new pages do not count yet.
                loading = pool.submit(lambda: server.load(depth=64, keys=keys, seconds=300))
                folds, longest = server.info("store_folds"), 0
                while server.info("store_folds") == folds:
                    longest = max(longest, server.info("store_journal_bytes"))
                while server.info("store_journal_bytes") < 0.97 * longest and server.info("store_folds") < folds + 5:
                    pass
                journal = server.info("store_journal_bytes")
                server.stop()
                loading.exception()
                print(f"{algo}, {keys:,} keys: starts in {clean:.1f} s, and in {server.start():.1f} s after a kill "
                      f"with {journal / MIB:.0f} MiB of journal")


def one_key() -> None:
    with hotkvd("sliding_window", limit=1_000_000_000, window_ms=DAY) as server:
        for _ in range(3):
            before = server.info("store_journalled_bytes")
            run = server.load(depth=64, keys=1, seconds=15)
            journalled = server.info("store_journalled_bytes") - before
            print(f"one key, 15 s more: {run.cpu_ns:.0f} ns of CPU and {journalled / run.requests:.1f} journal bytes "
                  f"per check; the limiter holds {server.info('used_memory_dataset'):,} bytes")


def soak() -> None:
    """Half an hour of keys that come and go, with drops, reloads and dumps."""
    config = "[[limiter]]\nname = 'declared'\nwindow = 30000\nalgo = 'token_bucket'\nlimit = {}\n"
    with configured() as (server, config_file):
        print("| Minutes | Most keys | Resident MiB | Descriptors | Disk MiB |\n|---|--:|--:|--:|--:|")
        server.call("RATELIMIT.CREATE", "passing", 5, DAY)
        # A PING that came too soon has got LOADING.
        errors_before = server.info("total_error_replies")
        began, turn = time.monotonic(), 0
        for span in range(6):
            samples = []
            while time.monotonic() - began < 300 * (span + 1):
                if turn % 20 == 0:
                    server.call(lines=f"RATELIMIT.DROP passing\nRATELIMIT.CREATE passing 5 {DAY}\n"
                                      "RATELIMIT.DEFINE window 3 30000\nRATELIMIT.OVERRIDE passing gold 9\n")
                    config_file.write_text(QUIET + config.format(3 + turn % 7))
                    server.process.send_signal(signal.SIGHUP)
                    subprocess.run([BIN / "hotkv-admin", "dump", "--data-dir", server.folder / "hotkv-data"],
                                   stdout=subprocess.DEVNULL, check=True)
                for name in ("passing", "window", "declared"):
                    server.load("RATELIMIT.CHECK", name, f"{turn}{'-' * (turn % 40)}@", clients=20, depth=50,
                                keys=10_000, once=True)
                    server.load("RATELIMIT.CHECK", name, "regular@", clients=5, depth=50, keys=2_000, once=True)
                samples.append((server.info("tracked_keys"), server.resident_bytes() // MIB,
                                len(os.listdir(f"/proc/{server.process.pid}/fd")), server.disk_bytes() // MIB))
                turn += 1
                time.sleep(max(0.0, began + 1.5 * turn - time.monotonic()))
            peaks = " | ".join(f"{max(column):,}" for column in zip(*samples))
            print(f"| {5 * span} to {5 * span + 5} | {peaks} |", flush=True)
        print(f"\n{server.info('total_commands_processed'):,} commands, {server.info('config_reloads')} reloads, "
              f"{server.info('store_folds')} folds, {server.info('total_error_replies') - errors_before} errors")
