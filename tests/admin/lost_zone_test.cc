// A store and a dump on a host whose tzdata lacks a limiter's zone.
#include <gmock/gmock.h>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

TEST(LostZone, TheDaemonAndTheToolGoOnWithAWarningUntilADefineMendsIt) {
  const auto warns = testing::HasSubstr("limiter 'monthly' has the time zone 'Asia/Kathmandu', which tzdata");
  TestDaemon daemon;
  const Words without_zones = {"env", "TZDIR=" + daemon.dir().path()};
  const auto admin = [&](const Words& arguments, const std::string& input = {}) {
    Words command = without_zones;
    command.push_back(BuiltProgram("hotkv-admin"));
    command.insert(command.end(), arguments.begin(), arguments.end());
    const Finished finished = RunProgram(command, input);
    EXPECT_EQ(finished.exit_code, 0) << finished.err;
    return finished;
  };
  daemon.Start();
  daemon.Connect().Say("RATELIMIT.DEFINE monthly 9 month ALGO fixed_window TZ Asia/Kathmandu");
  daemon.Connect().Say("RATELIMIT.CHECK monthly k COST 4");
  daemon.Stop();

  EXPECT_THAT(admin({"info", "-d", daemon.data_dir()}).err, warns);
  const std::string dump = admin({"dump", "-d", daemon.data_dir()}).out;
  EXPECT_THAT(admin({"restore", "-", "--force", "-d", daemon.data_dir()}, dump).err, warns);
  const auto period_in = [](const std::string& text) { return text.substr(text.find("period_start_ms"), 60); };
  EXPECT_EQ(period_in(admin({"dump", "-d", daemon.data_dir()}).out), period_in(dump));

  daemon.Start({}, without_zones);
  EXPECT_THAT(daemon.log(), warns);
  EXPECT_EQ(daemon.Connect().Say("RATELIMIT.CHECK monthly k"), "[1 4 0 9 4]");
  EXPECT_EQ(daemon.Connect().Say("RATELIMIT.DEFINE monthly 9 month ALGO fixed_window"), "+OK");
  daemon.Stop();
  daemon.Start({}, without_zones);
  EXPECT_THAT(daemon.log(), testing::Not(warns));
  EXPECT_EQ(daemon.Connect().Say("RATELIMIT.PEEK monthly k"), "[1 4 0 9 5]");
}

}  // namespace
}  // namespace hotkv::test
