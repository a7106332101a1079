"""The same applications on their libraries' Redis stores and on ours, under wrk. It prints a Markdown table."""

import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from servers import HERE, Server, free_port, hotkvd, redis
from tables import head, row

RUNS = 5
SECONDS = 4
USERS = 'request = function() return wrk.format(nil, "/", {["X-User"] = "user-" .. math.random(10000)}) end'

# From the store's name, its port and the port to serve on, to the command that starts the application.
Application = Callable[[str, int, int], list[str]]


def flask(strategy: str, headers: bool) -> Application:
    return lambda store, store_port, port: [
        "/usr/bin/python3", "-B", "-m", "gunicorn", "--workers=2", "--preload", "--log-level=warning",
        f"--bind=127.0.0.1:{port}", f"--pythonpath={HERE},{HERE.parent / 'clients/python'}",
        f"flask_app:make({store!r}, {store_port}, {strategy!r}, {headers})"]


def express(library: str) -> Application:
    return lambda store, store_port, port: [
        "node", str(HERE / "express_app.js"), store, library, str(store_port), str(port)]


APPLICATIONS: dict[str, Application] = {
    "express-rate-limit": express("express-rate-limit"),
    "rate-limiter-flexible": express("rate-limiter-flexible"),
    "Flask-Limiter": flask("fixed-window", headers=False),
    "Flask-Limiter with headers": flask("fixed-window", headers=True),
    "The same with `moving-window`": flask("moving-window", headers=True),
}


def wrk(server: Server, port: int, seconds: int) -> int:
    """Returns the number of requests."""
    (server.folder / "users.lua").write_text(USERS)
    report = subprocess.run(["wrk", "-t1", "-c16", f"-d{seconds}s", "-susers.lua", f"http://127.0.0.1:{port}/"],
                            cwd=server.folder, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report:
        raise RuntimeError(report)
    return int(re.findall(r"(\d+) requests in", report)[0])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cpu_us(pid: int) -> float:
    """Of a process and its children. A clock tick would be too coarse for what a store uses here."""
    return sum(int((task / "schedstat").read_text().split()[0]) / 1000
               + sum(cpu_us(int(child)) for child in (task / "children").read_text().split())
               for task in Path(f"/proc/{pid}/task").iterdir())


def measure(application: Application, store: str) -> tuple[float, float, float]:
    """Returns the requests per second, and the application's and the store's CPU for each in microseconds."""
    port = free_port()
    with (hotkvd if store == "hotkvd" else redis)("token_bucket") as server:
        with subprocess.Popen(application(store, server.port, port)) as process:
            try:
                while not listens(port):
                    if process.poll() is not None:
                        raise RuntimeError("the application did not start")
                    time.sleep(0.05)
                warm_up = wrk(server, port, 1)
                before = cpu_us(process.pid), cpu_us(server.process.pid)
                requests = wrk(server, port, SECONDS)
                after = cpu_us(process.pid), cpu_us(server.process.pid)
            finally:
                process.terminate()
        # Our stores would go on from memory if they did not reach the server.
        if store == "hotkvd" and server.info("total_allowed") < warm_up + requests:
            raise RuntimeError("not every request was counted")
    return requests / SECONDS, (after[0] - before[0]) / requests, (after[1] - before[1]) / requests


def libraries() -> None:
    subprocess.run(["npm", "run", "--silent", "build"], cwd=HERE.parent / "clients/node", check=True)
    head("On Redis / on hotkvd", "Requests/s", "The application's CPU µs", "The server's CPU µs")
    for name, application in APPLICATIONS.items():
        runs = [measure(application, "redis") + measure(application, "hotkvd") for _ in range(RUNS)]
        medians = [statistics.median(column) for column in zip(*runs)]
        row(name, *(f"{theirs:,.0f} / {ours:,.0f}" for theirs, ours in zip(medians[:3], medians[3:])))
