"""How long a connected client waits while a crowd of TLS clients connects."""

import selectors
import socket
import ssl
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from servers import BIN, DAY, free_port, running

CROWD, RUNS = 500, 3


def connect_crowd(port: int, request: bytes, folder: Path) -> int:
    """Sends every hello at once, and returns how many clients had a reply to their request."""
    context = ssl.create_default_context(cafile=folder / "both.crt")
    context.load_cert_chain(folder / "both.crt", folder / "both.key")
    crowd = [context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1",
                                 do_handshake_on_connect=False) for _ in range(CROWD)]
    waiting = selectors.DefaultSelector()
    asked, served = set(), set()

    def advance(client: ssl.SSLSocket) -> None:
        try:
            if client not in asked:
                client.do_handshake()
                client.sendall(request)
                asked.add(client)
            if client.recv(4096):
                served.add(client)
        except ssl.SSLWantReadError:
            return
        except (ssl.SSLEOFError, ConnectionError):
            pass  # On a busy machine, the daemon's deadline for a handshake may pass.
        waiting.unregister(client)

    for client in crowd:
        client.setblocking(False)
        waiting.register(client, selectors.EVENT_READ, client)
        advance(client)
    while waiting.get_map():
        for key, _ in waiting.select():
            advance(key.data)
    for client in crowd:
        client.close()
    return len(served)


def measure(folder: Path, over_http: bool, durability: str) -> tuple[float, float, int]:
    """Returns the longest wait for a check and the time that the crowd took, in seconds, and how many were served."""
    port = free_port()
    listener = f"[http]\ntls_port = {port}\n[tls]" if over_http else f"[tls]\nport = {port}"
    config = folder / "hotkv.toml"
    config.write_text(f"{listener}\ncert_file = 'both.crt'\nkey_file = 'both.key'\nclient_ca_file = 'both.crt'\n")
    command = [str(BIN / "hotkvd"), "--config", str(config), "--log-level", "error", "--durability", durability]
    with (running(command) as server, ProcessPoolExecutor(1) as pool,
          socket.create_connection(("127.0.0.1", server.port)) as client):
        server.call("RATELIMIT.CREATE", "api", 10**9, DAY, "ALGO", "token_bucket")
        began, longest = time.monotonic(), 0.0
        crowd = pool.submit(connect_crowd, port, b"GET /healthz HTTP/1.1\r\n\r\n" if over_http else b"PING\r\n", folder)
        while not crowd.done():
            asked = time.monotonic()
            client.sendall(b"RATELIMIT.CHECK api key\r\n")
            if not client.recv(4096).startswith(b"*"):
                raise RuntimeError("a check failed")
            longest = max(longest, time.monotonic() - asked)
            time.sleep(0.001)
        return longest, time.monotonic() - began, crowd.result()


def handshakes() -> None:
    print(f"| {CROWD} handshakes, worst of {RUNS} runs | Longest wait for a check | Served |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        subprocess.run("openssl req -x509 -newkey rsa:4096 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1 "
                       "-keyout both.key -out both.crt".split(), cwd=name, check=True, capture_output=True)
        for label, over_http, durability in (("RESP", False, "write_behind"), ("HTTPS", True, "write_behind"),
                                             ("RESP, with `always`", False, "always")):
            waits, totals, served = zip(*(measure(Path(name), over_http, durability) for _ in range(RUNS)))
            print(f"| {label} | {1000 * max(waits):.0f} ms | {min(served)} in {max(totals):.1f} s |", flush=True)
