// Kills the real daemon while keys spend credits. Every unit of a prepaid key is paid by a grant, so the number of
// requests that were saved says what each key has used, paid and left.
#include <gtest/gtest.h>

#include "tests/faults/kill_fixture.h"

namespace hotkv::test {
namespace {

class KillsWithCredits : public KillFixture {
 protected:
  static constexpr int64_t kCustomers = 3000;
  // The first runs out soon, so that the books change their order too.
  static constexpr int64_t kSmallPack = 3;
  static constexpr int64_t kLargePack = 1'000'000'000;

  std::string RequestAt(int64_t number) const override {
    return EncodeRequest({"RATELIMIT.CHECK", "prepaid", std::to_string(number % kCustomers)});
  }

  void SignUp() {
    Client client = daemon.Connect();
    ASSERT_EQ(client.Say("RATELIMIT.DEFINE prepaid 0 3155760000000 ALGO fixed_window"), "+OK");
    std::string pipeline;
    for (int64_t customer = 0; customer < kCustomers; ++customer) {
      const std::string key = std::to_string(customer);
      pipeline +=
          EncodeRequest({"RATELIMIT.ANCHOR", key, customer % 2 == 0 ? "DEFAULT" : "2020-01-31", "FRESH", "prepaid"});
      pipeline += EncodeRequest({"RATELIMIT.GRANT", "prepaid", key, "small", std::to_string(kSmallPack)});
      pipeline += EncodeRequest({"RATELIMIT.GRANT", "prepaid", key, "large", std::to_string(kLargePack)});
    }
    client.Send(pipeline);
    for (int64_t reply = 0; reply < 3 * kCustomers; ++reply) ASSERT_EQ(client.Read().Show(), "+OK");
  }

  void Verify(Client& client) const {
    for (int64_t customer = 0; customer < kCustomers; ++customer) {
      const int64_t units = (saved() + kCustomers - 1 - customer) / kCustomers;
      const RespValue info = client.Call({"RATELIMIT.INFO", "prepaid", std::to_string(customer)});
      ASSERT_EQ(info.Field("current").Integer(), units) << customer;
      ASSERT_EQ(info.Field("paid").Integer(), units) << customer;
      ASSERT_EQ(info.Field("credits").Integer(), kSmallPack + kLargePack - units) << customer;
    }
  }
};

TEST_P(KillsWithCredits, KeepEachChargeWithTheCreditsThatItSpent) {
  Start();
  ASSERT_NO_FATAL_FAILURE(SignUp());
  SendAndSave(kCustomers);
  for (const uint64_t seed : Seeds(2)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Random random(seed);
    KillUnderLoadAndRestart(random);
    Client client = daemon.Connect();
    ASSERT_NO_FATAL_FAILURE(AcceptSaved(client.Call({"RATELIMIT.INFO", "prepaid"}).Field("total_allowed").Integer()));
    ASSERT_NO_FATAL_FAILURE(Verify(client));
  }
}

INSTANTIATE_TEST_SUITE_P(With, KillsWithCredits, testing::Values("write_behind", "always", "write_behind_cold"),
                         [](const auto& durability) { return durability.param; });

}  // namespace
}  // namespace hotkv::test
