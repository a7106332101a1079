"""hotkv-admin events, against a real daemon and a receiver that fails, hangs and restarts."""

import base64
import hashlib
import hmac
import http.server
import json
import signal
import subprocess
import threading
import time
import unittest

from daemons import DaemonCase, admin, cluster_of, limiter
from ports import free_port
from servers import BUILD, wait_until

QUOTA = limiter("quota", 1, "algo = 'fixed_window'\nnotify = 100")
SECRET = bytes(range(32))
OLD_SECRET = bytes(range(100, 124))


def written(secret):
    return "whsec_" + base64.b64encode(secret).decode()


class Receiver:
    """Each of `answers` is used once: a status, a status and headers, or "hang". After them it answers 204."""

    def __init__(self, case):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hooks?token=hush"
        self.answers, self.attempts, self.taken = [], [], []
        self.server = None
        self.released = threading.Event()
        case.addCleanup(self.stop)

    def start(self):
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                answer = receiver.answers.pop(0) if receiver.answers else 204
                receiver.attempts.append((self.headers, body))
                if answer == "hang":
                    return receiver.released.wait(120)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                self.send_response(status)
                for name, value in {**headers, "Content-Length": "0"}.items():
                    self.send_header(name, value)
                self.end_headers()
                if status < 300:
                    receiver.taken.append(json.loads(body)["data"]["key"])

            def log_message(self, *_):
                pass

        self.released.clear()
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self.server.serve_forever, args=(0.02,)).start()
        return self

    def stop(self):
        self.released.set()
        if self.server:
            self.server.shutdown()
            self.server.server_close()
        self.server = None


class Events(DaemonCase):
    def setUp(self):
        self.files = self.folder()
        (self.files / "secret").write_text(written(SECRET) + "\n")
        self.hotkvd = self.daemon(QUOTA).start()
        self.receiver = Receiver(self)

    def cross(self, *keys):
        """Makes a threshold event for each. An event can be read once it is saved."""
        for key in keys:
            self.hotkvd.call("RATELIMIT.CHECK quota", key)
        wait_until("it can be read", lambda: self.hotkvd.call("RATELIMIT.EVENTS 0 KEY", keys[-1])[3])

    def words(self, *more):
        return ["events", "--url", f"redis://127.0.0.1:{self.hotkvd.port}", *map(str, more)]

    def posting(self, *more):
        return self.words("--post", self.receiver.url, "--secret-file", self.files / "secret", "--cursor-file",
                          self.files / "cursor", *more)

    def printed(self, *more):
        result = admin(*self.words(*more))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return [json.loads(line) for line in result.stdout.splitlines()]

    def keys(self, *more):
        return [event["key"] for event in self.printed(*more)]

    def follow(self, words):
        with open(self.files / "out", "w") as out, open(self.files / "errors", "w") as errors:
            process = subprocess.Popen([BUILD / "bin/hotkv-admin", *words, "--follow"], stdout=out, stderr=errors)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def errors(self):
        return (self.files / "errors").read_text()

    def assert_refused(self, words, code, cause):
        result = admin(*words)
        self.assertEqual(result.returncode, code, result.stderr)
        self.assertIn(cause, result.stderr)
        self.assertNotIn("hush", result.stderr)

    def test_prints_json_lines_by_the_filters_of_the_command(self):
        many = [f"key{number}" for number in range(2500)]
        self.cross(*many, "a\nb", b"\xff")
        self.assertEqual(self.keys()[:-1], [*many, "a\nb"])
        self.assertEqual(self.printed()[-1]["key_id"], "%FF")
        self.assertEqual(self.keys("--count", 2), many[:2])
        [event] = self.printed("--key", "key7", "--type", "Threshold", "--limiter", "quota", "--since", "1h")
        self.assertEqual((event["type"], event["percent"], event["used"], event["plan"]), ("threshold", 100, 1, None))
        for filters in (("--type", "ban"), ("--limiter", "other"), ("--since", "8000-01-01"), ("--key", "")):
            self.assertEqual(self.keys(*filters), [])

    def test_a_cursor_file_makes_each_run_go_on_from_the_last(self):
        cursor = ("--cursor-file", self.files / "cursor")
        self.cross("ann", "bo", "cy")
        self.assertEqual(self.keys(*cursor, "--count", 1), ["ann"])
        self.assertEqual(self.keys(*cursor), ["bo", "cy"])
        self.assertEqual(self.keys(*cursor), [])
        self.hotkvd = self.daemon(QUOTA).start()
        self.cross("dee")
        result = admin(*self.words(*cursor))
        self.assertEqual(json.loads(result.stdout)["key"], "dee")
        self.assertIn("thrown away", result.stderr)

    def test_follows_a_daemon_through_its_restart(self):
        self.cross("ann")
        self.follow(self.words())
        wait_until("ann is printed", lambda: "ann" in (self.files / "out").read_text())
        self.hotkvd.stop()
        self.hotkvd.start()
        self.cross("bo")
        wait_until("bo is printed", lambda: '"bo"' in (self.files / "out").read_text())
        lines = (self.files / "out").read_text().splitlines()
        self.assertEqual([json.loads(line)["key"] for line in lines], ["ann", "bo"])

    def test_signs_with_every_secret_however_the_file_was_saved(self):
        (self.files / "secret").write_text(f"\ufeff{written(SECRET)} \r\n\r\n{written(OLD_SECRET)[6:]}", "utf-8")
        self.receiver.start()
        self.cross("ann")
        began = int(time.time())
        self.assertEqual(admin(*self.posting()).returncode, 0)
        [(headers, body)], [event] = self.receiver.attempts, self.printed()
        content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digests = [base64.b64encode(hmac.digest(key, content, hashlib.sha256)) for key in (SECRET, OLD_SECRET)]
        self.assertEqual(headers["webhook-signature"], "v1,{} v1,{}".format(*map(bytes.decode, digests)))
        self.assertGreaterEqual(int(headers["webhook-timestamp"]), began)
        self.assertEqual((headers["webhook-id"], headers["Content-Type"]), (event["id"], "application/json"))
        self.assertNotIn(".", event["id"])
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(event["time_ms"] // 1000))
        self.assertEqual(json.loads(body),
                         {"type": "threshold", "timestamp": f"{moment}.{event['time_ms'] % 1000:03}Z", "data": event})

    def test_delivers_in_order_while_the_receiver_fails_hangs_and_restarts(self):
        keys = [f"key{number}" for number in range(6)]
        self.receiver.answers = [500, 200, "hang", 200, (302, {"Location": "/hooks"}), 200, (429, {"Retry-After": "2"})]
        self.cross(*keys[:4])
        self.follow(self.posting("--timeout", 2))
        wait_until("it has found nobody", lambda: "no answer from the receiver" in self.errors())
        self.receiver.start()
        wait_until("four are taken", lambda: len(self.receiver.taken) >= 4)
        self.receiver.stop()
        self.cross(*keys[4:])
        self.receiver.start()
        wait_until("all are taken", lambda: keys[-1] in self.receiver.taken)
        # A busy machine may let a good answer come too late, and then it is sent again.
        self.assertEqual(self.receiver.taken, sorted(self.receiver.taken))
        self.assertEqual(set(self.receiver.taken), set(keys))
        self.assertEqual(len({headers["webhook-id"] for headers, _ in self.receiver.attempts}), len(keys))
        for cause in ("answered 500", "Timeout", "a redirection is not followed", "429. Trying again in 2 s"):
            self.assertIn(cause, self.errors())
        self.assertNotIn("hush", self.errors())

    def test_a_sender_that_is_killed_repeats_only_the_event_that_was_under_way(self):
        self.receiver.start().answers = [200, 200, "hang"]
        self.cross("ann", "bo", "cy", "dee")
        sender = self.follow(self.posting())
        wait_until("it hangs", lambda: len(self.receiver.attempts) == 3)
        self.assert_refused(self.posting(), 4, "is in use by another hotkv-admin")
        sender.send_signal(signal.SIGKILL)
        sender.wait()
        self.assertEqual(admin(*self.posting()).returncode, 0)
        self.assertEqual([json.loads(body)["data"]["key"] for _, body in self.receiver.attempts],
                         ["ann", "bo", "cy", "cy", "dee"])

    def test_an_event_that_is_not_taken_stays_for_the_next_run(self):
        self.receiver.start().answers = [410, 503, 503, 503, 503]
        self.cross("ann")
        self.assert_refused(self.posting("--follow"), 6, "410 Gone")
        self.assert_refused(self.posting(), 1, "answered 503")
        self.assertEqual(admin(*self.posting()).returncode, 0)
        self.assertEqual((len(self.receiver.attempts), self.receiver.taken), (6, ["ann"]))

    def test_one_sender_serves_all_daemons_and_partitions_of_a_cluster(self):
        section = cluster_of(self.server().start(), partitions=4)
        self.hotkvd, other = (self.daemon(section + QUOTA).start() for _ in range(2))
        keys = [f"key{number}" for number in range(40)]
        for daemon, key in zip([self.hotkvd, other] * 20, keys):
            daemon.call("RATELIMIT.CHECK quota", key)
        self.receiver.start()
        self.follow(self.posting())
        wait_until("all are taken", lambda: len(self.receiver.taken) >= len(keys))
        self.assertCountEqual(self.receiver.taken, keys)

    def test_a_mistake_is_named(self):
        self.cross("ann")
        self.assert_refused(self.words("--post", self.receiver.url), 2, "--post requires")
        self.assert_refused(self.words("--since", "yesterday", "--follow"), 1, "'yesterday'")
        self.assert_refused(self.words("--type", "denial"), 2, "denied")
        self.assert_refused(["events", "--url", f"redis://127.0.0.1:{free_port()}"], 1, "cannot connect")
        for url in ("example.com/hush", "file:///hush"):
            self.receiver.url, good = url, self.receiver.url
            self.assert_refused(self.posting(), 1, "--post needs a URL such as https://")
            self.receiver.url = good
        (self.files / "cursor").write_text("no cursor")
        self.assert_refused(self.posting("--follow"), 1, "cursor")
        for text, cause in (("", "has no secret"), ("whsec_hush", "secret 1 is not whsec_ and 24 to 64 bytes")):
            (self.files / "secret").write_text(text)
            self.assert_refused(self.posting(), 1, cause)


if __name__ == "__main__":
    unittest.main()
