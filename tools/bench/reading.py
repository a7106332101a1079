"""hotkv-admin on a million keys of a daemon that serves: the time, the memory, and the longest wait of a check."""

import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from customers import MILLION
from front import engine
from servers import BIN, QUIET, Server, configured
from tables import head, row

LIMITERS = """
[[limiter]]
name = 'api'
limit = 1000
window = 'month'
algo = 'fixed_window'
keep = 2
plans = { pro = 50000 }
[[limiter]]
name = 'other'
limit = 1000000000000
window = '1d'
algo = 'token_bucket'
"""


@contextmanager
def million_customers(kind: str) -> Iterator[tuple[Server, str]]:
    """Each has usage, and a quarter are on a plan. Gives the config too."""
    with ExitStack() as stack:
        config = QUIET + LIMITERS
        if kind == "Cold keys":
            config += "[ratelimit]\nmax_memory = '16MiB'\n[storage]\nmax_disk = '1GiB'\n"
        elif kind == "Cluster":
            url = f"redis://127.0.0.1:{stack.enter_context(engine()).port}"
            config += f"[cluster]\nurl = '{url}'\npartitions = 4\ntimeout = '5s'\n"
        server, _ = stack.enter_context(configured(config=config))
        for command, keys in (("CHECK api user:@ COST 6", MILLION), ("ASSIGN user:@ pro api", MILLION // 4)):
            server.load(*f"RATELIMIT.{command}".split(), clients=50, depth=100, keys=keys, once=True, seconds=300)
        yield server, config


def measure(server: Server, *words: object) -> tuple[str, list[str]]:
    """Returns the output, and the figures."""
    command = ["time", "-q", "-f", "%e %U %S %M", str(BIN / "hotkv-admin"), *map(str, words), "--url",
               f"redis://127.0.0.1:{server.port}"]
    longest_ms = 0.0
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor() as pool:
        run = pool.submit(subprocess.run, command, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
        while not run.done():
            longest_ms = max(longest_ms, server.load("RATELIMIT.CHECK", "other", "k", clients=1, seconds=1).longest_ms)
        output.seek(0)
        text = output.read()
    wall, user, system, kibibytes = map(float, run.result().stderr.splitlines()[-1].split())
    return text, [f"{wall:.1f}", f"{user + system:.1f}", f"{kibibytes / 1024:.0f}", f"{longest_ms:.1f}"]


def reading() -> None:
    head("1M keys, by `--url`", "Wall s", "CPU s", "Peak MiB", "Longest wait, ms")
    for kind in ("One machine", "Cold keys", "Cluster"):
        with million_customers(kind) as (server, config), tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_text(config.replace("pro = 50000", "pro = 5"))
            for words, proof, count in ((["dump", "--limiter", "api"], '"type":"key"', MILLION),
                                        (["usage", "--limiter", "api"], "user:", MILLION),
                                        (["diff", file.name], "250000 of 1000000 keys; over their limit: 250000", 1)):
                text, figures = measure(server, *words)
                if text.count(proof) != count:
                    raise RuntimeError(f"{words[0]} has missed keys: {text[-500:]}")
                row(f"{kind}: `{words[0]}`", *figures)
