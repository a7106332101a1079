#include "tests/model/model.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "limiter/requests/account.h"
#include "tests/model/memory_store.h"
#include "tests/model/node.h"
#include "tests/model/traffic.h"
#include "tests/model/values.h"

namespace hotkv {
namespace {

class EachAlgorithm : public testing::TestWithParam<Algorithm> {};

INSTANTIATE_TEST_SUITE_P(Model, EachAlgorithm,
                         testing::Values(Algorithm::kSlidingWindow, Algorithm::kTokenBucket, Algorithm::kLeakyBucket,
                                         Algorithm::kFixedWindow),
                         [](const auto& test) { return std::string(NameOf(test.param)); });

void ExpectSameAnswers(const std::vector<ModelCommand>& commands, Node& node, Model& model) {
  for (const ModelCommand& command : commands) {
    ASSERT_EQ(Describe(node.Run(command)), Describe(model.Run(command))) << Describe(command);
  }
}

void PlayAgainstModel(uint64_t seed, std::optional<Algorithm> algorithm, bool with_cold_keys = false,
                      bool with_subscriptions = false) {
  SCOPED_TRACE(HowToRepeat(seed));
  Random random(seed);
  Traffic traffic(random, algorithm);
  if (with_subscriptions) traffic.KeepToSubscriptions();
  MemoryStore store;
  Initialize(store, random.Bits());
  std::optional<Node> node(std::in_place, store, kTestStart.wall_us);
  Model model;
  for (int step = 0; step < 2000 && !testing::Test::HasFailure(); ++step) {
    if (random.OneIn(100)) {
      if (random.OneIn(2)) node->writer().RequestFold();
      node->Save(store);
      const Now stop = node->now();
      const int64_t wall_us = traffic.WallAfterStop(stop);
      node.emplace(store, wall_us);
      ASSERT_EQ(node->now(), Resume(stop, wall_us));
      ASSERT_EQ(node->Difference(model, store), "");
    } else if (random.OneIn(2)) {
      node->set_now(traffic.Pass(node->now()));
    }
    ExpectSameAnswers(traffic.Glances(model, node->now()), *node, model);
    if (random.OneIn(4)) node->StepSweep();
    if (with_cold_keys) {
      node->cold_keys().set_max_disk(step % 500 < 450 ? kMaxInteger : 0);
      if (random.OneIn(3)) node->RunRead();
      node->StepCold(/*evicts=*/!random.OneIn(5));
      if (random.OneIn(4)) node->Save(store);
    }
    ExpectSameAnswers(traffic.Draw(model, node->now()), *node, model);
  }
}

TEST_P(EachAlgorithm, AnswersAsTheModelDoesAcrossRestarts) {
  for (const uint64_t seed : Seeds(40)) ASSERT_NO_FATAL_FAILURE(PlayAgainstModel(seed, GetParam()));
}

TEST(Model, ConcurrencyAnswersAsTheModelDoesAcrossRestarts) {
  for (const uint64_t seed : Seeds(20)) ASSERT_NO_FATAL_FAILURE(PlayAgainstModel(seed, ConcurrencyAlgorithm()));
}

TEST(Model, MixedAlgorithmsAnswerAsTheModelDoesAcrossRestarts) {
  for (const uint64_t seed : Seeds(40)) ASSERT_NO_FATAL_FAILURE(PlayAgainstModel(seed, std::nullopt));
}

TEST(Model, KeysThatMoveToTheDiskAndBackAnswerAsTheModelDoes) {
  for (const uint64_t seed : Seeds(80))
    ASSERT_NO_FATAL_FAILURE(PlayAgainstModel(seed, std::nullopt, /*with_cold_keys=*/true));
}

TEST(Model, SubscriptionsAnswerAsTheModelDoesInMemoryAndOnTheDisk) {
  for (const uint64_t seed : Seeds(60)) {
    ASSERT_NO_FATAL_FAILURE(
        PlayAgainstModel(seed, std::nullopt, /*with_cold_keys=*/seed % 2 == 0, /*with_subscriptions=*/true));
  }
}

// The two properties below are checked on the replies alone, so they hold even if the model shares a mistake.

// One key of one limiter, asked for more than its limit allows.
class Pressure {
 public:
  Pressure(uint64_t seed, Algorithm algorithm) : random_(seed) {
    policy_ = {.algorithm = algorithm, .limit = random_.Between(1, 300), .window_ms = random_.Between(1, 5000)};
    if (IsBucket(policy_) && random_.OneIn(2)) {
      policy_.rate = Rate::FromNanos(static_cast<Uint128>(random_.Between(1'000'000, 500'000'000'000)));
    }
    limiter_ = Limiter::Create(1, {.name = "a", .policy = policy_}, seed, budget_, {now_, changes_});
  }

  int64_t DrawCost() { return random_.Between(1, random_.OneIn(4) ? policy_.limit : (policy_.limit + 9) / 10); }
  void Pause() { Wait(random_.Between(0, policy_.window_ms * (random_.OneIn(50) ? 2000 : 60))); }
  void Wait(int64_t us) { now_ = Later(now_, us); }
  Decision Check(int64_t cost) { return Account(*limiter_, limiter_->Hash("k"), {now_, changes_}).Check(cost).value; }

  const Policy& policy() const { return policy_; }
  Now now() const { return now_; }

 private:
  Random random_;
  Policy policy_;
  Now now_ = kTestStart;
  ChangeLog changes_;
  MemoryBudget budget_;
  std::unique_ptr<Limiter> limiter_;
};

// The most that may be allowed from one moment to another, both included; empty if no bound spans the two.
std::optional<int64_t> MostBetween(const Policy& policy, Now first, Now last) {
  const auto elapsed_us = static_cast<Uint128>(last.steady_us - first.steady_us);
  if (policy.rate) return policy.limit + Saturate(elapsed_us * policy.rate->nanos() / 1'000'000'000'000'000);
  if (IsBucket(policy)) return policy.limit + (Saturate(elapsed_us) * policy.limit / (policy.window_ms * 1000));
  const bool one_window = policy.algorithm == Algorithm::kSlidingWindow
                              ? last.steady_ms() - first.steady_ms() < policy.window_ms
                              : last.wall_ms() / policy.window_ms == first.wall_ms() / policy.window_ms;
  return one_window ? std::optional(policy.limit) : std::nullopt;
}

TEST_P(EachAlgorithm, NeverAllowsMoreThanTheLimitInAnyWindow) {
  int denials = 0;
  for (const uint64_t seed : Seeds(20)) {
    Pressure pressure(seed, GetParam());
    std::vector<std::pair<Now, int64_t>> allowed;
    for (int step = 0; step < 400; ++step, pressure.Pause()) {
      const int64_t cost = pressure.DrawCost();
      if (!pressure.Check(cost).allowed) {
        ++denials;
        continue;
      }
      allowed.emplace_back(pressure.now(), cost);
      int64_t sum = 0;
      for (size_t i = allowed.size(); i-- > 0;) {
        const std::optional<int64_t> most = MostBetween(pressure.policy(), allowed[i].first, pressure.now());
        if (!most) break;
        sum += allowed[i].second;
        ASSERT_LE(sum, *most) << pressure.policy() << ", " << HowToRepeat(seed);
      }
    }
  }
  EXPECT_GT(denials, 50 * std::ssize(Seeds(20)));
}

TEST_P(EachAlgorithm, TheStatedWaitIsEnoughAndAMillisecondLessIsNot) {
  int denials = 0;
  for (const uint64_t seed : Seeds(40)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Pressure pressure(seed, GetParam());
    for (int step = 0; step < 400; ++step, pressure.Pause()) {
      const int64_t cost = pressure.DrawCost();
      const Decision decision = pressure.Check(cost);
      if (decision.allowed) continue;
      ++denials;
      ASSERT_GT(decision.retry_after_ms, 0) << pressure.policy();
      pressure.Wait((decision.retry_after_ms - 1) * 1000);
      ASSERT_FALSE(pressure.Check(cost).allowed) << pressure.policy();
      pressure.Wait(1000);
      ASSERT_TRUE(pressure.Check(cost).allowed) << pressure.policy();
    }
  }
  EXPECT_GT(denials, 50 * std::ssize(Seeds(20)));
}

}  // namespace
}  // namespace hotkv
