"""The life of a hold: it is made, renewed while the work runs, and settled."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ._decisions import Decision, Denied, Part, new_id, read_decisions, read_fields, whole, words_of
from ._link import PROBE_PAUSE, HotkvdError, Link, Steps, Unavailable, log

# Work that ends sooner costs only its HOLD and its SETTLE.
FIRST_PAUSE = 0.1
# By default the server remembers an id for twice as long, so a SETTLE that is sent again is charged once.
SETTLE_SECONDS = 30


class Hold:
    """What a `hold` block gets. `decisions` has one for each part."""

    def __init__(self, parts: list[Part]) -> None:
        self.decisions: list[Decision] = []
        self._spent = parts

    def used(self, *units: int) -> None:
        """Says what each part has really cost, in their order. The last call counts, and without one the estimate."""
        if len(units) != len(self._spent):
            raise ValueError(f"the hold has {len(self._spent)} parts, and used() got {len(units)} numbers")
        self._spent = [part._replace(cost=whole(cost)) for part, cost in zip(self._spent, units)]


class Keeper:
    """Its steps must not overlap: a renewal that overtook the SETTLE would take a concurrency limiter's place anew."""

    def __init__(self, link: Link, call: Callable[..., Steps[Any]], parts: list[Part], ttl: float) -> None:
        if not ttl >= 0.001:
            raise ValueError(f"ttl is a number of seconds above 0, not {ttl!r}")
        self.hold = Hold(parts)
        self._link, self._call, self._ttl = link, call, ttl
        self._names = sorted({part.limiter for part in parts})
        self._id = new_id()
        self._command = ("RATELIMIT.HOLD", self._id, round(ttl * 1000), *words_of(parts))

    def take(self) -> Steps[None]:
        was_away = self._link.is_away
        try:
            outcome = read_decisions((yield from self._call(self._names, *self._command)))
        except Unavailable:
            if not was_away:  # The HOLD may yet arrive.
                self.cancel()
                self._link.postpone(self._send_settle)
            raise
        if not outcome:
            raise Denied(outcome.retry_after_ms, outcome.decisions)
        self.hold.decisions = outcome.decisions

    def cancel(self) -> None:
        """The work has not run."""
        self.hold.used(*(0 for _ in self.hold._spent))

    def renew(self) -> Steps[None]:
        """Ends when a pause is cut short."""
        lifetime, has_warned = None, False
        while not (yield lifetime / 3 if lifetime else min(FIRST_PAUSE, self._ttl / 3)):
            try:
                lifetime = lifetime or (yield from self._lifetime())
                outcome = read_decisions((yield from self._call(self._names, *self._command)))
                if not outcome:
                    raise HotkvdError("it has lapsed, and no longer fits")
            except Unavailable:
                lifetime = None  # Try again soon.
            except HotkvdError as error:
                lifetime = lifetime or self._ttl
                if not has_warned:
                    log.warning("hotkvd did not renew a hold in %s: %s", self._names, error)
                has_warned = True

    def _lifetime(self) -> Steps[float]:
        """A limiter on concurrency cuts the ttl to its window."""
        lifetime = self._ttl
        for name in self._names:
            policy = read_fields((yield from self._call([name], "RATELIMIT.INFO", name)))
            if policy["algo"] in ("concurrency", b"concurrency"):
                lifetime = min(lifetime, policy["window_ms"] / 1000)
        return lifetime

    def settle(self) -> Steps[None]:
        """It raises nothing, which would hide the outcome of the work."""
        try:
            yield from self._send_settle()
        except HotkvdError as error:
            log.warning("a hold in %s is not settled yet: %s", self._names, error)
            # The program waits for this thread as it ends. A task or a daemon thread would take the charge with it.
            threading.Thread(target=self._link.run, args=(self._settle_later(),), name="hotkvd", daemon=False).start()

    def _settle_later(self) -> Steps[None]:
        deadline = time.monotonic() + SETTLE_SECONDS
        while True:
            yield PROBE_PAUSE
            try:
                return (yield from self._send_settle())
            except HotkvdError as error:
                if time.monotonic() > deadline or "limiter not found" in str(error):
                    units = [(part.limiter, part.cost) for part in self.hold._spent]
                    return log.error("hotkvd did not settle a hold, so %s may not be charged: %s", units, error)

    def _send_settle(self) -> Steps[None]:
        yield from self._call(self._names, "RATELIMIT.SETTLE", self._id, *words_of(self.hold._spent))
