// Redis's own tools, and the client examples of the manual, as they stand there.
#include <gmock/gmock.h>

#include <filesystem>
#include <optional>

#include "tests/support/manual.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

class RealClients : public testing::Test {
 protected:
  void Start(const std::string& more = "") {
    daemon.StartWithConfig("[[limiter]]\nname = 'api'\nlimit = 100\nwindow = 86400000\n" + more);
  }

  TestDaemon daemon;
  std::string port = std::to_string(daemon.port());
};

// Each example has two halves: one check, and then several in a transaction.
class ClientExample : public RealClients, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    StartWithUser();
    std::filesystem::create_symlink(HOTKV_SOURCE_DIR "/tests/node_modules", daemon.dir() / "node_modules");
  }
  void StartWithUser() { Start("[[user]]\nname = 'web'\npassword = 'pw'\nrole = 'app'"); }

  // Between its halves, the example waits for Resume and for its client to be connected.
  void StartExample(const std::string& server_port) {
    const bool python = GetParam() == "redis-py";
    const std::string pause = python ? "import time\nwhile not os.path.exists('resume'): time.sleep(0.01)\n" : R"(
        const { existsSync } = await import("node:fs");
        do await new Promise((wake) => setTimeout(wake, 10));
        while (!existsSync("resume") || !(client.isReady ?? client.status === "ready"));
        )";
    std::string code = ExampleUnder("clients.md", "### " + GetParam());
    code.insert(code.find(python ? "# Several checks" : "// Several checks"), pause);
    // Debian's Python is the one that has Debian's redis-py.
    example.emplace(Words{"env", "--chdir", daemon.dir().path(), "PYTHONUNBUFFERED=1",
                          "HOTKV_URL=redis://web:pw@127.0.0.1:" + server_port + "/0",
                          python ? "/usr/bin/python3" : "node",
                          WriteFile(daemon.dir() / (python ? "example.py" : "example.mjs"), code)});
    WaitUntil("the first half has run", [&] { return example->HasEnded() || example->out().ends_with('\n'); });
  }
  // Returns all that the example has printed.
  std::string Resume() {
    WriteFile(daemon.dir() / "resume", "");
    EXPECT_EQ(example->Wait(), 0) << example->err();
    return example->out();
  }

  std::optional<Process> example;
};

INSTANTIATE_TEST_SUITE_P(Manual, ClientExample, testing::Values("redis-py", "ioredis", "node-redis"));

TEST_P(ClientExample, Works) {
  StartExample(port);
  EXPECT_EQ(Resume(), "allowed, 99 left\n95 99\n");
  EXPECT_EQ(example->err(), "");
  Client client = daemon.Connect();
  client.Say("AUTH web pw");
  EXPECT_THAT(client.Info("cmdstat_exec"), testing::StartsWith("calls=1,"));
}

TEST_P(ClientExample, ChargesOnceWhenAReplyIsLost) {
  Process proxy({"node", HOTKV_SOURCE_DIR "/tests/daemon/lossy_proxy.js", port});
  WaitUntil("the proxy listens", [&] { return proxy.out().ends_with('\n'); });
  StartExample(std::to_string(std::stoi(proxy.out())));
  EXPECT_THAT(Resume(), testing::MatchesRegex("no decision: [^\n]+\n95 99\n"));
}

TEST_P(ClientExample, OutlivesARestart) {
  StartExample(port);
  ASSERT_EQ(daemon.Stop(), 0);
  StartWithUser();
  EXPECT_EQ(Resume(), "allowed, 99 left\n95 99\n");
}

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
