// What is particular to several I/O threads. threads_suites_test runs the other tests of the daemon with them.
#include <gmock/gmock.h>

#include <thread>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

TEST(IoThreads, ConnectionsSpreadEvenlyAndFillTheGapsThatOthersLeave) {
  TestDaemon daemon;
  daemon.Start({"--io-threads", "4"});
  std::vector<Client> clients;
  const auto connect = [&](int count) {
    for (int i = 0; i < count; ++i) ASSERT_EQ(clients.emplace_back(daemon.Connect()).Say("PING"), "+PONG");
  };
  connect(8);
  EXPECT_EQ(clients.front().Info("io_thread_connections"), "2,2,2,2");
  for (const size_t place : {1U, 5U}) {
    const std::string id = clients.at(place).Say("CLIENT ID");
    EXPECT_EQ(clients.front().Say("CLIENT KILL ID " + id), "1");
    EXPECT_FALSE(clients.at(place).TryRead());
  }
  WaitUntil("both are gone", [&] { return clients.front().Info("io_thread_connections") == "2,0,2,2"; });
  connect(2);
  EXPECT_EQ(clients.front().Info("io_thread_connections"), "2,2,2,2");
  EXPECT_GT(std::stod(clients.front().Info("used_serial_seconds")), 0);
  EXPECT_EQ(daemon.Stop(), 0);
}

TEST(IoThreads, TheFirstConnectionsOfTwoProtocolsGoToDifferentThreads) {
  TestDaemon daemon;
  const int http_port = FreePort();
  daemon.Start({"--io-threads", "2", "--http-port", std::to_string(http_port)});
  Client client = daemon.Connect();
  ASSERT_EQ(client.Say("PING"), "+PONG");
  const Client silent(http_port);
  WaitUntil("both have a thread", [&] { return client.Info("io_thread_connections") != "1,0"; });
  EXPECT_EQ(client.Info("io_thread_connections"), "1,1");
}

TEST(IoThreads, ClientsOnAllThreadsShareOneLimitAndSeeWholeTransactions) {
  constexpr int kClients = 8;
  constexpr int kRounds = 300;
  constexpr int kLimit = 1000;
  TestDaemon daemon;
  daemon.Start({"--io-threads", "4"});
  for (const std::string name : {"a", "b"})
    daemon.Connect().Call({"RATELIMIT.CREATE", name, std::to_string(kLimit), "86400000"});
  std::atomic<int64_t> allowed = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kClients);
    for (int i = 0; i < kClients; ++i) {
      threads.emplace_back([&] {
        Client client = daemon.Connect();
        for (int round = 0; round < kRounds; ++round) {
          for (const char* line : {"MULTI", "RATELIMIT.CHECK a k", "RATELIMIT.CHECK b k"}) client.Say(line);
          const RespValue both = client.Call({"EXEC"});
          EXPECT_EQ(both.items.at(0).items.at(4).Integer(), both.items.at(1).items.at(4).Integer());
          allowed += both.items.at(0).items.at(0).Integer();
        }
      });
    }
  }
  EXPECT_EQ(allowed, kLimit);
}

TEST(IoThreads, AutoGoesByTheCpusThatTheProcessMayUse) {
  TestDaemon daemon;
  daemon.Start({"--io-threads", "auto"}, {"taskset", "--cpu-list", std::to_string(sched_getcpu())});
  EXPECT_EQ(daemon.Connect().Info("io_threads"), "1");
  EXPECT_THAT(RunProgram({BuiltProgram("hotkvd"), "--io-threads", "0"}).err,
              testing::HasSubstr("auto, or an integer from 1 to 64"));
}

}  // namespace
}  // namespace hotkv::test
