// What earlier versions wrote, and what the manual shows, has to open.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

const std::string kFormat1 = HOTKV_SOURCE_DIR "/tests/admin/golden/format-1";
const std::string kFormat2 = HOTKV_SOURCE_DIR "/tests/admin/golden/format-2";
const std::string kFormat3 = HOTKV_SOURCE_DIR "/tests/admin/golden/format-3";
constexpr const char* kColdRows = R"(.column_families[] | select(.name == "cold").rows)";

void CopyGoldenStore(const std::string& data_dir, const std::string& sample = kFormat1) {
  std::filesystem::create_directory(data_dir);
  std::filesystem::copy(sample + "/store", data_dir + "/store");
}

// What format 2 added to the sample. Some of each kind is in the pages, and some in the journal.
void ExpectGoldenStateOfFormat2(Client& client) {
  for (const char* repeat : {"COST 2 ID paged-receipt", "COST 3 ID journalled-receipt"})
    EXPECT_THAT(client.Say(std::string("RATELIMIT.CHECK jobs alice ") + repeat), testing::StartsWith("[1 "));
  const RespValue alice = client.Call({"RATELIMIT.INFO", "jobs", "alice"});
  EXPECT_EQ(alice.Field("held").Integer(), 40);
  EXPECT_EQ(alice.Field("limit").Integer(), 200);
  EXPECT_EQ(client.Call({"RATELIMIT.INFO", "jobs"}).Field("total_allowed").Integer(), 45);
  EXPECT_EQ(client.Say("RATELIMIT.PEEK streams alice"), "[1 1 0 2 1]");
  EXPECT_GT(client.Call({"RATELIMIT.INFO", "jobs", "trial"}).Field("override_ttl_ms").Integer(), kDayMs);
  for (const char* key : {"paged", "journalled"})
    EXPECT_GT(client.Call({"RATELIMIT.INFO", "login", key}).Field("banned_ms").Integer(), kDayMs) << key;
  EXPECT_EQ(client.Say("RATELIMIT.PEEK quota cold"), "[1 43 0 50 7]");
  EXPECT_EQ(client.Say("RATELIMIT.PEEK quota warm"), "[1 42 0 50 8]");
  for (const char* key : {"cold", "warm"})
    EXPECT_EQ(client.Call({"RATELIMIT.INFO", "quota", key, "PERIOD", "1"}).Field("current").Integer(), 4) << key;
  EXPECT_THAT(client.Say("CL.THROTTLE alice 1 1 3000000000 0"), testing::StartsWith("[0 2 1 "));
}

// What format 3 added, but for the events, which are in no dump.
void ExpectGoldenStateOfFormat3(Client& client) {
  const auto books = [&client](const std::string& key, const std::string& ago) {
    const RespValue info = client.Call({"RATELIMIT.INFO", "paid", key, "PERIOD", ago});
    EXPECT_EQ(info.Field("anchor_ms").Integer(), 1580428800000) << key;
    return std::vector{info.Field("current").Integer(), info.Field("paid").Integer(), info.Field("unpaid").Integer()};
  };
  for (const char* key : {"paged", "journalled"}) {
    EXPECT_THAT(books(key, "0"), testing::ElementsAre(41, 16, 20)) << key;
    EXPECT_THAT(books(key, "1"), testing::ElementsAre(9, 4, 0)) << key;
  }
  EXPECT_THAT(books("cold", "0"), testing::ElementsAre(9, 3, 0));
  EXPECT_EQ(client.Say("RATELIMIT.PEEK paid cold"), "[1 17 0 26 9]");
  EXPECT_EQ(client.Say("RATELIMIT.PEEK app alice"), "[1 6 0 7 1]");
}

// What golden/make sent. A bucket loses a unit in 10 years or more, so those are checked to within a few.
void ExpectGoldenState(TestDaemon& daemon, const std::string& sample = kFormat1) {
  daemon.StartWithConfig("events.retention = '36500d'");
  Client client = daemon.Connect();
  if (sample != kFormat1) ExpectGoldenStateOfFormat2(client);
  if (sample == kFormat3) ExpectGoldenStateOfFormat3(client);
  EXPECT_EQ(client.Say("RATELIMIT.STATS window"),
            "[name window algo sliding_window limit 100 window_ms 3155760000000 unique_keys 2 total_allowed 20 "
            "total_denied 99]");
  EXPECT_EQ(client.Say("RATELIMIT.PEEK window alice"), "[1 88 0 100 12]");
  EXPECT_EQ(client.Call({"RATELIMIT.PEEK", "window", std::string("\0\xC3(", 3)}).Show(), "[1 93 0 100 7]");
  EXPECT_EQ(client.Say("RATELIMIT.PEEK window reset"), "[1 100 0 100 0]");
  EXPECT_EQ(client.Say("RATELIMIT.PEEK window blocked"), "[0 0 3155760000000 0 0]");
  EXPECT_EQ(client.Say("RATELIMIT.PEEK fixed alice"), "[1 34 0 100 66]");
  EXPECT_EQ(client.Say("RATELIMIT.OVERRIDES tokens"), "[partner 200]");
  const auto used = [&client](const std::string& name, const std::string& key) {
    return static_cast<double>(client.Call({"RATELIMIT.PEEK", name, key}).items.at(4).Integer());
  };
  EXPECT_NEAR(used("tokens", "alice"), 24, 1);
  EXPECT_NEAR(used("tokens", "partner"), 149, 1);
  EXPECT_NEAR(used("leaky\xFF", "alice"), 8, 1);

  const std::string policies = R"(map(select(.type == "limiter") | del(.period_start_ms, .period_end_ms)))";
  EXPECT_EQ(Jq(policies, DumpOf(daemon.data_dir()), {"-s"}), Jq(policies, ReadFile(sample + "/dump.jsonl"), {"-s"}));
}

TEST(Golden, TheDaemonOpensAStoreOfFormat1) {
  TestDaemon daemon;
  CopyGoldenStore(daemon.data_dir());
  EXPECT_THAT(Admin("verify", daemon.data_dir()).out,
              testing::HasSubstr("is sound: 5 limiters, 2 overrides and 6 keys"));
  const std::string format_file = daemon.data_dir() + "/store/FORMAT";
  EXPECT_EQ(ReadFile(format_file), "hotkvd store format 1\n") << "reading a store upgrades nothing";
  // What a crash in the middle of an upgrade leaves.
  WriteFile(format_file + ".new", "hotkvd st");
  ExpectGoldenState(daemon);
  EXPECT_EQ(ReadFile(format_file), "hotkvd store format 3\n");
  daemon.Stop(SIGKILL);
  ExpectGoldenState(daemon);
}

TEST(Golden, AStoreOfFormat1CanBeCompacted) {
  TestDaemon daemon;
  CopyGoldenStore(daemon.data_dir());
  EXPECT_EQ(Admin("compact", daemon.data_dir()).exit_code, 0);
  ExpectGoldenState(daemon);
}

TEST(Golden, ADumpOfFormat1Restores) {
  TestDaemon daemon;
  Restore(daemon.data_dir(), ReadFile(kFormat1 + "/dump.jsonl"));
  ExpectGoldenState(daemon);
}

TEST(Golden, AStoreOfFormat2OpensAndCanBeCompacted) {
  for (const bool compacted : {false, true}) {
    TestDaemon daemon;
    CopyGoldenStore(daemon.data_dir(), kFormat2);
    EXPECT_EQ(Jq(kColdRows, Admin("info", daemon.data_dir(), {"--json"}).out), "1");
    EXPECT_EQ(Admin(compacted ? "compact" : "verify", daemon.data_dir()).exit_code, 0);
    ExpectGoldenState(daemon, kFormat2);
  }
}

TEST(Golden, AStoreOfFormat3OpensWithItsEvents) {
  TestDaemon daemon;
  CopyGoldenStore(daemon.data_dir(), kFormat3);
  EXPECT_EQ(Jq(kColdRows, Admin("info", daemon.data_dir(), {"--json"}).out), "2");
  EXPECT_EQ(Admin("verify", daemon.data_dir()).exit_code, 0);
  ExpectGoldenState(daemon, kFormat3);
  for (const std::string key : {"paged", "journalled"}) {
    const std::string events = daemon.Connect().Say("RATELIMIT.EVENTS 0 KEY " + key);
    EXPECT_THAT(events, testing::HasSubstr("type ban limiter login key " + key));
    EXPECT_THAT(events, testing::HasSubstr("type threshold limiter paid key " + key + " percent 80"));
  }
}

TEST(Golden, DumpsOfFormats2And3Restore) {
  for (const std::string& sample : {kFormat2, kFormat3}) {
    TestDaemon daemon;
    Restore(daemon.data_dir(), ReadFile(sample + "/dump.jsonl"));
    ExpectGoldenState(daemon, sample);
  }
}

TEST(Golden, TheManualsDumpRestores) {
  const std::string page = ReadFile(HOTKV_SOURCE_DIR "/docs/dump-format.md");
  const size_t start = page.find(R"({"type":"header")");
  const TempDir data;
  EXPECT_EQ(
      TryRestore(data.path(), page.substr(start, page.find("```", start) - start)).out,
      "Restored 3 limiters, 1 override, 2 keys, 1 hold, 1 receipt, 1 assignment, 1 ban and 1 closed usage record, "
      "as of 2026-03-01 12:00:00 UTC\n");
}

}  // namespace
}  // namespace hotkv::test
