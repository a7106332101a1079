"""Plays the manifests' pods without Kubernetes: their volumes, variables, ports and probes, on the real programs."""

import os
import re
import subprocess
import unittest

import yaml

from daemons import DaemonCase, ask
from ports import free_port
from servers import BUILD, ROOT, Client, wait_until

IMAGE_VARIABLES = dict(re.findall(r"(HOTKV_\w+)=(\S+)", (ROOT / "etc/container/Containerfile").read_text()))
# The manual's command makes the Secret, and each password here is its own name.
SECRET = {name: name for name in re.findall(r"--from-literal=(\w+)=", (ROOT / "docs/containers.md").read_text())}


class Manifests(DaemonCase):
    def read(self, name):
        self.objects = {(one["kind"], one["metadata"]["name"]): one
                        for one in yaml.safe_load_all((ROOT / "etc/kubernetes" / name).read_text())}
        self.config = self.objects["ConfigMap", "hotkv"]["data"]

    def pod_of(self, kind, name):
        """Returns its spec and its one container, and checks that the Service of that name leads there."""
        template = self.objects[kind, name]["spec"]["template"]
        service = self.objects["Service", name]["spec"]
        container, = template["spec"]["containers"]
        self.assertEqual(service["selector"], template["metadata"]["labels"])
        self.assertEqual({port["targetPort"] for port in service["ports"]},
                         {port["name"] for port in container["ports"]})
        version = subprocess.check_output([BUILD / "bin/hotkvd", "--version"], text=True).split()[1]
        self.assertEqual(container["image"].partition(":")[2], version)
        return template["spec"], container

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
        self.mount_volumes(pod, container, root)
        variables = {**IMAGE_VARIABLES, **{one["name"]: one["value"] for one in container["env"]}}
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

    def test_one_daemon_keeps_usage_on_its_volume(self):
        self.read("one-daemon.yaml")
        root = self.folder()
        for used in range(2):
            process, call = self.run_daemon("StatefulSet", root)
            self.assertEqual(call("RATELIMIT.CHECK api ann")[4], used)
            process.terminate()
            self.assertEqual(process.wait(), 0)

    def test_daemons_in_front_of_valkey_share_a_limit(self):
        self.read("with-valkey.yaml")
        _, container = self.pod_of("StatefulSet", "hotkv-valkey")
        passwords = {f"$({one['name']})": SECRET[one["valueFrom"]["secretKeyRef"]["key"]] for one in container["env"]}
        server = self.server(*(passwords.get(word, word) for word in container["args"]))
        server.launch()
        self.config["hotkv.toml"] = self.config["hotkv.toml"].replace("hotkv-valkey:6379", f"127.0.0.1:{server.port}")
        self.assertNotIn("hotkv-valkey", self.config["hotkv.toml"])
        for used in range(2):
            _, call = self.run_daemon("Deployment", self.folder())
            self.assertEqual(call("RATELIMIT.CHECK api ann")[4], used)


if __name__ == "__main__":
    unittest.main()
