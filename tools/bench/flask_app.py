"""A Flask application that does nothing but limit. gunicorn calls `make`."""

import importlib
from typing import Any

# Debian's copies have too few types for the checker.
flask, flask_limiter = importlib.import_module("flask"), importlib.import_module("flask_limiter")


def make(store: str, port: int, strategy: str, headers: bool) -> Any:
    if store == "hotkvd":
        importlib.import_module("hotkvd")
    app = flask.Flask(__name__)
    limiter = flask_limiter.Limiter(lambda: flask.request.headers["X-User"], app=app, strategy=strategy,
                                    storage_uri=f"{store}://127.0.0.1:{port}", headers_enabled=headers)
    app.add_url_rule("/", "index", limiter.limit("1000000/minute")(lambda: "ok"))
    return app
