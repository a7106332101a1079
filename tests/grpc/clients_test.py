"""The real daemon and real gRPC clients. The class Grpcurl needs grpcurl, so only .ci/grpcurl runs it."""

import contextlib
import importlib
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import urllib.request
from pathlib import Path

import grpc
import yaml

from ports import free_port

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[1] / "etc/envoy"
BUILD = Path(os.environ.get("HOTKV_BUILD", HERE.parents[1] / "build"))
HOTKVD = BUILD / "bin/hotkvd"
METHOD = "envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
LIMITS = "{domain: d, descriptors: [{key: user, rate_limit: {unit: year, requests_per_unit: %d, name: yearly}}]}"


def of_user(name, **more):
    return {"entries": [{"key": "user", "value": name}], **more}


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.port, self.tls_port, self.http_port = free_port(), free_port(), free_port()
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=limits"
                       " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
                       cwd=self.folder, check=True, capture_output=True)
        (self.folder / "limits.yaml").write_text(LIMITS % 500)
        self.configure(f"tls = {{cert_file = 'cert.pem', key_file = 'key.pem'}}\n"
                       f"envoy = {{port = {self.port}, tls_port = {self.tls_port}, config = 'limits.yaml'}}\n")

    def configure(self, text):
        (self.folder / "hotkv.toml").write_text(text)

    def start(self, *flags, env=None):
        with open(self.folder / "log", "w") as log:
            self.daemon = subprocess.Popen(
                [HOTKVD, "--config", "hotkv.toml", "--port", "0", "--http-port", str(self.http_port),
                 "--io-threads", os.environ.get("HOTKV_TEST_IO_THREADS", "1"), *flags],
                cwd=self.folder, stderr=log, env=env)
        self.addCleanup(self.stop, self.daemon)
        self.wait_for_log(" is ready on ")

    def stop(self, daemon, how=signal.SIGTERM):
        daemon.send_signal(how)
        return daemon.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_log(self, text):
        """The limit only keeps a broken build from hanging."""
        deadline = time.monotonic() + 120
        while text not in self.log():
            self.assertTrue(self.daemon.poll() is None and time.monotonic() < deadline, self.log())
            time.sleep(0.02)


class Grpcio(Case):
    @classmethod
    def setUpClass(cls):
        compiled = cls.enterClassContext(tempfile.TemporaryDirectory())
        subprocess.run(["protoc", f"--python_out={compiled}", "rate_limit.proto"], cwd=HERE, check=True)
        sys.path.append(compiled)
        cls.api = importlib.import_module("rate_limit_pb2")

    def channel(self, tls=False, port=None):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if not tls:
            return self.enterContext(grpc.insecure_channel(f"127.0.0.1:{port or self.port}", options))
        authority = grpc.ssl_channel_credentials((self.folder / "cert.pem").read_bytes())
        return self.enterContext(grpc.secure_channel(f"127.0.0.1:{self.tls_port}", authority, options))

    def method(self, tls=False, port=None):
        return self.channel(tls, port).unary_unary("/" + METHOD, self.api.Question.SerializeToString,
                                                   self.api.Answer.FromString)

    def ask(self, *descriptors, tls=False, port=None, domain="d", **more):
        return self.method(tls, port)(self.api.Question(domain=domain, descriptors=descriptors, **more), timeout=120)

    def test_every_field_means_what_envoy_means(self):
        self.start()
        answer = self.ask(of_user("a"), of_user("b", hits_addend={"value": 0}),
                          of_user("c", limit={"requests_per_unit": 6, "unit": "MONTH"}),
                          of_user("a", hits_addend={"value": 2}, is_negative_hits=True), hits_addend=7, tls=True)
        self.assertEqual(answer.overall_code, answer.OVER_LIMIT)
        self.assertEqual([(status.code, status.limit_remaining) for status in answer.statuses],
                         [(answer.OK, 493), (answer.OK, 500), (answer.OVER_LIMIT, 0), (answer.OK, 495)])
        self.assertEqual(answer.statuses[0].current_limit,
                         self.api.Limit(requests_per_unit=500, unit="YEAR", name="yearly"))
        year_s = 365 * 86400
        left_s = year_s - time.time() % year_s
        self.assertAlmostEqual(answer.statuses[0].duration_until_reset.seconds, left_s, delta=120)
        self.assertEqual(self.channel().unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=120), b"\x08\x01")

    def test_calls_in_parallel_are_exact_and_outlive_a_crash(self):
        self.start("--durability", "always")
        method, question = self.method(), self.api.Question(domain="d", descriptors=[of_user("a")])
        answers = [call.result() for call in [method.future(question, timeout=120) for _ in range(300)]]
        self.assertEqual(sorted(answer.statuses[0].limit_remaining for answer in answers), list(range(200, 500)))
        self.stop(self.daemon, signal.SIGKILL)
        self.start()
        self.assertEqual(self.ask(of_user("a")).statuses[0].limit_remaining, 199)
        self.assertEqual(self.stop(self.daemon), 0)

    def test_a_reload_takes_good_files_and_keeps_the_counts(self):
        self.start()
        self.ask(of_user("a"))
        for text, report in ((LIMITS % 10, "reloaded "), ("domain: d\nlimits: 1\n", "limits.yaml:2: limits: unknown")):
            (self.folder / "limits.yaml").write_text(text)
            self.daemon.send_signal(signal.SIGHUP)
            self.wait_for_log(report)
        self.assertEqual(self.ask(of_user("a"), tls=True).statuses[0].limit_remaining, 8)
        self.assertIn('limiter=envoy.d.user old="500 365d ALGO fixed_window" new="10 365d', self.log())

    def test_a_config_map_is_followed_through_a_renamed_file_with_a_mistake(self):
        mount = self.folder / "mount"
        mount.mkdir()
        self.configure(f"envoy = {{port = {self.port}, config = 'mount'}}\n")
        self.start()
        self.wait_for_log("has no files yet")

        def deliver(version, name, text):
            (mount / version).mkdir()
            (mount / version / name).write_text(text)
            (mount / "..next").symlink_to(version)
            (mount / "..next").rename(mount / "..data")
            for link in mount.glob("[!.]*"):
                link.unlink()
            (mount / name).symlink_to(f"..data/{name}")

        deliver("..1", "a.yaml", LIMITS % 7)
        self.wait_for_log('new="7 365d')
        deliver("..2", "config", "domain: d\nlimits: 1\n")
        self.wait_for_log("config:2: limits: unknown")
        self.assertEqual(self.ask(of_user("a")).statuses[0].limit_remaining, 6)
        deliver("..3", "config", LIMITS % 8)
        self.wait_for_log('new="8 365d')
        (mount / "config").write_text(LIMITS % 9)
        self.wait_for_log('new="9 365d')
        self.assertEqual(self.ask(of_user("a")).statuses[0].limit_remaining, 7)

    def test_a_change_of_envoys_files_leaves_an_edit_of_the_config_for_its_own_reload(self):
        self.start()
        config = (self.folder / "hotkv.toml").read_text()
        half_made = config + "[[limiter]]\nname = 'pending'\nlimit = 1\n"
        for limit, text in ((7, half_made), (8, half_made + "window = '1s'\n")):
            self.configure(text)
            (self.folder / "limits.yaml").write_text(LIMITS % limit)
            self.wait_for_log(f'new="{limit} 365d')
        self.assertNotIn("pending", self.log())
        # A reload that was asked for is made up for once the mistake is gone.
        (self.folder / "limits.yaml").write_text("domain: d\nlimits: 1\n")
        self.daemon.send_signal(signal.SIGHUP)
        self.wait_for_log("limits: unknown")
        (self.folder / "limits.yaml").write_text(LIMITS % 9)
        self.wait_for_log('new="9 365d')
        self.wait_for_log("limiter=pending")

    def test_limiters_that_have_left_the_files_make_room_at_a_start(self):
        entries = "{domain: d, descriptors: [{key: %s, rate_limit: {unit: year, requests_per_unit: 5}}]}"
        self.configure(f"ratelimit.max_limiters = 1\nenvoy = {{port = {self.port}, config = 'limits.yaml'}}\n")
        (self.folder / "limits.yaml").write_text(entries % "before")
        self.start()
        self.stop(self.daemon)
        (self.folder / "limits.yaml").write_text(entries % "user")
        self.start()
        self.wait_for_log("all of the config is in force now")
        self.assertEqual(self.ask(of_user("a")).statuses[0].limit_remaining, 4)

    def test_mistakes_show_in_the_log_and_the_metrics(self):
        self.start()
        self.ask(of_user("a"), domain="typo")
        with self.assertRaises(grpc.RpcError) as refusal:
            self.ask()
        self.assertEqual((refusal.exception.code(), refusal.exception.details()),
                         (grpc.StatusCode.INVALID_ARGUMENT, "ERR the request has no descriptor"))
        self.wait_for_log("Envoy asked about the domain 'typo'")
        self.wait_for_log("got an error: ERR the request has no descriptor")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.http_port}/metrics") as page:
            metrics = page.read().decode()
        self.assertIn('hotkv_envoy_calls_total{outcome="unknown_domain"} 1\n', metrics)
        self.assertIn('hotkv_errors_total{protocol="grpc",kind="ERR"} 1\n', metrics)

    def relay(self, source="127.0.0.1", before_passing_on=lambda data: None):
        """Returns the port of a proxy for one channel, which connects from this address."""
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        daemon = self.enterContext(socket.create_connection(("127.0.0.1", self.port), source_address=(source, 0)))

        def copy(sender, receiver, wait):
            with contextlib.suppress(OSError):
                while data := sender.recv(65536):
                    wait(data)
                    receiver.sendall(data)
                receiver.shutdown(socket.SHUT_WR)

        def serve():
            with listener.accept()[0] as client:
                threading.Thread(target=copy, args=(client, daemon, before_passing_on), daemon=True).start()
                copy(daemon, client, lambda data: None)

        threading.Thread(target=serve, daemon=True).start()
        return listener.getsockname()[1]

    def test_a_stop_answers_a_call_that_is_on_its_way(self):
        # The daemon's clock stands still, so the call may be as late as it likes.
        clock = self.folder / "clock"
        clock.write_bytes(struct.pack("qq", time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000, time.time_ns() // 1000))
        self.start(env={**os.environ, "LD_PRELOAD": str(BUILD / "tests/lib/libhotkv_shifted_clock.so"),
                        "HOTKV_CLOCK_FILE": str(clock),
                        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"})
        self.addCleanup(self.daemon.kill)
        unsent = [b"latecomer"]

        def stop_first(data):
            if unsent and unsent[0] in data:
                unsent.clear()
                self.daemon.terminate()
                # Until it has stopped listening.
                with contextlib.suppress(ConnectionError):
                    while True:
                        socket.create_connection(("127.0.0.1", self.http_port)).close()
                        time.sleep(0.002)

        method = self.method(port=self.relay(before_passing_on=stop_first))
        for name in ("a", "latecomer"):
            answer = method(self.api.Question(domain="d", descriptors=[of_user(name)]), timeout=120)
            self.assertEqual(answer.statuses[0].limit_remaining, 499)
        self.assertEqual(self.daemon.wait(), 0)

    def test_istios_sidecar_is_not_this_host(self):
        for flags, refusal in (([], "protected mode"), (["--protected-mode", "false"], "Istio's sidecar"),
                               (["--protected-mode", "false", "--trusted-proxies", "127.0.0.6"], None)):
            self.start(*flags)
            health = self.channel(port=self.relay("127.0.0.6")).unary_unary("/grpc.health.v1.Health/Check")
            self.assertEqual(health(b"", timeout=120), b"\x08\x01")
            port = self.relay("127.0.0.6")
            if refusal:
                self.assertRaisesRegex(grpc.RpcError, refusal, self.ask, of_user("a"), port=port)
            else:
                self.assertEqual(self.ask(of_user("a"), port=port).statuses[0].limit_remaining, 499)
            self.stop(self.daemon)

    def test_the_samples_fit_together(self):
        envoy = yaml.safe_load((SAMPLES / "envoy.yaml").read_text())["static_resources"]
        manager = envoy["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
        limit_filter = manager["http_filters"][0]["typed_config"]
        cluster_name = limit_filter["rate_limit_service"]["grpc_service"]["envoy_grpc"]["cluster_name"]
        cluster = next(cluster for cluster in envoy["clusters"] if cluster["name"] == cluster_name)
        address = cluster["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"]["address"]
        port_line = f"port = {address['socket_address']['port_value']}\n"
        config = (SAMPLES / "hotkv.toml").read_text()
        self.assertIn(port_line, config)
        self.configure(config.replace(port_line, f"port = {self.port}\n"))
        (self.folder / "limits.yaml").write_text((SAMPLES / "limits.yaml").read_text())
        self.start()
        self.assertNotIn("warn", self.log())
        descriptors = [{"entries": [{"key": options.get("descriptor_key", kind),
                                     "value": options.get("descriptor_value", "x")}
                                    for action in limit["actions"] for kind, options in action.items()]}
                       for limit in manager["route_config"]["virtual_hosts"][0]["rate_limits"]]
        answer = self.ask(*descriptors, domain=limit_filter["domain"])
        self.assertEqual([status.limit_remaining for status in answer.statuses], [99, 9999])


class Grpcurl(Case):
    def grpcurl(self, *words):
        return subprocess.run(["grpcurl", "-max-time", "120", *words], cwd=HERE, capture_output=True, text=True)

    def test_a_call_in_plain_text_and_with_tls(self):
        self.start()
        call = ["-proto", "rate_limit.proto", "-d",
                json.dumps({"domain": "d", "descriptors": [of_user("a")], "hits_addend": 300})]
        plain = self.grpcurl(*call, "-plaintext", f"127.0.0.1:{self.port}", METHOD)
        self.assertEqual(json.loads(plain.stdout)["statuses"][0]["limitRemaining"], 200, plain.stderr)
        secure = self.grpcurl(*call, "-cacert", self.folder / "cert.pem", f"127.0.0.1:{self.tls_port}", METHOD)
        self.assertEqual(json.loads(secure.stdout)["overallCode"], "OVER_LIMIT", secure.stderr)

    def test_asking_for_reflection_fails_at_once(self):
        self.start()
        listing = self.grpcurl("-plaintext", f"127.0.0.1:{self.port}", "list")
        self.assertIn("does not support the reflection API", listing.stderr)


if __name__ == "__main__":
    unittest.main()
