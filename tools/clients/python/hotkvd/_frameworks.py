"""Makes Flask-Limiter and slowapi tell a visitor the server's limit, and name each limiter after its route.

Neither asks its storage for the limit, or tells it which identifier is the visitor, and neither has a hook for that. So
a few of their methods are wrapped. On any other storage they behave as before.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from ._counters import Counters
from ._strategy import Decided, Strategy, recent


def adapt() -> None:
    """A framework that makes a storage has been imported by then."""
    for name, adapter in (("flask_limiter", _adapt_flask_limiter), ("slowapi", _adapt_slowapi)):
        if name in sys.modules:
            adapter(sys.modules[name])


def _wrap(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts a function in the place of a method or property. Its first argument is the original."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        is_property = isinstance(original, property)
        inner = original.fget if is_property else original

        @functools.wraps(inner)
        def outer(*arguments: Any, **options: Any) -> Any:
            return wrapper(inner, *arguments, **options)

        setattr(owner, name, property(outer) if is_property else outer)

    return replace


def _adapt_both(module: Any, text_field: str, is_in_code: Callable[[Any, str], bool]) -> None:
    @_wrap(module.Limiter, "limiter")
    def limiter(original: Any, extension: Any) -> Any:
        theirs = original(extension)
        if "_hotkvd" not in vars(theirs):
            counters = getattr(theirs.storage, "_counters", None)
            knows = functools.partial(is_in_code, extension)
            theirs._hotkvd = Strategy(theirs, counters, knows) if isinstance(counters, Counters) else None
        return theirs._hotkvd or theirs

    @_wrap(module.errors.RateLimitExceeded, "__init__")
    def describe(original: Any, error: Any, limit: Any, *arguments: Any, **options: Any) -> None:
        original(error, limit, *arguments, **options)
        if not limit.error_message:
            setattr(error, text_field, str(recent.of(limit.limit)))


def _is_in_flask_code(extension: Any, scope: str) -> bool:
    """A scope is an endpoint, or what a decorator was given, or both with a colon between them."""
    app = extension.app or sys.modules["flask"].current_app
    endpoints = app.view_functions if app else {}
    if scope in endpoints:
        return True
    manager = extension.limit_manager
    groups = [*manager._decorated_limits.values(), *manager._blueprint_limits.values()]
    given = {limit.scope for group in groups for limit in list(group) if isinstance(limit.scope, str)}
    endpoint, _, rest = scope.partition(":")
    return scope in given or (endpoint in endpoints and rest in given)


@functools.cache
def _adapt_flask_limiter(module: Any) -> None:
    _adapt_both(module, "description", _is_in_flask_code)

    # Applications pass `key` to the storage's `clear`, and show `limit` in `on_breach`.
    @_wrap(module.RequestLimit, "__init__")
    def start(original: Any, request_limit: Any, *arguments: Any, **options: Any) -> None:
        original(request_limit, *arguments, **options)
        if isinstance(strategy := request_limit.limiter, Strategy):
            request_limit.key = strategy.key_for(request_limit.limit, request_limit.request_args)
            if request_limit.breached:
                request_limit.limit = strategy.decided(request_limit.limit, request_limit.request_args)

    # The headers read `window` before `limit`.
    @_wrap(module.RequestLimit, "window")
    def window(original: Any, request_limit: Any) -> Any:
        if not isinstance(request_limit.limit, Decided) and isinstance(strategy := request_limit.limiter, Strategy):
            request_limit.limit = strategy.decided(request_limit.limit, request_limit.request_args)
        return original(request_limit)


@functools.cache
def _adapt_slowapi(module: Any) -> None:
    _adapt_both(module, "detail", lambda extension, scope: False)

    @_wrap(module.Limiter, "_Limiter__evaluate_limits")
    def evaluate(original: Any, extension: Any, request: Any, endpoint: str, limits: list[Any]) -> None:
        if not isinstance(strategy := extension.limiter, Strategy):
            original(extension, request, endpoint, limits)
            return
        # By default the endpoint is the request's path.
        strategy.scopes.update(limit.scope for limit in limits if limit.scope)
        if getattr(extension, "_key_style", "url") == "endpoint":
            strategy.scopes.add(endpoint)
        try:
            original(extension, request, endpoint, limits)
        finally:
            item, identifiers = getattr(request.state, "view_rate_limit", None) or (None, ())
            if item and not isinstance(item, Decided):
                request.state.view_rate_limit = (strategy.decided(item, identifiers), identifiers)
