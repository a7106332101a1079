"""The strategy that Flask-Limiter and slowapi get on our storage. It names limiters after their routes."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from limits import RateLimitItem
from limits.strategies import RateLimiter

from ._counters import Counter, Counters, Standing

METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
# More than the limits of one request.
MAX_RECENT = 32


class WindowStats(NamedTuple):
    reset_time: float
    remaining: int


class Decided(RateLimitItem):
    """A limit as it stood for one request: its `amount` is the key's own, under a plan or an override."""

    __slots__ = ["GRANULARITY", "declared", "standing"]

    def __init__(self, declared: RateLimitItem, standing: Standing) -> None:
        super().__init__(standing.limit, declared.multiples, declared.namespace)
        setattr(self, "GRANULARITY", declared.GRANULARITY)
        self.declared, self.standing = declared, standing


class Recent(threading.local):
    """This thread's last decisions. A response is written from them, with no second call to the server."""

    def __init__(self) -> None:
        self.by_key: dict[str, Decided] = {}

    def add(self, key: str, decided: Decided) -> None:
        self.by_key.pop(key, None)
        self.by_key[key] = decided
        if len(self.by_key) > MAX_RECENT:
            del self.by_key[next(iter(self.by_key))]

    def of(self, item: RateLimitItem) -> RateLimitItem:
        return next((decided for decided in reversed(self.by_key.values()) if decided.declared is item), item)


recent = Recent()


class Strategy(RateLimiter):
    """The frameworks' identifiers are a prefix if there is one, the key, and the scope.

    A scope becomes part of a limiter's name only if it stands in the code. One that a visitor can choose, such as a
    path, stays in the key, so that visitors make no limiters.
    """

    def __init__(self, theirs: Any, counters: Counters, is_in_code: Callable[[str], bool]) -> None:
        self.storage = theirs.storage
        self._fallback = type(theirs)
        self._counters, self._is_in_code = counters, is_in_code
        self.scopes = {"global", "meta"}
        # Once the application has asked for a request's reset time, as headers do, each check brings it along.
        self._is_timed = False

    def key_for(self, item: RateLimitItem, identifiers: Sequence[Any]) -> str:
        item = item.declared if isinstance(item, Decided) else item
        if len(identifiers) < 2 or not self._is_named(str(identifiers[-1])):
            return item.key_for(*identifiers)
        *prefix, key, scope = identifiers
        return ":".join(map(str, [*prefix, scope])).replace("/", "%2F") + item.key_for(key)[len(item.namespace):]

    def _is_named(self, scope: str) -> bool:
        rest, _, method = scope.rpartition(":")
        scope = rest if method in METHODS else scope
        if scope not in self.scopes and self._is_in_code(scope):
            self.scopes.add(scope)
        return scope in self.scopes

    def _counter(self, item: RateLimitItem, identifiers: Sequence[Any]) -> Counter:
        return self._counters.find(self.key_for(item, identifiers))

    def _decide(self, item: RateLimitItem, identifiers: Sequence[Any], cost: int, charge: bool = False) -> Decided:
        counters, counter = self._counters, self._counter(item, identifiers)
        standing = counters.link.run(counters.hit(counter, cost, self._fallback, self._is_timed) if charge
                                     else counters.test(counter, cost, self._fallback))
        decided = Decided(item.declared if isinstance(item, Decided) else item, standing)
        recent.add(counter.text, decided)
        return decided

    def hit(self, item: RateLimitItem, *identifiers: str, cost: int = 1) -> bool:
        return self._decide(item, identifiers, cost, charge=True).standing.allowed

    def test(self, item: RateLimitItem, *identifiers: str, cost: int = 1) -> bool:
        return self._decide(item, identifiers, cost).standing.allowed

    def decided(self, item: RateLimitItem, identifiers: Sequence[Any]) -> Decided:
        """For a limit that the request in hand has just been checked against."""
        found = recent.by_key.get(self.key_for(item, identifiers))
        return found or self._decide(item, identifiers, 1)

    def get_window_stats(self, item: RateLimitItem, *identifiers: str) -> Any:
        standing = (item if isinstance(item, Decided) else self._decide(item, identifiers, 1)).standing
        if standing.wait is None:
            self._is_timed = True
            standing = self._decide(item, identifiers, 0).standing._replace(remaining=standing.remaining)
        # The frameworks round Retry-After down, and a visitor who obeyed it would come too early.
        reset_time = standing.reset_time if standing.allowed else math.ceil(standing.reset_time)
        return WindowStats(reset_time, standing.remaining)

    def clear(self, item: RateLimitItem, *identifiers: str) -> None:
        counter = self._counter(item, identifiers)
        recent.by_key.pop(counter.text, None)
        self._counters.link.run(self._counters.clear(counter))
