#include <gmock/gmock.h>

#include <cctype>
#include <sstream>

#include "tests/config/config_fixture.h"

namespace hotkv::test {
namespace {

TEST_F(ConfigFile, TheSampleShowsEverySettingWithItsDefault) {
  const std::string sample = ReadFile(HOTKV_SOURCE_DIR "/etc/hotkv.toml");
  ASSERT_EQ(Load(sample).status(), absl::OkStatus());
  std::string uncommented;
  std::string section;
  std::vector<std::string> shown;
  std::istringstream lines(sample);
  for (std::string line; std::getline(lines, line);) {
    if (line.size() > 1 && line[0] == '#' && line[1] != ' ') line.erase(0, 1);
    if (line.starts_with('[')) section = line.starts_with("[[") ? "" : line.substr(1, line.size() - 2) + ".";
    if (!section.empty() && std::isalpha(line[0]) != 0) shown.push_back(section + line.substr(0, line.find(' ')));
    uncommented += line + "\n";
  }
  WriteFile(dir / "app.password", "secret\n");
  const absl::StatusOr<Config> config = Load(uncommented);
  ASSERT_EQ(config.status(), absl::OkStatus());
  Settings defaults;
  defaults.data_dir = dir / defaults.data_dir;
  // The only one that has no default to show.
  defaults.cluster_urls = {"redis://10.0.0.5:6379"};
  std::vector<std::string> all;
  for (const Setting& setting : AllSettings()) {
    all.push_back(setting.FullName());
    EXPECT_EQ(setting.Show(config->settings), setting.Show(defaults)) << all.back();
  }
  EXPECT_THAT(shown, testing::UnorderedElementsAreArray(all));
  EXPECT_EQ(config->limiters.size(), 3);
  EXPECT_EQ(config->users.size(), 1);
  EXPECT_THAT(config->warnings, testing::IsEmpty());
}

TEST_F(ConfigFile, TheManPageNamesEveryFlag) {
  std::string page = ReadFile(HOTKV_SOURCE_DIR "/etc/man/hotkvd.8");
  std::erase(page, '\\');
  for (const Setting& setting : AllSettings()) EXPECT_NE(page.find(setting.flag), std::string::npos) << setting.flag;
}

TEST_F(ConfigFile, FlagsWin) {
  const Settings settings =
      Load("[server]\nport = 1\nbind = ['::1', '10.0.0.1']\nmax_clients = 7\n[ratelimit]\nmax_memory = '2 GB'",
           {"--port", "2", "--port", "3", "--bind", "127.0.0.2", "--data-dir", "here"})
          .value()
          .settings;
  EXPECT_EQ(settings.port, 3);
  EXPECT_THAT(settings.bind, testing::ElementsAre("127.0.0.2"));
  EXPECT_EQ(settings.data_dir, "here");
  EXPECT_EQ(settings.max_clients, 7);
  EXPECT_EQ(settings.max_memory, 2'000'000'000);
  EXPECT_EQ(Load("", {"--max-memory", "512MiB"}).value().settings.max_memory, 512 << 20);
}

TEST_F(ConfigFile, ALimiterIsReadAsItsDefine) {
  const Config config =
      Load(
          "[[limiter]]\nname = 'a'\nlimit = 1_000\nwindow = 60000\nalgo = 'leaky_bucket'\ndrain = 0.1\nmax_keys = 5\n"
          "shadow = true\n[[limiter]]\nname = 'b'\nlimit = 2\nwindow = 'Week'\nalgo = 'fixed_window'\ntz = "
          "'Asia/Tokyo'")
          .value();
  EXPECT_EQ(config.limiters.at(0).policy, (Policy{.algorithm = Algorithm::kLeakyBucket,
                                                  .limit = 1000,
                                                  .window_ms = 60'000,
                                                  .rate = Rate::Parse("0.1"),
                                                  .max_keys = 5,
                                                  .shadow = true}));
  EXPECT_EQ(config.limiters.at(1).policy, (Policy{.algorithm = Algorithm::kFixedWindow,
                                                  .limit = 2,
                                                  .calendar = CalendarUnit::kWeek,
                                                  .time_zone = "Asia/Tokyo"}));
}

TEST_F(ConfigFile, ARememberThatLooksLikeSecondsGetsAWarning) {
  const std::string limiter = kLimiterTable + "window = '1m'\n";
  EXPECT_THAT(Load(limiter + "remember = 60").value().warnings,
              testing::ElementsAre(testing::HasSubstr(":5: limiter.remember: 60 means 60 milliseconds")));
  for (const char* meant : {"remember = '60ms'", "remember = 60000", "remember_ms = 60"}) {
    EXPECT_THAT(Load(limiter + meant).value().warnings, testing::IsEmpty()) << meant;
  }
}

TEST_F(ConfigFile, FilesSavedOnWindowsReadLikeCleanOnes) {
  WriteFile(dir / "pw", "\xEF\xBB\xBF\t\r\n pass word\r\n  \r\n\r\n");
  const Config config =
      Load("\xEF\xBB\xBF\r\n[server]\r\nport = 7\r\n\r\n[[user]]\r\nname = 'u'\r\nrole = 'App'\r\npassword_file = 'pw'")
          .value();
  EXPECT_EQ(config.settings.port, 7);
  EXPECT_EQ(config.users.at(0).password, " pass word");
}

TEST_F(ConfigFile, ErrorsNameFileLineAndSetting) {
  const std::string& limiter = kLimiterTable;
  const std::string& user = kUserTable;
  WriteFile(dir / "empty", "\n");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[server]\n\nprot = 1", "c.toml:3: unknown setting 'prot'; [server] has bind, port,"},
      {"\n[sever]", "c.toml:2: unknown setting 'sever'; the top level has server,"},
      {"server = 1", "c.toml:1: server: must be a section, written [server]"},
      {"[server]\nport = 65536", "c.toml:2: server.port: must be an integer from 0 to 65535, not '65536'"},
      {"[server]\nport = true", "c.toml:2: server.port: must be a number"},
      {"[server]\nport = 0", "c.toml:2: server.port: is 0, and there is no"},
      {"[server]\nbind = '::1 127.0.0.1'", "c.toml:2: server.bind: must be one address in each item"},
      {"[server]\nbind = []", "c.toml:2: server.bind: needs at least one address"},
      {"[server]\nprotected_mode = 'maybe'", "c.toml:2: server.protected_mode: must be true or false"},
      {"[server]\nport = 1\nport = 2", "c.toml:3:"},
      {"[storage]\ndurability = 'often'", "c.toml:2: storage.durability: must be one of write_behind, always"},
      {"[ratelimit]\nmax_memory = '-1MiB'", "c.toml:2: ratelimit.max_memory: must be a whole size"},
      {"[ratelimit]\nmax_memory = '99999999999TiB'", "c.toml:2: ratelimit.max_memory: must be a whole size"},
      {"[tls]\nport = 1", "c.toml:2: tls.port: needs tls.cert_file"},
      {"[tls]\ncert_file = 'c'\nkey_file = 'k'", "c.toml:2: tls.cert_file: needs tls.port"},
      {"[limiter]\nname = 'a'", "c.toml:1: limiter: must be written [[limiter]]"},
      {"\n" + limiter, "c.toml:2: limiter.window: is missing"},
      {limiter + "window = 'soon'", "c.toml:4: limiter.window: invalid window_ms: 'soon' is not a window"},
      {limiter + "window = 'day'", "c.toml:4: limiter.window: "},
      {limiter + "window = 1\nrefill = 2", "c.toml:5: limiter.refill: REFILL needs ALGO token_bucket"},
      {limiter + "window = 'day'\nalgo = 'fixed_window'\ntz = 'Mars'", "c.toml:6: limiter.tz: "},
      {limiter + "window = 1\n" + limiter + "window = 2", "c.toml:6: limiter.name: 'a' is declared twice"},
      {user, "c.toml:1: user.password: give either password or password_file"},
      {user + "password = 'p'\nlimiters = []", "c.toml:5: user.limiters: must not be empty"},
      {user + "password = 'p'\nlimiters = ['api', '']", "c.toml:5: user.limiters: must have 1 to 256 bytes"},
      {user + "password = ''", "c.toml:4: user.password: a password must have 1 to"},
      {user + "password_file = 'empty'", "c.toml:4: user.password_file: a password must have 1 to"},
      {user + "password_file = 'absent'", "c.toml:4: user.password_file: cannot open"},
      {"[[user]]\nname = 'u'\nrole = 'root'", "c.toml:3: user.role: must be one of read, app, support, admin"}};
  for (const auto& [text, error] : cases) EXPECT_THAT(ErrorOf(text), testing::StartsWith(error));
}

}  // namespace
}  // namespace hotkv::test
