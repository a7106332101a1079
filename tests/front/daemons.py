"""Real daemons, nginx in front of them, and clients that keep asking. The servers are those of tests/module."""

import collections
import http.client
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time

import redis
from ports import free_port
from servers import BUILD, ROOT, Case, Client, wait_until


def ask(port, path, body=None, source="127.0.0.1"):
    """Returns the status, the headers and the body. With a body to send, it is a POST."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120, source_address=(source, 0))
    try:
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body))
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()
    finally:
        connection.close()


def admin(*words, dump=""):
    return subprocess.run([BUILD / "bin/hotkv-admin", *map(str, words)], input=dump, capture_output=True, text=True)


def limiter(name, limit, more=""):
    """Nothing that it charges comes back within a test."""
    return f"[[limiter]]\nname = '{name}'\nlimit = {limit}\nwindow = '36500d'\n{more}\n"


def gate(*limiters):
    return f"[[gate]]\nname = 'site'\nlimiters = {list(limiters)}\ndeny_status = 403\non_error = 'deny'\n"


def cluster_of(*servers, timeout="60s", scheme="redis://", **settings):
    """The long timeout keeps a busy machine from failing a check."""
    settings.update(url=[f"{scheme}127.0.0.1:{server.port}" for server in servers], timeout=timeout)
    return "[cluster]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())


def fail_closed(sample):
    line = "error_page 404 502 503 504 = @hotkv_no_decision;"
    assert line in sample
    return sample.replace(line, "")


# For a visitor and a Payer, who never reach these limits.
AMPLE_LIMITS = limiter("visitors", 10**9) + limiter("tokens", 10**9, "remember = '1h'") + gate("visitors")


class Daemon:
    def __init__(self, folder, config):
        self.folder, self.build = folder, BUILD
        self.port, self.http_port = free_port(), free_port()
        self.process = self.call = None
        (folder / "hotkv.toml").write_text(config)

    def launch(self, wrapper=(), **options):
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [*wrapper, self.build / "bin/hotkvd", "--config", "hotkv.toml", "--port", str(self.port), "--http-port",
                 str(self.http_port), "--io-threads", os.environ.get("HOTKV_TEST_IO_THREADS", "1")],
                cwd=self.folder, stderr=log, **options)
        return self

    def await_ready(self):
        self.await_log(" is ready on ")
        self.call = Client(self.port)
        return self

    def start(self):
        return self.launch().await_ready()

    def refusal(self):
        """Of a start that has to fail."""
        assert self.launch().process.wait(120) != 0, self.log()
        return self.log()

    def stop(self, how=signal.SIGTERM):
        if self.call:
            self.call.redis.connection_pool.disconnect()
        self.process.send_signal(how)
        return self.process.wait()

    def reload(self, config):
        reloads = self.log().count("reloaded ")
        (self.folder / "hotkv.toml").write_text(config)
        self.process.send_signal(signal.SIGHUP)
        wait_until("it has reloaded", lambda: self.log().count("reloaded ") > reloads)

    def log(self):
        return (self.folder / "log").read_text()

    def await_log(self, text):
        wait_until(f"the log has {text!r}", lambda: self.process.poll() is not None or text in self.log())
        assert text in self.log(), self.log()

    def metric(self, name):
        return float(re.search(rf"^{re.escape(name)} (.*)", ask(self.http_port, "/metrics")[2], re.MULTILINE)[1])


class Asker(threading.Thread):
    """Calls `attempt` without a pause for as long as the `with` lasts, and counts what it returns."""

    def __init__(self, attempt):
        super().__init__()
        self.attempt = attempt
        self.outcomes = collections.Counter()
        self.longest_gap_s = 0
        self.ending = False
        self.error = None

    def run(self):
        last = time.monotonic()
        try:
            while not self.ending:
                outcome = self.attempt()
                self.outcomes[outcome] += 1
                if outcome == "allowed":
                    self.longest_gap_s, last = max(self.longest_gap_s, time.monotonic() - last), time.monotonic()
        except Exception as error:
            self.error = error

    def await_more(self, outcome="allowed"):
        goal = self.outcomes[outcome] + 20
        wait_until(f"more requests are {outcome}", lambda: self.error or self.outcomes[outcome] >= goal)
        if self.error:
            raise self.error

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ending = True
        self.join()
        if self.error:
            raise self.error


class Payer(Asker):
    """Charges the key "ann" of "tokens". It sends each id until it is answered, to each daemon in turn."""

    def __init__(self, *daemons):
        super().__init__(self.pay_once)
        self.daemons, self.clients, self.ids = daemons, {}, itertools.count()

    def pay_once(self):
        number = next(self.ids)
        for daemon in itertools.cycle(self.daemons):
            try:
                if daemon not in self.clients:
                    self.clients[daemon] = Client(daemon.port)
                return "allowed" if self.clients[daemon]("RATELIMIT.CHECK tokens ann ID", number)[0] else "denied"
            except redis.RedisError:
                self.clients.pop(daemon, None)
                if self.ending:
                    raise
                time.sleep(0.01)


class DaemonCase(Case):
    def daemon(self, config):
        """It is not started yet."""
        daemon = Daemon(self.folder(), config)
        self.addCleanup(lambda: daemon.process and daemon.stop(signal.SIGKILL))
        return daemon

    def nginx(self, *daemons, edit=lambda sample: sample):
        """Runs the sample config in front of a site, and returns a function that visits it."""
        folder, port, site_port = self.folder(), free_port(), free_port()
        sample = edit((ROOT / "etc/nginx/hotkv.conf").read_text())
        replacements = {
            "server 127.0.0.1:9380 max_fails=0;":
                "".join(f"server 127.0.0.1:{daemon.http_port} max_fails=0;" for daemon in daemons),
            "listen 8080": f"listen 127.0.0.1:{port}", "127.0.0.1:3000": f"127.0.0.1:{site_port}",
            "/var/log/nginx/access.log": "/dev/null", "127.0.0.1:9381": f"127.0.0.1:{free_port()}"}
        for old, new in replacements.items():
            self.assertIn(old, sample)
            sample = sample.replace(old, new)
        paths = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; error_log log; events {{}} http {{ access_log off; {paths}"
            f"server {{ listen 127.0.0.1:{site_port}; return 200 'the site'; }}\n{sample}}}")
        process = subprocess.Popen(["/usr/sbin/nginx", "-e", "log", "-p", folder, "-c", "nginx.conf"], cwd=folder)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        def visit(source):
            status, headers, _ = ask(port, "/", source=source)
            if status == 200:
                return "allowed" if headers["RateLimit"] else "unmetered"
            return "denied" if status == 429 and not headers["X-RateLimit-Error"] else "undecided"

        wait_until("nginx listens", listens)
        return visit
