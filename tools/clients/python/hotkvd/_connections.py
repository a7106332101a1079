"""One exchange with the server, on one of redis-py's connections. Its errors are redis-py's."""

import asyncio
import contextlib
import functools
import os
from typing import Any

import redis
import redis.asyncio

Command = tuple[str | bytes | int, ...]


class Connections:
    """redis-py's own pool and encoder would make a request slower here than on the libraries' Redis store."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        pool = redis.ConnectionPool.from_url(url, **options)
        self._make: Any = functools.partial(pool.connection_class, **pool.connection_kwargs)
        # The first is made now, so that an unknown option is reported now. It connects when it is used.
        self._idle, self._pid = [self._make()], os.getpid()

    def exchange(self, command: Command) -> Any:
        if self._pid != os.getpid():
            self._idle, self._pid = [], os.getpid()
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._make()
        words = [word if isinstance(word, bytes) else str(word).encode() for word in command]
        packed = b"*%d\r\n" % len(words) + b"".join([b"$%d\r\n%b\r\n" % (len(word), word) for word in words])
        try:
            connection.send_packed_command([packed])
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

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().disconnect()


class AsyncConnections:
    """A connection belongs to one event loop, so each loop gets a pool."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url, self._options = url, options
        self._clients: dict[asyncio.AbstractEventLoop, Any] = {}

    async def exchange(self, command: Command) -> Any:
        # Cancelled in mid-call, redis-py before 4.5 gives this reply to the connection's next user.
        return await asyncio.shield(self._client().execute_command(*command))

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
