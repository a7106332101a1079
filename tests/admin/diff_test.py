"""hotkv-admin diff. Most tests let the daemon take the file afterwards, and compare what it does with what was said."""

import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import unittest
from unittest import mock

from daemons import DaemonCase, admin, cluster_of, gate, limiter
from ports import free_port
from remote_test import COLD, directory_of, url_of, user
from servers import ROOT, wait_until

NO_CHANGE, CHANGE, REFUSAL = 0, 7, 8
PLANS = "algo = 'fixed_window'\nplans = { pro = 500, old = 50 }"


class Report:
    def __init__(self, result):
        self.code, self.text = result.returncode, result.stdout + result.stderr

    def section(self, heading):
        found = re.search(rf"^{heading}\n(.*?)\n\n", self.text, re.MULTILINE | re.DOTALL)
        return found[1] if found else ""

    def changes(self, heading="Changes"):
        found = re.findall(r"^  (\w+) '(.*)'\n    from (.*)\n    to   (.*)", self.section(heading), re.MULTILINE)
        return {tuple(shlex.split(part)[0] if kind == "setting" else part for part in (kind, name, old, new))
                for kind, name, old, new in found}


def audited(log):
    entries = [dict(word.split("=", 1) for word in shlex.split(line))
               for line in re.findall(r"action=CONFIG (.*)", log)]
    return {(next(iter(entry)).replace("account", "user"), *entry.values()) for entry in entries}


class DiffCase(DaemonCase):
    def diff(self, place, text, folder=None):
        path = (folder or self.folder()) / "new.toml"
        path.write_text(text)
        return Report(admin("diff", path, *place))

    def assert_says(self, report, code, *phrases):
        self.assertEqual(report.code, code, report.text)
        for phrase in phrases:
            self.assertIn(phrase, report.text)

    def reload(self, daemon, text):
        """Returns what that adds to the log."""
        start = len(daemon.log())
        (daemon.folder / "hotkv.toml").write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        wait_until("it has reloaded", lambda: re.search("reloaded |reload failed", daemon.log()[start:]))
        return daemon.log()[start:]

    def await_audit(self, daemon, report, start=0):
        """The audit trail has a thread of its own, so its lines may come late."""
        wait_until(f"it has audited {report.text}",
                   lambda: (log := daemon.log()[start:]).count("action=CONFIG") >= len(report.changes())
                   and log.endswith("\n"))
        log = daemon.log()[start:]
        self.assertEqual(report.changes(), audited(log), report.text)
        return log

    def check_reload(self, daemon, text, place=None):
        """Of a daemon on one machine."""
        report = self.diff(place or url_of(daemon), text, daemon.folder)
        start = len(daemon.log())
        log = self.reload(daemon, text)
        if refusal := re.search("the running config stays: (.*)", log):
            self.assert_says(report, REFUSAL, refusal[1].replace("hotkv.toml", ""), "would refuse the whole file")
            return report
        log = self.await_audit(daemon, report, start)
        waiting = re.search("only a restart will change (.*)", log)
        self.assertCountEqual([name for _, name, _, _ in report.changes("Needs a restart")],
                              waiting[1].split(", ") if waiting else [])
        self.assert_says(report, CHANGE if audited(log) or waiting else NO_CHANGE,
                         *re.findall(r"(?:plan '.* of limiter|limiter '\w+' (?:no longer has|has its)) .*", log))
        return report


class Limiters(DiffCase):
    def add_customers(self, call, count):
        """A tenth are on the plan, and of those every other one has used more than 50."""
        for first in range(0, count, 2000):
            numbers = range(first, first + 2000)
            call.pipeline([["RATELIMIT.ASSIGN", f"key{n}", "pro", "api"] for n in numbers[::10]])
            call.pipeline([["RATELIMIT.CHECK", "api", f"key{n}", "COST", 60 if n % 20 == 0 else 1] for n in numbers])
        call("RATELIMIT.OVERRIDE api key0 1000")
        call("RATELIMIT.ASSIGN idle pro api")

    def each_place(self, config, count):
        """Gives the head of a config, the daemon, and the words that lead to its limiters."""
        server = self.server().start()
        for head in ("", COLD, cluster_of(server, partitions=3)):
            daemon = self.daemon(head + config).start()
            self.add_customers(daemon.call, count if head == COLD else 2000)
            if head == COLD:
                wait_until("keys are cold", lambda: int(daemon.call.info("cold_keys")) > 5000)
            yield head, url_of(daemon)
            if "cluster" not in head:
                yield head, directory_of(daemon)
            daemon.stop()
            yield head, url_of(server) if "cluster" in head else directory_of(daemon)

    def test_the_counts_are_the_same_in_every_set_up(self):
        config = limiter("api", 10, PLANS) + gate("api")
        for head, place in self.each_place(config, 30000):
            with self.subTest(head=head, place=place):
                keys = 30000 if head == COLD else 2000
                self.assert_says(self.diff(place, head + config), NO_CHANGE, "No change.")
                self.assert_says(
                    self.diff(place, head + config.replace("pro = 500", "pro = 50")), CHANGE, "1 change.",
                    f"it touches {keys // 10} of {keys + 1} keys; over their limit: {keys // 20 - 1} then, 0 now")
                renamed = self.diff(place, head + config.replace("api", "calls"))
                self.assertIn(f"limiter 'api' is no longer in the config, and has {keys + 1} keys: {keys} with usage, "
                              f"{keys // 10 + 1} on a plan and 1 with an override", renamed.section("Left behind"))
                self.assert_says(self.diff(place, head + config.replace("pro = 500, ", "")), NO_CHANGE,
                                 f"it stays while it has keys, of which there are {keys // 10 + 1}")
                self.assert_says(self.diff(place, head + config.replace("fixed_window", "token_bucket")), REFUSAL,
                                 "is a fixed_window and cannot become a token_bucket")

    def draw_config(self, draw):
        text = f"[ratelimit]\nmax_limiters = {draw.choice([3, 9, 9, 9])}\n"
        for name in draw.sample("abcd", draw.randint(2, 3)):
            is_fixed = (name < "c") != (draw.random() < 0.05)
            plans = ", ".join(f"{plan} = {draw.choice([2, 30])}" for plan in ("p", "q") if draw.random() < 0.7)
            text += f"[[limiter]]\nname = '{name}'\nlimit = {draw.choice([3, 20])}\n"
            text += f"window = '{draw.choice([36500] * 5 + [30000])}d'\n" + (f"plans = {{ {plans} }}\n" * bool(plans))
            if is_fixed:
                text += "algo = 'fixed_window'\n" + draw.choice(["", "keep = 0\n", "keep = 1\n", "keep = 3\n"])
        return text

    def use_limiters(self, call, draw):
        for name in call("RATELIMIT.LIST"):
            name = name.decode()
            for _ in range(6):
                key = f"key{draw.randrange(8)}"
                words = draw.choice([f"ADJUST {name} {key} {draw.randint(1, 9)}"] * 8 + [
                    f"ASSIGN {key} {draw.choice(['p', 'q', 'DEFAULT'])} {name}", f"OVERRIDE {name} {key} 5",
                    f"RESET {name} {key}"] * 2 + [f"ANCHOR {key} 2020-01-15 FRESH {name}", f"DROP {name}"])
                try:
                    call("RATELIMIT." + words)
                except Exception as error:
                    self.assertRegex(str(error), "plan|declared|fixed.window|not found")

    def check_counts(self, call, report):
        for name, over in re.findall(r"limiter '(\w)'\n.*\n.*\n.*over their limit: (\d+) then", report.text):
            self.assertEqual(sum(used > limit for used, limit in call.keys(name).values()), int(over), report.text)

    def test_it_says_what_a_reload_then_does(self):
        draw, daemon, codes = random.Random(1), self.daemon("").start(), set()
        for _ in range(60):
            text = self.draw_config(draw)
            for place in (url_of(daemon), directory_of(daemon)):
                report = self.check_reload(daemon, text, place)
                codes.add(report.code)
                if report.code == CHANGE:
                    self.check_counts(daemon.call, report)
            self.use_limiters(daemon.call, draw)
        self.assertEqual(codes, {NO_CHANGE, CHANGE, REFUSAL})

    def test_it_says_what_a_start_then_does(self):
        draw, daemon, codes = random.Random(2), self.daemon("").start(), set()
        for _ in range(15):
            daemon.stop()
            text = self.draw_config(draw)
            report = self.diff(directory_of(daemon), text)
            codes.add(report.code)
            (daemon.folder / "hotkv.toml").write_text(text)
            log = self.await_audit(daemon.start(), report)
            refusals = re.findall("without a part of the config: hotkv.toml(.*)", log)
            self.assertCountEqual(re.findall("new.toml(.*)", report.section("Refused")), refusals)
            self.assertEqual(report.code, REFUSAL if refusals else CHANGE if audited(log) else NO_CHANGE)
            self.check_counts(daemon.call, report)
            self.use_limiters(daemon.call, draw)
        self.assertGreaterEqual(codes, {CHANGE, REFUSAL})

    def test_a_cold_key_with_an_anchor_keeps_the_closed_periods_as_in_a_reload(self):
        config = limiter("api", 10, PLANS + "\nkeep = 2")
        daemon = self.daemon(COLD + config).start()
        for first in range(0, 20000, 1000):
            daemon.call.pipeline([words for n in range(first, first + 1000) for words in (
                ["RATELIMIT.ANCHOR", n, "2020-01-15", "CARRY", "api"], ["RATELIMIT.CHECK", "api", n])])
        wait_until("keys are cold", lambda: int(daemon.call.info("cold_keys")) > 1000)
        report = self.check_reload(daemon, COLD + limiter("api", 11, PLANS))
        self.assertIn("no longer has 'keep'", report.section("Left behind"), report.text)

    def test_what_a_cluster_would_refuse(self):
        server = self.server().start()

        def config(revision, limit, days=36500):
            return (cluster_of(server, partitions=3, revision=revision) + limiter("other", limit)
                    + limiter("api", 5, PLANS).replace("36500", str(days)))

        front = self.daemon(config(2, 5)).start()
        front.call("RATELIMIT.ANCHOR ann 2020-01-15 CARRY api")
        self.assert_says(self.diff(url_of(front), config(1, 6)), REFUSAL, "it is of revision 2, and the file only of 1")
        for text, cause, limit in ((config(2, 6), "another file of revision 2 has declared it differently", 5),
                                   (config(3, 7, 30000), "keys have anchors", 7)):
            report = self.diff(url_of(front), text)
            self.assert_says(report, REFUSAL, cause, "that part of the file, and apply the rest")
            self.assertEqual("limiter 'other'" in report.section("Changes"), limit == 7, report.text)
            front.reload(text)
            front.await_log(cause)
            wait_until("the rest applies", lambda: front.call("RATELIMIT.PEEK other ann")[3] == limit)

    def test_a_store_of_an_earlier_version_that_a_start_would_ask_about(self):
        config = gate("tokens") + "key = 'bearer'\n"
        daemon = self.daemon(config)
        shutil.copytree(ROOT / "tests/admin/golden/format-2/store", daemon.folder / "hotkv-data/store")
        self.assert_says(self.diff(directory_of(daemon), config + "hash_key = false"), NO_CHANGE)
        self.assert_says(self.diff(directory_of(daemon), config), REFUSAL, "A start would refuse the whole file.",
                         daemon.refusal().partition("hotkv.toml")[2].strip())

    def test_a_gate_that_leaves_its_keys_behind(self):
        limiters = limiter("api", 5) + limiter("calls", 5)
        daemon = self.daemon(limiters + gate("api")).start()
        daemon.call("RATELIMIT.OVERRIDE api 10.0.0.1 9")
        for text, reason in ((gate("calls"), "by no gate"), (gate("api") + "key = 'bearer'", "under other keys")):
            self.assertRegex(self.diff(url_of(daemon), limiters + text).section("Left behind"),
                             f"^  limiter 'api' would be charged {reason}.* has 1 key")
        self.assertEqual(self.diff(url_of(daemon), limiters + gate("calls", "api")).section("Left behind"), "")


class Rest(DiffCase):
    def test_settings_users_and_gates_as_a_reload_takes_them(self):
        root = user("root", "admin") + limiter("api", 5)
        daemon = self.daemon(root).launch()
        daemon.await_log(" is ready on ")
        place = url_of(daemon, "root:root-secret@")
        self.assert_says(self.check_reload(daemon, root + "# a comment", place), NO_CHANGE)
        rule = "[[gate.rule]]\nname = 'cron'\naction = 'allow'\nheader = { X-Cron = '%s-secret' }\n"
        report = self.check_reload(daemon, "[server]\nmax_clients = 77\nunix_socket = 's'\nport = 1\n" + root
                                   + user("app", "app", "limiters = ['api']"), place)
        self.assert_says(report, CHANGE, "server.port: has no effect, since hotkvd's --port is set", "3 changes.")
        self.assert_says(self.check_reload(daemon, root + user("app", "read").replace("app-", "new-"), place), CHANGE,
                         "role read, new password")
        self.reload(daemon, root + gate("api") + rule % "old")
        report = self.diff(place, root.replace("root-", "other-") + gate("api") + rule % "new")
        self.assert_says(report, CHANGE, "gate 'site/cron'", "X-Cron (hidden)", "role admin, new password")
        self.assertNotRegex(report.text, "secret|sha256")
        for text in (limiter("api", 5), root + "[cluster]\nurl = 'redis://:a-secret@127.0.0.1:1'", root + "limti = 5",
                     root + "password = a-secret", root + "[tls]\nport = 1\ncert_file = 'log'\nkey_file = 'log'"):
            report = self.diff(place, text, daemon.folder)
            self.assert_says(report, REFUSAL, "A reload would refuse the whole file.")
            self.assertNotIn("secret", report.text)
            self.assertIn("reload failed", self.reload(daemon, text))

    def test_the_files_of_envoy_beside_the_config(self):
        config = f"[envoy]\nport = {free_port()}\nconfig = 'limits.yaml'\n"
        entry = "  - {key: api_key, %s rate_limit: {unit: day, requests_per_unit: %d}}\n"
        daemon, checkout = self.daemon(config), self.folder()
        for folder, limit in ((daemon.folder, 100), (checkout, 10)):
            (folder / "limits.yaml").write_text(
                "domain: site\ndescriptors:\n" + entry % ("", limit) + entry % ("value: a-secret,", 5 * limit))
        daemon.start()
        report = self.diff(url_of(daemon), config, checkout)
        self.assertNotIn("secret", report.text)
        self.assertEqual({kind for kind, *_ in report.changes()}, {"limiter", "descriptor"})
        start = len(daemon.log())
        os.replace(checkout / "limits.yaml", daemon.folder / "limits.yaml")
        self.await_audit(daemon, report, start)

    def test_a_checkout_without_the_secrets(self):
        port = free_port()
        config = (f"[tls]\nport = {port}\ncert_file = 'cert.pem'\nkey_file = 'key.pem'\n[log]\naudit_file = 'audit'\n"
                  "[[user]]\nname = 'root'\nrole = 'admin'\npassword_file = 'password'\n"
                  "[[user]]\nname = 'app'\nrole = 'app'\npassword_env = 'APP_PASSWORD'\n"
                  + limiter("api", 5) + gate("api") + "key = 'account'\naccounts = 'accounts.csv'\n")
        daemon = self.daemon(config)
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=limits"
                       " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
                       cwd=daemon.folder, check=True, capture_output=True)
        (daemon.folder / "password").write_text("root-secret\n")
        (daemon.folder / "accounts.csv").write_text("key,account,plan\na-secret,acme,pro\n")
        daemon.launch(env={**os.environ, "APP_PASSWORD": "app-secret", "OTHER": "other-secret"})
        daemon.await_log(" is ready on ")
        place = ["--url", f"rediss://root:root-secret@127.0.0.1:{port}", "--ca-file", daemon.folder / "cert.pem"]

        report = self.diff(place, config)
        self.assert_says(report, NO_CHANGE)
        self.assertRegex(report.section("Not checked"), r"(?s)password_file.*accounts.*cert\.pem.*key\.pem")
        self.assert_says(self.diff(place, config.replace("'password'", "'pasword'")), CHANGE,
                         "the password_file of user 'root'")
        self.assert_says(self.diff(place, config.replace("APP_PASSWORD", "OTHER")), CHANGE, "role app, new password")
        with mock.patch.dict(os.environ, APP_PASSWORD="mine", ONLY_HERE="mine"):
            self.assert_says(self.diff(place, config), NO_CHANGE)
            self.assert_says(self.diff(place, config.replace("APP_PASSWORD", "ONLY_HERE")), REFUSAL,
                             "the password_env of user 'app' is not set in hotkvd's environment")
        # On the daemon's host, a file that is missing is missing for the daemon too.
        here = directory_of(daemon)
        self.assertEqual(self.diff(here, config, daemon.folder).text, "No change.\n")
        self.assert_says(self.diff(here, config.replace("'password'", "'pasword'"), daemon.folder), REFUSAL, "pasword")
        (daemon.folder / "accounts.csv").write_text("key,account,plan\na-secret,acme,free\n")
        self.assertEqual(self.diff(here, config, daemon.folder).section("Changes"), "  the accounts of gate 'site'")

    def test_its_own_failures_are_no_verdict(self):
        config = user("root", "admin") + user("viewer", "read") + user("team", "admin", "limiters = ['a']")
        daemon = self.daemon(config).launch()
        daemon.await_log(" is ready on ")
        for place, cause in ((url_of(daemon, "viewer:viewer-secret@"), "NOPERM"),
                             (url_of(daemon, "team:team-secret@"), "NOPERM"), (url_of(daemon), "wants a password"),
                             (["--url", f"redis://127.0.0.1:{free_port()}"], "cannot connect"),
                             (["--data-dir", self.folder()], "holds no store")):
            self.assert_says(self.diff(place, config), 1, cause)
        self.assert_says(Report(admin("diff", self.folder() / "missing", *directory_of(daemon))), 1, "missing")
        self.assert_says(Report(admin("diff", self.folder(), *directory_of(daemon))), 1, "Is a directory")
        self.assert_says(Report(admin("diff", "-", *directory_of(daemon), dump=config)), NO_CHANGE)
        self.assertEqual(admin("diff", *directory_of(daemon)).returncode, 2)


if __name__ == "__main__":
    unittest.main()
