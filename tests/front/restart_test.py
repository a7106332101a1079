"""A daemon on one machine restarts behind sockets that stay open, as under hotkvd.socket."""

import os
import socket
import subprocess
import unittest

import redis
from daemons import Asker, DaemonCase, gate, limiter

PLENTY = 10**9
KEYS = 1_000_000
# What systemd does: the sockets are descriptors 3 and 4, and the environment says so.
ACTIVATOR = ["/bin/bash", "-c", 'export LISTEN_PID=$$ LISTEN_FDS=2; exec "$@" 3<&0 4<&1 </dev/null >/dev/null', "-"]


class SocketActivation(DaemonCase):
    def listen(self, port):
        return self.enterContext(socket.create_server(("127.0.0.1", port)))

    def test_twenty_restarts_lose_no_request(self):
        daemon = self.daemon("server.loading_wait = 0\n" + limiter("api", PLENTY) + gate("api"))
        sockets = {"stdin": self.listen(daemon.port), "stdout": self.listen(daemon.http_port)}
        daemon.launch(ACTIVATOR, **sockets).await_ready()
        subprocess.run(["redis-cli", "-h", "127.0.0.1", "-p", str(daemon.port), "--pipe"], check=True, text=True,
                       input="".join(f"RATELIMIT.CHECK api {key}\r\n" for key in range(KEYS)), capture_output=True)
        # As the manual says, nginx gets time for a restart.
        visit = self.nginx(daemon, edit=lambda sample: sample.replace("1200ms", "120s"))
        client = redis.Redis("127.0.0.1", daemon.port)

        def check():
            try:
                return "allowed" if client.execute_command("RATELIMIT.CHECK", "api", "ann")[0] else "denied"
            except redis.ConnectionError as error:
                # It was sent as the connection closed. The count below shows that it was not run.
                self.assertRegex(str(error), "closed by server|reset by peer|Broken pipe")
                return "unread"

        with Asker(check) as checker, Asker(lambda: visit("127.0.0.5")) as visitor:
            for _ in range(20):
                self.assertEqual(daemon.stop(), 0)
                daemon.launch(ACTIVATOR, **sockets).await_ready()
                checker.await_more()
                visitor.await_more()
        self.assertEqual(visitor.outcomes, {"allowed": daemon.call.used("api", "127.0.0.5")})
        self.assertEqual(checker.outcomes["allowed"], daemon.call.used("api", "ann"))
        self.assertLessEqual(checker.outcomes["unread"], 20)
        self.assertEqual(daemon.call.fields("RATELIMIT.STATS api")["unique_keys"], KEYS + 2)
        print(f"redis-py: {dict(checker.outcomes)}. nginx: {dict(visitor.outcomes)}. "
              f"The longest wait was {max(checker.longest_gap_s, visitor.longest_gap_s):.1f} s.")

    def test_a_socket_that_the_config_lacks_is_refused(self):
        daemon, stray = self.daemon(""), self.listen(0)
        daemon.launch(ACTIVATOR, stdin=self.listen(daemon.port), stdout=stray)
        self.assertEqual(daemon.process.wait(120), 2)
        self.assertIn(f"listens on 127.0.0.1:{stray.getsockname()[1]}, but the config has no such port", daemon.log())

    def test_a_unix_socket_outlasts_the_daemon(self):
        daemon = self.daemon("server.unix_socket = 'socket'")
        path = str(daemon.folder / "socket")
        unix = self.enterContext(socket.create_server(path, family=socket.AF_UNIX))
        daemon.launch(ACTIVATOR, stdin=self.listen(daemon.port), stdout=unix).await_ready()
        self.assertTrue(redis.Redis(unix_socket_path=path).ping())
        self.assertEqual((daemon.stop(), os.path.exists(path)), (0, True))


if __name__ == "__main__":
    unittest.main()
