"""Plays the manifests' pods without Kubernetes: their volumes, variables, commands and probes, on the real programs.

It runs in namespaces of its own, with only a loopback network. So the pods can have the manifests' names and ports.
"""

import contextlib
import fcntl
import itertools
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import unittest

import redis
import yaml

from daemons import DaemonCase, ask
from ports import free_port
from servers import BUILD, MODULE_SERVER, ROOT, Client, text_of, wait_until

CONTAINERFILE = (ROOT / "etc/container/Containerfile").read_text()
IMAGE_VARIABLES = dict(re.findall(r"(HOTKV_\w+)=(\S+)", CONTAINERFILE))
# The manual's command makes the Secret, and each password here is its own name.
SECRET = {name: name for name in re.findall(r"--from-literal=(\w+)=", (ROOT / "docs/containers.md").read_text())}
LOAD_MODULE = "--loadmodule /usr/lib/hotkv/hotkv-module.so"
# Stands for the image's valkey-server. The pods share one network here, so each has to keep to its own address.
VALKEY_SERVER = f"""#!/bin/bash
[[ "$1 $2" != "{LOAD_MODULE}" ]] || exec "{MODULE_SERVER}" "${{@:3}}" --bind "$POD_ADDRESS"
exec "${{REDIS_SERVER:-redis-server}}" "$@" --bind "$POD_ADDRESS"
"""
UNSHARE = ["unshare", "--map-root-user", "--mount", "--net"]
IS_UNSHARED = "HOTKV_TEST_IS_UNSHARED" in os.environ
ADDRESSES = (f"127.1.{number // 250}.{number % 250 + 1}" for number in itertools.count())


def expand(text, variables):
    """As Kubernetes does in a command or a variable's value."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


def variables_of(container, pod_name):
    variables = {}
    for one in container["env"]:
        source = one.get("valueFrom", {})
        if "secretKeyRef" in source:
            variables[one["name"]] = SECRET[source["secretKeyRef"]["key"]]
        elif "fieldRef" in source:
            variables[one["name"]] = {"metadata.name": pod_name}[source["fieldRef"]["fieldPath"]]
        else:
            variables[one["name"]] = expand(one["value"], variables)
    return variables


class Service:
    """Has one address for good, and passes connections on to wherever its pod is now."""

    def __init__(self, port):
        self.address, self.target = next(ADDRESSES), None
        self.listener = socket.create_server((self.address, port))
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with self.listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.relay, args=(self.listener.accept()[0], self.target), daemon=True).start()

    @staticmethod
    def relay(client, target):
        with client, contextlib.suppress(OSError):
            if not target:
                return
            with socket.create_connection(target) as server:
                while True:
                    source = select.select([client, server], [], [])[0][0]
                    if not (data := source.recv(65536)):
                        return
                    (server if source is client else client).sendall(data)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)


class Pod:
    """One of a StatefulSet of Valkey's image. Each start gives it a new address."""

    def __init__(self, name, container, service, folder, programs):
        self.name, self.container, self.service = name, container, service
        self.volume, self.log_file = folder / "volume", folder / "log"
        self.variables = variables_of(container, name)
        self.environment = {**os.environ, **self.variables, "PATH": f"{programs}:{os.environ['PATH']}"}
        self.process = None

    def start(self):
        self.volume.mkdir(exist_ok=True)
        self.service.target = next(ADDRESSES), self.container["ports"][0]["containerPort"]
        command = [expand(word, self.variables) for word in self.container["command"]]
        with open(self.log_file, "w") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command], cwd=self.volume, stdout=log, stderr=log,
                env={**self.environment, "POD_ADDRESS": self.service.target[0]}, start_new_session=True)

    def kill(self, keeps_volume=True):
        self.service.target = None
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
            print(f"--- {self.name}\n{self.log()}", file=sys.stderr)
        if not keeps_volume:
            shutil.rmtree(self.volume)

    def log(self):
        return self.log_file.read_text()

    def is_ready(self):
        assert self.process.poll() is None, self.log()
        probe = self.container["readinessProbe"]
        if "exec" in probe:
            command = probe["exec"]["command"]
            return subprocess.run(command, cwd=self.volume, env=self.environment, capture_output=True).returncode == 0
        assert probe["tcpSocket"]["port"] == self.container["ports"][0]["name"]
        with socket.socket() as client:
            return client.connect_ex(self.service.target) == 0

    def call(self, words):
        """Gives None while the server cannot answer."""
        host, port = self.service.target
        connection = redis.Connection(host, port, password=SECRET["valkey"], socket_timeout=120, decode_responses=True)
        try:
            connection.send_command(*words.split())
            return connection.read_response()
        except redis.RedisError:
            return None
        finally:
            connection.disconnect()


def patiently(what, done):
    """Asks less often than wait_until, since a probe starts several processes."""
    wait_until(what, lambda: done() or time.sleep(0.2))


def insist(call, *words):
    """Sends a command until it is answered. The manifest's timeout is short for a busy machine."""
    replies = []

    def attempt():
        try:
            replies.append(call(*words))
        except redis.RedisError as error:
            if not re.search("CLUSTERDOWN|MISCONF|LOADING", text_of(error)):
                raise
        return replies

    patiently(f"{words[0]} is answered", attempt)
    return replies[0]


class ManifestCase(DaemonCase):
    def read(self, name):
        self.objects = {(one["kind"], one["metadata"]["name"]): one
                        for one in yaml.safe_load_all((ROOT / "etc/kubernetes" / name).read_text())}
        self.config = self.objects["ConfigMap", "hotkv"]["data"]

    def pod_of(self, kind, name):
        """Returns its spec and its one container."""
        pod = self.objects[kind, name]["spec"]["template"]["spec"]
        container, = pod["containers"]
        version = subprocess.check_output([BUILD / "bin/hotkvd", "--version"], text=True).split()[1]
        self.assertEqual(container["image"].partition(":")[2], version)
        return pod, container

    def service_of(self, name, labels, container):
        """Checks that it leads to the container of a pod with these labels."""
        service = self.objects["Service", name]["spec"]
        self.assertEqual(service["selector"], labels)
        self.assertEqual({port["targetPort"] for port in service["ports"]},
                         {port["name"] for port in container["ports"]})
        return service

    def mount_volumes(self, pod, container, root):
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            volume = volumes.get(mount["name"], {})
            for name, text in (self.config if "configMap" in volume else SECRET if "secret" in volume else {}).items():
                (folder / name).write_text(text)

    def run_daemon(self, kind, root):
        """Returns the process, and a client that has logged in as an application."""
        pod, container = self.pod_of(kind, "hotkv")
        self.service_of("hotkv", self.objects[kind, "hotkv"]["spec"]["template"]["metadata"]["labels"], container)
        self.mount_volumes(pod, container, root)
        variables = {**IMAGE_VARIABLES, **variables_of(container, "hotkv-0")}
        self.assertEqual({port["name"]: port["containerPort"] for port in container["ports"]},
                         {"resp": 6379, "http": int(variables["HOTKV_HTTP_PORT"])})
        variables = {name: f"{root}{value}" if value.startswith("/") else value for name, value in variables.items()}
        ports = {"resp": free_port(), "http": free_port()}
        flags = ["--bind", "127.0.0.1", "--port", str(ports["resp"]), "--http-port", str(ports["http"])]
        process = subprocess.Popen([BUILD / "bin/hotkvd", *flags], env={**os.environ, **variables})
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

        def passes(probe):
            self.assertIsNone(process.poll())
            request = container[probe]["httpGet"]
            try:
                return ask(ports[request["port"]], request["path"])[0] == 200
            except ConnectionError:
                return False

        wait_until("the pod is ready", lambda: passes("readinessProbe"))
        self.assertTrue(passes("livenessProbe"))
        return process, Client(ports["resp"], username="app", password=SECRET["app"])


class OneDaemon(ManifestCase):
    def test_it_keeps_usage_on_its_volume(self):
        self.read("one-daemon.yaml")
        root = self.folder()
        for used in range(2):
            process, call = self.run_daemon("StatefulSet", root)
            self.assertEqual(call("RATELIMIT.CHECK api ann")[4], used)
            process.terminate()
            self.assertEqual(process.wait(), 0)


class WithValkey(ManifestCase):
    def setUp(self):
        self.read("with-valkey.yaml")

    def pods_of(self, name, programs):
        _, container = self.pod_of("StatefulSet", name)
        self.assertEqual([mount["mountPath"] for mount in container["volumeMounts"]], [container["workingDir"]])
        for number in range(self.objects["StatefulSet", name]["spec"]["replicas"]):
            pod_name = f"{name}-{number}"
            spec = self.service_of(pod_name, {"statefulset.kubernetes.io/pod-name": pod_name}, container)
            self.assertTrue(spec["publishNotReadyAddresses"])
            service = self.enterContext(contextlib.closing(Service(spec["ports"][0]["port"])))
            pod = Pod(pod_name, container, service, self.folder(), programs)
            self.addCleanup(pod.kill)
            yield pod

    def apply(self):
        # The variable is for machines without user namespaces, which full_disk_test needs too.
        if not IS_UNSHARED and os.environ.get("HOTKV_SKIP_FULL_DISK") and not os.environ.get("CI"):
            self.skipTest("FAILOVER IS NOT TESTED, as HOTKV_SKIP_FULL_DISK asks")
        self.assertTrue(IS_UNSHARED, "Allow user namespaces, or outside CI set HOTKV_SKIP_FULL_DISK=1.")
        folder = self.folder()
        (folder / "valkey-server").write_text(VALKEY_SERVER)
        (folder / "valkey-server").chmod(0o755)
        self.servers, self.sentinels = (list(self.pods_of(name, folder)) for name in ("hotkv-valkey", "hotkv-sentinel"))
        self.pods = self.servers + self.sentinels
        (folder / "hosts").write_text("".join(f"{pod.service.address} {pod.name}\n" for pod in self.pods))
        subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", "/etc/hosts"], check=True)
        for pod in self.pods:
            pod.start()
        self.daemons = [self.run_daemon("Deployment", self.folder())[1] for _ in range(2)]
        admin = Client(self.daemons[0].port, username="admin", password=SECRET["admin"])
        insist(admin, "RATELIMIT.DEFINE lasting 100 36500d REMEMBER 1h")
        self.used = 0

    def check(self):
        """Each daemon finds all the usage so far, and adds to it."""
        for call in self.daemons:
            self.assertEqual(insist(call, "RATELIMIT.CHECK api", f"new{self.used}")[3], 100)
            self.assertEqual(insist(call, "RATELIMIT.CHECK lasting ann ID", self.used)[0], 1)
            self.used += 1
            self.assertEqual(insist(call, "RATELIMIT.PEEK lasting ann")[4], self.used)

    def settle(self):
        """Waits until a failover would lose nothing, and returns the primary and the replica."""
        def is_settled():
            if not all([pod.is_ready() for pod in self.pods]):
                return False
            self.servers.sort(key=lambda pod: (pod.call("ROLE") or [""])[0] != "master")
            primary, replica = self.servers
            return ((replica.call("ROLE") or [])[:2] == ["slave", primary.name]
                    and (replica.call("RATELIMIT.PEEK {hotkv}lasting ann") or [None])[-1] == self.used
                    and all(is_informed(sentinel, primary, replica) for sentinel in self.sentinels))

        def is_informed(sentinel, primary, replica):
            def reachable(what):
                rows = [dict(zip(row[::2], row[1::2])) for row in sentinel.call(f"SENTINEL {what}") or []]
                return [row["ip"] for row in rows if not re.search("s_down|disconnected|failover", row["flags"])]

            return (reachable("MASTERS") == [primary.name] and reachable("REPLICAS hotkv") == [replica.name]
                    and len(reachable("SENTINELS hotkv")) == 2)

        patiently("the pods are ready, and the Sentinels know them all", is_settled)
        return tuple(self.servers)

    def test_usage_outlasts_the_loss_of_pods(self):
        self.apply()
        self.check()
        primary, replica = self.settle()

        # A node is lost, with the primary and a Sentinel on it. The former primary returns as a replica.
        primary.kill()
        self.sentinels[0].kill(keeps_volume=False)
        self.check()
        primary.start()
        self.sentinels[0].start()
        primary, replica = replica, primary
        self.assertEqual(self.settle(), (primary, replica))

        # All pods are lost. The replica is back first and is empty, so it must not be promoted.
        for pod in self.pods:
            pod.kill(keeps_volume=pod is not replica)
        for pod in [replica, *self.sentinels]:
            pod.start()
        patiently("a failover is tried", lambda: replica.is_ready() or any(
            "-failover-abort-no-good-slave" in sentinel.log() for sentinel in self.sentinels))
        self.assertFalse(replica.is_ready())
        primary.start()
        self.check()
        primary, replica = self.settle()

        # The primary is back without its volume before the Sentinels have missed it, and must not wipe the replica.
        primary.kill(keeps_volume=False)
        primary.start()
        self.assertEqual(self.settle(), (replica, primary))
        self.check()

    def test_each_set_of_pods_has_a_budget_and_is_spread_over_nodes(self):
        for (kind, name), one in self.objects.items():
            if kind in ("Deployment", "StatefulSet"):
                template = one["spec"]["template"]
                selector = {"matchLabels": template["metadata"]["labels"]}
                budget = self.objects["PodDisruptionBudget", name]["spec"]
                self.assertEqual(budget, {"maxUnavailable": 1, "selector": selector})
                spread, = template["spec"]["topologySpreadConstraints"]
                self.assertEqual((spread["topologyKey"], spread["labelSelector"]), ("kubernetes.io/hostname", selector))

    def test_the_servers_have_the_settings_of_the_image(self):
        script = self.pod_of("StatefulSet", "hotkv-valkey")[1]["command"][-1]
        for flag, value in re.findall(r'"(--[a-z-]+)", "([^"]+)"', CONTAINERFILE):
            self.assertIn(f"{flag} {value} ", script)


def raise_loopback():
    set_interface_flags, is_up = 0x8914, 1
    with socket.socket() as probe:
        fcntl.ioctl(probe, set_interface_flags, struct.pack("16sH22x", b"lo", is_up))


if __name__ == "__main__":
    if IS_UNSHARED:
        raise_loopback()
    elif subprocess.run([*UNSHARE, "true"]).returncode == 0:
        os.execvpe(UNSHARE[0], UNSHARE + sys.orig_argv, {**os.environ, "HOTKV_TEST_IS_UNSHARED": "1"})
    unittest.main()
