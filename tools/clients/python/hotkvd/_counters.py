"""The counters of `limits` as limiters and keys of the server, with the library's memory store behind them."""

import collections
import functools
import re
import threading
import time
from typing import Any, NamedTuple

from limits import RateLimitItem
from limits.limits import GRANULARITIES
from limits.storage import MemoryStorage
from limits.strategies import RateLimiter

from ._client import call_or_ensure
from ._connections import Command
from ._decisions import Decision, bounded, new_id, read_decisions, read_fields, text_of, whole
from ._link import HotkvdError, Link, Steps, Unavailable, log

ALGORITHMS = ("sliding_window", "fixed_window", "token_bucket", "leaky_bucket")
# It leaves room for the rate within the 256 bytes of a name.
MAX_SCOPE_BYTES = 200
MAX_WARNINGS_PER_HOUR = 100


class Counter(NamedTuple):
    """One key of `limits`, which `text` spells as the library does."""

    text: str
    limiter: str
    key: bytes
    item: RateLimitItem


class Standing(NamedTuple):
    """`wait` is the seconds until a refused request fits, or else until `remaining` rises."""

    allowed: bool
    limit: int
    remaining: int
    wait: float | None
    time: float

    @property
    def reset_time(self) -> float:
        return self.time + (self.wait or 0)


class Memory:
    """The library's memory store, which is not safe for threads by itself."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Each store is made late, because it starts a thread. The strategies of limits 2 hold it only weakly.
        self._stores: dict[type[RateLimiter], MemoryStorage] = collections.defaultdict(MemoryStorage)

    def decide(self, counter: Counter, cost: int, strategy: type[RateLimiter], charge: bool) -> Standing:
        with self._lock:
            memory = strategy(self._stores[strategy])
            allowed = cost <= memory.get_window_stats(counter.item, counter.text)[1]
            if allowed and charge:
                allowed = memory.hit(counter.item, counter.text, cost=cost)
            reset_time, remaining = memory.get_window_stats(counter.item, counter.text)
        now = time.time()
        return Standing(allowed, counter.item.amount, remaining, max(reset_time - now, 0), now)

    def clear(self, counter: Counter) -> None:
        with self._lock:
            for strategy, store in self._stores.items():
                strategy(store).clear(counter.item, counter.text)

    def reset(self) -> None:
        with self._lock:
            self._stores.clear()


class Counters:
    """`hit`, `test` and `clear` never fail for the server's sake. Their `strategy` is that of the memory store."""

    def __init__(self, url: str | None, timeout: float = 1.0, algorithm: str = "sliding_window", key_prefix: str = "",
                 **options: Any) -> None:
        if algorithm not in ALGORITHMS:
            raise ValueError(f"algorithm is one of {', '.join(ALGORITHMS)}, not {algorithm!r}")
        self.link = Link(url, float(timeout), options)
        self._algorithm = algorithm
        self._prefix = f"{key_prefix}:" if key_prefix else ""
        self._warned: tuple[float, set[tuple[str, str]]] = (0, set())
        self._memory = Memory()

    def find(self, text: str) -> Counter:
        """`search/ann/5/1/minute` is the key `ann` of the limiter `search:5/minute`."""
        try:
            head, amount, multiples, unit = text.rsplit("/", 3)
            namespace, _, key = head.partition("/")
            name, item = _limiter_of(namespace, amount, multiples, unit)
        except (KeyError, ValueError):
            raise ValueError("hotkvd counts only keys that RateLimitItem.key_for has made") from None
        return Counter(text, self._prefix + name, bounded(key), item)

    def hit(self, counter: Counter, cost: int, strategy: type[RateLimiter], is_timed: bool = False) -> Steps[Standing]:
        """An allowed request gets its `wait` only with `is_timed`, since the longer reply is slower to read."""
        id, was_away, cost = new_id(), self.link.is_away, whole(cost)
        try:
            if is_timed:
                reply = yield from self._call(counter, "RATELIMIT.CHECKALL", 1, counter.limiter, counter.key, cost,
                                              "ID", id)
                return _standing(counter, read_decisions(reply).decisions[0])
            costs = () if cost == 1 else ("COST", cost)
            allowed, remaining, wait_ms, limit, *_ = yield from self._call(
                counter, "RATELIMIT.CHECK", counter.limiter, counter.key, "ID", id, *costs)
            return Standing(allowed == 1, limit, remaining, None if allowed else wait_ms / 1000, time.time())
        except HotkvdError as error:
            self._warn(counter, error)
            standing = self._memory.decide(counter, cost, strategy, charge=True)
            if isinstance(error, Unavailable) and not was_away and not standing.allowed:
                self.link.postpone(functools.partial(self._take_back, counter, cost, id))
            return standing

    def _take_back(self, counter: Counter, cost: int, id: str) -> Steps[None]:
        """Undoes a check that got no reply, if the server has charged it or is yet to."""
        try:
            # This fails if the check has left a receipt. Otherwise it leaves one, on which a late check fails.
            yield from self.link.call("RATELIMIT.SETTLE", id, 1, counter.limiter, counter.key, 0)
        except HotkvdError as error:
            if "id was already used" not in str(error):
                raise
            yield from self.link.call("RATELIMIT.ADJUST", counter.limiter, counter.key, -cost, "ID", f"{id}-back")

    def test(self, counter: Counter, cost: int, strategy: type[RateLimiter]) -> Steps[Standing]:
        try:
            reply = yield from self._call(counter, "RATELIMIT.INFO", counter.limiter, counter.key, "COST", whole(cost))
            fields = read_fields(reply)
            return _standing(counter, Decision._make(fields[name] for name in Decision._fields))
        except HotkvdError as error:
            self._warn(counter, error)
            return self._memory.decide(counter, cost, strategy, charge=False)

    def clear(self, counter: Counter) -> Steps[None]:
        self._memory.clear(counter)
        try:
            yield from self._call(counter, "RATELIMIT.RESET", counter.limiter, counter.key)
        except HotkvdError as error:
            self._warn(counter, error)

    def reset(self) -> Steps[int]:
        """Clears every key of the limiters that are named as `find` names them, and gives their number."""
        self._memory.reset()
        ours = re.compile(rf"{re.escape(self._prefix)}(.*:)?\d+/\d*({'|'.join(map(re.escape, GRANULARITIES))})")
        cleared = 0
        for name in filter(ours.fullmatch, map(text_of, (yield from self.link.call("RATELIMIT.LIST")))):
            for only in ((), ("BANNED",)):
                cursor = None
                while cursor != "0":
                    word, page = yield from self.link.call("RATELIMIT.KEYS", name, cursor or "0", *only)
                    cursor = text_of(word)
                    for key, *_ in page:
                        yield from self.link.call("RATELIMIT.RESET", name, key)
                    cleared += len(page)
        return cleared

    def check(self) -> Steps[bool]:
        try:
            yield from self.link.call("PING")
        except HotkvdError:
            return False
        return True

    def _call(self, counter: Counter, *command: str | bytes | int) -> Steps[Any]:
        # The name holds the policy, so a limiter that is there needs no ENSURE. Only a fixed window can have 0.
        algorithm = self._algorithm if counter.item.amount else "fixed_window"
        ensure: Command = ("RATELIMIT.ENSURE", counter.limiter, counter.item.amount, counter.item.get_expiry() * 1000,
                           "ALGO", algorithm)
        return call_or_ensure(self.link, command, [ensure])

    def _warn(self, counter: Counter, error: HotkvdError) -> None:
        if isinstance(error, Unavailable):
            return  # The link has logged it.
        if time.monotonic() > self._warned[0]:
            self._warned = (time.monotonic() + 3600, set())
        warned, warning = self._warned[1], (counter.limiter, str(error))
        if warning not in warned and len(warned) < MAX_WARNINGS_PER_HOUR:
            warned.add(warning)
            log.warning("hotkvd at %s cannot decide for %r, so this process's memory does: %s", self.link.address,
                        *warning)


@functools.lru_cache(maxsize=1024)
def _limiter_of(namespace: str, amount: str, multiples: str, unit: str) -> tuple[str, RateLimitItem]:
    item = GRANULARITIES[unit](int(amount), int(multiples))
    scope = "" if namespace == item.namespace else f"{text_of(bounded(namespace, MAX_SCOPE_BYTES))}:"
    return f"{scope}{item.amount}/{item.multiples if item.multiples > 1 else ''}{unit}", item


def _standing(counter: Counter, decision: Decision) -> Standing:
    wait_ms = decision.next_ms if decision.allowed else decision.retry_after_ms
    wait = counter.item.get_expiry() if wait_ms < 0 else wait_ms / 1000
    return Standing(bool(decision.allowed), decision.limit, decision.remaining, wait, time.time())
