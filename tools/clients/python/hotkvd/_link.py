"""The calls to one server, and what happens while it is away.

Everything that talks to the server is written once, as a generator of `Steps`. `Link.run` plays it with blocking calls,
and `Link.run_async` under asyncio.
"""

import asyncio
import collections
import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Generator
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis

from ._connections import AsyncConnections, Command, Connections

T = TypeVar("T")
# A command with its deadline is answered with its reply. A float is a pause in seconds, answered with whether it was
# cut short.
Steps = Generator[tuple[Command, float] | float, Any, T]

# Our schemes, and redis-py's names for them.
SCHEMES = {"hotkvd": "redis", "hotkvds": "rediss", "hotkvd+unix": "unix"}
TRIES = 3
PROBE_PAUSE = 0.25
# The server shuts out an address whose logins fail often, along with those on it who have the right password.
LOGIN_PAUSE = 5.0
MAX_POSTPONED = 10_000

log = logging.getLogger("hotkvd")


class HotkvdError(Exception):
    """The base of this package's errors. Raised as it is, it carries an error reply of the server."""


class Unavailable(HotkvdError):
    """The server did not answer in time, or did not let us log in."""


def answered(steps: Steps[object]) -> Steps[None]:
    """Takes an error reply for an answer too."""
    try:
        yield from steps
    except Unavailable:
        raise
    except HotkvdError:
        pass


def _parse(url: str) -> tuple[str, str]:
    """Gives the URL for redis-py, and the address for logs. No error may quote the URL, which holds the password."""
    with contextlib.suppress(ValueError):
        scheme, _, rest = url.strip().partition("://")
        scheme = scheme.lower().removeprefix("async+")
        url = f"{SCHEMES.get(scheme, scheme)}://{rest}"
        parts = urlsplit(url)
        if parts.scheme == "unix" and parts.path and "@" not in parts.path:
            return url, parts.path
        # With a bare / ? or # in the password, its start would pass for the port.
        if parts.scheme in ("redis", "rediss") and "@" not in parts.path + parts.query + parts.fragment:
            return url, f"{(parts.hostname or 'localhost').encode('idna').decode()}:{parts.port or 6379}"
    raise ValueError("hotkvd needs a URL like hotkvd://USER:PASSWORD@HOST:PORT, with the password percent-encoded")


class Link:
    """It may be shared by threads and event loops, and made before a fork. It connects at the first call."""

    def __init__(self, url: str | None, timeout: float, options: dict[str, Any]) -> None:
        if not 0 < timeout < threading.TIMEOUT_MAX:
            raise ValueError(f"timeout is a number of seconds above 0, not {timeout!r}")
        url, self.address = _parse(url or os.environ.get("HOTKV_URL") or "hotkvd://127.0.0.1")
        # A socket_timeout that has come along from the Redis store, here or in the URL, is the time for a call.
        options = {**options, "socket_timeout": options.get("socket_timeout") or timeout}
        self._connections, self._async_connections = Connections(url, options), AsyncConnections(url, options)

        # The server counts as away while this thread lives. A forked child has no such thread, and so asks for itself.
        self._watcher = threading.Thread()
        self._starting_watcher = threading.Lock()
        self._closed = threading.Event()
        self._failure = ""
        self._pause = PROBE_PAUSE
        self._logged: set[str] = set()
        self._postponed: collections.deque[Callable[[], Steps[object]]] = collections.deque(maxlen=MAX_POSTPONED)

    @property
    def is_away(self) -> bool:
        return self._watcher.is_alive()

    def call(self, *command: str | bytes | int) -> Steps[Any]:
        """The command has to be safe to send again. While the server is away, this fails at once."""
        if self.is_away and threading.current_thread() is not self._watcher:
            raise Unavailable(self._failure)
        deadline = time.monotonic() + self._connections.timeout
        for _ in range(TRIES):
            try:
                reply = yield command, deadline
            except redis.ResponseError as error:
                if str(error).startswith(("WRONGPASS", "DENIED")):
                    raise self._lose(redis.AuthenticationError(error)) from None
                # Redis quotes the arguments of a command that it lacks, and a key may be a secret.
                raise HotkvdError(str(error).partition(", with args")[0]) from None
            except redis.AuthenticationError as error:
                raise self._lose(error) from None
            except (redis.RedisError, OSError, asyncio.TimeoutError) as error:
                failure = error
                if not isinstance(error, redis.ConnectionError) or time.monotonic() > deadline:
                    break
            else:
                # In front of a cluster, PING may work while nothing else does.
                if self._logged and command != ("PING",) and not self.is_away:
                    self._logged = set()
                    log.warning("hotkvd at %s is back", self.address)
                return reply
        raise self._lose(failure) from None

    def postpone(self, steps: Callable[[], Steps[object]]) -> None:
        """Runs them when the server is back, before any other call. They have to be safe to run again."""
        self._postponed.append(steps)

    def _lose(self, error: BaseException) -> Unavailable:
        is_refusal = isinstance(error, redis.AuthenticationError)
        trouble, self._pause = ("refuses the login", LOGIN_PAUSE) if is_refusal else ("is away", PROBE_PAUSE)
        self._failure = f"hotkvd at {self.address} {trouble}: {str(error) or 'no reply in time'}"
        # It never waits for the lock, which a fork may have copied while it was held.
        if self._starting_watcher.acquire(blocking=False):
            try:
                if trouble not in self._logged:
                    self._logged.add(trouble)
                    log.warning("%s", self._failure)
                if not self.is_away:
                    self._watcher = threading.Thread(target=self._watch, name="hotkvd", daemon=True)
                    self._watcher.start()
            finally:
                self._starting_watcher.release()
        return Unavailable(self._failure)

    def _watch(self) -> None:
        while not self._closed.wait(self._pause):
            with contextlib.suppress(HotkvdError):
                self.run(self._probe())
                return

    def _probe(self) -> Steps[None]:
        yield from answered(self.call("PING"))
        while self._postponed:
            yield from answered(self._postponed[0]())
            self._postponed.popleft()

    def run(self, steps: Steps[T], wake: threading.Event | None = None) -> T:
        """`wake` cuts pauses short."""
        try:
            step = next(steps)
            while True:
                try:
                    if isinstance(step, tuple):
                        result = self._connections.exchange(*step)
                    else:
                        result = (wake or threading.Event()).wait(step)
                except Exception as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            value: T = end.value
            return value

    async def run_async(self, steps: Steps[T], wake: asyncio.Event | None = None) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    if isinstance(step, tuple):
                        result = await self._async_connections.exchange(*step)
                    else:
                        result = await _wait(wake or asyncio.Event(), step)
                except Exception as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            value: T = end.value
            return value

    def close(self) -> None:
        self._closed.set()
        self._connections.close()

    async def close_async(self) -> None:
        self.close()
        await self._async_connections.close()


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
