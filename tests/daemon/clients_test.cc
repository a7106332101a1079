// Redis's own tools, and the client examples of the manual, as they stand there.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

// The first block of code under a heading of docs/clients.md.
std::string ExampleUnder(const std::string& heading) {
  const std::string page = ReadFile(HOTKV_SOURCE_DIR "/docs/clients.md");
  const size_t fence = page.find("\n```", page.find("\n### " + heading + "\n"));
  if (fence == std::string::npos) throw std::runtime_error("no example under " + heading);
  const size_t begin = page.find('\n', fence + 1) + 1;
  return page.substr(begin, page.find("```", begin) - begin);
}

class RealClients : public testing::Test {
 protected:
  void Start(const std::string& more = "") {
    daemon.StartWithConfig("[[limiter]]\nname = 'api'\nlimit = 100\nwindow = 86400000\n" + more);
  }
  void ExpectExampleToWork(const std::string& heading, const std::string& interpreter, const std::string& file) {
    Start("[[user]]\nname = 'web'\npassword = 'pw'\nrole = 'app'");
    std::filesystem::create_symlink(HOTKV_SOURCE_DIR "/tests/node_modules", daemon.dir() / "node_modules");
    const Finished finished = RunProgram({"env", "HOTKV_URL=redis://web:pw@127.0.0.1:" + port + "/0", interpreter,
                                          WriteFile(daemon.dir() / file, ExampleUnder(heading))});
    EXPECT_EQ(finished.err, "");
    EXPECT_EQ(finished.out, "allowed, 99 left\n95 99\n");
    EXPECT_EQ(finished.exit_code, 0);
    Client client = daemon.Connect();
    client.Say("AUTH web pw");
    EXPECT_THAT(client.Info("cmdstat_exec"), testing::StartsWith("calls=1,"));
  }

  TestDaemon daemon;
  std::string port = std::to_string(daemon.port());
};

// Debian's Python, which is the one that has Debian's redis-py.
TEST_F(RealClients, RedisPy) { ExpectExampleToWork("redis-py", "/usr/bin/python3", "example.py"); }
TEST_F(RealClients, IoRedis) { ExpectExampleToWork("ioredis", "node", "example.mjs"); }
TEST_F(RealClients, NodeRedis) { ExpectExampleToWork("node-redis", "node", "example.mjs"); }

TEST_F(RealClients, RedisCliSpeaksBothProtocolsAndShowsHelp) {
  Start();
  EXPECT_THAT(daemon.Cli({"--no-raw", "RATELIMIT.CHECK", "api", "k"}), HasSubstr("2) (integer) 99\n"));
  EXPECT_THAT(daemon.Cli({"-3", "--no-raw", "RATELIMIT.INFO", "api"}), HasSubstr(R"(3# "limit" => (integer) 100)"));
  for (const char* protocol : {"-2", "-3"}) {
    EXPECT_THAT(daemon.Cli({protocol, "help", "RATELIMIT.CHECK"}), HasSubstr("name key [COST n]"));
    EXPECT_THAT(daemon.Cli({protocol, "help", "@ratelimit"}), HasSubstr("n name key cost [name key cost ...]"));
  }
}

TEST_F(RealClients, RedisCliPipesAndWatches) {
  Start();
  EXPECT_THAT(daemon.Cli({"--pipe"}, "RATELIMIT.CHECK api a\r\n\r\nRATELIMIT.CHECK api b\nRATELIMIT.CHECK no b\n"),
              HasSubstr("errors: 1, replies: 3"));
  Process stat({"stdbuf", "-oL", "redis-cli", "-h", "127.0.0.1", "-p", port, "--stat", "-i", "0.05"});
  WaitUntil("two rows are shown", [&] { return stat.out().find("(+1)") != std::string::npos; });
  EXPECT_THAT(stat.out(), testing::ContainsRegex("\n2 +[0-9.]+[BKM] +1 +0 +[0-9]+ \\(\\+1\\) +2"));
  EXPECT_EQ(stat.err(), "");
}

TEST_F(RealClients, RedisBenchmark) {
  Start();
  const Finished finished = RunProgram({"redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-c", "4", "-n", "1600",
                                        "-P", "16", "-r", "1000", "RATELIMIT.CHECK", "api", "user:__rand_int__"});
  EXPECT_THAT(finished.out, HasSubstr("requests per second"));
  EXPECT_EQ(finished.err, "");
  EXPECT_GE(daemon.Connect().Call({"RATELIMIT.STATS", "api"}).Field("total_allowed").Integer(), 1600);
}

}  // namespace
}  // namespace hotkv::test
