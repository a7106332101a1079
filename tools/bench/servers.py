"""Starts the servers under test on loopback, and puts load on them."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BIN = Path(os.environ.get("HOTKV_BIN", HERE.parent.parent / "build/bin"))
REDIS = os.environ.get("REDIS_SERVER", "redis-server")
MINUTE, DAY = 60_000, 86_400_000
# Without a file of its own, the audit trail would print its lines among the results.
QUIET = "[log]\nlevel = 'warn'\naudit_file = 'audit.log'\n"


@dataclass
class Result:
    requests: int
    per_second: float
    p99_ms: float
    longest_ms: float
    # Of all the server's threads.
    cpu_ns: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Server:
    """A hotkvd or a Redis, with a directory of its own. `check` is the command that checks one key."""

    def __init__(self, folder: Path, command: list[str]) -> None:
        self.port = free_port()
        self.folder = folder
        self.command = [*command, "--bind", "127.0.0.1", "--port", str(self.port)]
        self.check: list[object] = []
        self.start()

    def start(self) -> float:
        """Returns the seconds until it answered."""
        began = time.monotonic()
        # No variable may change the daemon's settings.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("HOTKV")}
        self.process = subprocess.Popen(self.command, cwd=self.folder, env=variables, stdout=subprocess.DEVNULL)
        while self.call("PING") != "PONG":
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.command[0]} did not start")
            time.sleep(0.01)
        return time.monotonic() - began

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def call(self, *words: object, lines: str = "") -> str:
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *map(str, words)]
        return subprocess.run(command, input=lines, capture_output=True, text=True, check=False).stdout.strip()

    def info(self, field: str) -> int:
        return int(self.call("INFO").partition(f"\n{field}:")[2].split()[0])

    def limiter_info(self, name: str, field: str) -> int:
        lines = self.call("RATELIMIT.INFO", name).splitlines()
        return int(lines[lines.index(field) + 1])

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def cpu_seconds(self, main_thread: bool = False) -> float:
        task = f"task/{self.process.pid}/" if main_thread else ""
        fields = Path(f"/proc/{self.process.pid}/{task}stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def disk_bytes(self) -> int:
        # A file may go while it is being counted, which du reports and survives.
        usage = subprocess.run(["du", "-sb", self.folder], capture_output=True, text=True, check=False)
        return int(usage.stdout.split()[0])

    def load(self, *command: object, **shape: object) -> Result:
        """`shape` holds the flags of hotkv-load. The command is `check`, unless one is given."""
        flags = [f"--port={self.port}", *(f"--{name}={value}" for name, value in shape.items())]
        before = self.cpu_seconds()
        run = subprocess.run([BIN / "hotkv-load", *flags, "--", *map(str, command or self.check)],
                             capture_output=True, text=True, check=False)
        if run.returncode != 0:
            raise RuntimeError(run.stderr.strip())
        seen = json.loads(run.stdout)
        return Result(**seen, cpu_ns=1e9 * (self.cpu_seconds() - before) / seen["requests"])


@contextmanager
def running(command: list[str]) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), command)
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def configured(*flags: str, config: str = QUIET) -> Iterator[tuple[Server, Path]]:
    """A hotkvd with its config file."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_text(config)
        with running([str(BIN / "hotkvd"), "--config", file.name, *flags]) as server:
            yield server, Path(file.name)


@contextmanager
def hotkvd(algo: str, limit: int = 100, window_ms: int = MINUTE, always: bool = False) -> Iterator[Server]:
    with configured("--durability", "always" if always else "write_behind") as (server, _):
        server.call("RATELIMIT.CREATE", "api", limit, window_ms, "ALGO", algo)
        server.check = ["RATELIMIT.CHECK", "api", "user:@"]
        yield server


@contextmanager
def redis(algo: str, limit: int = 100, window_ms: int = MINUTE, always: bool = False) -> Iterator[Server]:
    """`algo` is INCREX, or the name of one of the Lua scripts. The append-only file is on, and is never rewritten."""
    with running([REDIS, "--save", "", "--appendonly", "yes", "--appendfsync", "always" if always else "everysec",
                  "--auto-aof-rewrite-percentage", "0"]) as server:
        if algo == "INCREX":
            server.check = ["INCREX", "user:@", "UBOUND", limit, "PX", window_ms, "ENX"]
        else:
            script = server.call("-x", "SCRIPT", "LOAD", lines=(HERE / f"{algo}.lua").read_text())
            server.check = ["EVALSHA", script, 1, "user:@", limit, window_ms]
        yield server
