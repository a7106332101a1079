"""One exchange with the server, on one of redis-py's connections. It ends by a deadline of time.monotonic."""

import asyncio
import concurrent.futures
import contextlib
import functools
import os
import threading
import time
from typing import Any

import redis
import redis.asyncio

Command = tuple[str | bytes | int, ...]

# While this share of the timeout is left, the socket's own will do, which saves system calls.
NEARLY_ALL = 0.95


class Connections:
    """redis-py's own pool and encoder would make a request slower here than on the libraries' Redis store."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        pool = redis.ConnectionPool.from_url(url, **options)
        self._make: Any = functools.partial(pool.connection_class, **pool.connection_kwargs)
        self._make()  # So an unknown option is reported now.
        self.timeout: float = pool.connection_kwargs["socket_timeout"]
        self._idle: list[Any] = []
        self._pid = os.getpid()

    def exchange(self, command: Command, deadline: float) -> Any:
        if self._pid != os.getpid():
            self._idle, self._pid = [], os.getpid()
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect(deadline)
        words = [word if isinstance(word, bytes) else str(word).encode() for word in command]
        packed = b"*%d\r\n" % len(words) + b"".join([b"$%d\r\n%b\r\n" % (len(word), word) for word in words])
        try:
            connection.send_packed_command([packed])
            left = deadline - time.monotonic()
            if left < NEARLY_ALL * self.timeout and not connection.can_read(max(left, 0)):
                raise redis.TimeoutError
            reply = connection.read_response()
        except redis.ResponseError:
            self._idle.append(connection)
            raise
        except BaseException:
            # What broke this one has probably broken the idle ones too.
            connection.disconnect()
            self.close()
            raise
        self._idle.append(connection)
        return reply

    def _connect(self, deadline: float) -> Any:
        """On a thread, since a lookup has no timeout, and each address and each step of a login has its own."""
        connection = self._make()
        outcome: concurrent.futures.Future[None] = concurrent.futures.Future()

        def connect() -> None:
            try:
                outcome.set_result(connection.connect())
            except Exception as error:
                connection.disconnect()
                outcome.set_exception(error)

        threading.Thread(target=connect, name="hotkvd", daemon=True).start()
        if not concurrent.futures.wait([outcome], deadline - time.monotonic()).done:
            # It is kept, or a server that is always this slow to reach would never be used.
            outcome.add_done_callback(lambda _: None if outcome.exception() else self._idle.append(connection))
            raise redis.TimeoutError
        outcome.result()
        return connection

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().disconnect()


class AsyncConnections:
    """A connection belongs to one event loop, so each loop gets a pool."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url, self._options = url, options
        self._clients: dict[asyncio.AbstractEventLoop, Any] = {}

    async def exchange(self, command: Command, deadline: float) -> Any:
        # Cancelled in mid-call, redis-py before 4.5 gives this reply to the connection's next user.
        task = asyncio.ensure_future(self._client().execute_command(*command))
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # Or asyncio would log a late error.
        await asyncio.wait([task], timeout=deadline - time.monotonic())
        if not task.done():
            raise redis.TimeoutError
        return task.result()

    async def close(self) -> None:
        await self._client().connection_pool.disconnect()

    def _client(self) -> Any:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            for closed in filter(lambda other: other.is_closed(), list(self._clients)):
                self._clients.pop(closed, None)
            pool = redis.asyncio.ConnectionPool.from_url(self._url, **self._options)
            self._clients[loop] = redis.asyncio.Redis(connection_pool=pool)
        return self._clients[loop]
