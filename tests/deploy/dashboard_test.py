"""A real Prometheus scrapes real daemons, and every query of the Grafana dashboard has to find numbers there."""

import itertools
import json
import math
import re
import subprocess
import unittest
from urllib.parse import urlencode

from daemons import DaemonCase, ask, cluster_of, gate, limiter
from ports import free_port
from servers import ROOT, wait_until

DASHBOARD = json.loads((ROOT / "etc/grafana/hotkvd.json").read_text())
VARIABLES = {"$__rate_interval": "5s", "$instance": ".+", "$limiter": ".+"}


def filled_in(query):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query)


class Dashboard(DaemonCase):
    def start_daemons(self):
        """Between them they use every feature that has a panel."""
        limiters = limiter("api", 1) + limiter("trial", 1, "shadow = true") + limiter("capped", 1, "max_keys = 5")
        alone = self.daemon(
            f"storage.max_disk = '1GiB'\nratelimit.max_memory = '256KiB'\n"
            f"envoy = {{port = {free_port()}, config = '{ROOT}/etc/envoy/limits.yaml'}}\n{limiters}{gate('api')}")
        front = self.daemon(cluster_of(self.server().start()) + limiters)
        self.daemons = [alone.start(), front.start()]
        alone.call.fill("api", 20_000)

    def start_prometheus(self):
        folder, self.port = self.folder(), free_port()
        targets = [f"127.0.0.1:{daemon.http_port}" for daemon in self.daemons]
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
            {"job_name": "hotkvd", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}]}))
        process = subprocess.Popen(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                                    f"--web.listen-address=127.0.0.1:{self.port}", "--log.level=error"], cwd=folder)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

        def is_ready():
            try:
                return ask(self.port, "/-/ready")[0] == 200
            except ConnectionError:
                return False

        wait_until("Prometheus is ready", is_ready)

    def send_traffic(self, number):
        for daemon in self.daemons:
            for name in ("api", "trial"):
                daemon.call("RATELIMIT.CHECK", name, f"new-{number}")
            ask(daemon.http_port, "/v1/check", {"limiter": "unknown", "key": "ann"})
        ask(self.daemons[0].http_port, "/gate/site")

    def prometheus(self, route, **parameters):
        status, _, body = ask(self.port, f"/api/v1/{route}?{urlencode(parameters)}")
        self.assertEqual(status, 200, f"{parameters}: {body}")
        return json.loads(body)["data"]

    def has_numbers(self, query):
        return any(math.isfinite(float(row["value"][1])) for row in self.prometheus("query", query=query)["result"])

    def test_every_query_finds_numbers(self):
        self.start_daemons()
        self.start_prometheus()
        empty = {filled_in(target["expr"]) for panel in DASHBOARD["panels"] for target in panel.get("targets", [])}
        self.assertGreater(len(empty), 20)
        rounds = itertools.count()

        def all_have_had_numbers():
            self.send_traffic(next(rounds))
            empty.difference_update(list(filter(self.has_numbers, empty)))
            return not empty

        try:
            wait_until("every query has had numbers", all_have_had_numbers)
        finally:
            self.assertEqual(empty, set())

        choices = {}
        for variable in DASHBOARD["templating"]["list"]:
            if found := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                series = {"match[]": filled_in(found[1])}
                choices[variable["name"]] = self.prometheus(f"label/{found[2]}/values", **series)
        self.assertEqual(len(choices["instance"]), 2)
        self.assertLessEqual({"api", "trial", "capped"}, set(choices["limiter"]))


if __name__ == "__main__":
    unittest.main()
