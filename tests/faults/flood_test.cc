// Too many keys, too many clients, and clients that misbehave, against the real daemon.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Sends what the socket takes without waiting, and returns how much that was.
size_t SendWhatFits(const Client& client, std::string_view bytes) {
  return static_cast<size_t>(
      std::max<ssize_t>(0, send(client.descriptor(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
}

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

class Floods : public testing::Test {
 protected:
  void Start(const Words& flags = {}, const Words& wrapper = {}) {
    daemon.Start(flags, wrapper);
    user = daemon.Connect();
    user->Say("RATELIMIT.DEFINE api 1000000 86400000");
  }
  int64_t Number(std::string_view field) { return std::stoll(user->Info(field)); }
  std::vector<Client> ConnectMany(int count) const {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    std::vector<Client> clients;
    while (std::ssize(clients) < count) clients.push_back(daemon.Connect());
    return clients;
  }
  // Only the user may be connected. The last of these clients is on the user's thread.
  std::vector<Client> ConnectUntilOneSharesTheUsersThread() {
    const auto connections = [&]() -> Words { return absl::StrSplit(user->Info("io_thread_connections"), ','); };
    const Words at_first = connections();
    const auto users_thread = static_cast<size_t>(std::ranges::find(at_first, "1") - at_first.begin());
    std::vector<Client> clients;
    while (connections().at(users_thread) == "1") clients.emplace_back(daemon.Connect()).Say("PING");
    return clients;
  }
  void ExpectBuffersToBeCappedAndFreed(std::vector<Client> clients) {
    WaitUntil("clients are closed for what they hold", [&] {
      EXPECT_LE(Number("mem_clients_normal"), 256 << 20);
      return Number("evicted_clients") >= 5;
    });
    EXPECT_EQ(user->Say("RATELIMIT.CHECK api k"), "[1 999999 0 1000000 0]");
    clients.clear();
    WaitUntil("they have all gone", [&] { return Number("connected_clients") == 1; });
    EXPECT_LT(Number("mem_clients_normal"), 1 << 20);
  }

  TestDaemon daemon;
  std::optional<Client> user;
};

TEST_F(Floods, OfKeysStopAtTheCapAndFreeNoLimitedKey) {
  constexpr int kFlood = 100'000;
  Start({"--max-memory", "2MiB"});
  user->Say("RATELIMIT.CHECK api limited COST 1000000");
  user->Say("RATELIMIT.CHECK api tracked");
  std::string flood;
  for (int i = 0; i < kFlood; ++i) flood += "RATELIMIT.CHECK api " + std::to_string(i) + "\n";
  user->Send(flood);
  int64_t keys = 2;
  for (int i = 0; i < kFlood; ++i) keys += user->Read().type == '*' ? 1 : 0;
  EXPECT_GT(keys, 30'000);
  EXPECT_LT(Number("used_memory_dataset"), (2 << 20) + (128 << 10));
  EXPECT_EQ(user->Say("RATELIMIT.CHECK api new"), "-OOM limiter 'api' cannot add a key: max_memory is reached");
  EXPECT_THAT(user->Say("RATELIMIT.CHECK api limited"), StartsWith("[0 0 "));
  EXPECT_EQ(user->Say("RATELIMIT.CHECK api tracked"), "[1 999998 0 1000000 1]");

  daemon.Stop();
  Start({"--max-memory", "1MiB"});
  EXPECT_THAT(daemon.log(), HasSubstr("loaded 1 limiter and " + std::to_string(keys) + " keys"));
  EXPECT_EQ(Number("tracked_keys"), keys);
  EXPECT_THAT(user->Say("RATELIMIT.CHECK api new"), StartsWith("-OOM"));

  user->Say("RATELIMIT.DEFINE api 1000000 1");
  WaitUntil("the keys' memory is back", [&] { return Number("used_memory_dataset") < 64 << 10; });
  EXPECT_THAT(user->Say("RATELIMIT.CHECK api new"), StartsWith("[1 "));
}

TEST_F(Floods, TenThousandClientsAreServedWhileEachTricklesItsRequest) {
  Start();
  std::vector<Client> clients = ConnectMany(9'999);
  for (const char* piece : {"*3\r\n$15\r\nRATELIMIT.", "CHECK\r\n$3\r\napi\r", "\n$1\r\nk\r\n"}) {
    for (const Client& client : clients) client.Send(piece);
  }
  for (Client& client : clients) ASSERT_EQ(client.Read().items.at(0).Integer(), 1);
  EXPECT_EQ(Number("total_allowed"), 9'999);
  EXPECT_LT(Number("mem_clients_normal"), 10'000 * 2048);
  EXPECT_EQ(daemon.Connect().ReadToEnd(), "-ERR max number of clients reached\r\n");

  for (const Client& client : clients) client.Send("MULTI\r\nRATELIMIT.CHECK api k\r\n*1\r\n$4\r\nEXE");
  clients.clear();
  WaitUntil("they have all gone", [&] { return Number("connected_clients") == 1; });
  EXPECT_EQ(Number("total_allowed"), 9'999);
}

TEST_F(Floods, OfConnectionsLeaveRocksDbItsDescriptors) {
  Start({}, {"prlimit", "--nofile=300"});
  EXPECT_THAT(daemon.log(), HasSubstr("max_clients is lowered to " + user->Info("maxclients")));
  const std::vector<Client> clients = ConnectMany(600);
  WaitUntil("each has been let in or turned away",
            [&] { return Number("connected_clients") + Number("rejected_connections") == 601; });
  user->Say("RATELIMIT.CHECK api k");
  const Finished compacted = RunProgram({BuiltProgram("hotkv-admin"), "compact", "--data-dir", daemon.data_dir()});
  EXPECT_EQ(compacted.exit_code, 0) << compacted.err;
  EXPECT_EQ(Number("store_write_failures"), 0);
}

TEST_F(Floods, ClientsThatNeverReadAreBoundedTogether) {
  Start();
  std::vector<Client> clients = ConnectMany(30);
  for (const Client& client : clients) SendWhatFits(client, Repeated("COMMAND DOCS\n", 4000));
  ExpectBuffersToBeCappedAndFreed(std::move(clients));
}

TEST_F(Floods, ClientsThatNeverFinishARequestAreBoundedTogether) {
  Start();
  const std::string unfinished = "*2\r\n$4\r\nECHO\r\n$1000000\r\n" + std::string(999'000, 'x');
  std::vector<Client> clients = ConnectMany(300);
  for (const Client& client : clients) send(client.descriptor(), unfinished.data(), unfinished.size(), MSG_NOSIGNAL);
  ExpectBuffersToBeCappedAndFreed(std::move(clients));
}

TEST_F(Floods, ADeepPipelineTakesTurnsWithOthers) {
  const std::string check = "RATELIMIT.CHECK api k\n";
  Start();
  // Of two threads, the kernel would choose which one goes first. SerialLock's test covers their turns.
  std::vector<Client> clients = ConnectUntilOneSharesTheUsersThread();
  Client& deep = clients.back();
  // Traffic makes the kernel enlarge the connection's buffers.
  deep.Send(Repeated("\n", 8'000'000) + "PING\n");
  deep.Read();

  // With the daemon stopped, both clients' requests are waiting when it next looks.
  daemon.process().Freeze();
  const size_t waiting = SendWhatFits(deep, Repeated(check, 100'000)) / check.size();
  user->Send("RATELIMIT.STATS api\n");
  daemon.process().Signal(SIGCONT);
  const size_t one_read = (size_t{64} << 10) / check.size();
  ASSERT_GT(waiting, 2 * one_read);
  EXPECT_LE(user->Read().Field("total_allowed").Integer(), one_read);
}

}  // namespace
}  // namespace hotkv::test
