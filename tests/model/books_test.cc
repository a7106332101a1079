// Holds every key to its books, whatever comes: anchors, restarts, cold keys and clocks that are wrong. It shares no
// rule with the model.
#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>

#include "limiter/periods/key_periods.h"
#include "limiter/reports/key_standing.h"
#include "limiter/subscriptions/quota.h"
#include "tests/model/memory_store.h"
#include "tests/model/node.h"
#include "tests/model/seeds.h"
#include "tests/model/values.h"

namespace hotkv {
namespace {

class Bookkeeper {
 public:
  explicit Bookkeeper(uint64_t seed) : random_(seed) {
    Policy policy = Fixed(random_.Pick({0, 50}), CalendarUnit::kMonth, random_.Pick({"", "Europe/Berlin"}));
    policy.keep = kMaxKeptPeriods;
    Initialize(store_, random_.Bits());
    node_.emplace(store_, true_us_);
    node_->Define("l", policy);
  }

  // A run has fewer periods than are kept, and fewer days than grants are remembered.
  void Live() {
    Pass(random_.Between(0, 20 * kDay * 1000));
    Work();
    if (random_.OneIn(2)) return;
    const int64_t error_us =
        random_.Between(2 * kMinute, random_.Pick({kDay, 60 * kDay, 600 * kDay, 3000 * kDay})) * 1000;
    SetError(random_.OneIn(2) ? error_us : -error_us);
    Work();
    Pass(random_.Between(0, 20 * kHour * 1000));
    Work();
    SetError(0);
  }

  void Check(const std::string& name) {
    const Account& account = accounts_[name];
    const auto [used, paid, unpaid] = SumOfPeriods(name);
    Limiter& limiter = *node_->registry().Find("l");
    const Key key = limiter.Hash(name);
    const Operation operation = node_->operation();
    Quota quota(limiter, key, operation);
    quota.books().ReadRest();
    int64_t spent = 0;
    int64_t ended = 0;
    int64_t taken_back = 0;
    for (const Grant& grant : quota.books().grants) {
      const int64_t size = account.granted.at(std::string(grant.id));
      spent += grant.spent;
      if (grant.units == 0) taken_back += size - grant.spent;
      if (!grant.IsLive(quota.now_ms())) ended += grant.left();
    }
    int64_t granted = 0;
    for (const auto& [id, size] : account.granted) granted += size;
    ASSERT_EQ(granted, spent + StandingOf(limiter, key, operation).credits + ended + taken_back);
    ASSERT_EQ(spent, paid + account.paid_before_resets);
    ASSERT_EQ(used, account.charged);
    ASSERT_LE(paid + unpaid, used);
  }

 private:
  struct Account {
    std::map<std::string, int64_t> granted;
    int64_t charged = 0;
    int64_t paid_before_resets = 0;
  };

  std::array<int64_t, 3> SumOfPeriods(const std::string& name) {
    node_->Run(ModelCommand::Verb::kPeek, "l", name);
    Limiter& limiter = *node_->registry().Find("l");
    const Operation operation = node_->operation();
    KeyPeriods periods(limiter, limiter.Hash(name), operation);
    std::array<int64_t, 3> sums{};
    for (int64_t ago = 0; ago <= kMaxKeptPeriods; ++ago) {
      const PeriodUsage usage = periods.UsageAt(ago);
      sums = {sums[0] + usage.used, sums[1] + usage.paid, sums[2] + usage.unpaid};
    }
    return sums;
  }

  void Pass(int64_t us) {
    true_us_ += us;
    error_us_ == 0 && random_.OneIn(2) ? Restart() : node_->set_now(Later(node_->now(), us));
  }
  void SetError(int64_t error_us) {
    const int64_t step_us = error_us - std::exchange(error_us_, error_us);
    random_.OneIn(2) ? Restart() : node_->set_now(Later(node_->now(), 0, step_us));
    node_->Run(ModelCommand::Verb::kStats, "l");
  }
  void Restart() {
    if (random_.OneIn(2)) node_->writer().RequestFold();
    node_->Save(store_);
    node_.emplace(store_, true_us_ + error_us_);
    node_->cold_keys().set_max_disk(random_.OneIn(2) ? kMaxInteger : 0);
  }

  void Work() {
    for (int i = 0; i < 6; ++i) Send(random_.Pick({"a", "b"}));
    Sweeper::SweepAll(*node_->registry().Find("l"), node_->operation());
    node_->RunRead();
    node_->StepCold(/*evicts=*/true);
    node_->Save(store_);
  }

  void Send(const std::string& name) {
    using enum ModelCommand::Verb;
    Account& account = accounts_[name];
    ModelCommand command = {.verb = random_.Pick({kCheck, kCheck, kAdjust, kAdjust, kGrant, kGrant,
                                                  random_.Pick({kAnchor, kAnchor, kReset})}),
                            .now = node_->now(),
                            .targets = {{"l", name, random_.Between(1, 40)}}};
    int64_t& units = command.targets.front().units;
    if (random_.OneIn(2)) command.moment_ms = (true_us_ / 1000) + random_.Between(-10 * kDay, 40 * kDay);
    command.fresh = random_.OneIn(3);
    if (command.verb == kAdjust && random_.OneIn(2)) units = -units;
    if (command.verb == kGrant) {
      command.id = std::to_string(random_.Below(30));
      const auto [grant, is_new] = account.granted.try_emplace(command.id, units);
      units = is_new || random_.OneIn(2) ? grant->second : 0;
    }
    const Answer before = node_->Run(kStanding, "l", name);
    const Answer answer = node_->Run(command);
    constexpr size_t kPaid = Field::kReset + 5;
    if (command.verb == kCheck && answer.at(kAllowed) == 1) account.charged += units;
    if (command.verb == kAdjust) account.charged += std::max(units, -before.at(kCurrent));
    if (command.verb != kReset) return;
    account.charged -= before.at(kCurrent);
    account.paid_before_resets += before.at(kPaid);
  }

  Random random_;
  int64_t true_us_ = kTestStart.wall_us;
  int64_t error_us_ = 0;
  MemoryStore store_;
  std::optional<Node> node_;
  std::map<std::string, Account> accounts_;
};

TEST(Books, WhatWasGrantedIsWhatWasSpentIsLeftHasEndedOrWasTakenBack) {
  for (const uint64_t seed : Seeds(100)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Bookkeeper keeper(seed);
    for (int round = 0; round < 15; ++round) {
      keeper.Live();
      for (const char* key : {"a", "b"}) ASSERT_NO_FATAL_FAILURE(keeper.Check(key)) << key << " in round " << round;
    }
  }
}

}  // namespace
}  // namespace hotkv
