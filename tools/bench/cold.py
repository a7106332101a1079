"""A hundred million keys in a gibibyte, and what a quiet daemon writes to its disk."""

import os
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scale import MIB, MILLION, fill
from servers import BIN, DAY, QUIET, Server, configured, hotkvd

KEYS = int(os.environ.get("HOTKV_COLD_KEYS", 100 * MILLION))
HOT_KEYS = MILLION
# A charge takes 36 days to come back, so no key runs out, and none is denied.
POLICY = ["RATELIMIT.CREATE", "api", 1000, 36_500 * DAY, "ALGO", "token_bucket"]


def figure_of(server: Server, file: str, name: str) -> int:
    return int(Path(f"/proc/{server.process.pid}/{file}").read_text().partition(f"\n{name}:")[2].split()[0])


def hot_rate(server: Server) -> float:
    for _ in range(2):
        fill(server, HOT_KEYS)
    return server.load(depth=64, keys=HOT_KEYS, seconds=10).per_second


def race_random_keys(server: Server, how: str) -> None:
    with ThreadPoolExecutor() as pool:
        reads, wait_us = server.info("cold_reads"), server.info("cold_read_mean_us")
        cold = pool.submit(lambda: server.load(clients=8, depth=64, keys=KEYS, seconds=60))
        # One request at a time and without a pause, it would take a core from the others.
        waits, unsaved = [], []
        with socket.create_connection(("127.0.0.1", server.port)) as hot:
            hot.sendall(b"RATELIMIT.CHECK api hot COST 1\r\n")
            hot.recv(1024)
            while not cold.done():
                began = time.monotonic()
                hot.sendall(b"RATELIMIT.PEEK api hot\r\n")
                hot.recv(1024)
                waits.append(1000 * (time.monotonic() - began))
                time.sleep(0.002)
                if len(waits) % 200 == 0:
                    unsaved.append(server.info("store_oldest_unsaved_ms"))
        result = cold.result()
    total = server.info("cold_reads")
    mean_us = (server.info("cold_read_mean_us") * total - wait_us * reads) / (total - reads)
    print(f"Random keys, {how}: {result.per_second:,.0f}/s with {result.cpu_ns / 1000:.1f} us of CPU each, and a read "
          f"of {mean_us / 1000:.1f} ms. A hot client's longest wait: {max(waits):.0f} ms. Oldest unsaved change: "
          f"{max(unsaved)} ms. Peak resident: {figure_of(server, 'status', 'VmHWM') / 1024:.0f} MiB", flush=True)


def cold() -> None:
    with configured() as (server, _):
        server.call(*POLICY)
        server.check = ["RATELIMIT.CHECK", "api", "user:@"]
        in_memory = hot_rate(server)
    with configured("--max-memory", "256MiB", "--max-disk", "20GiB") as (server, config):
        server.call(*POLICY)
        server.check = ["RATELIMIT.CHECK", "api", "user:@"]
        new = server.load(clients=8, depth=50, keys=KEYS, once=True, seconds=3000)
        print(f"{server.info('tracked_keys'):,} new keys: {new.per_second:,.0f}/s with {new.cpu_ns / 1000:.1f} us of "
              f"CPU each. Peak resident: {figure_of(server, 'status', 'VmHWM') / 1024:.0f} MiB. Disk: "
              f"{server.disk_bytes() / MIB:,.0f} MiB, or {server.disk_bytes() / KEYS:.1f} bytes a key", flush=True)
        rate = hot_rate(server)
        print(f"A hot set: {rate:,.0f}/s, which is {rate / in_memory:.0%} of the rate without cold keys", flush=True)
        race_random_keys(server, "through the page cache")
        print(f"Disk after that: {server.disk_bytes() / KEYS:.1f} bytes a key")
        server.stop()
        config.write_text(QUIET + "[storage]\ndirect_reads = true\n")
        print(f"Start after a kill: {server.start():.1f} s", flush=True)
        race_random_keys(server, "with direct reads")
        new = server.load("RATELIMIT.CHECK", "api", "more:@", clients=8, depth=50, keys=KEYS, once=True, seconds=30)
        print(f"New keys with direct reads: {new.per_second:,.0f}/s")


def wear() -> None:
    """Counts the bytes that the daemon hands to the kernel for the disk, so $TMPDIR has to be on one."""
    rate, seconds = 100, 120
    for keys in (100_000, 10 * MILLION):
        with hotkvd("sliding_window", window_ms=30 * DAY) as server:
            fill(server, keys)
            before = figure_of(server, "io", "write_bytes")
            if before == 0:
                raise RuntimeError(f"{tempfile.gettempdir()} is not on a disk")
            # The fold of all those new keys is no part of a quiet day.
            subprocess.run([BIN / "hotkv-admin", "compact", "-d", server.folder / "hotkv-data"], check=True,
                           capture_output=True)
            time.sleep(5)
            before = figure_of(server, "io", "write_bytes")
            journal, folds = server.info("store_journalled_bytes"), server.info("store_folds")
            with socket.create_connection(("127.0.0.1", server.port)) as client:
                began = time.monotonic()
                for number in range(rate * seconds):
                    time.sleep(max(0, began + number / rate - time.monotonic()))
                    client.sendall(f"RATELIMIT.CHECK api user:{number * 7919 % keys:010}\r\n".encode())
                    client.recv(1024)
            per_day = DAY / 1000 / seconds / 1e9
            written = (figure_of(server, "io", "write_bytes") - before) * per_day
            journalled = (server.info("store_journalled_bytes") - journal) * per_day
            # A fold comes when the journal is a quarter of the pages. It writes them to the log, and then to a table.
            print(f"{keys:,} keys at {rate} checks a second: {written:.1f} GB a day with "
                  f"{server.info('store_folds') - folds} folds. Its {journalled:.2f} GB of journal bring "
                  f"{8 * journalled:.1f} GB of folds", flush=True)
