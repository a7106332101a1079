"""Usage: reporting_site.py PORT [HOTKVD_PORT]. The query chooses its answers. With HOTKVD_PORT it reports them.

`status` and `cost` go into the answer. `until` names a file: the site makes FILE.begun, and answers once FILE is there.
`echo` asks for the tickets that the site has been sent.
"""
import http.client
import http.server
import json
import pathlib
import sys
import time
import urllib.parse


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(urllib.parse.parse_qsl(self.path.partition("?")[2]))
        if "until" in query:
            pathlib.Path(query["until"] + ".begun").touch()
            while not pathlib.Path(query["until"]).exists():
                time.sleep(0.01)
        status = int(query.get("status", 200))
        tickets = self.headers.get_all("X-RateLimit-Ticket", [])
        if tickets and len(sys.argv) > 2:
            report = {"ticket": tickets[0], "status": status, "cost": int(query["cost"]) if "cost" in query else None}
            hotkvd = http.client.HTTPConnection("127.0.0.1", int(sys.argv[2]))
            hotkvd.request("POST", "/v1/finish", json.dumps(report))
            hotkvd.getresponse().read()
        body = (",".join(tickets) if "echo" in query else "the site").encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if "cost" in query:
            self.send_header("X-RateLimit-Cost", query["cost"])
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_OPTIONS = answer


http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Site).serve_forever()
