// The real daemon, with the real proxies and the example configs of etc/.
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <list>

#include "tests/http/caller.h"
#include "tests/support/certificates.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

std::string LocalAddress(int port) { return "127.0.0.1:" + std::to_string(port); }

Finished Curl(const Words& arguments) {
  Words command = {"curl", "--disable", "--silent", "--show-error", "--include", "--noproxy", "*"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return RunProgram(command);
}

class HttpDaemon : public testing::Test {
 protected:
  std::string ConfigWith(const std::string& rest) const {
    return "limiter = [{name = 'api', limit = 2, window = 3600000}]\nhttp.port = " + std::to_string(port) + "\n" + rest;
  }
  HttpReply Get(std::string_view target) const {
    Client client(port);
    client.Send(GetRequest(target, "Connection: close\r\n"));
    return ParseReply(client.ReadToEnd());
  }

  const int port = FreePort();
  TestDaemon daemon;
};

TEST_F(HttpDaemon, GatesAndProxiesReloadAndAnAnsweredChargeSurvivesAKill) {
  daemon.StartWithConfig(ConfigWith("storage.durability = 'always'"));
  EXPECT_EQ(Get("/gate/g").status, 404);
  const std::string gated = ConfigWith("storage.durability = 'always'\ngate = [{name = 'g', limiters = 'api'}]\n");
  ASSERT_TRUE(daemon.Reload(gated));
  EXPECT_EQ(Get("/gate/g").status, 200);
  ASSERT_TRUE(daemon.Reload(gated + "http.trusted_proxies = []"));
  EXPECT_EQ(Get("/gate/g").status, 403);
  ASSERT_TRUE(daemon.Reload(gated));
  ASSERT_FALSE(daemon.Reload(gated + "http.trusted_proxies = 'nobody'"));
  const Client idle = daemon.Connect();
  const std::string metrics = Get("/metrics").body;
  EXPECT_THAT(metrics, HasSubstr("{gate=\"g\",outcome=\"allowed\"} 1\n"));
  EXPECT_THAT(metrics, HasSubstr("\nhotkv_config_reload_failures_total 1\n"));
  EXPECT_THAT(metrics, HasSubstr("\nhotkv_clients{protocol=\"resp\"} 1\n"));

  EXPECT_EQ(Get("/gate/g").status, 200);
  daemon.Stop(SIGKILL);
  daemon.StartWithConfig(gated);
  EXPECT_EQ(Get("/gate/g").status, 429);
  EXPECT_EQ(daemon.Stop(), 0);
}

TEST_F(HttpDaemon, HttpClientsTakeNoPlaceOrDescriptorFromOthers) {
  daemon.Start({"--http-port", std::to_string(port)}, {"prlimit", "--nofile=900:900"});
  EXPECT_THAT(daemon.log(), HasSubstr("and http.max_clients to "));
  std::list<Client> flood;
  for (int i = 0; i < 850; ++i) flood.emplace_back(port);
  EXPECT_THAT(flood.back().ReadToEnd(), testing::AnyOf("", HasSubstr("max number of HTTP clients")));
  Client client = daemon.Connect();
  EXPECT_EQ(client.Say("RATELIMIT.CREATE api 1 1000"), "+OK");
  const auto open =
      std::distance(std::filesystem::directory_iterator("/proc/" + std::to_string(daemon.process().pid()) + "/fd"), {});
  EXPECT_LT(open + std::stoi(client.Info("maxclients")), 900);
}

TEST_F(HttpDaemon, ServesTlsOnACertificateThatOnlyItUses) {
  MakeCertificate(daemon.dir() / "own");
  daemon.StartWithConfig(
      "server.bind = ['127.0.0.1', '127.0.0.2']\ntls = {cert_file = 'own.crt', key_file = 'own.key'}\n"
      "http = {bind = '127.0.0.1', tls_port = " +
      std::to_string(port) + "}");
  const std::string place = "://" + LocalAddress(port) + "/readyz";
  EXPECT_EQ(ParseReply(Curl({"--cacert", daemon.dir() / "own.crt", "https" + place}).out).body, "ok\n");
  EXPECT_NE(Curl({"http" + place}).exit_code, 0);
  EXPECT_THAT(daemon.log(), testing::Not(HasSubstr("127.0.0.2:" + std::to_string(port))));
}

TEST(Prometheus, AcceptsTheExampleConfigAndItsAlertsFire) {
  for (const Words& command : {Words{"promtool", "check", "config", HOTKV_SOURCE_DIR "/etc/prometheus/prometheus.yml"},
                               Words{"promtool", "check", "rules", HOTKV_SOURCE_DIR "/etc/prometheus/alerts.yml"},
                               Words{"promtool", "test", "rules", HOTKV_SOURCE_DIR "/tests/http/alerts_test.yml"}}) {
    const Finished finished = RunProgram(command);
    EXPECT_EQ(finished.exit_code, 0) << finished.out << finished.err;
  }
}

class BehindProxy : public HttpDaemon {
 protected:
  // With free ports, and a limit that is soon reached.
  std::string Example(const std::string& name) const {
    return absl::StrReplaceAll(ReadFile(HOTKV_SOURCE_DIR "/etc/" + name),
                               {{"9380", std::to_string(port)},
                                {"3000", std::to_string(site_port)},
                                {"listen 8080", "listen " + LocalAddress(proxy_port)},
                                {":8080", ":" + std::to_string(proxy_port)},
                                {"limit = 100", "limit = 3"}});
  }
  void StartProxy(const Words& command) {
    proxy.emplace(command);
    WaitUntil("the proxy listens", [&] {
      if (proxy->HasEnded()) throw std::runtime_error("the proxy did not start: " + proxy->err());
      return Curl({"--interface", "127.0.0.9", "http://" + LocalAddress(proxy_port)}).out.ends_with("the site");
    });
  }
  HttpReply Visit(const std::string& from, const std::string& path, Words arguments = {}) const {
    arguments.insert(arguments.end(), {"--interface", from, "http://" + LocalAddress(proxy_port) + path});
    return ParseReply(Curl(arguments).out);
  }

  void ExpectLimits() const {
    const HttpReply first = Visit("127.0.0.2", "/");
    EXPECT_EQ(first.body, "the site");
    EXPECT_EQ(first["RateLimit-Policy"], R"("visitors";q=3;w=60)");
    EXPECT_EQ(first["RateLimit"], R"("visitors";r=2;t=60;a=2;w=60)");
    EXPECT_EQ(first["Retry-After"], "absent");
    EXPECT_EQ(Visit("127.0.0.2", "/form", {"--data", std::string(70'000, 'a')}).body, "the site");
    EXPECT_EQ(Visit("127.0.0.2", "/?a=b")["X-RateLimit-Remaining"], "0");
    for (const char* forged : {"Accept: */*", "X-Forwarded-For: 203.0.113.7", "X-Forwarded-For: 1.1.1.1, 127.0.0.1",
                               "X-Real-IP: 203.0.113.7", "Forwarded: for=203.0.113.7", "Connection: X-Forwarded-For"}) {
      const HttpReply denied = Visit("127.0.0.2", "/page.html?/../healthz", {"--header", forged});
      EXPECT_EQ(denied.status, 429) << forged;
      EXPECT_THAT(denied["Retry-After"], testing::MatchesRegex("[1-9][0-9]?"));
      EXPECT_EQ(denied["X-RateLimit-Remaining"], "0");
      EXPECT_THAT(denied.body, testing::StartsWith("Too many requests."));
    }
    EXPECT_EQ(Visit("127.0.0.3", "/")["X-RateLimit-Remaining"], "2");
  }

  const int proxy_port = FreePort();
  const int site_port = FreePort();
  std::optional<Process> proxy;
};

TEST_F(BehindProxy, Nginx) {
  daemon.StartWithConfig(Example("nginx/hotkv.toml"));
  const std::string locations = R"(
      location /moved { try_files /absent /; }
      location /private { deny all; }
      location / {)";
  std::string config = "daemon off; master_process off; pid nginx.pid; events {}\nhttp {\naccess_log off;\n";
  for (const std::string kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"})
    config += kind + "_temp_path tmp;\n";
  config += "server { listen " + LocalAddress(site_port) + "; return 200 'the site'; }\n" +
            absl::StrReplaceAll(Example("nginx/hotkv.conf"), {{"location / {", locations}}) + "}";
  StartProxy({"env", "PATH=/usr/sbin:/usr/bin:/usr/local/sbin", "nginx", "-e", "stderr", "-p", daemon.dir().path(),
              "-c", WriteFile(daemon.dir() / "nginx.conf", config)});
  ExpectLimits();
  EXPECT_EQ(Visit("127.0.0.4", "/moved")["X-RateLimit-Remaining"], "2");
  EXPECT_EQ(daemon.Connect().Say("RATELIMIT.PEEK visitors 127.0.0.4"), "[1 2 0 3 1]");
  EXPECT_EQ(Visit("127.0.0.4", "/private").status, 403);
  // One is nginx's, for all those requests, and one is this.
  EXPECT_THAT(Get("/metrics").body, HasSubstr("hotkv_connections_total{protocol=\"http\"} 2\n"));
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_EQ(Visit("127.0.0.2", "/").body, "the site");
}

TEST_F(BehindProxy, Caddy) {
  daemon.StartWithConfig(Example("caddy/hotkv.toml"));
  const std::string config = "{\nadmin off\nauto_https off\n}\n:" + std::to_string(site_port) +
                             " {\nbind 127.0.0.1\nrespond \"the site\"\n}\n" +
                             absl::StrReplaceAll(Example("caddy/Caddyfile"), {{"route {", "bind 127.0.0.1\nroute {"}});
  StartProxy({"env", "XDG_CONFIG_HOME=" + daemon.dir().path(), "XDG_DATA_HOME=" + daemon.dir().path(), "caddy", "run",
              "--config", WriteFile(daemon.dir() / "Caddyfile", config)});
  ExpectLimits();
}

}  // namespace
}  // namespace hotkv::test
