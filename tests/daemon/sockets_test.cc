// The real daemon's connections.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

class Sockets : public testing::Test {
 protected:
  TestDaemon daemon;
};

TEST_F(Sockets, AnOversizedRequestGetsItsErrorAndDisturbsNobody) {
  daemon.Start();
  Client bystander = daemon.Connect();
  bystander.Send("*2\r\n$4\r\nECHO\r\n$2\r\nh");
  Client client = daemon.Connect();
  client.Send(EncodeRequest({"ECHO", std::string(size_t{4} << 20, 'x')}));
  EXPECT_EQ(client.ReadToEnd(), "-ERR Protocol error: invalid bulk length\r\n");
  bystander.Send("i\r\n");
  EXPECT_EQ(bystander.Read().Show(), "hi");
}

TEST_F(Sockets, AWholePipelineMayBeSentAndHalfClosedBeforeItIsRead) {
  constexpr int kChecks = 200'000;
  daemon.Start();
  std::string pipeline = "RATELIMIT.CREATE l 1000000 86400000\r\n";
  for (int i = 0; i < kChecks; ++i) pipeline += EncodeRequest({"RATELIMIT.CHECK", "l", "k"});
  Client client = daemon.Connect();
  client.Send(pipeline + "SAVE\r\nRATELIMIT.CHE");
  shutdown(client.descriptor(), SHUT_WR);
  EXPECT_EQ(client.Read().Show(), "+OK");
  for (int i = 0; i < kChecks; ++i) ASSERT_EQ(client.Read().items.at(4).Integer(), i);
  EXPECT_EQ(client.ReadToEnd(), "+OK\r\n");
}

TEST_F(Sockets, AClientThatDoesNotReadIsNotReadFrom) {
  constexpr int kRequests = 10'000;
  daemon.Start();
  Client watcher = daemon.Connect();
  Client client = daemon.Connect();
  std::string pipeline;
  for (int i = 0; i < kRequests; ++i) pipeline += "COMMAND\n";
  client.Send(pipeline + "QUIT\n");
  WaitUntil("its replies have piled up", [&] { return std::stoll(watcher.Info("mem_clients_normal")) >= 16 << 20; });
  for (int i = 0; i < 1000; ++i) watcher.Say("PING");  // Turns of the loop in which it could have gone on.
  EXPECT_LT(std::stoll(watcher.Info("total_net_output_bytes")), 40 << 20);
  const std::string replies = client.ReadToEnd();
  EXPECT_GT(replies.size(), size_t{50} << 20);
  EXPECT_TRUE(replies.ends_with("+OK\r\n"));
}

TEST_F(Sockets, AStrangerThatDoesNotReadHoldsLittle) {
  daemon.StartWithConfig("[[user]]\nname = 'default'\npassword = 'pw'\nrole = 'read'");
  Client watcher = daemon.Connect();
  watcher.Say("AUTH pw");
  const Client stranger = daemon.Connect();
  std::string pings;
  for (int i = 0; i < 1000; ++i) pings += "PING\n";
  for (int i = 0; i < 2000; ++i) {
    send(stranger.descriptor(), pings.data(), pings.size(), MSG_DONTWAIT);
    watcher.Say("PING");
  }
  EXPECT_LT(std::stoll(watcher.Info("mem_clients_normal")), 256 << 10);
}

TEST_F(Sockets, AStopDeliversTheReplyOfEveryCheckThatItSaved) {
  daemon.Start();
  std::string pipeline = "RATELIMIT.CREATE l 1000000 86400000\r\n";
  for (int i = 0; i < 300'000; ++i) pipeline += "RATELIMIT.CHECK l k\r\n";
  std::optional<Client> client = daemon.Connect();
  client->Send(pipeline);
  daemon.process().Signal(SIGTERM);
  WaitUntil("the store is closed", [&] { return !std::filesystem::exists(daemon.data_dir() + "/admin.sock"); });
  const int64_t replies = std::ranges::count(client->ReadToEnd(), '*');
  client.reset();
  EXPECT_EQ(daemon.process().Wait(), 0);
  daemon.Start();
  EXPECT_GT(replies, 0);
  EXPECT_EQ(daemon.Connect().Info("total_allowed"), std::to_string(replies));
}

TEST_F(Sockets, TheUnixSocketComesBackAfterAKillAndGoesWithAStop) {
  const std::string path = daemon.dir() / "hotkv.sock";
  const std::string config = "[server]\nunix_socket = 'hotkv.sock'\nunix_socket_access = 'owner'";
  daemon.StartWithConfig(config);
  daemon.Stop(SIGKILL);
  daemon.StartWithConfig(config);
  EXPECT_EQ(Client(path).Say("PING"), "+PONG");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0600});
  daemon.Stop();
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Sockets, IdleAndKilledClientsAreClosed) {
  daemon.StartWithConfig("");
  Client killed = daemon.Connect();
  Client idle = daemon.Connect();
  EXPECT_EQ(idle.Say("CLIENT KILL ID " + killed.Say("CLIENT ID")), "1");
  EXPECT_EQ(killed.ReadToEnd(), "");
  ASSERT_TRUE(daemon.Reload("[server]\nidle_timeout_seconds = 1"));
  EXPECT_EQ(idle.ReadToEnd(), "");
}

}  // namespace
}  // namespace hotkv::test
