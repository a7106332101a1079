"""The words of requests, and the types of replies."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from ._connections import Command
from ._link import HotkvdError

MAX_KEY_BYTES = 4096


class Part(NamedTuple):
    """One limit of a request. A plain tuple of the three will do as well."""

    limiter: str
    key: str | bytes
    cost: int = 1


Parts = Iterable[tuple[str, str | bytes, int]]


class Decision(NamedTuple):
    """It is true if the request is allowed. `retry_after_ms` is -1 if the request can never fit."""

    allowed: bool
    remaining: int
    retry_after_ms: int
    limit: int
    current: int
    next_ms: int
    reset_ms: int

    def __bool__(self) -> bool:
        return self.allowed


class Decisions(NamedTuple):
    """It is true if all parts are allowed. Otherwise none was charged."""

    allowed: bool
    retry_after_ms: int
    decisions: list[Decision]

    def __bool__(self) -> bool:
        return self.allowed


class Denied(HotkvdError):
    """A hold does not fit, and so its block has not run."""

    def __init__(self, retry_after_ms: int, decisions: list[Decision]) -> None:
        super().__init__(retry_after_ms, decisions)
        self.retry_after_ms = retry_after_ms
        self.decisions = decisions

    def __str__(self) -> str:
        return "the hold can never fit" if self.retry_after_ms < 0 else f"try again in {self.retry_after_ms} ms"


def new_id() -> str:
    return os.urandom(16).hex()


def bounded(text: str | bytes, size: int = MAX_KEY_BYTES) -> bytes:
    """A visitor may choose the key, and must not get past the server with one that is too long or badly encoded."""
    if not isinstance(text, (str, bytes)):
        raise TypeError(f"a key is str or bytes, not {type(text).__name__}")
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return data if len(data) <= size else b"sha256:" + hashlib.sha256(data).hexdigest().encode()


def whole(units: int) -> int:
    if not isinstance(units, int) or units < 0:
        raise ValueError(f"a cost is a whole number from 0 up, not {units!r}")
    return int(units)


def words_of(parts: list[Part]) -> Command:
    return (len(parts), *(word for name, key, cost in parts for word in (name, bounded(key), whole(cost))))


def read_decisions(reply: Any) -> Decisions:
    return Decisions(reply[0] == 1, reply[1], [Decision(part[0] == 1, *part[1:7]) for part in reply[2:]])


def text_of(word: str | bytes) -> str:
    return word.decode(errors="replace") if isinstance(word, bytes) else word


def read_fields(reply: Any) -> dict[str, Any]:
    """INFO is a map in RESP3, and a flat array before."""
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2])
    return {text_of(name): value for name, value in pairs}
