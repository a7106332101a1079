// The real daemon, started by a careless parent or under tight limits.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

class Surroundings : public testing::Test {
 protected:
  // Under a shell's redirections, which take the log away.
  Words Redirected(const std::string& redirections) const {
    return {"sh",
            "-c",
            R"(exec "$0" "$@" )" + redirections,
            BuiltProgram("hotkvd"),
            "--port",
            std::to_string(daemon.port()),
            "--data-dir",
            daemon.data_dir()};
  }
  void ExpectAStopThatSaves(const std::string& redirections) {
    Process process(Redirected(redirections));
    WaitUntil("it answers", [&] { return daemon.Cli({"RATELIMIT.CREATE", "api", "3", "60000"}) == "OK\n"; });
    process.Signal(SIGTERM);
    EXPECT_EQ(process.Wait(), 0);
    daemon.Start();
    EXPECT_EQ(daemon.Connect().Say("RATELIMIT.LIST"), "[api]");
  }

  TestDaemon daemon;
};

TEST_F(Surroundings, BlockedOrIgnoredSignalsStillReloadAndStop) {
  for (const char* flag : {"--block-signal", "--ignore-signal"}) {
    daemon.Start({"--config", WriteFile(daemon.config_file(), "")}, {"env", flag});
    EXPECT_TRUE(daemon.Reload(""));
    EXPECT_EQ(daemon.Stop(), 0);
  }
}

TEST_F(Surroundings, ClosedStandardDescriptorsDoNoHarm) {
  ExpectAStopThatSaves("<&- >&- 2>&-");
  EXPECT_EQ(RunProgram(Redirected("--colour <&- >&- 2>&-")).exit_code, 2);
}

TEST_F(Surroundings, AFullStandardErrorKeepsNeitherAStopNorAFailureFromEnding) {
  const std::string path = daemon.dir() / "pipe";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const int pipe = open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  while (write(pipe, "x", 1) == 1) {
  }
  ExpectAStopThatSaves("2>" + path);
  // The directory is in use by now.
  EXPECT_EQ(RunProgram(Redirected("2>" + path)).exit_code, 1);
  close(pipe);
}

// A sanitizer maps terabytes, and cannot start under such a limit.
#ifndef HOTKV_SANITIZED
TEST_F(Surroundings, AFloodUnderALimitOnAddressSpaceGetsOom) {
  for (const std::string limit : {"--as=", "--data="}) {
    daemon.Start({}, {"prlimit", limit + std::to_string(400 << 20)});
    Client client = daemon.Connect();
    ASSERT_EQ(client.Info("maxmemory"), std::to_string(72 << 20));
    client.Say("RATELIMIT.CREATE api 10 86400000");
    std::string last;
    for (int round = 0; round < 300; ++round) {
      std::string checks;
      for (int i = 0; i < 100; ++i) {
        checks += EncodeRequest({"RATELIMIT.CHECK", "api", std::to_string((round * 100) + i) + std::string(4000, 'k')});
      }
      client.Send(checks);
      for (int i = 0; i < 100; ++i) last = client.Read().Show();
    }
    EXPECT_THAT(last, testing::StartsWith("-OOM"));
    EXPECT_EQ(daemon.Stop(), 0);
    std::filesystem::remove_all(daemon.data_dir());
  }
}

TEST_F(Surroundings, ALimitThatIsTooTightGetsAWarning) {
  daemon.Start({"--max-memory", "1GiB"}, {"prlimit", "--as=" + std::to_string(1 << 30)});
  EXPECT_THAT(daemon.log(), testing::HasSubstr("warning: ulimit -v or -d allows 1024 MiB"));
  EXPECT_EQ(daemon.Connect().Info("maxmemory"), std::to_string(1 << 30));
}
#endif

}  // namespace
}  // namespace hotkv::test
