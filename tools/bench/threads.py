"""What bounds the daemon on a machine with many cores: the time that a check spends in the serial part."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from drop_ins import write_envoy_files
from servers import HERE, QUIET, REDIS, Server, configured, free_port, running
from tables import head, row

SECONDS = 2
RUNS = 3
POLICY = "[[limiter]]\nname = 'api'\nlimit = 1000000000\nwindow = '1m'\nalgo = 'token_bucket'\n"


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, capture_output=True, timeout=120)


def serial_seconds(server: Server) -> float:
    return float(server.call("INFO", "cpu").partition("used_serial_seconds:")[2].split()[0])


def measure(server: Server, load: Callable[[], object], checks_per_call: int = 1) -> tuple[float, float]:
    """Returns the median microseconds for each call: in the serial part, and on all threads."""
    serial_us, cpu_us = zip(*(measure_once(server, load, checks_per_call) for _ in range(RUNS)))
    return statistics.median(serial_us), statistics.median(cpu_us)


def measure_once(server: Server, load: Callable[[], object], checks_per_call: int) -> tuple[float, float]:
    before = server.info("total_allowed"), serial_seconds(server), server.cpu_seconds()
    load()
    after = server.info("total_allowed"), serial_seconds(server), server.cpu_seconds()
    calls = (after[0] - before[0]) / checks_per_call
    return 1e6 * (after[1] - before[1]) / calls, 1e6 * (after[2] - before[2]) / calls


def measure_ways(folder: Path, count: int) -> dict[str, tuple[float, float]]:
    tls, http, grpc = free_port(), free_port(), free_port()
    config = (f"tls = {{port = {tls}, cert_file = '{folder}/tls.crt', key_file = '{folder}/tls.key'}}\n"
              f"http.port = {http}\nenvoy = {{port = {grpc}, config = '{folder}/limits.yaml'}}\n"
              f"gate = [{{name = 'site', limiters = 'api'}}]\n{POLICY}{QUIET}")
    with configured("--io-threads", str(count), config=config) as (server, _):
        server.check = ["RATELIMIT.CHECK", "api", "user:@"]
        return {
            "RESP": measure(server, lambda: server.load(seconds=SECONDS)),
            "RESP with TLS": measure(server, lambda: run(
                "redis-benchmark", "--tls", "--insecure", "-p", tls, "-n", 150_000, "-r", 1_000_000,
                "RATELIMIT.CHECK", "api", "user:__rand_int__")),
            "Gate": measure(server, lambda: run(
                "wrk", "-t1", "-c50", f"-d{SECONDS}", "-H", "X-Forwarded-For: 203.0.113.7",
                f"http://127.0.0.1:{http}/gate/site")),
            "gRPC, two descriptors": measure(server, lambda: run(
                "h2load", "-n150000", "-c50", "-m1", "-d", folder / "call", "-H", "content-type: application/grpc",
                f"http://127.0.0.1:{grpc}/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"), 2),
        }


def measure_idle() -> None:
    with configured("--io-threads", "4") as (server, _):
        before = server.cpu_seconds()
        time.sleep(10)
        print(f"Idle with 4 threads: {(server.cpu_seconds() - before) * 10:.1f}% of a core\n")


def measure_peer(program: str) -> None:
    """Their serial part is their main thread."""
    command = [program, "--save", "", "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0", "--io-threads", "4"]
    with running(command) as server:
        info = server.call("INFO")
        name = "Valkey" if "valkey_version" in info else "Redis"
        version = info.partition(f"{name.lower()}_version:")[2].split()[0]
        script = server.call("-x", "SCRIPT", "LOAD", lines=(HERE / "token_bucket.lua").read_text())
        commands: dict[str, list[object]] = {"INCR": ["INCR", "count:@"],
                                             "Lua": ["EVALSHA", script, 1, "user:@", 100, 60_000]}
        for label, words in commands.items():
            before = server.cpu_seconds(main_thread=True)
            try:
                result = server.load(*words, seconds=SECONDS)
            except RuntimeError as error:
                print(f"{name} {version}, {label}: {error}")
                continue
            serial_us = 1e6 * (server.cpu_seconds(main_thread=True) - before) / result.requests
            row(f"{name} {version}, {label}", "", f"{result.cpu_ns / 1000:.1f}", f"{serial_us:.2f}")


def threads() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_envoy_files(folder)
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bench", "-keyout",
            folder / "tls.key", "-out", folder / "tls.crt")
        one, four = measure_ways(folder, 1), measure_ways(folder, 4)
    measure_idle()
    head("µs per unpipelined call", "CPU, 1 thread", "CPU, 4 threads", "Serial, 4 threads")
    for way, (serial_us, cpu_us) in four.items():
        row(way, f"{one[way][1]:.1f}", f"{cpu_us:.1f}", f"{serial_us:.2f}")
    for program in (REDIS, os.environ.get("VALKEY_SERVER", "valkey-server")):
        if path := shutil.which(program):
            measure_peer(os.path.abspath(path))
        else:
            print(f"There is no {program} to race. VALKEY_SERVER names another.")
