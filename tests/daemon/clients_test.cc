// Redis's own tools, and the client examples of the manual, as they stand there.
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <limits>
#include <optional>

#include "tests/support/manual.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class RealClients : public testing::Test {
 protected:
  void Start(const std::string& more = "") {
    daemon.StartWithConfig("[[limiter]]\nname = 'api'\nlimit = 100\nwindow = 86400000\n" + more);
  }

  TestDaemon daemon;
  std::string port = std::to_string(daemon.port());
};

// See lossy_proxy.js.
class LossyProxy {
 public:
  LossyProxy(const std::string& server_port, int replies_to_lose)
      : process_(
            {"node", HOTKV_SOURCE_DIR "/tests/daemon/lossy_proxy.js", server_port, std::to_string(replies_to_lose)}) {
    WaitUntil("the proxy listens", [this] { return process_.out().ends_with('\n'); });
  }

  std::string port() const { return std::to_string(std::stoi(process_.out())); }
  std::string events() const { return process_.out().substr(port().size() + 1); }

 private:
  Process process_;
};

// Each example has two halves: one check, and then several in a transaction.
class ClientExample : public RealClients, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    StartWithUser();
    std::filesystem::create_symlink(HOTKV_SOURCE_DIR "/tests/node_modules", daemon.dir() / "node_modules");
  }
  void StartWithUser() { Start("[[user]]\nname = 'web'\npassword = 'pw'\nrole = 'app'"); }

  static bool IsPython() { return GetParam() == "redis-py"; }
  static std::string ExampleCode() { return ExampleUnder("clients.md", "### " + GetParam()); }

  Process& StartProgram(const std::string& code, const std::string& server_port, std::string_view input = {}) {
    // Debian's Python is the one that has Debian's redis-py.
    return example.emplace(
        Words{"env", "--chdir", daemon.dir().path(), "PYTHONUNBUFFERED=1",
              "HOTKV_URL=redis://web:pw@127.0.0.1:" + server_port + "/0", IsPython() ? "/usr/bin/python3" : "node",
              WriteFile(daemon.dir() / (IsPython() ? "example.py" : "example.mjs"), code)},
        input);
  }
  // Between its halves, the example waits for Resume and for its client to be connected.
  void StartExample(const std::string& server_port) {
    const std::string pause = IsPython() ? "import time\nwhile not os.path.exists('resume'): time.sleep(0.01)\n" : R"(
        const { existsSync } = await import("node:fs");
        do await new Promise((wake) => setTimeout(wake, 10));
        while (!existsSync("resume") || !(client.isReady ?? client.status === "ready"));
        )";
    std::string code = ExampleCode();
    code.insert(code.find(IsPython() ? "# Several checks" : "// Several checks"), pause);
    Process& program = StartProgram(code, server_port);
    WaitUntil("the first half has run", [&] { return program.HasEnded() || program.out().ends_with('\n'); });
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
  const LossyProxy proxy(port, 1);
  StartExample(proxy.port());
  EXPECT_EQ(Resume(), "allowed, 99 left\n95 99\n");
  EXPECT_EQ(proxy.events(), "dropped CHECK\nresent CHECK\n");
}

TEST_P(ClientExample, OutlivesARestart) {
  StartExample(port);
  ASSERT_EQ(daemon.Stop(), 0);
  StartWithUser();
  EXPECT_EQ(Resume(), "allowed, 99 left\n95 99\n");
}

// The clients that send a command again by themselves, set up as in the manual.
class RetryingClient : public ClientExample {
 protected:
  void SetUp() override {
    Start(R"(
        [[limiter]]
        name = 'tokens'
        limit = 10000
        window = '1d'
        [[limiter]]
        name = 'streams'
        limit = 1
        window = '1h'
        algo = 'concurrency'
        [[limiter]]
        name = 'no_id'
        limit = 100
        window = '1d'
        [[user]]
        name = 'web'
        password = 'pw'
        role = 'app')");
    std::filesystem::create_symlink(HOTKV_SOURCE_DIR "/tests/node_modules", daemon.dir() / "node_modules");
  }

  // Makes one call for each line.
  void Send(const std::string& lines, const std::string& server_port) {
    const std::string loop =
        IsPython() ? "\nimport sys\nfor line in sys.stdin: client.execute_command(*line.split())" : R"(
        const { readFileSync } = await import("node:fs");
        for (const line of readFileSync(0, "utf8").trim().split("\n")) await client.call(...line.split(" "));
        await client.quit();)";
    const std::string code = ExampleCode();
    Process& program = StartProgram(code.substr(0, code.find("\ntry")) + loop, server_port, lines);
    EXPECT_EQ(program.Wait(), 0) << program.err();
  }
};

INSTANTIATE_TEST_SUITE_P(Manual, RetryingClient, testing::Values("redis-py", "ioredis"));

// The units that are allowed, denied, charged and refunded, and those that ann has in use.
std::vector<int64_t> TotalsOf(Client& client, const std::string& limiter) {
  const RespValue info = client.Call({"RATELIMIT.INFO", limiter});
  return {info.Field("total_allowed").Integer(), info.Field("total_denied").Integer(),
          info.Field("total_charged").Integer(), info.Field("total_refunded").Integer(),
          client.Call({"RATELIMIT.INFO", limiter, "ann"}).Field("current").Integer()};
}

TEST_P(RetryingClient, KeepsEveryTotalExactWhenEveryReplyIsLostOnce) {
  constexpr int64_t kJobs = 5;
  const Words job = {"CHECK api ann COST 2 ID check-#",
                     "CHECKALL 2 api ann 3 tokens ann 100 ID all-#",
                     "ADJUST api ann 7 ID more-#",
                     "ADJUST tokens ann -40 ID less-#",
                     "HOLD job-# 1h 2 tokens ann 500 streams ann 1",
                     "SETTLE job-# 2 tokens ann 120 streams ann 0",
                     "CHECK no_id key-#"};
  std::string lines;
  std::string events;
  for (int64_t number = 0; number < kJobs; ++number) {
    for (const std::string& request : job) {
      lines += absl::StrReplaceAll("RATELIMIT." + request + "\n", {{"#", std::to_string(number)}});
      events += absl::StrReplaceAll("dropped #\nresent #\n", {{"#", SplitWords(request).front()}});
    }
  }
  const LossyProxy proxy(port, std::numeric_limits<int>::max());
  Send(lines, proxy.port());
  EXPECT_EQ(proxy.events(), events);

  Client client = daemon.Connect();
  client.Say("AUTH web pw");
  EXPECT_THAT(TotalsOf(client, "api"), ElementsAre(kJobs * (2 + 3), 0, kJobs * 7, 0, kJobs * (2 + 3 + 7)));
  EXPECT_THAT(TotalsOf(client, "tokens"),
              ElementsAre(kJobs * (100 + 500), 0, 0, kJobs * (40 + 500 - 120), kJobs * (100 - 40 + 120)));
  EXPECT_THAT(TotalsOf(client, "streams"), ElementsAre(kJobs, 0, 0, 0, 0));
  // The daemon did run everything twice, and without an id it charged twice.
  EXPECT_THAT(client.Info("cmdstat_ratelimit.settle"), testing::StartsWith("calls=" + std::to_string(2 * kJobs) + ","));
  EXPECT_THAT(TotalsOf(client, "no_id"), ElementsAre(2 * kJobs, 0, 0, 0, 0));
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
