#!/usr/bin/python3
"""Compares gates that read tokens, look accounts up or give tickets with a plain one, and reloads a million accounts.

It needs `tools/install-packages build bench`, and hotkvd in build/bin or in $HOTKV_BIN. Use an idle machine.
"""
import os
import pathlib
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

CONFIG = """
http = {{port = {port}, report_port = {port}}}
server.port = 0
log = {{audit_file = "audit", level = "warn"}}
limiter = [{limiters}]
gate = [
  {{name = "plain", limiters = "plain"}},
  {{name = "tokens", limiters = "tokens", key = "jwt:sub", plan = "jwt:plan", jwt = {jwt}}},
  {{name = "accounts", limiters = "accounts", key = "account", accounts = "accounts.csv"}},
  {{name = "tickets", limiters = "tickets", cost = 2, reported_cost = true}},
]
"""
# The requests are made beforehand, or wrk's Lua would be what is measured.
REQUESTS = """
local requests = {}
function init()
  for line in io.lines("%s") do
    local i = #requests + 1
    requests[i] = wrk.format(nil, nil, {["Authorization"] = line ~= "" and "Bearer " .. line or nil,
      ["X-Forwarded-For"] = string.format("10.%%d.%%d.%%d", i %% 250, i / 250 %% 250, i / 62500 + 1)})
  end
end
function request() return requests[math.random(#requests)] end
"""
REPORTS = """
local ffi = require("ffi")
ffi.cdef("long send(int, const char*, size_t, int);")
function response(_, headers)
  local line = "<190>Jan  2 15:04:05 web nginx: " .. headers["X-RateLimit-Ticket"] .. " 200 1"
  ffi.C.send(%d, line, #line, 0)
end
"""
ROWS = {"plain": "Plain gate", "tokens": "10,000 RS256 tokens that it has seen, with plans",
        "accounts": "100,000 keys of a million accounts, with plans", "tickets": "A request and its report by UDP"}


def write_files(folder: pathlib.Path, port: int, reports: socket.socket) -> None:
    key: Any = rsa.generate_private_key(65537, 2048)
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    (folder / "key.pem").write_bytes(public)
    claims = {"iss": "https://login.example/", "aud": "api", "exp": 4_000_000_000, "plan": "pro"}
    credentials = {"tokens": [jwt.encode(claims | {"sub": f"user{i}"}, key, "RS256") for i in range(10_000)],
                   "accounts": [f"sk_{i:032}" for i in range(0, 1_000_000, 10)]}
    rows = "".join(f"sk_{i:032},org{i},pro\n" for i in range(1_000_000))
    (folder / "accounts.csv").write_text("key,account,plan\n" + rows)
    for name in ROWS:
        (folder / name).write_text("\n".join(credentials.get(name, [""] * 100_000)) + "\n")
        (folder / f"{name}.lua").write_text(REQUESTS % name + (REPORTS % reports.fileno() if name == "tickets" else ""))
    policy = 'limit = 1000000, window = "1ms", algo = "token_bucket", refill = 0.001, plans = {pro = 2000000}'
    (folder / "hotkv.toml").write_text(CONFIG.format(
        port=port, limiters=", ".join(f'{{name = "{name}", {policy}}}' for name in ROWS),
        jwt='{keys_file = "key.pem", issuer = "https://login.example/", audience = "api"}'))


def metric(port: int, start: str) -> float:
    text = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    return sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith(start))


def measure(folder: pathlib.Path, port: int, pid: int, reports: socket.socket, name: str) -> tuple[float, float]:
    """The rate, and the microseconds of all the daemon's threads for each request."""
    def cpu_seconds() -> float:
        return sum(map(int, pathlib.Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    before = cpu_seconds()
    out = subprocess.run(["wrk", "-t1", "-c50", "-d3", "-s", f"{name}.lua", f"http://127.0.0.1:{port}/gate/{name}"],
                         cwd=folder, pass_fds=[reports.fileno()], check=True, capture_output=True, text=True).stdout
    assert "Non-2xx" not in out and "Socket errors" not in out, out
    count = int(re.findall(r"(\d+) requests in", out)[0])
    return float(re.findall(r"Requests/sec:\s+(\S+)", out)[0]), 1e6 * (cpu_seconds() - before) / count


def longest_wait_in_reload(port: int, daemon: "subprocess.Popen[bytes]") -> tuple[float, float]:
    """The seconds that the reload takes, and the milliseconds of the slowest request meanwhile."""
    reloads = metric(port, "hotkv_config_reloads_total")
    began, longest = time.monotonic(), 0.0
    with socket.create_connection(("127.0.0.1", port)) as client:
        daemon.send_signal(signal.SIGHUP)
        while True:
            asked = time.monotonic()
            if metric(port, "hotkv_config_reloads_total") > reloads:
                return asked - began, 1000 * max(longest, time.monotonic() - asked)
            for _ in range(100):
                client.sendall(b"GET /gate/plain HTTP/1.1\r\nX-Forwarded-For: 10.0.0.1\r\n\r\n")
                client.recv(4096)
                longest, asked = max(longest, time.monotonic() - asked), time.monotonic()


def main(folder: pathlib.Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    reports = socket.socket(type=socket.SOCK_DGRAM)
    reports.connect(("127.0.0.1", port))
    write_files(folder, port, reports)
    programs = pathlib.Path(os.environ.pop("HOTKV_BIN", pathlib.Path(__file__).parents[2] / "build/bin")).resolve()
    with subprocess.Popen([programs / "hotkvd", "--config", "hotkv.toml"], cwd=folder) as daemon:
        try:
            subprocess.run(["curl", "-fso", os.devnull, "--retry", "30", "--retry-delay", "1", "--retry-all-errors",
                            f"http://127.0.0.1:{port}/readyz"], check=True)
            # The first round fills the caches.
            rounds = [{name: measure(folder, port, daemon.pid, reports, name) for name in ROWS} for _ in range(4)][1:]
            print("| Median of three runs | Requests a second | CPU of the daemon per request |\n|---|--:|--:|")
            for name, title in ROWS.items():
                rate, cpu = (statistics.median(run[name][field] for run in rounds) for field in (0, 1))
                print(f"| {title} | {rate:,.0f} | {cpu:.1f} µs |")
            for part, whole in ('tokens_total{gate="tokens",verdict="valid"', "tokens"), ("reports", "tickets"):
                share = metric(port, f"hotkv_gate_{part}") / metric(port, f"hotkv_gate_{whole}")
                print(f"{share:.1%} of the {whole} have counted.")
            for _ in range(3):
                seconds, wait_ms = longest_wait_in_reload(port, daemon)
                print(f"A reload took {seconds:.1f} s, and the longest wait in it was {wait_ms:.1f} ms.")
        finally:
            daemon.terminate()


with tempfile.TemporaryDirectory() as path:
    main(pathlib.Path(path))
