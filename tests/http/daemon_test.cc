// The HTTP port of the real daemon, and the sample config for Prometheus.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <list>

#include "tests/http/http_daemon.h"
#include "tests/support/certificates.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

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
  Client idle = daemon.Connect();
  ASSERT_EQ(idle.Say("PING"), "+PONG");  // A connection that is only made may still be on its way to a thread.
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

}  // namespace
}  // namespace hotkv::test
