// How a container configures the daemon: by variables, and by files behind a link that is swapped.
#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

Finished RunWithVariables(Words variables, const Words& flags) {
  variables.insert(variables.begin(), "env");
  variables.push_back(BuiltProgram("hotkvd"));
  variables.insert(variables.end(), flags.begin(), flags.end());
  return RunProgram(variables);
}

TEST(Environment, FlagsBeatItAndItBeatsTheFileAlsoAfterAReload) {
  TestDaemon daemon;
  const std::string config = "ratelimit.max_memory = '1GiB'\nlog.level = 'info'\nserver.loading_wait = '7s'\n";
  daemon.Start({"--durability", "write_behind"},
               {"env", "HOTKV_CONFIG=" + WriteFile(daemon.config_file(), config), "HOTKV_MAX_MEMORY=64MiB",
                "HOTKV_DURABILITY=nonsense", "HOTKV_LOADING_WAIT=", "HOTKV_TRUSTED_PROXIES=10.0.0.0/8, ::1"});
  ASSERT_TRUE(daemon.Reload(config));
  EXPECT_THAT(daemon.log(),
              HasSubstr("hotkv.toml:1: ratelimit.max_memory: has no effect, since HOTKV_MAX_MEMORY is set"));
  Client client = daemon.Connect();
  const auto setting = [&](const std::string& name) { return client.Call({"CONFIG", "GET", name}).items.at(1).Show(); };
  EXPECT_EQ(setting("ratelimit.max_memory"), "67108864");
  EXPECT_EQ(setting("storage.durability"), "write_behind");
  EXPECT_EQ(setting("server.loading_wait"), "7000");
  EXPECT_EQ(setting("http.trusted_proxies"), "10.0.0.0/8 ::1");
}

TEST(Environment, WhatKubernetesSetsForAServiceDoesNoHarm) {
  const TempDir dir;
  const Finished run =
      RunWithVariables({"HOTKV_PORT=tcp://10.0.0.5:6379", "HOTKV_HTTP_PORT=tcp://10.0.0.6:80",
                        "HOTKV_TLS_PORT=tcp://10.0.0.7:6380", "HOTKV_SERVICE_HOST=10.0.0.5", "HOTKV_SERVICE_PORT=6379",
                        "HOTKV_PORT_6379_TCP_PORT=6379", "HOTKV_PORT_6379_TCP=tcp://10.0.0.5:6379",
                        "HOTKVD_PORT=tcp://10.0.0.8:6379", "HOTKV_URL=redis://hotkv", "HOTKV_PASSWORD=secret",
                        "HOTKV_HOST=hotkv", "HOTKV_CONFIG=" + WriteFile(dir / "c.toml", ""), "HOTKV_CHECK_CONFIG=yes"},
                       {});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_EQ(run.err, "");
}

TEST(Environment, ABadValueNamesItsVariable) {
  for (const auto& [variable, error] : std::vector<std::pair<std::string, std::string>>{
           {"HOTKV_MAX_MEMORY=lots", "hotkvd: HOTKV_MAX_MEMORY: must be"},
           {"HOTKV_PORT=70000", "hotkvd: HOTKV_PORT: must be"},
           {"HOTKV_CHECK_CONFIG=maybe", "hotkvd: HOTKV_CHECK_CONFIG: must be"},
           {"HOTKV_HTTP_PORT=6379", "hotkvd: HOTKV_HTTP_PORT: http.port: is also server.port"}}) {
    const TempDir dir;
    const Finished run = RunWithVariables({variable}, {"--config", WriteFile(dir / "c.toml", "")});
    EXPECT_EQ(run.exit_code, 2) << variable;
    EXPECT_THAT(run.err, HasSubstr(error));
  }
}

TEST(Environment, AVariableThatLooksLikeASettingButIsNoneGetsAWarning) {
  for (const auto& [variable, advice] : std::vector<std::pair<std::string, std::string>>{
           {"HOTKV_MAX_MEM", "did you mean HOTKV_MAX_MEMORY?"},
           {"HOTKV_CLUSTER_URLS", "did you mean HOTKV_CLUSTER_URL?"},
           {"HOTKV_PROT", "did you mean HOTKV_PORT?"},
           {"HOTKVD_PORT", "did you mean HOTKV_PORT?"},
           {"HOTKV_CONF", "did you mean HOTKV_CONFIG?"},
           {"HOTKV_CONFIG_FILE", "did you mean HOTKV_CONFIG?"},
           {"HOTKVD_CONFIG", "did you mean HOTKV_CONFIG?"},
           {"hotkv_data_dir", "did you mean HOTKV_DATA_DIR?"},
           {"HOTKV_SERVER_PORT", "use HOTKV_PORT"},
           {"HOTKV_MAX_CLIENTS", "set server.max_clients in the config file"}}) {
    const TempDir dir;
    const Finished run = RunWithVariables({variable + "=1"}, {"--check-config", "--config", WriteFile(dir / "c", "")});
    EXPECT_EQ(run.exit_code, 0);
    EXPECT_THAT(run.err, HasSubstr(absl::StrCat("'", variable, "' has no effect: ", advice)));
  }
}

// Lays files out as the kubelet does: each is a link into `..data`, which is a link to the current version.
class SwappedLinks : public testing::Test {
 protected:
  void Deliver(const std::string& limit, const std::string& password) {
    namespace fs = std::filesystem;
    const std::string version = ".." + std::to_string(++versions_);
    const std::string config = "limiter = [{name = 'api', limit = " + limit + ", window = '1d'}]\n" +
                               "user = [{name = 'default', role = 'admin', password_file = '../secret/password'}]\n";
    for (const auto& [folder, file, text] :
         {std::tuple("config", "hotkv.toml", config), std::tuple("secret", "password", password)}) {
      const fs::path volume = daemon.dir() / folder;
      if (fs::exists(volume / file) && ReadFile(volume / file) == text) continue;
      fs::create_directories(volume / version);
      WriteFile(volume / version / file, text);
      fs::create_symlink(version, volume / "..data_tmp");
      fs::rename(volume / "..data_tmp", volume / "..data");
      if (!fs::exists(volume / file)) fs::create_symlink(fs::path("..data") / file, volume / file);
    }
  }
  // Returns what the log says of it.
  std::string DeliverAndWait(const std::string& limit, const std::string& password) {
    const size_t before = daemon.log().size();
    Deliver(limit, password);
    WaitUntil("it has reloaded", [&] { return daemon.log().find(": reload", before) != std::string::npos; });
    return daemon.log().substr(before);
  }
  std::string CheckWith(const std::string& password) const {
    Client client = daemon.Connect();
    client.Call({"AUTH", password});
    return client.Say("RATELIMIT.CHECK api ann");
  }

  TestDaemon daemon;

 private:
  int versions_ = 0;
};

TEST_F(SwappedLinks, ReloadTheConfigAndThePasswordsAndABadVersionChangesNothing) {
  Deliver("5", "first");
  daemon.Start({"--config", daemon.dir() / "config/hotkv.toml"});
  EXPECT_EQ(CheckWith("first"), "[1 4 0 5 0]");
  EXPECT_THAT(DeliverAndWait("9", "first"), HasSubstr("reloaded "));
  EXPECT_EQ(CheckWith("first"), "[1 7 0 9 1]");
  EXPECT_THAT(DeliverAndWait("9", "second"), HasSubstr("reloaded "));
  EXPECT_EQ(CheckWith("second"), "[1 6 0 9 2]");
  EXPECT_THAT(DeliverAndWait("-1", "second"), HasSubstr("reload failed"));
  EXPECT_EQ(CheckWith("second"), "[1 5 0 9 3]");
  EXPECT_THAT(DeliverAndWait("20", "second"), HasSubstr("reloaded "));
  EXPECT_EQ(CheckWith("second"), "[1 15 0 20 4]");
}

}  // namespace
}  // namespace hotkv::test
