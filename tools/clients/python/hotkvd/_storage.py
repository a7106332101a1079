"""The storages for `limits`.

The library's strategies compare a count with the limit in the code. So each count here is the one that leads them to
the server's answer: the limit in the code less what the server says remains. Under a larger plan it is negative.
"""

from typing import Any

import limits.aio.storage
import limits.storage
from limits.strategies import FixedWindowRateLimiter, MovingWindowRateLimiter

from . import _frameworks
from ._counters import Counter, Counters, Standing
from ._link import SCHEMES, HotkvdError, Steps


def _count(counter: Counter, standing: Standing) -> int:
    # A shadow allows a request when nothing remains.
    return counter.item.amount - max(standing.remaining, int(standing.allowed))


class _Calls:
    def __init__(self, uri: str | None = None, wrap_exceptions: bool = False, **options: Any) -> None:
        """The options are `timeout` in seconds, `algorithm`, `key_prefix`, and those of redis-py."""
        super().__init__()
        self.wrap_exceptions = wrap_exceptions
        self._counters = Counters(uri, **options)
        self._link = self._counters.link

    @property
    def base_exceptions(self) -> type[Exception]:
        return HotkvdError

    def _incr(self, key: str, amount: int) -> Steps[int]:
        counter = self._counters.find(key)
        standing = yield from self._counters.hit(counter, amount, FixedWindowRateLimiter)
        count = counter.item.amount - standing.remaining
        return count if standing.allowed else max(count + amount, counter.item.amount + 1)

    def _fixed_window(self, key: str) -> Steps[tuple[float, int]]:
        counter = self._counters.find(key)
        standing = yield from self._counters.test(counter, 1, FixedWindowRateLimiter)
        return standing.reset_time, _count(counter, standing)

    def _acquire(self, key: str, amount: int) -> Steps[bool]:
        return (yield from self._counters.hit(self._counters.find(key), amount, MovingWindowRateLimiter)).allowed

    def _moving_window(self, key: str, expiry: int) -> Steps[tuple[float, int]]:
        """Gives the start of the window, and the count."""
        counter = self._counters.find(key)
        standing = yield from self._counters.test(counter, 1, MovingWindowRateLimiter)
        return standing.reset_time - expiry if standing.wait else standing.time, _count(counter, standing)

    def _sliding_window(self, key: str, expiry: int) -> Steps[tuple[int, float, int, float]]:
        """The count is exact, so all of it is in the current window. The library takes its wait modulo `expiry`."""
        counter = self._counters.find(key)
        standing = yield from self._counters.test(counter, 1, MovingWindowRateLimiter)
        return 0, 0.0, _count(counter, standing), min(standing.wait or 0.0, expiry - 0.001)

    def _clear(self, key: str) -> Steps[None]:
        return self._counters.clear(self._counters.find(key))


class Storage(_Calls, limits.storage.Storage, limits.storage.MovingWindowSupport):
    """Serves hotkvd://, hotkvds:// for TLS, and hotkvd+unix://."""

    STORAGE_SCHEME = list(SCHEMES)

    def __init__(self, uri: str | None = None, wrap_exceptions: bool = False, **options: Any) -> None:
        super().__init__(uri, wrap_exceptions, **options)
        # `flask limiter config` shows it.
        self.storage = f"hotkvd at {self._link.address}"
        _frameworks.adapt()

    def incr(self, key: str, expiry: int, amount: int = 1, elastic_expiry: bool = False) -> int:
        return self._link.run(self._incr(key, amount))

    def get(self, key: str) -> int:
        return self._link.run(self._fixed_window(key))[1]

    def get_expiry(self, key: str) -> float:
        return self._link.run(self._fixed_window(key))[0]

    def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return self._link.run(self._acquire(key, amount))

    def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return self._link.run(self._moving_window(key, expiry))

    acquire_sliding_window_entry = acquire_entry

    def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return self._link.run(self._sliding_window(key, expiry))

    def clear_sliding_window(self, key: str, expiry: int) -> None:
        self.clear(key)

    def clear(self, key: str) -> None:
        self._link.run(self._clear(key))

    def reset(self) -> int:
        return self._link.run(self._counters.reset())

    def check(self) -> bool:
        return self._link.run(self._counters.check())

    def close(self) -> None:
        self._link.close()


class AsyncStorage(_Calls, limits.aio.storage.Storage, limits.aio.storage.MovingWindowSupport):
    """Serves the same schemes with async+ in front."""

    STORAGE_SCHEME = [f"async+{scheme}" for scheme in SCHEMES]

    async def incr(self, key: str, expiry: int, amount: int = 1, elastic_expiry: bool = False) -> int:
        return await self._link.run_async(self._incr(key, amount))

    async def get(self, key: str) -> int:
        return (await self._link.run_async(self._fixed_window(key)))[1]

    async def get_expiry(self, key: str) -> float:
        return (await self._link.run_async(self._fixed_window(key)))[0]

    async def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return await self._link.run_async(self._acquire(key, amount))

    async def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return await self._link.run_async(self._moving_window(key, expiry))

    acquire_sliding_window_entry = acquire_entry

    async def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return await self._link.run_async(self._sliding_window(key, expiry))

    async def clear_sliding_window(self, key: str, expiry: int) -> None:
        await self.clear(key)

    async def clear(self, key: str) -> None:
        await self._link.run_async(self._clear(key))

    async def reset(self) -> int:
        return await self._link.run_async(self._counters.reset())

    async def check(self) -> bool:
        return await self._link.run_async(self._counters.check())

    async def close(self) -> None:
        await self._link.close_async()
