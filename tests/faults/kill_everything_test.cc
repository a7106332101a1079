// Kills the real daemon while anchors, credits, holds, ids, events and cold keys are all in use. Each customer goes
// through the same steps, and each step leaves the key in another state. So all customers but one have to be finished
// or untouched, and that one has to stand between two steps.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "tests/faults/kill_fixture.h"

namespace hotkv::test {
namespace {

class KillsWithEverything : public KillFixture {
 protected:
  enum Step : uint8_t { kAnchor, kGrant, kHold, kSettle, kUseUp, kAskForMore, kSteps };

  // Receipts stay in memory, so only a few customers use ids.
  static bool HasIds(int64_t customer) { return customer % 32 == 0 && customer < 10'000; }

  std::string RequestAt(int64_t number) const override {
    const std::string key = std::to_string(number / kSteps);
    const bool has_ids = HasIds(number / kSteps);
    const std::string check = "CHECK quota " + key;
    const std::array<std::string, kSteps> steps = {"ANCHOR " + key + " 2020-01-31 FRESH quota",
                                                   "GRANT quota " + key + " pack 10",
                                                   has_ids ? "HOLD job 1d 1 quota " + key + " 4" : check,
                                                   has_ids ? "SETTLE job 1 quota " + key + " 3" : check + " COST 2",
                                                   check + (has_ids ? " COST 9 ID rest" : " COST 9"),
                                                   check};
    return EncodeRequest(SplitWords("RATELIMIT." + steps.at(static_cast<size_t>(number % kSteps))));
  }

  void MakeLimiter() {
    Client client = daemon.Connect();
    client.Say("RATELIMIT.DROP quota");
    ASSERT_EQ(client.Say("RATELIMIT.DEFINE quota 2 36500d ALGO fixed_window NOTIFY 100 REMEMBER 1d"), "+OK");
    CountFromZero();
    told_ = 0;
  }

  // The last step changes no key, so it gives kAskForMore for one that is finished, and -1 for a state that none
  // leaves.
  static int64_t CountSteps(Client& client, int64_t customer) {
    const RespValue info = client.Call({"RATELIMIT.INFO", "quota", std::to_string(customer)});
    std::string state = info.Field("anchor_ms").Show() == "1580428800000" ? "anchored" : "new";
    for (const char* field : {"held", "current", "paid", "credits"}) state += " " + info.Field(field).Show();
    const std::array<std::string, kSteps> states = {
        "new 0 0 0 0",       "anchored 0 0 0 0",
        "anchored 0 0 0 10", HasIds(customer) ? "anchored 4 4 0 10" : "anchored 0 1 0 10",
        "anchored 0 3 1 9",  "anchored 0 12 10 0"};
    const auto* found = std::ranges::find(states, state);
    return found != states.end() ? found - states.begin() : -1;
  }

  void Verify(Client& client, Random& random) {
    const int64_t finished = client.Call({"RATELIMIT.INFO", "quota"}).Field("total_denied").Integer();
    const int64_t steps = CountSteps(client, finished);
    ASSERT_GE(steps, 0);
    ASSERT_NO_FATAL_FAILURE(AcceptSaved((finished * kSteps) + steps));
    for (int64_t back = 1; back <= std::min<int64_t>(finished, 100); ++back) {
      ASSERT_EQ(CountSteps(client, finished + back), 0);
      ASSERT_EQ(CountSteps(client, finished - back), kAskForMore);
      ASSERT_EQ(CountSteps(client, random.Between(0, finished - 1)), kAskForMore);
    }
    // A check that has its receipt is allowed again, though nothing is left.
    for (int64_t customer = 0; customer < finished; ++customer) {
      if (!HasIds(customer)) continue;
      client.Send(RequestAt((customer * kSteps) + kUseUp));
      ASSERT_EQ(client.Read().items.at(0).Integer(), 1) << customer;
    }
    ASSERT_NO_FATAL_FAILURE(ReadThresholds(client));
    ASSERT_EQ(told_, finished + (steps == kAskForMore ? 1 : 0));
  }

 private:
  void ReadThresholds(Client& client) {
    for (bool more = true; more;) {
      const RespValue page = client.Call({"RATELIMIT.EVENTS", cursor_, "TYPE", "threshold", "COUNT", "1000"});
      cursor_ = page.items.at(0).text;
      more = page.items.at(1).Integer() == 1;
      ASSERT_EQ(page.items.at(2).Integer(), 0);
      for (const RespValue& event : page.items.at(3).items) ASSERT_EQ(event.Field("key").text, std::to_string(told_++));
    }
  }

  std::string cursor_ = "0";
  // The customers whose threshold has been read.
  int64_t told_ = 0;
};

TEST_P(KillsWithEverything, LeaveEachCustomerBetweenTwoSteps) {
  // A new limiter keeps a long run within max_disk.
  constexpr int kKillsPerLimiter = 3;
  Start();
  int kills = 0;
  for (const uint64_t seed : Seeds(kKillsPerLimiter)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Random random(seed);
    if (kills++ % kKillsPerLimiter == 0) {
      ASSERT_NO_FATAL_FAILURE(MakeLimiter());
      // More than memory holds, so that keys move however slow the machine is.
      ASSERT_NO_FATAL_FAILURE(SendAndSave(2000 * int64_t{kSteps}));
    }
    KillUnderLoadAndRestart(random);
    Client client = daemon.Connect();
    ASSERT_NO_FATAL_FAILURE(Verify(client, random));
  }
  EXPECT_GT(std::stoll(daemon.Connect().Info("cold_moves_in")), 0);
}

INSTANTIATE_TEST_SUITE_P(With, KillsWithEverything, testing::Values("write_behind_cold", "always_cold"),
                         [](const auto& durability) { return durability.param; });

}  // namespace
}  // namespace hotkv::test
