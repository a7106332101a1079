"""How long a restore, a copy and an import of a million keys take, and whether they stall anyone."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from customers import MILLION
from servers import BIN, QUIET, REDIS, Server, configured, running
from tables import head, row

POLICY = "1000 month ALGO fixed_window PLAN pro 50000"


@contextmanager
def set_up(kind: str) -> Iterator[tuple[Server, Server]]:
    """The daemon, and the process that holds the keys."""
    if kind != "Cluster":
        cold = "[storage]\nmax_disk = '10GiB'\n[ratelimit]\nmax_memory = '16MiB'\n" if kind == "Cold keys" else ""
        with configured(config=QUIET + cold) as (daemon, _):
            yield daemon, daemon
        return
    with running([REDIS, "--save", "", "--loadmodule", str(BIN.parent / "lib/hotkv-module.so")]) as server:
        with configured(config=f"{QUIET}[cluster]\nurl = 'redis://127.0.0.1:{server.port}'\npartitions = 4\n") as front:
            yield front[0], server


def write_inputs(folder: Path) -> None:
    with open(folder / "dump", "w") as dump, open(folder / "table", "w") as table:
        dump.write(json.dumps({"type": "header", "format": 3, "time_ms": int(1000 * time.time())}) + "\n")
        dump.write('{"type":"limiter","name":"api","algo":"fixed_window","limit":1000,"calendar":"month",'
                   '"plans":"pro=50000"}\n')
        table.write("key,plan,anchor\n")
        for key in range(MILLION):
            dump.write(f'{{"type":"key","limiter":"api","key":"user:{key:010}","used":{1 + key % 999}}}\n')
            table.write(f"user:{key:010},pro,2020-01-{1 + key % 28:02}\n")
        dump.write(json.dumps({"type": "end", "records": MILLION + 1}) + "\n")


def measure(daemon: Server, holder: Server, words: list[str]) -> list[str]:
    def run() -> tuple[float, float, int]:
        began = time.monotonic()
        tool = subprocess.Popen([BIN / "hotkv-admin", *words, "--url", f"redis://127.0.0.1:{daemon.port}"],
                                stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(tool.pid, 0)
        if status != 0:
            raise RuntimeError(f"{words[0]} has failed")
        return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss

    longest_ms, peak_bytes = 0.0, 0
    with ThreadPoolExecutor() as pool:
        job = pool.submit(run)
        while not job.done():
            checks = daemon.load("RATELIMIT.CHECK", "other", "k", clients=1, seconds=0.5)
            longest_ms = max(longest_ms, checks.longest_ms)
            peak_bytes = max(peak_bytes, holder.resident_bytes())
    seconds, cpu_seconds, peak_kib = job.result()
    return [f"{seconds:.1f}", f"{cpu_seconds:.1f}", f"{peak_kib >> 10}", f"{peak_bytes >> 20}", f"{longest_ms:.0f}"]


def loading() -> None:
    head("1M keys", "Job", "Wall s", "Tool's CPU s", "Tool's peak MiB",
         "Daemon's or server's peak MiB", "Longest wait, ms")
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        jobs = {"`restore --limiter`": ["restore", f"{folder}/dump", "--limiter", "api"],
                "`copy`": ["copy", "api", "new"],
                "`import` of plans and anchors": ["import", f"{folder}/table", "--limiter", "api"]}
        for kind in ("One machine", "Cold keys", "Cluster"):
            with set_up(kind) as (daemon, holder):
                daemon.call("RATELIMIT.DEFINE", "other", 10**15, "1d", "ALGO", "token_bucket")
                daemon.call("RATELIMIT.DEFINE", "new", *POLICY.split())
                for job, words in jobs.items():
                    row(kind, job, *measure(daemon, holder, words))
