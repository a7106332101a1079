"""hotkv-admin import"""

import contextlib
import hashlib
import http.client
import signal
import unittest

from daemons import cluster_of, limiter
from loading import LoadingCase, audit_lines, directory_of, send, url_of
from servers import Client

LIMITERS = ("DEFINE month 100 month ALGO fixed_window TZ Europe/Paris PLAN pro 5000",
            "DEFINE burst 10 36500d ALGO token_bucket PLAN pro 50")


def digest(key):
    return "sha256:" + hashlib.sha256(key.encode()).hexdigest()


class Import(LoadingCase):
    def setUp(self):
        self.host = self.daemon("").start()
        self.call = self.host.call
        send(self.call, *LIMITERS)

    def load(self, table, *more, place=None, code=0):
        path = self.folder() / "customers.csv"
        path.write_bytes(table.encode() if isinstance(table, str) else table)
        return self.output("import", path, "--limiter", "month,burst", *(place or directory_of(self.host)), *more,
                           code=code)

    def limits(self, key, call=None):
        return [(call or self.call)("RATELIMIT.PEEK", name, key)[3] for name in ("month", "burst")]

    def test_every_row_arrives_with_one_audit_line(self):
        table = "key,plan,limit,anchor\n" + "".join(f"user:{n},pro,,2020-01-{1 + n % 28:02}\n"
                                                    for n in range(9000)) + "gold,,7,\n"

        def check(daemon, place):
            send(daemon.call, *LIMITERS)
            daemon.call.fill("burst", 9000)
            self.assertEqual(self.load(table, place=place),
                             "Imported 9001 keys with 9000 plans, 1 limit and 9000 anchors"
                             " into limiters 'month', 'burst'\n")
            if "--prefix" not in place:
                [line] = audit_lines(daemon, "IMPORT")
                self.assertIn(' limiter=month,burst old=none new="9001 keys with 9000 plans', line)
            daemon.stop(signal.SIGKILL)
            call = daemon.start().call
            self.assertEqual(call.keys("burst"), {f"user:{n}": (1, 50) for n in range(9000)})
            self.assertEqual((self.limits("user:8999", call), self.limits("gold", call)), ([5000, 50], [7, 7]))
            # Midnight in Paris.
            self.assertEqual(call.fields("RATELIMIT.INFO month user:1")["anchor_ms"], 1577919600000)

        self.in_every_set_up(check)

    def test_a_blank_cell_keeps_and_default_takes_away(self):
        send(self.call, "ASSIGN kept pro month burst", "ASSIGN left pro month burst", "OVERRIDE month left 3",
             "ANCHOR left 2020-01-15 CARRY month", "CHECK month left COST 2")
        self.load("key,plan,limit,anchor\nkept,,,\nleft,DEFAULT,default,default\nbarred,,0,\nstaff,,unlimited,\n")
        self.assertEqual([self.limits(key)[0] for key in ("kept", "left", "barred", "staff")],
                         [5000, 100, 0, 2**63 - 1])
        left = self.call.fields("RATELIMIT.INFO month left")
        self.assertEqual((left["anchor_ms"], left["current"]), (None, 2))

    def test_a_table_as_a_spreadsheet_saves_it(self):
        limits = ("12.500", "12,500", "12\u00a0500", "12'500", "12500,00", "12,500.00", " 12500 ")
        table = "Customers\r\n\r\nName;API key;Plan;Limit\r\n" + "".join(f"Zoë;k{n};;{text}\r\n"
                                                                         for n, text in enumerate(limits))
        self.load((table + ";;;\r\nx;'=sum;Pro;\r\nx;'=sum;Pro;\r\n").encode("utf-16"))
        self.assertEqual([self.limits(f"k{n}")[0] for n in range(len(limits))], [12500] * len(limits))
        self.assertEqual(self.limits("=sum"), [5000, 50])

    def test_dates_and_a_row_of_totals(self):
        table = "key,limit,anchor\ntotal-care,7,2020/01/02\nbo,5,2020-01-02 00:00:00+01:00\nTotal,12,\n"
        self.assertIn("Imported 2 keys", self.load(table))
        for key in ("total-care", "bo"):
            self.assertEqual(self.call.fields("RATELIMIT.INFO month", key)["anchor_ms"], 1577919600000)
        self.assertEqual(self.limits("Total"), [100, 10])

    def test_subtotals_and_a_total_that_is_out_of_date(self):
        table = "key,limit\nann,7\nSubtotal,7\nbo,5\ncy,1\nSubtotal,6\nTotal,"
        self.assertIn("customers.csv:7: this looks like a row of totals, but the limits above it add up to 13",
                      self.load(table + "12\n", code=3))
        self.assertEqual(self.limits("ann"), [100, 10])
        self.assertIn("Imported 3 keys", self.load(table + "13\n"))
        self.assertIn("Imported 2 keys", self.load("key,limit\ntotal,4\nann,7\n"))
        self.assertEqual(self.limits("total"), [4, 4])

    def test_bad_rows_are_named_and_nothing_changes(self):
        causes = {",pro,,": "the row has no key", "secret,gold,,": "limiter 'month' has no plan 'gold'",
                  "secret,,1.5,": "the limit '1.5' is not a whole number", "secret,,-1,": "the limit '-1'",
                  'secret,,"1,50",': "the limit '1,50'", "secret,,,1/2/2031": "the anchor '1/2/2031' is not a moment",
                  "secret,,,1700000000": "the anchor '1700000000' looks like seconds",
                  "1.23457E+15,pro,,": "a spreadsheet has rounded", "good,,5,": "line 2 has this key too",
                  "secret,pro,,,x": "the row has more cells", "secret,,1.23E+04,": "the limit '1.23E+04' may have"}
        report = self.load("key,plan,limit,anchor\ngood,pro,,\n" + "\n".join(causes), code=3)
        for line, cause in enumerate(causes.values(), start=3):
            self.assertIn(f"customers.csv:{line}: {cause}", report)
        self.assertIn("has 11 bad rows, so nothing was imported", report)
        self.assertNotIn("secret", report)
        self.assertEqual((self.limits("good"), audit_lines(self.host, "IMPORT")), ([100, 10], []))

    def test_tables_that_would_do_nothing(self):
        for table in ("key,tier\nann,pro\n", "key,plan\n"):
            self.assertIn("no row with a value under the heading plan, limit or anchor", self.load(table, code=3))
        self.assertIn("begins with the headings key", self.load("ann,pro\n", code=1))
        self.assertIn("there is no limiter 'mnoth'", self.load("key,plan\nann,pro\n", "--limiter", "mnoth", code=1))

    def test_a_customer_is_not_taken_for_a_row_of_totals(self):
        self.load("key,limit\nsum,0\nacme,7\nsummit,7\ntotalenergies,14\n")
        self.assertEqual([self.limits(key)[0] for key in ("sum", "summit", "totalenergies")], [0, 7, 14])

    def test_a_report_of_usage_makes_no_overrides(self):
        send(self.call, "CHECK month ann")
        report = self.output("usage", "--limiter", "month", *directory_of(self.host))
        self.assertIn("is a report of usage", self.load(report.replace('"ann",,', '"ann",pro,'), code=3))
        self.load(report.replace('"ann",,', '"ann",pro,').replace("limit", "former"))
        self.assertEqual(self.limits("ann"), [5000, 50])

    def test_keys_are_written_as_the_gates_do_before_their_first_request(self):
        keys = {"token": ("key = 'query:api_key'", "sk-live-1"), "long": ("key = 'query:id'", "x" * 129),
                "mail": ("key = 'query:id'\nfold_key = true", "Ann@Example.com"), "plain": ("key = 'query:id'", "Bob")}
        config = "".join(limiter(name, 1) + f"[[gate]]\nname = '{name}'\nlimiters = ['{name}']\n{recipe}\n"
                         for name, (recipe, _) in keys.items())
        config += f"[[user]]\nname = 'team'\npassword = 'secret'\nrole = 'admin'\nlimiters = {list(keys)}\n"
        for backend in ("", cluster_of(self.server().start(), partitions=3)):
            daemon = self.daemon(backend + config).start()
            place = url_of(daemon, "team:secret@")
            for name, (_, key) in keys.items():
                report = self.output("import", "-", "--limiter", name, *place, dump=f"key,limit\n{key},77\n")
                self.assertEqual("Wrote 1 key as the gates do" in report, name != "plain")
                with contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.http_port)) as proxy:
                    proxy.request("GET", "/gate/" + name, headers={"X-Forwarded-Uri": f"/?api_key={key}&id={key}"})
                    self.assertIn("q=77", proxy.getresponse().headers["RateLimit-Policy"])
            report = self.output("import", "-", "--limiter", "token,plain", *place, dump="key,limit\nk,7\n", code=3)
            self.assertIn("/dev/stdin:2: limiters 'token' and 'plain' write the key in different ways", report)
            self.assertNotIn("sk-live-1", self.output("dump", *place))
            with self.assertRaisesRegex(Exception, "no permissions to access the limiter 'theirs'"):
                Client(daemon.port, username="team", password="secret")("CONFIG KEYS theirs")

    def test_keys_are_hashed_as_a_gate_does(self):
        self.call("RATELIMIT.CHECK month", digest("other"))
        table = f"key,plan\nsk-live-1,pro\n{digest('sk-live-2')},pro\n"
        self.assertIn("the keys of limiter 'month' are hashed", self.load(table, code=1))
        self.load(table, "--hash-keys")
        self.assertEqual([self.limits(key)[0] for key in (digest("sk-live-1"), digest("sk-live-2"), "sk-live-1")],
                         [5000, 5000, 100])
        self.load(table, "--no-hash-keys")
        self.assertEqual(self.limits("sk-live-1"), [5000, 50])


if __name__ == "__main__":
    unittest.main()
