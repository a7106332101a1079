#include "daemon/service/stand_in.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "daemon/rules/ticket.h"

namespace hotkv::test {
namespace {

class StandIns : public testing::Test {
 protected:
  static constexpr size_t kMaxBytes = size_t{512} << 10;

  Limiter& Define(const std::string& name, const Policy& policy) {
    return *originals.Create({.name = name, .policy = policy}, {now, unsaved});
  }
  LongDecision Check(Limiter& limiter, const std::string& key, std::optional<int64_t> own_limit = {}) {
    return stand_in.Run({}, {&limiter, limiter.Hash(key), 1}, own_limit, now);
  }
  int CountAllowed(Limiter& limiter, const std::string& key, int requests, std::optional<int64_t> own_limit = {}) {
    int allowed = 0;
    for (int i = 0; i < requests; ++i) allowed += Check(limiter, key, own_limit).allowed ? 1 : 0;
    return allowed;
  }
  void Advance(int64_t ms) {
    now.steady_us += ms * 1000;
    now.wall_us += ms * 1000;
  }

  Now now = {.steady_us = 1'000'000, .wall_us = 1'900'000'000'000'000};
  Clock clock{[this] { return now; }};
  Registry originals{/*seed=*/0};
  ChangeLog unsaved;
  StandIn stand_in{clock, kMaxBytes};
};

TEST_F(StandIns, AFloodOfHoldsStaysBoundedAndEachCanBeReleased) {
  Limiter& streams =
      Define("streams", {.algorithm = ParseAlgorithm("concurrency").value(), .limit = 1000, .window_ms = 60'000});
  const auto hold = [&](const std::string& key, const IdHash& ticket) {
    return stand_in.Run({.ttl_ms = 1000, .ticket = ticket}, {&streams, streams.Hash(key), 1}, {}, now).allowed;
  };
  std::vector<std::pair<std::string, IdHash>> held;
  for (int i = 0; i < 20'000; ++i) {
    const IdHash ticket = rules::GateTicket::NewId();
    if (hold(std::to_string(i), ticket)) held.emplace_back(std::to_string(i), ticket);
  }
  EXPECT_GT(held.size(), 1000);
  EXPECT_LT(stand_in.memory_bytes(), kMaxBytes * 5 / 4);
  for (const auto& [key, ticket] : held) ASSERT_TRUE(stand_in.Release("streams", key, ticket, now)) << key;
  EXPECT_TRUE(hold("late", rules::GateTicket::NewId()));
}

TEST_F(StandIns, AnUnknownKeyGetsTheHighestFiniteLimitAndIsNeverShutOut) {
  Limiter& plans = Define("plans", {.limit = 2, .window_ms = 1000, .plans = {{"pro", 5}, {"staff", kMaxInteger}}});
  EXPECT_EQ(CountAllowed(plans, "unknown", 10), 5);
  EXPECT_EQ(CountAllowed(plans, "staff", 10, kMaxInteger), 10);
  EXPECT_EQ(CountAllowed(plans, "blocked", 10, 0), 0);
  Limiter& open = Define("open", {.limit = kMaxInteger, .window_ms = 1000, .plans = {{"blocked", 0}}});
  EXPECT_EQ(CountAllowed(open, "unknown", 10), 10);
}

TEST_F(StandIns, ABucketsRateFollowsTheLimit) {
  Limiter& bucket =
      Define("b", {.algorithm = Algorithm::kTokenBucket, .limit = 2, .window_ms = 1, .rate = Rate::Parse("1")});
  EXPECT_EQ(CountAllowed(bucket, "pro", 30, 20), 20);
  EXPECT_EQ(CountAllowed(bucket, "staff", 30, kMaxInteger), 30);
  Advance(1000);
  EXPECT_EQ(CountAllowed(bucket, "pro", 30, 20), 10);
}

TEST_F(StandIns, ItFollowsAChangeOfPolicy) {
  Limiter& limiter = Define("l", {.limit = 1, .window_ms = 60'000});
  EXPECT_EQ(Check(limiter, "k").reset_ms, 60'000);
  limiter.Define({.limit = 1, .window_ms = 5000}, Owner::kAdmin, {now, unsaved});
  EXPECT_EQ(Check(limiter, "k").reset_ms, 5000);
}

TEST_F(StandIns, FloodsOfKeysAndLimitsStayWithinTheBoundAndLiftNoLimit) {
  for (const std::string name : {"a", "b", "c"}) {
    Limiter& limiter = Define(name, {.limit = 3, .window_ms = 60'000});
    for (int i = 0; i < 12'000; ++i) Check(limiter, std::to_string(i), i % 100 == 0 ? 4 + i : 3);
    EXPECT_LE(CountAllowed(limiter, "newcomer", 10), 3) << name;
  }
  EXPECT_GT(stand_in.memory_bytes(), kMaxBytes * 3 / 4);
  // A table grows by a whole shard at a time.
  EXPECT_LT(stand_in.memory_bytes(), kMaxBytes + (size_t{128} << 10));

  Limiter& first = *originals.Find("a");
  for (int i = 0; i < 20; ++i) {
    Advance(60'000);
    Check(first, "late");
  }
  EXPECT_LT(stand_in.memory_bytes(), kMaxBytes / 2);
}

TEST_F(StandIns, LongLogsOfChargesStayWithinTheBound) {
  Limiter& limiter = Define("l", {.limit = 1'000'000, .window_ms = 3'600'000});
  for (int round = 0; round < 300; ++round) {
    Advance(200);
    for (int key = 0; key < 400; ++key) ASSERT_TRUE(Check(limiter, std::to_string(key)).allowed);
  }
  EXPECT_LT(stand_in.memory_bytes(), kMaxBytes * 5 / 8);
}

TEST_F(StandIns, AKeyGetsNoSecondAllowanceWhenRoomComesBack) {
  Limiter& brief = Define("brief", {.limit = 1, .window_ms = 1000});
  Limiter& lasting = Define("lasting", {.limit = 3, .window_ms = 3'600'000});
  for (int i = 0; stand_in.memory_bytes() < kMaxBytes / 2; ++i) Check(brief, std::to_string(i));
  EXPECT_EQ(CountAllowed(lasting, "ann", 10), 3);
  for (int i = 0; i < 5; ++i) {
    Advance(2000);
    EXPECT_FALSE(Check(lasting, "ann").allowed);
  }
  EXPECT_LT(stand_in.memory_bytes(), kMaxBytes / 4);
}

}  // namespace
}  // namespace hotkv::test
