// hotkv-admin beside the real daemon.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <list>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// Checks keys `first` to `first + count` in one pipeline, and returns how many were allowed.
int64_t CheckKeys(Client& client, const std::string& limiter, int first, int count) {
  std::string requests;
  for (int i = 0; i < count; ++i)
    requests += EncodeRequest({"RATELIMIT.CHECK", limiter, "key:" + std::to_string(first + i)});
  client.Send(requests);
  int64_t allowed = 0;
  for (int i = 0; i < count; ++i) allowed += client.Read().items.at(0).Integer();
  return allowed;
}

class RunningStoreTest : public testing::Test {
 protected:
  void WaitUntilNoCheckpointIsLeft() const {
    WaitUntil("the checkpoints are gone", [this] { return NamesIn(data + "/admin.tmp").empty(); });
  }
  Client ConnectAsAdmin() const { return Client(data + "/admin.sock"); }

  TestDaemon daemon;
  std::string data = daemon.data_dir();
};

TEST_F(RunningStoreTest, ARestoredDaemonAnswersAsTheOriginal) {
  const std::string century = "3155760000000";
  const Words names = {"window", "tokens", std::string("leaky\0\xFF", 7), "quota", "trial"};
  const Words keys = {"alice", std::string("\0\xC3(\r\n\"", 6), "", "m\xC3\xBCller", std::string(4096, '\x01')};
  daemon.Start();
  Client original = daemon.Connect();
  for (const Words& policy :
       {Words{names[0], "10", century, "MAXKEYS", "5"},
        Words{names[1], "10", "1000", "ALGO", "token_bucket", "REFILL", "0.00001"},
        Words{names[2], "10", century, "ALGO", "leaky_bucket"}, Words{names[3], "10", century, "ALGO", "fixed_window"},
        Words{names[4], "10", century, "SHADOW"}}) {
    Words define = {"RATELIMIT.DEFINE"};
    define.insert(define.end(), policy.begin(), policy.end());
    ASSERT_EQ(original.Call(define).Show(), "+OK");
  }
  for (const std::string& name : names) {
    for (const std::string& key : keys) {
      for (const char* cost : {"3", "4", "5"}) original.Call({"RATELIMIT.CHECK", name, key, "COST", cost});
    }
    original.Call({"RATELIMIT.OVERRIDE", name, keys[1], "20"});
    original.Call({"RATELIMIT.OVERRIDE", name, "blocked", "0"});
    original.Call({"RATELIMIT.ADJUST", name, keys[0], "6"});
    original.Call({"RATELIMIT.ADJUST", name, keys[2], "-2"});
  }
  ASSERT_EQ(original.Say("RATELIMIT.DEFINE monthly 9 month ALGO fixed_window TZ Pacific/Auckland"), "+OK");

  TestDaemon copy;
  Restore(copy.data_dir(), DumpOf(data));
  copy.Start();
  Client restored = copy.Connect();
  const auto expect_same = [&](const Words& request) {
    RespValue one = original.Call(request);
    RespValue other = restored.Call(request);
    // The wait is a countdown.
    if (request[0] == "RATELIMIT.CHECK" && one.type == '*') one.items.at(2) = other.items.at(2);
    EXPECT_EQ(one.Show(), other.Show()) << testing::PrintToString(request);
    return other;
  };
  expect_same({"RATELIMIT.LIST"});
  EXPECT_EQ(expect_same({"RATELIMIT.STATS", "monthly"}).Field("limit").Integer(), 9);
  for (const std::string& name : names) {
    for (const char* total : {"total_charged", "total_refunded"}) {
      EXPECT_GT(restored.Call({"RATELIMIT.INFO", name}).Field(total).Integer(), 0);
    }
    EXPECT_EQ(expect_same({"RATELIMIT.STATS", name}).Field("total_denied").Integer(), 25);
    expect_same({"RATELIMIT.OVERRIDES", name});
    for (const std::string& key : keys) expect_same({"RATELIMIT.CHECK", name, key, "COST", "4"});
    expect_same({"RATELIMIT.CHECK", name, "blocked"});
  }
  EXPECT_EQ(restored.Say("RATELIMIT.CHECK tokens alice").substr(0, 5), "[0 0 ");
  EXPECT_EQ(restored.Say("RATELIMIT.CHECK trial alice"), "[1 0 0 10 13]");
  EXPECT_THAT(restored.Say("RATELIMIT.CHECK window sixth"), StartsWith("-OOM"));
}

TEST_F(RunningStoreTest, ADumpUnderLoadIsOnePointInTime) {
  daemon.Start();
  ASSERT_EQ(daemon.Connect().Say("RATELIMIT.CREATE api 1000000 86400000"), "+OK");
  std::atomic<int64_t> acknowledged = 0;
  std::atomic<bool> stop = false;
  std::future<void> load = std::async(std::launch::async, [&] {
    Client client = daemon.Connect();
    for (int round = 0; !stop && round < 20'000; ++round)
      acknowledged += CheckKeys(client, "api", round * 50 % 700, 50);
  });
  WaitUntil("the load has begun", [&] { return acknowledged > 0; });
  std::vector<std::pair<int64_t, Finished>> dumps;
  std::vector<int> compactions;
  for (int round = 0; round < 3; ++round) {
    Process compact(AdminCommand("compact", data));
    const int64_t before = acknowledged;
    dumps.emplace_back(before, Admin("dump", data));
    compactions.push_back(compact.Wait());
  }
  stop = true;
  load.get();

  EXPECT_THAT(compactions, ElementsAre(0, 0, 0));
  for (const auto& [before, dump] : dumps) {
    ASSERT_EQ(dump.exit_code, 0) << dump.err;
    const Words sums = SplitWords(Jq(R"jq("\(.[1].total_allowed) \(map(.used) | add)")jq", dump.out, {"-s"}));
    EXPECT_EQ(sums.at(0), sums.at(1));
    EXPECT_GE(std::stoll(sums.at(0)), before);
  }
  WaitUntilNoCheckpointIsLeft();
  EXPECT_EQ(Jq(".limiters[0].total_allowed", Admin("info", data, {"--json"}).out), std::to_string(acknowledged));
}

TEST_F(RunningStoreTest, ShowsTheSameRunningStoppedOrKilled) {
  daemon.Start();
  Client client = daemon.Connect();
  client.Say("RATELIMIT.DEFINE api 5 3155760000000 ALGO fixed_window");
  CheckKeys(client, "api", 0, 3000);
  EXPECT_EQ(Admin("compact", data).exit_code, 0);
  CheckKeys(client, "api", 2000, 3000);
  client.Say("RATELIMIT.RESET api key:0");
  const Words running = RecordsOf(DumpOf(data, {"--memory", "64KB"}));
  EXPECT_EQ(running.size(), 5000);
  EXPECT_THAT(running, Contains(R"({"type":"key","limiter":"api","key":"key:2500","used":2})"));
  EXPECT_THAT(Admin("verify", data).out, HasSubstr("is sound: 1 limiter, 0 overrides and 4999 keys"));
  EXPECT_EQ(Jq(".running", Admin("info", data, {"--json"}).out), "true");

  daemon.Stop(SIGKILL);
  EXPECT_TRUE(RecordsOf(DumpOf(data)) == running);
  EXPECT_EQ(Admin("compact", data, {"--memory", "64KB"}).exit_code, 0);
  EXPECT_EQ(Jq("[.running, .column_families[4].rows]", Admin("info", data, {"--json"}).out), "[false,0]");
  daemon.Start();
  EXPECT_TRUE(RecordsOf(DumpOf(data)) == running);
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_TRUE(RecordsOf(DumpOf(data)) == running);
  EXPECT_THAT(NamesIn(data), ElementsAre("store"));
}

TEST_F(RunningStoreTest, CompactGivesBackWhatWasDropped) {
  Restore(data, MakeDump(ManyKeys(20'000)));
  daemon.Start();
  Client client = daemon.Connect();
  client.Say("RATELIMIT.CREATE kept 5 86400000");
  client.Say("RATELIMIT.CHECK kept alice COST 2");
  EXPECT_GT(std::filesystem::file_size(LargestFile(data, ".sst")), 400'000);
  ASSERT_EQ(client.Say("RATELIMIT.DROP many"), "+OK");
  EXPECT_THAT(Admin("compact", data).out, HasSubstr(" before, "));
  EXPECT_LT(std::filesystem::file_size(LargestFile(data, ".sst")), 4000);
  daemon.Stop(SIGKILL);
  daemon.Start();
  EXPECT_EQ(daemon.Connect().Say("RATELIMIT.PEEK kept alice"), "[1 3 0 5 2]");
}

TEST_F(RunningStoreTest, RestoreRefusesAStoreInUse) {
  daemon.Start();
  const Finished refused = TryRestore(data, MakeDump({}), {"--force"});
  EXPECT_EQ(refused.exit_code, 4);
  EXPECT_THAT(refused.err, HasSubstr("is in use: stop hotkvd"));
  EXPECT_THAT(NamesIn(data), ElementsAre("admin.sock", "store"));
}

TEST_F(RunningStoreTest, TheSocketIsPrivateAndWorksUnderALongPath) {
  const std::string deep = daemon.dir() / std::string(200, 'd');
  daemon.Start({"--data-dir", deep});
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(deep + "/admin.sock").permissions(), perms::owner_read | perms::owner_write);
  EXPECT_EQ(Admin("verify", deep).exit_code, 0);
}

TEST_F(RunningStoreTest, WorksWhenTheDaemonTakesNoMoreClients) {
  daemon.StartWithConfig("[server]\nmax_clients = 1\n");
  Client only = daemon.Connect();
  ASSERT_EQ(only.Say("PING"), "+PONG");
  EXPECT_EQ(Admin("verify", data).exit_code, 0);
}

TEST_F(RunningStoreTest, VerifyNamesTheStoresOwnFile) {
  Restore(data, MakeDump(ManyKeys(2000)));
  daemon.Start();
  const std::string table = LargestFile(data, ".sst");
  FlipMiddleByte(table);
  const Finished verify = Admin("verify", data);
  EXPECT_EQ(verify.exit_code, 3);
  EXPECT_THAT(verify.err, HasSubstr(table));

  // The daemon's memory is sound. Once it has met the damage, a stop writes a new store.
  EXPECT_EQ(Admin("compact", data).exit_code, 1);
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_THAT(Admin("verify", data).out, HasSubstr("2000 keys"));
}

TEST_F(RunningStoreTest, VerifyNamesADamagedWriteAheadLog) {
  daemon.Start();
  Client client = daemon.Connect();
  client.Say("RATELIMIT.CREATE api 5 86400000");
  CheckKeys(client, "api", 0, 1000);
  client.Say("RATELIMIT.CREATE last 5 86400000");
  daemon.Stop(SIGKILL);
  const std::filesystem::path log = LargestFile(data, ".log");
  FlipMiddleByte(log);
  const Finished verify = Admin("verify", data);
  EXPECT_EQ(verify.exit_code, 3);
  EXPECT_THAT(verify.err, HasSubstr(log.filename()));
}

TEST_F(RunningStoreTest, ACheckpointGoesWithItsToolOrItsDaemon) {
  Restore(data, MakeDump(ManyKeys(5000)));
  daemon.Start();
  const std::string pipe_path = daemon.dir() / "pipe";
  ASSERT_EQ(mkfifo(pipe_path.c_str(), 0600), 0);
  {
    // Nobody reads the pipe, so the dump stands still.
    const Process dump(AdminCommand("dump", data, {"--output", pipe_path}));
    std::ifstream pipe(pipe_path);
    ASSERT_EQ(pipe.peek(), '{');
    EXPECT_THAT(NamesIn(data + "/admin.tmp"), ElementsAre("1"));
    EXPECT_EQ(daemon.Connect().Say("RATELIMIT.PEEK many user:7"), "[1 95 0 100 5]");
  }
  WaitUntilNoCheckpointIsLeft();

  Client admin = ConnectAsAdmin();
  EXPECT_EQ(admin.Say("CHECKPOINT"), "admin.tmp/2");
  daemon.Stop(SIGKILL);
  daemon.Start();
  EXPECT_THAT(NamesIn(data), Not(Contains("admin.tmp")));
}

TEST_F(RunningStoreTest, AnInterruptedDumpLeavesNoFile) {
  daemon.Start();
  const TempDir backups;
  daemon.process().Freeze();
  Process interrupted(AdminCommand("dump", data, {"--output", backups / "dump"}));
  // The handler is in place before the tool connects.
  WaitUntil("the dump waits for the daemon", [&] {
    const std::string open = RunProgram({"ls", "-l", "/proc/" + std::to_string(interrupted.pid()) + "/fd"}).out;
    return open.find("socket:") != std::string::npos && open.find(backups.path()) != std::string::npos;
  });
  interrupted.Signal(SIGTERM);
  EXPECT_EQ(interrupted.Wait(), 128 + SIGTERM);
  EXPECT_THAT(NamesIn(backups.path()), ElementsAre());
  daemon.process().Signal(SIGCONT);
  EXPECT_EQ(Admin("verify", data).exit_code, 0);
}

TEST_F(RunningStoreTest, SaysSoWhenTheDaemonCannotSave) {
  daemon.Start();
  Client client = daemon.Connect();
  client.Say("RATELIMIT.CREATE api 5 86400000");
  const std::string pid = "--pid=" + std::to_string(daemon.process().pid());
  // The daemon's own log is a file too, and is far smaller than this.
  ASSERT_EQ(RunProgram({"prlimit", pid, "--fsize=8000:"}).exit_code, 0);
  CheckKeys(client, "api", 0, 3000);
  for (const char* command : {"dump", "compact"}) {
    const Finished failed = Admin(command, data);
    EXPECT_EQ(failed.exit_code, 1) << command;
    EXPECT_THAT(failed.err, HasSubstr("hotkvd says: the store cannot be written: "));
  }
  ASSERT_EQ(RunProgram({"prlimit", pid, "--fsize=unlimited:"}).exit_code, 0);
  EXPECT_THAT(Admin("verify", data).out, HasSubstr("3000 keys"));
}

TEST_F(RunningStoreTest, TheSocketRefusesWhatItDoesNotServe) {
  daemon.Start();
  EXPECT_THAT(ConnectAsAdmin().Say("RATELIMIT.LIST"), StartsWith("-ERR unknown request"));
  Client wordy = ConnectAsAdmin();
  wordy.Send(std::string(5000, 'x'));
  EXPECT_THAT(wordy.ReadToEnd(), StartsWith("-ERR Protocol error"));

  std::list<Client> admins;
  for (int i = 0; i < 8; ++i)
    ASSERT_THAT(admins.emplace_back(ConnectAsAdmin()).Say("CHECKPOINT"), StartsWith("admin.tmp/"));
  const Finished ninth = Admin("info", data);
  EXPECT_EQ(ninth.exit_code, 4);
  EXPECT_THAT(ninth.err, HasSubstr("8 other commands are running"));
  EXPECT_THAT(admins.front().Say("CHECKPOINT"), StartsWith("-ERR a connection gets one job"));
  admins.clear();
  WaitUntilNoCheckpointIsLeft();
  EXPECT_EQ(Admin("info", data).exit_code, 0);
}

}  // namespace
}  // namespace hotkv::test
