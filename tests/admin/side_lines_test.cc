// Holds and receipts in dumps, and in the other commands.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// As dump writes it.
std::string SeededLimiter(const std::string& name, const std::string& algo) {
  return R"({"type":"limiter","name":")" + name + R"(","algo":")" + algo +
         R"(","limit":9,"window_ms":60000,"shadow":false,"total_allowed":0,"total_denied":0,"total_charged":0,)"
         R"("total_refunded":0,"id_seed":"9223372036854775807"})";
}

// The number's decimal digits serve as hexadecimal ones.
std::string IdHashField(int number) {
  const std::string digits = std::to_string(number);
  return R"("id_hash":"ab)" + std::string(30 - digits.size(), '0') + digits + '"';
}

const std::string kOneUnitForASecond = R"("units":1,"until_ms":7258118401000)";

std::string HoldLine(const std::string& key, int id, const std::string& terms = kOneUnitForASecond) {
  return R"({"type":"hold","limiter":"b","key":")" + key + R"(",)" + IdHashField(id) + "," + terms + "}";
}

std::string ReceiptLine(int id, const std::string& terms = kOneUnitForASecond) {
  return R"({"type":"receipt","limiter":"b",)" + IdHashField(id) + "," + terms + "}";
}

std::string KeyLine(const std::string& key) {
  return R"({"type":"key","limiter":"b","key":")" + key + R"(","used":2})";
}

class SideLinesTest : public testing::Test {
 protected:
  // Nothing that this leaves runs out within hours, but for what has the id `brief`.
  void FillDaemon() {
    daemon.Start();
    Client client = daemon.Connect();
    for (const std::string words :
         {"DEFINE api 100 30d REMEMBER 1d", "DEFINE streams 2 1d ALGO concurrency", "OVERRIDE streams gold 5",
          "DEFINE paced 1 1d ALGO token_bucket REMEMBER 1d", "HOLD brief 1 1 api gone 1",
          "CHECK api ann COST 7 ID charge", "ADJUST api ann -2 ID refund", "HOLD job 1d 2 api ann 30 streams ann 1",
          "CHECK paced ann", "CHECK paced ann ID turn MAXWAIT 2d"}) {
      ASSERT_THAT(client.Say("RATELIMIT." + words), Not(StartsWith("-"))) << words;
    }
    while (client.Say("RATELIMIT.PEEK api gone") != "[1 100 0 100 0]") {
    }
  }

  static void ExpectIdsToStand(TestDaemon& restarted) {
    restarted.Start();
    Client client = restarted.Connect();
    client.Say("RATELIMIT.CHECK api ann COST 7 ID charge");
    client.Say("RATELIMIT.ADJUST api ann -2 ID refund");
    EXPECT_EQ(client.Say("RATELIMIT.PEEK api ann"), "[1 65 0 100 35]");
    EXPECT_THAT(client.Say("RATELIMIT.CHECK api ann COST 8 ID charge"), HasSubstr("id was already used"));
    EXPECT_EQ(client.Say("RATELIMIT.PEEK streams ann"), "[1 1 0 2 1]");
    client.Say("RATELIMIT.SETTLE job 2 api ann 10 streams ann 0");
    EXPECT_EQ(client.Say("RATELIMIT.PEEK api ann"), "[1 85 0 100 15]");
    EXPECT_EQ(client.Say("RATELIMIT.PEEK streams ann"), "[1 2 0 2 0]");
    const RespValue turn = client.Call({"RATELIMIT.CHECK", "paced", "ann", "ID", "turn", "MAXWAIT", "2d"});
    EXPECT_EQ(turn.items.at(0).Integer(), 1);
    EXPECT_THAT(turn.items.at(2).Integer(), testing::AllOf(testing::Gt(82'800'000), testing::Le(86'400'001)));
  }

  void ExpectRefusal(const Words& records, const std::string& message) {
    const Finished refused = TryRestore(data, MakeDump(records));
    EXPECT_EQ(refused.exit_code, 3) << message;
    EXPECT_THAT(refused.err, HasSubstr(message));
    EXPECT_FALSE(std::filesystem::exists(data)) << message;
  }

  TestDaemon daemon;
  std::string data = daemon.data_dir();
  std::string bucket = SeededLimiter("b", "token_bucket");
};

TEST_F(SideLinesTest, ARepeatIsStillARepeatAndAHoldCanBeSettledAfterARestoreOrACompaction) {
  FillDaemon();
  TestDaemon restored;
  EXPECT_THAT(TryRestore(restored.data_dir(), DumpOf(data)).out,
              StartsWith("Restored 3 limiters, 1 override, 2 keys, 2 holds and 3 receipts, as of"));
  ExpectIdsToStand(restored);
  daemon.Stop();
  EXPECT_EQ(Admin("compact", data).exit_code, 0);
  ExpectIdsToStand(daemon);
}

TEST_F(SideLinesTest, InfoAndVerifyCountThemAndOnlyAWholeDumpHasTheSeed) {
  FillDaemon();
  EXPECT_THAT(Admin("verify", data).out, HasSubstr("is sound: 3 limiters, 1 override, 2 keys, 2 holds and 3 receipts"));
  const std::string table = Admin("info", data).out;
  EXPECT_THAT(table, HasSubstr("DENIED  HOLDS  RECEIPTS\n"));
  EXPECT_THAT(table, HasSubstr("38       0      1         2\n"));
  const std::string json = Admin("info", data, {"--json"}).out;
  EXPECT_EQ(Jq("[.limiters[] | [.keys, .holds, .receipts]]", json), "[[1,1,2],[1,0,1],[0,1,0]]");
  EXPECT_THAT(json, Not(HasSubstr("id_seed")));
  EXPECT_EQ(Jq("map(.id_seed // .id_hash // empty)", DumpOf(data, {"--definitions-only"}), {"-s"}), "[]");
  EXPECT_EQ(Jq("map(.type) | sort", DumpOf(data, {"--limiter", "streams"}), {"-s"}),
            R"(["end","header","hold","limiter","override"])");
}

TEST_F(SideLinesTest, EveryFieldIsKeptThroughManyPasses) {
  Words records = {
      bucket, HoldLine("most", 0, R"("units":9223372036854775807,"until_ms":281474976710656)"),
      HoldLine("", 0, R"("units":0,"until_ms":7258118400001)"),
      ReceiptLine(0, R"("units":-9223372036854775808,"until_ms":7258118400009,"wait_until_ms":7258118400002)")};
  for (int i = 1; i <= 12'000; ++i) {
    const std::string key = "user:" + std::to_string(i);
    // A key's line may come after its hold's.
    records.insert(records.end(), {HoldLine(key, i), KeyLine(key), HoldLine("hot", i), ReceiptLine(i)});
  }
  const std::string dump = MakeDump(records);
  const Words little = {"--memory", "1MB"};
  Restore(data, dump, little);
  EXPECT_TRUE(RecordsOf(DumpOf(data, little)) == RecordsOf(dump));
  EXPECT_EQ(Admin("compact", data, little).exit_code, 0);
  EXPECT_TRUE(RecordsOf(DumpOf(data)) == RecordsOf(dump));
  EXPECT_THAT(Admin("verify", data, little).out, HasSubstr("12000 keys, 24002 holds and 12001 receipts"));
}

TEST_F(SideLinesTest, TimeSinceTheDumpCounts) {
  const int64_t then_ms = WallMs() - 86'400'000;
  const auto until = [then_ms](int64_t later_ms) {
    return R"("units":1,"until_ms":)" + std::to_string(then_ms + later_ms);
  };
  const std::string wait = R"(,"wait_until_ms":)" + std::to_string(then_ms + 5);
  const Finished restored = TryRestore(
      data,
      MakeDump({bucket, HoldLine("k", 1, until(0)), HoldLine("k", 2, until(1000)), HoldLine("k", 3, until(200'000'000)),
                ReceiptLine(4, until(1000)), ReceiptLine(5, until(200'000'000) + wait)},
               then_ms));
  EXPECT_THAT(restored.out, HasSubstr("2 holds and 2 receipts"));
  EXPECT_THAT(restored.err, HasSubstr("line 3: a hold whose 'until_ms' is not after the header's time has lapsed"));
  EXPECT_EQ(Jq("select(.id_hash)", DumpOf(data)),
            ReceiptLine(5, until(200'000'000)) + "\n" + HoldLine("k", 3, until(200'000'000)));
}

TEST_F(SideLinesTest, ABadLineIsNamedWithItsCause) {
  const std::string limiter = R"({"type":"limiter","name":"b","algo":"token_bucket","limit":9,"window_ms":1)";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"type":"holds"})",
       "unknown 'type' 'holds': use limiter, override, key, hold, receipt, assignment, requested_plan, ban"},
      {R"({"type":"hold","limiter":"b","key":"k",)" + kOneUnitForASecond + "}", "'id_hash' is missing"},
      {R"({"type":"receipt","limiter":"b","id_hash":"job-1"})", "'id_hash' must be a string of 32 hexadecimal digits"},
      {HoldLine("k", 1, R"("units":-1,"until_ms":7258118401000)"), "'units' must be a whole number from 0 to"},
      {ReceiptLine(1, R"("units":-0.5,"until_ms":7258118401000)"), "'units' must be a whole number from -92"},
      {HoldLine("k", 1, R"("units":1)"), "'until_ms' is missing"},
      {HoldLine("k", 1, R"("units":1,"until_ms":7258118401)"), "'until_ms' is 7258118401, which looks like seconds"},
      {HoldLine("k", 1, kOneUnitForASecond + R"(,"wait_until_ms":7258118401000)"), "unknown field 'wait_until_ms'"},
      {ReceiptLine(1, kOneUnitForASecond + R"(,"wait_until_ms":7258118401001)"), "'wait_until_ms' is later than"},
      {limiter + R"(,"id_seed":12})", "'id_seed' must be a string, not 12"},
      {limiter + R"(,"id_seed":"0"})", "'id_seed' must be the digits of a number from 1 to"}};
  for (const auto& [line, cause] : cases) ExpectRefusal({bucket, line}, "line 3: " + cause);

  ExpectRefusal({HoldLine("k", 1)}, "line 2: no line above defines limiter 'b'");
  ExpectRefusal({limiter + "}", ReceiptLine(1)},
                "line 3: a receipt needs the 'id_seed' that its limiter was dumped with");
  for (const std::string& line : {KeyLine("k"), ReceiptLine(1)}) {
    ExpectRefusal({SeededLimiter("b", "concurrency"), line}, "line 3: limiter 'b' has nothing but holds");
  }
}

TEST_F(SideLinesTest, ALineThatComesTwiceOrOneHoldTooManyIsRefused) {
  const std::string id = "ab000000000000000000000000000001";
  ExpectRefusal({bucket, HoldLine("k", 1), HoldLine("other", 1), HoldLine("k", 1)},
                "line 5: the hold " + id + " for key 'k' of limiter 'b' is already given");
  ExpectRefusal({bucket, ReceiptLine(1), ReceiptLine(1)},
                "line 4: the receipt " + id + " of limiter 'b' is already given");
  ExpectRefusal({bucket, HoldLine("k", 1), KeyLine("k"), KeyLine("k")},
                "line 5: key 'k' of limiter 'b' is already given");
  Words crowded = {bucket};
  for (int i = 0; i <= 100'000; ++i) crowded.push_back(HoldLine("k", i));
  ExpectRefusal(crowded, "line 100003: key 'k' of limiter 'b' has too many holds (max 100000)");
}

}  // namespace
}  // namespace hotkv::test
