"""The gRPC port under h2load, and CL.THROTTLE beside a check. Each part prints a Markdown table."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from servers import BIN, QUIET, Result, free_port, hotkvd, running
from tables import head, row

RUNS = 3
CALLS = 300_000
LIMITS = """domain: site
descriptors:
  - {key: remote_address, rate_limit: {unit: minute, requests_per_unit: 4000000000}}
  - {key: route, value: api, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 4000000000}}]}
"""


def field(number: int, content: bytes) -> bytes:
    """A protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content


def descriptor(**entries: bytes) -> bytes:
    return field(2, b"".join(field(1, field(1, key.encode()) + field(2, value)) for key, value in entries.items()))


def h2load(folder: Path, port: int, streams: int) -> tuple[float, float]:
    """Returns the calls per second, and the 99th percentile in milliseconds."""
    times = folder / "times"
    times.unlink(missing_ok=True)
    report = subprocess.run(
        ["h2load", f"-n{CALLS}", "-c1", f"-m{streams}", "-d", folder / "call", f"--log-file={times}",
         "-H", "content-type: application/grpc", "-H", "te: trailers",
         f"http://127.0.0.1:{port}/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"],
        capture_output=True, text=True, check=True, timeout=300).stdout
    durations_us = sorted(int(line.split()[2]) for line in times.read_text().splitlines())
    return float(re.findall(r"([\d.]+) req/s", report)[0]), durations_us[len(durations_us) * 99 // 100] / 1000


def write_envoy_files(folder: Path) -> None:
    message = field(1, b"site") + descriptor(remote_address=b"203.0.113.7") + descriptor(route=b"api", user=b"ann")
    (folder / "call").write_bytes(b"\0" + len(message).to_bytes(4, "big") + message)
    (folder / "limits.yaml").write_text(LIMITS)


def envoy() -> None:
    port = free_port()
    head("Calls open at once", "Calls/s", "CPU µs per call", "p99 ms")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_envoy_files(folder)
        (folder / "hotkv.toml").write_text(f"envoy = {{port = {port}, config = 'limits.yaml'}}\n{QUIET}")
        command = [str(BIN / "hotkvd"), "--config", str(folder / "hotkv.toml")]
        for streams in (10, 100, 1000):
            with running(command) as server:
                rates, p99s = zip(*(h2load(folder, port, streams) for _ in range(RUNS)))
                # h2load does not read a call's status.
                if server.info("total_allowed") != 2 * RUNS * CALLS:
                    raise RuntimeError("not every call was counted")
                cpu_us = 1e6 * server.cpu_seconds() / (RUNS * CALLS)
            row(f"{streams:,}", f"{round(statistics.median(rates), -3):,.0f}", f"{cpu_us:.1f}",
                f"{statistics.median(p99s):.1f}")


def throttle() -> None:
    # Both allow 100 at once, and 100 a minute.
    commands = {"CHECK on a bucket": "RATELIMIT.CHECK api user:@", "CL.THROTTLE": "CL.THROTTLE user:@ 99 100 60"}
    runs: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, command in commands.items():
            with hotkvd("token_bucket") as server:
                runs[name].append(server.load(*command.split(), depth=64, keys=1_000_000))
    head("1M keys, 64 deep", "Calls/s", "CPU ns per call")
    for name, results in runs.items():
        rate = statistics.median(run.per_second for run in results)
        row(name, f"{round(rate, -3):,.0f}", f"{statistics.median(run.cpu_ns for run in results):,.0f}")
