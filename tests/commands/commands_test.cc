// Every RATELIMIT.* command over a real socket, on each host. The clock is real too, so windows are a day long and
// waits are wildcards; tests/session/timelines has their exact values.
#include <gmock/gmock.h>

#include <initializer_list>
#include <optional>
#include <utility>

#include "tests/commands/hosts.h"
#include "tests/support/pattern.h"

namespace hotkv::test {
namespace {

class Commands : public testing::TestWithParam<std::string> {
 protected:
  void Play(std::initializer_list<std::pair<std::string, std::string>> exchanges) {
    for (const auto& [request, pattern] : exchanges) {
      const std::string reply = client->Say(request);
      EXPECT_TRUE(FitsPattern(reply, pattern)) << request << "\n  wanted " << pattern << "\n  got    " << reply;
    }
  }
  void Restart() {
    host->Restart();
    client = host->Connect();
  }

  std::unique_ptr<Host> host = StartHost(GetParam());
  std::optional<Client> client = host->Connect();
};

TEST_P(Commands, EachAlgorithmChargesDeniesAndResets) {
  for (const std::string algo : {"sliding_window", "token_bucket", "leaky_bucket"}) {
    Play({{"RATELIMIT.CREATE api 3 86400000 ALGO " + algo, "+OK"},
          {"RATELIMIT.PEEK api ann", "[1 3 0 3 0]"},
          {"RATELIMIT.CHECK api ann", "[1 2 0 3 0]"},
          {"ratelimit.check api ann cost 2", "[1 0 0 3 1]"},
          {"RATELIMIT.CHECK api ann", "[0 0 * 3 3]"},
          {"RATELIMIT.CHECK api bo COST 4", "[0 3 86400000 3 0]"},
          {"RATELIMIT.STATS api",
           "[name api algo " + algo + " limit 3 window_ms 86400000 unique_keys 1 total_allowed 3 total_denied 5]"},
          {"RATELIMIT.RESET api ann", "+OK"},
          {"RATELIMIT.PEEK api ann", "[1 3 0 3 0]"},
          {"RATELIMIT.LIST", "[api]"},
          {"RATELIMIT.DROP api", "+OK"},
          {"RATELIMIT.LIST", "[]"}});
  }
}

TEST_P(Commands, ErrorsNameTheirCause) {
  Play({{"RATELIMIT.CREATE a 1", "-ERR wrong number of arguments for 'ratelimit.create' command"},
        {"RATELIMIT.CREATE a 0 1", "-ERR invalid limit (must be > 0)"},
        {"RATELIMIT.CREATE a 1 day", "-ERR invalid window_ms (must be > 0)"},
        {"RATELIMIT.CREATE a 1 1 ALGO gcra", "-ERR unknown algo: use sliding_window|token_bucket|leaky_bucket"},
        {"RATELIMIT.CREATE a 1 1 SHADOW", "-ERR syntax error"},
        {"RATELIMIT.CHECK a k", "-ERR limiter not found"},
        {"RATELIMIT.CHECK a k COST x", "-ERR invalid COST (must be >= 0): 'x' is not a number"},
        {"RATELIMIT.DEFINE a 10k 1m",
         "-ERR invalid limit (must be > 0): '10k' has a unit, an exponent or other text: write the number out in "
         "digits"},
        {"RATELIMIT.DEFINE a 1 day ALGO fixed_window TZ america/argentina/buenos_aires",
         "-ERR unknown time zone 'america/argentina/buenos_aires': use an IANA name from tzdata, such as "
         "Europe/Berlin; did you mean 'America/Argentina/Buenos_Aires'?"},
        {"RATELIMIT.CREATE " + std::string(257, 'n') + " 1 1", "-ERR name too long (max 256 bytes)"},
        {"RATELIMIT.CHECK a " + std::string(4097, 'k'), "-ERR key too long (max 4096 bytes)"},
        {"RATELIMIT.CREATE a 1 1", "+OK"},
        {"RATELIMIT.CREATE a 1 1", "-ERR limiter already exists or limit reached"},
        {"RATELIMIT.DEFINE a 1 1 ALGO token_bucket", "-ERR cannot change algo: drop the limiter first"},
        {"RATELIMIT.CHECKALL 2 a k 1 a k 1", "-ERR limiter 'a' and key 'k' are given twice"}});
}

TEST_P(Commands, NamesAndKeysAreBytes) {
  const std::string name = std::string("\0\r\n\xFF", 4) + std::string(252, 'n');
  const std::string key = std::string("a\0", 2) + std::string(4094, '\n');
  EXPECT_EQ(client->Call({"RATELIMIT.CREATE", name, "2", "86400000"}).Show(), "+OK");
  EXPECT_EQ(client->Call({"RATELIMIT.CHECK", name, key}).Show(), "[1 1 0 2 0]");
  EXPECT_EQ(client->Call({"RATELIMIT.CHECK", name, ""}).Show(), "[1 1 0 2 0]");
  Restart();
  EXPECT_EQ(client->Call({"RATELIMIT.PEEK", name, key}).Show(), "[1 1 0 2 1]");
  EXPECT_EQ(client->Call({"RATELIMIT.PEEK", name, "a"}).Show(), "[1 2 0 2 0]");
  EXPECT_EQ(client->Say("RATELIMIT.LIST"), "[" + name + "]");
}

TEST_P(Commands, PoliciesOverridesAndSettlingSurviveARestart) {
  Play({{"RATELIMIT.DEFINE tokens 100 86400000 ALGO token_bucket REFILL 1e-06 MAXKEYS 2", "+OK"},
        {"RATELIMIT.DEFINE quota 5 3155760000000 ALGO fixed_window", "+OK"},
        {"RATELIMIT.DEFINE trial 1 86400000 SHADOW", "+OK"},
        {"RATELIMIT.OVERRIDE tokens gold 500", "+OK"},
        {"RATELIMIT.OVERRIDE tokens barred 0", "+OK"},
        {"RATELIMIT.CHECKALL 3 tokens gold 400 quota gold 1 trial gold 2",
         "[1 0 [1 100 0 500 0 * *] [1 4 0 5 0 * *] [1 1 0 1 0 0 0]]"},
        {"RATELIMIT.CHECKALL 2 tokens gold 400 quota gold 1", "[0 * [0 100 * 500 400 * *] [1 4 0 5 1 * *]]"},
        {"RATELIMIT.ADJUST tokens gold -150 AGE 10", "[1 250 0 500 250 * *]"},
        {"RATELIMIT.ADJUST tokens ann 120", "[0 0 * 100 120 * *]"},
        {"RATELIMIT.CHECK tokens bo", "-OOM limiter 'tokens' cannot add a key: MAXKEYS 2 is reached"},
        {"RATELIMIT.CHECK tokens barred COST 7", "[0 0 86400000 0 0]"},
        {"RATELIMIT.TOP tokens", "[gold 400 barred 7]"}});
  Restart();
  Play({{"RATELIMIT.INFO tokens",
         "[name tokens algo token_bucket limit 100 window_ms 86400000 unique_keys 2 total_allowed 400 total_denied 407 "
         "total_charged 120 total_refunded 150 rate 0.000001 period nil tz nil max_keys 2 shadow 0 declared 0 "
         "overrides 2 memory_bytes * holds 0 receipts 0 ..."},
        {"RATELIMIT.INFO tokens gold",
         "[allowed 1 remaining 250 retry_after_ms 0 limit 500 current 250 next_ms * reset_ms * override 500 ..."},
        {"RATELIMIT.OVERRIDES tokens", "[barred 0 gold 500]"},
        {"RATELIMIT.OVERRIDES tokens AFTER barred COUNT 1", "[gold 500]"},
        {"RATELIMIT.PEEK quota gold", "[1 4 0 5 1]"},
        {"RATELIMIT.TOP tokens", "[]"}});
}

TEST_P(Commands, OnlyInfoIsAMapInResp3) {
  EXPECT_EQ(client->Call({"HELLO", "3"}).Field("proto").Integer(), 3);
  Play({{"RATELIMIT.CREATE api 3 86400000", "+OK"},
        {"RATELIMIT.CHECK api ann", "[1 2 0 3 0]"},
        {"RATELIMIT.STATS api", "[name api ..."},
        {"RATELIMIT.INFO api", "{name api ..."},
        {"RATELIMIT.INFO api bo",
         "{allowed 1 remaining 3 retry_after_ms 0 limit 3 current 0 next_ms 0 reset_ms 0 override nil ..."}});
}

TEST_P(Commands, RunInTransactions) {
  Play({{"MULTI", "+OK"},
        {"RATELIMIT.CREATE api 1 86400000", "+QUEUED"},
        {"RATELIMIT.CHECK api ann", "+QUEUED"},
        {"RATELIMIT.CHECK other ann", "+QUEUED"},
        {"RATELIMIT.CHECK api ann", "+QUEUED"},
        {"EXEC", "[+OK [1 0 0 1 0] -ERR limiter not found [0 0 * 1 1]]"}});
}

TEST_P(Commands, DescribeThemselves) {
  const RespValue check = client->Call({"COMMAND", "INFO", "ratelimit.check"}).items.at(0);
  EXPECT_EQ(check.items.at(1).Integer(), -3);
  EXPECT_THAT(check.items.at(2).Show(), testing::AllOf(testing::HasSubstr("+write"), testing::HasSubstr("+fast")));
  EXPECT_EQ(check.items.at(3).Show() + check.items.at(4).Show() + check.items.at(5).Show(), "111");
  Play({{"COMMAND GETKEYS RATELIMIT.CHECKALL 2 a k 1 b k 1", "[a b]"}});
  for (const std::string& name : SplitWords("create check peek reset stats drop list define override overrides "
                                            "checkall adjust info top hold settle assign keys")) {
    const RespValue docs = client->Call({"COMMAND", "DOCS", "ratelimit." + name}).items.at(1);
    EXPECT_THAT(docs.Field("summary").text, testing::EndsWith(".")) << name;
    EXPECT_FALSE(name != "list" && docs.Field("arguments").items.empty()) << name;
  }
}

TEST_P(Commands, IdleKeysLeaveUntouched) {
  Play({{"RATELIMIT.CREATE brief 3 50", "+OK"}, {"RATELIMIT.CHECK brief ann", "[1 2 0 3 0]"}});
  WaitUntil("the key has left",
            [&] { return client->Call({"RATELIMIT.STATS", "brief"}).Field("unique_keys").Integer() == 0; });
}

INSTANTIATE_TEST_SUITE_P(On, Commands, testing::ValuesIn(HostNames()), [](const auto& host) { return host.param; });

}  // namespace
}  // namespace hotkv::test
