"""The typed client, plain and for asyncio."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from typing import Any

from ._connections import Command
from ._decisions import Decision, Decisions, Part, Parts, new_id, read_decisions, words_of
from ._hold import Hold, Keeper
from ._link import HotkvdError, Link, Steps, Unavailable, answered


def call_or_ensure(link: Link, command: Command, ensures: list[Command]) -> Steps[Any]:
    """If the command finds a limiter gone, this sends the ENSUREs and then the command again."""
    try:
        return (yield from link.call(*command))
    except HotkvdError as error:
        if not ensures or "limiter not found" not in str(error):
            raise
    for ensure in ensures:
        yield from link.call(*ensure)
    return (yield from link.call(*command))


class _Calls:
    def __init__(self, url: str | None = None, *, timeout: float = 1.0, **options: Any) -> None:
        """The URL defaults to $HOTKV_URL. `timeout` is in seconds, and other options go to redis-py."""
        self._link = Link(url, timeout, options)
        self._ensures: dict[str, Command] = {}
        self._unsent: set[str] = set()

    def _ensure(self, name: str, limit: int, window: float, algorithm: str) -> Steps[None]:
        command = ("RATELIMIT.ENSURE", name, limit, round(window * 1000), "ALGO", algorithm)
        try:
            yield from self._link.call(*command)
        except Unavailable:
            self._unsent.add(name)
        self._ensures[name] = command

    def _call(self, names: list[str], *command: str | bytes | int) -> Steps[Any]:
        for name in self._unsent.intersection(names):
            # If it is refused, the limiter that is there decides. If there is none, the error comes again below.
            yield from answered(self._link.call(*self._ensures[name]))
            self._unsent.discard(name)
        ensures = [self._ensures[name] for name in names if name in self._ensures]
        return (yield from call_or_ensure(self._link, command, ensures))

    def _check_all(self, parts: Parts, id: str | None) -> Steps[Decisions]:
        listed = [Part(*part) for part in parts]
        names = [part.limiter for part in listed]
        reply = yield from self._call(names, "RATELIMIT.CHECKALL", *words_of(listed), "ID", id or new_id())
        return read_decisions(reply)

    def _keeper(self, parts: Parts, ttl: float) -> Keeper:
        return Keeper(self._link, self._call, [Part(*part) for part in parts], ttl)


class Client(_Calls):
    """Threads may share it, and it may be made before a fork. While the server is away, calls raise `Unavailable`."""

    def ensure(self, name: str, limit: int, window: float, algorithm: str = "sliding_window") -> None:
        """Makes a limiter with a window in seconds, unless an operator has defined it.

        If the server is away, or the limiter goes later, the next call that names it sends this again.
        """
        self._link.run(self._ensure(name, limit, window, algorithm))

    def check(self, limiter: str, key: str | bytes, cost: int = 1, *, id: str | None = None) -> Decision:
        """Charges the key if the cost fits. Give an `id` if you may repeat the call yourself."""
        return self.check_all([(limiter, key, cost)], id=id).decisions[0]

    def check_all(self, parts: Parts, *, id: str | None = None) -> Decisions:
        """Charges all parts or none. A part is a limiter, a key and a cost."""
        return self._link.run(self._check_all(parts, id))

    @contextlib.contextmanager
    def hold(self, parts: Parts, *, ttl: float = 30.0) -> Iterator[Hold]:
        """Holds the parts' costs while the block runs, and settles them however it ends. It may raise `Denied`.

        If the process dies, the hold lapses after `ttl` seconds.
        """
        keeper, ended = self._keeper(parts, ttl), threading.Event()
        self._link.run(keeper.take())
        renewer = threading.Thread(target=self._link.run, args=(keeper.renew(), ended), daemon=True)
        renewer.start()
        try:
            yield keeper.hold
        finally:
            ended.set()
            renewer.join()
            self._link.run(keeper.settle())

    def close(self) -> None:
        self._link.close()


# An event loop keeps only weak references to its tasks.
_tasks: set["asyncio.Task[None]"] = set()


def _spawn(work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


class AsyncClient(_Calls):
    """`Client` for asyncio. A hold is settled even if its task is cancelled."""

    async def ensure(self, name: str, limit: int, window: float, algorithm: str = "sliding_window") -> None:
        await self._link.run_async(self._ensure(name, limit, window, algorithm))

    async def check(self, limiter: str, key: str | bytes, cost: int = 1, *, id: str | None = None) -> Decision:
        return (await self.check_all([(limiter, key, cost)], id=id)).decisions[0]

    async def check_all(self, parts: Parts, *, id: str | None = None) -> Decisions:
        return await self._link.run_async(self._check_all(parts, id))

    @contextlib.asynccontextmanager
    async def hold(self, parts: Parts, *, ttl: float = 30.0) -> AsyncIterator[Hold]:
        keeper, ended = self._keeper(parts, ttl), asyncio.Event()
        taking = _spawn(self._link.run_async(keeper.take()))
        keeping = _spawn(self._keep(keeper, taking, ended))
        try:
            await asyncio.shield(taking)
        except asyncio.CancelledError:
            keeper.cancel()
            ended.set()
            raise
        try:
            yield keeper.hold
        finally:
            ended.set()
            await asyncio.shield(keeping)

    async def _keep(self, keeper: Keeper, taking: "asyncio.Task[None]", ended: asyncio.Event) -> None:
        await asyncio.wait([taking])
        if taking.cancelled() or taking.exception():
            return
        try:
            await self._link.run_async(keeper.renew(), ended)
        except asyncio.CancelledError:
            pass  # As asyncio.run ends, it cancels every task and waits for it. The hold still has to be settled.
        await self._link.run_async(keeper.settle())

    async def close(self) -> None:
        await self._link.close_async()
