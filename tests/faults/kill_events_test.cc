// Kills the real daemon while every request makes an event: a new key's first reaches its threshold, and its second
// starts a ban.
#include <gtest/gtest.h>

#include "tests/faults/kill_fixture.h"

namespace hotkv::test {
namespace {

class KillsWithEvents : public KillFixture {
 protected:
  // Bans stay in memory, so only a few keys get one.
  static constexpr int64_t kRequestsPerBan = 500;
  static bool IsBan(int64_t number) { return number % kRequestsPerBan == 1; }
  static std::string KeyAt(int64_t number) { return std::to_string(IsBan(number) ? number - 1 : number); }

  std::string RequestAt(int64_t number) const override {
    return EncodeRequest({"RATELIMIT.CHECK", "quota", KeyAt(number)});
  }

  void ExpectAnEventForEachSavedRequest(Client& client) {
    for (bool more = true; more;) {
      const RespValue page = client.Call({"RATELIMIT.EVENTS", cursor_, "COUNT", "1000"});
      cursor_ = page.items.at(0).text;
      more = page.items.at(1).Integer() == 1;
      ASSERT_EQ(page.items.at(2).Integer(), 0);
      for (const RespValue& event : page.items.at(3).items) {
        if (event.Field("type").text == "denied") continue;
        ASSERT_EQ(event.Field("type").text, IsBan(read_) ? "ban" : "threshold");
        ASSERT_EQ(event.Field("key").text, KeyAt(read_++));
      }
    }
    ASSERT_EQ(read_, saved());
  }

 private:
  std::string cursor_ = "0";
  int64_t read_ = 0;
};

TEST_P(KillsWithEvents, KeepEachChargeWithItsEventOrNeither) {
  Start();
  ASSERT_EQ(daemon.Connect().Say("RATELIMIT.DEFINE quota 1 3155760000000 ALGO fixed_window NOTIFY 100 BAN 1h"), "+OK");
  SendAndSave(1000);
  for (const uint64_t seed : Seeds(3)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Random random(seed);
    KillUnderLoadAndRestart(random);
    Client client = daemon.Connect();
    const RespValue info = client.Call({"RATELIMIT.INFO", "quota"});
    ASSERT_NO_FATAL_FAILURE(AcceptSaved(info.Field("total_allowed").Integer() + info.Field("total_denied").Integer()));
    ASSERT_NO_FATAL_FAILURE(ExpectAnEventForEachSavedRequest(client));
  }
}

INSTANTIATE_TEST_SUITE_P(With, KillsWithEvents, testing::Values("write_behind", "always", "write_behind_cold"),
                         [](const auto& durability) { return durability.param; });

}  // namespace
}  // namespace hotkv::test
