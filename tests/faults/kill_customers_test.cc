// Kills the real daemon while it assigns and bans keys. Each customer makes three requests, and each request has a part
// in three limiters. So the number of requests that were saved says how many keys each limiter must list.
#include <gtest/gtest.h>

#include <array>

#include "tests/faults/kill_fixture.h"

namespace hotkv::test {
namespace {

class KillsWithCustomers : public KillFixture {
 protected:
  // A customer goes on a plan, uses all of it, and asks for more.
  enum Step : uint8_t { kAssign, kUseUp, kGetBanned, kSteps };
  static constexpr int64_t kPlanLimit = 5;
  static constexpr std::array kLimiters = {"sliding_window", "token_bucket", "fixed_window"};

  std::string RequestAt(int64_t number) const override {
    const std::string key = std::to_string(number / kSteps);
    const auto step = static_cast<Step>(number % kSteps);
    Words words = step == kAssign ? Words{"RATELIMIT.ASSIGN", key, "pro"} : Words{"RATELIMIT.CHECKALL", "3"};
    for (const char* name : kLimiters) {
      words.emplace_back(name);
      if (step != kAssign) words.insert(words.end(), {key, std::to_string(step == kUseUp ? kPlanLimit : 1)});
    }
    return EncodeRequest(words);
  }

  void MakeLimiters() {
    Client client = daemon.Connect();
    for (const std::string name : kLimiters) {
      client.Call({"RATELIMIT.DROP", name});
      ASSERT_EQ(client
                    .Call({"RATELIMIT.DEFINE", name, "1", "3155760000000", "ALGO", name, "PLAN", "pro",
                           std::to_string(kPlanLimit), "BAN", "1d"})
                    .Show(),
                "+OK");
    }
    CountFromZero();
  }

  static int64_t CountRequests(Client& client) {
    const RespValue info = client.Call({"RATELIMIT.INFO", kLimiters[0]});
    return info.Field("plans").items.at(0).items.at(2).Integer() +
           (info.Field("total_allowed").Integer() / kPlanLimit) + info.Field("total_denied").Integer();
  }

  static int64_t CountKeys(Client& client, const std::string& name, const std::string& filter) {
    int64_t count = 0;
    Words words = SplitWords("RATELIMIT.KEYS " + name + " 0 COUNT 10000 " + filter);
    do {
      const RespValue page = client.Call(words);
      words[2] = page.items.at(0).Show();
      count += std::ssize(page.items.at(1).items);
    } while (words[2] != "0");
    return count;
  }

  void Verify(Client& client) const {
    const auto count = [this](Step step) { return (saved() + kSteps - 1 - step) / kSteps; };
    for (const char* name : kLimiters) {
      EXPECT_EQ(CountKeys(client, name, "PLAN pro"), count(kAssign)) << name;
      EXPECT_EQ(CountKeys(client, name, "ABOVE 100"), count(kUseUp)) << name;
      EXPECT_EQ(CountKeys(client, name, "BANNED"), count(kGetBanned)) << name;
    }
  }
};

TEST_P(KillsWithCustomers, KeepEachAssignmentWholeAndEachBanWithItsDenial) {
  // New limiters keep a long run within max_memory.
  constexpr int kKillsPerLimiter = 2;
  Start();
  int kills = 0;
  int64_t most_saved = 0;
  for (const uint64_t seed : Seeds(kKillsPerLimiter)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Random random(seed);
    if (kills++ % kKillsPerLimiter == 0) {
      ASSERT_NO_FATAL_FAILURE(MakeLimiters());
    }
    KillUnderLoadAndRestart(random);
    Client client = daemon.Connect();
    ASSERT_NO_FATAL_FAILURE(AcceptSaved(CountRequests(client)));
    Verify(client);
    most_saved = std::max(most_saved, saved());
  }
  EXPECT_GT(most_saved, 0);
}

INSTANTIATE_TEST_SUITE_P(With, KillsWithCustomers, testing::Values("write_behind", "always"),
                         [](const auto& durability) { return durability.param; });

}  // namespace
}  // namespace hotkv::test
