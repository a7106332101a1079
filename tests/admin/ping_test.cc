#include <gmock/gmock.h>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

class PingTest : public testing::Test {
 protected:
  // The exit code, and all that it has printed.
  std::string Ping(const Words& flags = {}) const {
    Words command = {"env", "HOTKV_PORT=" + port, BuiltProgram("hotkv-admin"), "ping"};
    command.insert(command.end(), flags.begin(), flags.end());
    const Finished run = RunProgram(command);
    return std::to_string(run.exit_code) + " " + run.out + run.err;
  }

  TestDaemon daemon;
  const std::string port = std::to_string(daemon.port());
};

TEST_F(PingTest, PassesByEachWayOnlyWhileTheDaemonRuns) {
  const std::vector<Words> ways = {
      {}, {"-h", "127.0.0.1", "-p", port}, {"--url", "redis://127.0.0.1:" + port}, {"-d", daemon.data_dir()}};
  daemon.Start();
  for (const Words& way : ways) EXPECT_EQ(Ping(way), "0 PONG\n");
  daemon.Stop(SIGKILL);
  for (const Words& way : ways) EXPECT_THAT(Ping(way), testing::MatchesRegex("1 .*no answer.*Connection refused.*"));
}

TEST_F(PingTest, CanWaitForAStart) {
  Process waiting({BuiltProgram("hotkv-admin"), "ping", "-d", daemon.data_dir(), "--wait", "60"});
  daemon.Start();
  EXPECT_EQ(waiting.Wait(), 0);
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_THAT(Ping({"-d", daemon.data_dir(), "--wait", "1"}), testing::MatchesRegex("1 .*no hotkvd is ready in.*"));
}

TEST_F(PingTest, FailsForRedis) {
  const Process redis(
      {"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", daemon.dir().path()});
  WaitUntil("Redis is ready", [&] { return daemon.Cli({"PING"}) == "PONG\n"; });
  EXPECT_THAT(Ping(), testing::MatchesRegex("1 .*is not hotkvd.*"));
}

TEST_F(PingTest, ABadPortIsAWrongCommandLine) {
  EXPECT_THAT(Ping({"--port", "abc"}), testing::MatchesRegex("2 .*'abc' is not a port.*"));
  EXPECT_THAT(RunProgram({"env", "HOTKV_PORT=abc", BuiltProgram("hotkv-admin"), "ping"}).err,
              testing::HasSubstr("HOTKV_PORT: 'abc' is not a port"));
}

TEST_F(PingTest, FailsForADaemonThatHangs) {
  daemon.Start();
  daemon.process().Freeze();
  EXPECT_THAT(Ping(), testing::MatchesRegex("1 .*it was silent for 3 s.*"));
}

TEST_F(PingTest, FailsWhileTheDaemonWaitsForItsCluster) {
  daemon.Launch({"--cluster-url", "redis://127.0.0.1:" + std::to_string(FreePort())});
  std::string outcome;
  WaitUntil("it listens", [&] { return (outcome = Ping()).find("refused") == std::string::npos; });
  EXPECT_THAT(outcome, testing::MatchesRegex("1 .*says: LOADING.*"));
}

TEST_F(PingTest, NeedsNoPasswordButRefusesAWrongOne) {
  daemon.StartWithConfig("user = [{name = 'probe', role = 'read', password = 'right'}]");
  EXPECT_THAT(Ping(), testing::StartsWith("0 It answers"));
  EXPECT_EQ(Ping({"--url", "redis://probe:right@127.0.0.1:" + port}), "0 PONG\n");
  EXPECT_THAT(Ping({"--url", "redis://probe:wrong@127.0.0.1:" + port}), testing::MatchesRegex("1 .*WRONGPASS.*"));
}

TEST_F(PingTest, TheOtherCommandsTakeTheDataDirectoryFromTheEnvironment) {
  daemon.Start();
  const Finished run =
      RunProgram({"env", "HOTKV_DATA_DIR=" + daemon.data_dir(), BuiltProgram("hotkv-admin"), "info", "--json"});
  EXPECT_EQ(Jq(".running", run.out), "true");
}

}  // namespace
}  // namespace hotkv::test
