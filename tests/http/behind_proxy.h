// The real proxies, with the sample configs of etc/.
#pragma once

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <chrono>
#include <csignal>
#include <filesystem>

#include "tests/http/http_daemon.h"
#include "tests/support/manual.h"

namespace hotkv::test {

class BehindProxy : public HttpDaemon {
 protected:
  // With free ports, and a limit that is soon reached.
  std::string Adapted(const std::string& config) const {
    return absl::StrReplaceAll(config, {{"9380", std::to_string(port)},
                                        {"9381", std::to_string(relay_port)},
                                        {"3000", std::to_string(site_port)},
                                        {"listen 8080", "listen " + LocalAddress(proxy_port)},
                                        {"\":8080\"", LocalAddress(proxy_port)},
                                        {"bind :8080", "bind " + LocalAddress(proxy_port)},
                                        {"/etc/haproxy/", HOTKV_SOURCE_DIR "/etc/haproxy/"},
                                        {"log /dev/log", "log stdout"},
                                        {"/var/log/nginx/access.log", "access.log"},
                                        {":8080", ":" + std::to_string(proxy_port)},
                                        {"limit = 100\n", "limit = 3\n"},
                                        {"198.51.100.0/24", "127.0.0.8/30"},
                                        {"192.0.2.0/24", "127.0.2.0/24"}});
  }
  std::string Example(const std::string& name) const {
    std::string text;
    for (const absl::string_view whole : absl::StrSplit(ReadFile(HOTKV_SOURCE_DIR "/etc/" + name), '\n')) {
      std::string line(whole);
      // A line that is turned off has no blank after its mark, unlike a comment.
      const size_t start = line.find_first_not_of(" \t");
      if (behind_cdn && start != std::string::npos && line[start] == '#' && line[start + 1] != ' ')
        line.erase(start, 1);
      text += line + "\n";
    }
    return Adapted(text);
  }

  void StartDaemonAndSite(const std::string& folder) {
    daemon_config = Example(folder + "/hotkv.toml");
    daemon.StartWithConfig(daemon_config);
    site.emplace(NginxWith("site", "server { listen " + LocalAddress(site_port) + "; return 200 'the site'; }"));
  }
  Words NginxWith(const std::string& name, const std::string& servers) const {
    std::string config = "daemon off; master_process off; pid " + name + ".pid; events {}\nhttp {\naccess_log off;\n";
    for (const std::string kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"})
      config += kind + "_temp_path tmp;\n";
    const std::string file = WriteFile(daemon.dir() / (name + ".conf"), config + servers + "}");
    return {"env", "PATH=/usr/sbin:/usr/bin:/usr/local/sbin", "nginx", "-e", "stderr", "-p", daemon.dir().path(), "-c",
            file};
  }
  void StartProxy(const Words& command) {
    proxy.emplace(command);
    WaitUntil("the proxy listens", [&] {
      if (proxy->HasEnded()) throw std::runtime_error("the proxy did not start: " + proxy->err());
      return Curl({"--interface", "127.0.0.9", "http://" + LocalAddress(proxy_port)}).out.ends_with("the site");
    });
  }
  void StartNginx(const std::string& more_locations = "") {
    StartDaemonAndSite("nginx");
    StartProxy(NginxWith("proxy", absl::StrReplaceAll(Example("nginx/hotkv.conf"),
                                                      {{"location / {", more_locations + "location / {"}})));
  }

  void StartCaddy() {
    StartDaemonAndSite("caddy");
    const std::string config =
        "{\nadmin off\nauto_https off\n}\n" +
        absl::StrReplaceAll(Example("caddy/Caddyfile"), {{"route {", "bind 127.0.0.1\nroute {"}});
    StartProxy({"env", "XDG_CONFIG_HOME=" + daemon.dir().path(), "XDG_DATA_HOME=" + daemon.dir().path(), "caddy", "run",
                "--config", WriteFile(daemon.dir() / "Caddyfile", config)});
  }
  void StartHaproxy() {
    StartDaemonAndSite("haproxy");
    StartProxy({"env", "PATH=/usr/sbin:/usr/local/sbin", "haproxy", "-f",
                WriteFile(daemon.dir() / "haproxy.cfg", Example("haproxy/haproxy.cfg"))});
  }
  void StartTraefik() {
    StartDaemonAndSite("traefik");
    for (const std::string file : {"traefik.yml", "routes.yml"}) {
      WriteFile(daemon.dir() / file, Example("traefik/" + file));
    }
    StartProxy({"env", "--chdir", daemon.dir().path(), "traefik", "--configFile=traefik.yml"});
  }

  enum class Reporter : uint8_t { kProxy, kSite };
  // In place of the plain one.
  void StartReportingSite(Reporter reporter) {
    Words command = {"/usr/bin/python3", HOTKV_SOURCE_DIR "/tests/http/reporting_site.py", std::to_string(site_port)};
    if (reporter == Reporter::kSite) command.push_back(std::to_string(port));
    site.reset();
    site.emplace(command);
    WaitUntil("the site listens", [&] { return Curl({"http://" + LocalAddress(site_port)}).exit_code == 0; });
  }
  // Returns once the request is at that site, which answers when the file exists. The path has a query.
  std::unique_ptr<Process> BeginVisit(const std::string& from, const std::string& path, const std::string& file,
                                      const std::string& header = "Accept: */*") const {
    auto visitor =
        std::make_unique<Process>(Words{"curl", "--disable", "--noproxy", "*", "--interface", from, "--header", header,
                                        "http://" + LocalAddress(proxy_port) + path + "&until=" + file});
    WaitUntil("the site has the request", [&] { return std::filesystem::exists(file + ".begun"); });
    return visitor;
  }
  int64_t Used(const std::string& limiter, const std::string& key) const {
    return daemon.Connect().Call({"RATELIMIT.PEEK", limiter, key}).items.at(4).Integer();
  }
  // A proxy writes its log after it has answered.
  void AwaitUsed(const std::string& limiter, const std::string& key, int64_t units) const {
    WaitUntil(key + " has used " + std::to_string(units) + " of " + limiter,
              [&] { return Used(limiter, key) == units; });
  }

  HttpReply Visit(const std::string& from, const std::string& path, Words arguments = {}) const {
    arguments.insert(arguments.end(),
                     {"--path-as-is", "--interface", from, "http://" + LocalAddress(proxy_port) + path});
    return ParseReply(Curl(arguments).out);
  }
  HttpReply VisitUnknownGate() {
    EXPECT_TRUE(daemon.Reload(absl::StrReplaceAll(daemon_config, {{"\"site\"", "\"other\""}})));
    HttpReply reply = Visit("127.0.0.5", "/");
    WaitUntil("it is logged", [&] { return daemon.log().find("which the config does not have") != std::string::npos; });
    EXPECT_TRUE(daemon.Reload(daemon_config));
    return reply;
  }
  // The proxy must not give up before the gate's deadline has passed, nor ask twice.
  HttpReply VisitFrozenDaemon() {
    daemon.process().Signal(SIGSTOP);
    const std::string status = "/proc/" + std::to_string(daemon.process().pid()) + "/status";
    WaitUntil("it is frozen", [&] { return ReadFile(status).find("(stopped)") != std::string::npos; });
    const auto began = std::chrono::steady_clock::now();
    HttpReply reply = Visit("127.0.0.6", "/");
    EXPECT_GT(std::chrono::steady_clock::now() - began, std::chrono::seconds(1));
    daemon.process().Signal(SIGCONT);
    EXPECT_EQ(Visit("127.0.0.7", "/").body, "the site");
    EXPECT_LE(daemon.Connect().Call({"RATELIMIT.PEEK", "visitors", "127.0.0.6"}).items.at(4).Integer(), 1);
    return reply;
  }
  HttpReply VisitStoppedDaemon() {
    EXPECT_EQ(daemon.Stop(), 0);
    return Visit("127.0.0.2", "/");
  }

  void ExpectLimitHeaders() const {
    const HttpReply first = Visit("127.0.0.8", "/");
    EXPECT_EQ(first["RateLimit-Policy"], R"("visitors";q=3;w=60)");
    EXPECT_EQ(first["RateLimit"], R"("visitors";r=2;t=60;a=2;w=60)");
    EXPECT_EQ(first["Retry-After"], "absent");
    EXPECT_EQ(first["X-RateLimit-Error"], "absent");
    EXPECT_EQ(Visit("127.0.0.8", "/?a=b")["X-RateLimit-Remaining"], "1");
  }
  void ExpectLimits() const {
    EXPECT_EQ(Visit("127.0.0.2", "/").body, "the site");
    EXPECT_EQ(Visit("127.0.0.2", "/form", {"--data", std::string(70'000, 'a')}).body, "the site");
    EXPECT_EQ(Visit("127.0.0.2", "/?a=b").body, "the site");
    for (const char* forged : {"Accept: */*", "X-Forwarded-For: 203.0.113.7", "X-Forwarded-For: 1.1.1.1, 127.0.0.1",
                               "X-Real-IP: 203.0.113.7", "Forwarded: for=203.0.113.7", "Connection: X-Forwarded-For"}) {
      const HttpReply denied = Visit("127.0.0.2", "/page.html?/../healthz", {"--header", forged});
      EXPECT_EQ(denied.status, 429) << forged;
      EXPECT_THAT(denied["Retry-After"], testing::MatchesRegex("[1-9][0-9]?"));
      EXPECT_EQ(denied["X-RateLimit-Remaining"], "0");
      EXPECT_THAT(denied.body, testing::StartsWith("Too many requests."));
    }
    EXPECT_EQ(Visit("127.0.0.3", "/").body, "the site");
    EXPECT_EQ(daemon.Connect().Say("RATELIMIT.PEEK visitors 127.0.0.3"), "[1 2 0 3 1]");
  }

  bool behind_cdn = false;
  const int proxy_port = FreePort();
  const int relay_port = FreePort();
  const int site_port = FreePort();
  std::string daemon_config;
  std::optional<Process> site;
  std::optional<Process> proxy;
};

}  // namespace hotkv::test
