// Kills the real daemon while it makes holds and receipts. Each job is four requests, and each request has a part in
// three limiters. So the number of requests that were saved says what every limiter must hold, and a client that then
// sends the last of them again must change nothing.
#include <gtest/gtest.h>

#include <array>

#include "tests/faults/kill_fixture.h"

namespace hotkv::test {
namespace {

class KillsWithIds : public KillFixture {
 protected:
  // A job's requests. One of its holds is never settled.
  enum Step : uint8_t { kHold, kLastingHold, kCheck, kSettle, kSteps };
  static constexpr std::array<int64_t, kSteps> kUnits = {5, 7, 1, 2};
  static constexpr int64_t kRefund = kUnits[kHold] - kUnits[kSettle];
  static constexpr int64_t kJobKeys = 200;
  static constexpr std::array kLimiters = {"sliding_window", "token_bucket", "fixed_window"};

  std::string RequestAt(int64_t number) const override {
    const std::string job = std::to_string(number / kSteps);
    const auto step = static_cast<Step>(number % kSteps);
    Words words = {"RATELIMIT.HOLD", (step == kHold ? "settled-" : "lasting-") + job, "1d", "3"};
    if (step == kCheck) words = {"RATELIMIT.CHECKALL", "3"};
    if (step == kSettle) words = {"RATELIMIT.SETTLE", "settled-" + job, "3"};
    for (const char* name : kLimiters) {
      words.insert(words.end(), {name, std::to_string(number / kSteps % kJobKeys), std::to_string(kUnits.at(step))});
    }
    if (step == kCheck) words.insert(words.end(), {"ID", "checked-" + job});
    return EncodeRequest(words);
  }

  void MakeLimiters() {
    Client client = daemon.Connect();
    for (const std::string name : kLimiters) {
      client.Call({"RATELIMIT.DROP", name});
      Words define = {"RATELIMIT.DEFINE", name, "1000000000", "3155760000000", "ALGO", name, "REMEMBER", "1d"};
      if (name == "token_bucket") define.insert(define.end(), {"REFILL", "1e-9"});
      ASSERT_EQ(client.Call(define).Show(), "+OK");
    }
    CountFromZero();
  }

  // Each request leaves one more hold or receipt, but for SETTLE, which turns one into the other and refunds.
  static int64_t CountRequests(Client& client) {
    const RespValue info = client.Call({"RATELIMIT.INFO", kLimiters[0]});
    return info.Field("holds").Integer() + info.Field("receipts").Integer() +
           (info.Field("total_refunded").Integer() / kRefund);
  }

  static int64_t SumOfUsage(Client& client, const std::string& name) {
    std::string peeks;
    for (int64_t key = 0; key < kJobKeys; ++key) peeks += EncodeRequest({"RATELIMIT.PEEK", name, std::to_string(key)});
    client.Send(peeks);
    int64_t sum = 0;
    for (int64_t key = 0; key < kJobKeys; ++key) sum += client.Read().items.at(4).Integer();
    return sum;
  }

  void Verify(Client& client) const {
    const auto count = [this](Step step) { return (saved() + kSteps - 1 - step) / kSteps; };
    int64_t allowed = 0;
    for (const Step step : {kHold, kLastingHold, kCheck}) allowed += count(step) * kUnits.at(step);
    for (const char* name : kLimiters) {
      SCOPED_TRACE(name);
      const RespValue info = client.Call({"RATELIMIT.INFO", name});
      EXPECT_EQ(info.Field("holds").Integer(), count(kHold) + count(kLastingHold) - count(kSettle));
      EXPECT_EQ(info.Field("receipts").Integer(), count(kCheck) + count(kSettle));
      EXPECT_EQ(info.Field("total_allowed").Integer(), allowed);
      EXPECT_EQ(info.Field("total_refunded").Integer(), count(kSettle) * kRefund);
      EXPECT_EQ(SumOfUsage(client, name), allowed - (count(kSettle) * kRefund));
    }
  }

  void SendTheLastAgain(Client& client) const {
    const int64_t first = std::max<int64_t>(0, saved() - 400);
    for (int64_t number = first; number < saved(); ++number) client.Send(RequestAt(number));
    for (int64_t number = first; number < saved(); ++number) client.Read();
  }
};

TEST_P(KillsWithIds, KeepEachChargeWithItsReceiptAndEachHoldWhole) {
  // New limiters keep a long run within max_memory.
  constexpr int kKillsPerLimiter = 4;
  Start();
  int kills = 0;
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
    SendTheLastAgain(client);
    Verify(client);
  }
  EXPECT_GT(saved(), 0);
}

INSTANTIATE_TEST_SUITE_P(With, KillsWithIds, testing::Values("write_behind", "always"),
                         [](const auto& durability) { return durability.param; });

}  // namespace
}  // namespace hotkv::test
