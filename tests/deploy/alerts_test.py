"""Each alert leads to its steps: through a link that the daemon serves, or in its own text if the daemon is away."""

import re
import unittest

import yaml

from daemons import DaemonCase, ask
from servers import ROOT

RULES = {rule["alert"]: rule["annotations"]
         for group in yaml.safe_load((ROOT / "etc/prometheus/alerts.yml").read_text())["groups"]
         for rule in group["rules"]}


class Alerts(DaemonCase):
    def test_each_link_opens_its_section(self):
        port = self.daemon("").start().http_port
        for name in RULES.keys() - {"HotkvDown"}:
            with self.subTest(name):
                link = re.fullmatch(r"http://\{\{ \$labels.instance }}(/\S+)#(\S+)", RULES[name]["runbook_url"])
                status, headers, page = ask(port, link[1])
                self.assertEqual((status, headers["Content-Type"]), (200, "text/html; charset=utf-8"))
                self.assertRegex(page, f'<h[23] id="{link[2]}">')

    def test_the_runbook_has_no_dead_link(self):
        port = self.daemon("").start().http_port
        page = ask(port, "/runbook.html")[2]
        links = re.findall(r'href="([^"]+)"', page)
        self.assertGreater(len(links), 1)
        for link in links:
            with self.subTest(link):
                self.assertTrue(f'id="{link[1:]}"' in page if link.startswith("#") else ask(port, f"/{link}")[0] == 200)

    def test_a_daemon_that_is_away_is_not_linked_to(self):
        self.assertNotIn("runbook_url", RULES["HotkvDown"])
        self.assertIn("hotkv-admin ping", RULES["HotkvDown"]["description"])


if __name__ == "__main__":
    unittest.main()
