// Kills the real daemon under load, again and again, on one store. HOTKV_TEST_PERCENT scales the kills.
//
// Request n charges one unit to key n % kKeys of three limiters at once. So whatever was saved has to be the first so
// many requests, and that one number says what every total and every key must be.
#include <gmock/gmock.h>

#include <iostream>

#include "tests/faults/kill_fixture.h"

namespace hotkv::test {
namespace {

// With keys this long, a fold takes several batches.
constexpr int64_t kKeys = 8'000;
const Words kAlgorithms = {"sliding_window", "token_bucket", "fixed_window"};

std::string KeyOf(int64_t request) { return std::to_string(request % kKeys) + std::string(100, 'k'); }

class Kills : public KillFixture {
 protected:
  void Prepare() {
    Start();
    Client client = daemon.Connect();
    for (const std::string& algo : kAlgorithms) {
      Words define = {"RATELIMIT.DEFINE", algo, "1000000000", "3155760000000", "ALGO", algo};
      if (algo == "token_bucket") define.insert(define.end(), {"REFILL", "1e-9"});
      ASSERT_EQ(client.Call(define).Show(), "+OK");
    }
    ASSERT_EQ(client.Say("RATELIMIT.CREATE side 1 86400000"), "+OK");
    for (int64_t key = 0; key < kKeys; ++key) {
      Words request = {"RATELIMIT.CHECKALL", "3"};
      for (const std::string& algo : kAlgorithms) request.insert(request.end(), {algo, KeyOf(key), "1"});
      requests.push_back(EncodeRequest(request));
    }
  }

  // All of it is acknowledged before the load begins.
  void ChangeDefinitions(int64_t mark) const {
    Client client = daemon.Connect();
    client.Say("RATELIMIT.CHECK side dropped");
    client.Say("RATELIMIT.DROP side");
    client.Say("RATELIMIT.CREATE side 1 86400000");
    client.Say("RATELIMIT.CHECK side reset");
    client.Say("RATELIMIT.DEFINE side " + std::to_string(mark) + " 86400000");
    client.Say("RATELIMIT.RESET side reset");
    ASSERT_EQ(client.Say("RATELIMIT.OVERRIDE side own " + std::to_string(mark)), "+OK");
  }

  void ReadAndVerify(int64_t mark) {
    Client client = daemon.Connect();
    ASSERT_NO_FATAL_FAILURE(
        AcceptSaved(client.Call({"RATELIMIT.STATS", kAlgorithms[0]}).Field("total_allowed").Integer()));
    for (const std::string& algo : kAlgorithms) {
      ASSERT_EQ(client.Call({"RATELIMIT.STATS", algo}).Field("total_allowed").Integer(), saved()) << algo;
      std::string peeks;
      for (int64_t key = 0; key < kKeys; ++key) peeks += EncodeRequest({"RATELIMIT.PEEK", algo, KeyOf(key)});
      client.Send(peeks);
      for (int64_t key = 0; key < kKeys; ++key) {
        const RespValue peek = client.Read();
        ASSERT_EQ(peek.type, '*') << peek.Show();
        ASSERT_EQ(peek.items.at(4).Integer(), (saved() + kKeys - 1 - key) / kKeys) << algo << " key " << key;
      }
    }
    const RespValue side = client.Call({"RATELIMIT.STATS", "side"});
    ASSERT_EQ(side.Field("limit").Integer(), mark);
    ASSERT_EQ(side.Field("unique_keys").Integer(), 0);
    ASSERT_EQ(client.Say("RATELIMIT.OVERRIDES side"), "[own " + std::to_string(mark) + "]");
  }

  std::string RequestAt(int64_t number) const override { return requests[static_cast<size_t>(number % kKeys)]; }

  Words requests;
};

TEST_P(Kills, LeaveAPrefixOfTheRequests) {
  ASSERT_NO_FATAL_FAILURE(Prepare());
  // More than memory holds, so that keys move from the first request on, however slow the machine is.
  if (is_cold()) {
    ASSERT_NO_FATAL_FAILURE(SendAndSave(kKeys / 4));
  }
  const std::vector<uint64_t> seeds = Seeds(10);
  for (const uint64_t seed : seeds) {
    SCOPED_TRACE(HowToRepeat(seed));
    Random random(seed);
    const int64_t mark = random.Between(2, 1'000'000'000);
    ASSERT_NO_FATAL_FAILURE(ChangeDefinitions(mark));
    KillUnderLoadAndRestart(random);
    ASSERT_NO_FATAL_FAILURE(ReadAndVerify(mark));
  }
  EXPECT_GT(saved(), 0);
  if (is_cold()) {
    EXPECT_GT(std::stoll(daemon.Connect().Info("cold_moves_in")), 0);
  }
  // A measurement, which on a busy machine says more about the machine.
  std::cout << seeds.size() << " kills, " << saved() << " requests and " << daemon.Connect().Info("store_folds")
            << " folds; the oldest charge that was forgotten had been answered " << most_forgotten().count()
            << " ms before its kill\n";
}

INSTANTIATE_TEST_SUITE_P(With, Kills, testing::Values("write_behind", "always", "write_behind_cold", "always_cold"),
                         [](const auto& durability) { return durability.param; });

}  // namespace
}  // namespace hotkv::test
