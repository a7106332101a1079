// A replica of the module, which gets its primary's effects late and meanwhile sweeps by its own clock.
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "limiter/saving/effect.h"
#include "limiter/sweeper.h"
#include "tests/model/traffic.h"
#include "tests/model/values.h"

namespace hotkv {
namespace {

using Verb = ModelCommand::Verb;

// Has one limiter, since an effect is about one.
class Replication {
 public:
  Replication(uint64_t seed, bool with_subscriptions) : random_(seed) {
    if (with_subscriptions) traffic_.KeepToSubscriptions();
    const ModelCommand define = traffic_.Draw(model_, now_).front();
    name_ = define.targets.front().name;
    Run(define);
  }

  void Step() {
    const ClockJumps before = now_.jumps;
    if (random_.OneIn(2)) now_ = traffic_.Pass(now_);
    for (const ModelCommand& command : traffic_.Glances(model_, now_)) Run(command);
    // A replica learns of a jump only from its primary.
    if (now_.jumps != before) Deliver();
    if (random_.OneIn(4)) Sweeper::SweepAll(primary(), {now_, changes_});
    if (random_.OneIn(4)) Sweeper::SweepAll(*replica_, {now_, unused_});
    for (const ModelCommand& command : traffic_.Draw(model_, now_)) {
      if (command.targets.front().name == name_ && command.verb != Verb::kDrop) Run(command);
    }
    if (random_.OneIn(200)) SyncInFull();
    if (!random_.OneIn(8)) return;
    Deliver();
    ASSERT_EQ(model_.Difference(*replica_, {now_, unused_}), "");
  }

 private:
  void Run(const ModelCommand& command) {
    ASSERT_EQ(Describe(Execute(command, registry_, changes_)), Describe(model_.Run(command))) << Describe(command);
    ByteBuffer effect;
    WriteEffect(primary(), {now_}, changes_, told_, effect);
    on_the_way_.emplace_back(effect.view());
    // A policy that arrives late cannot bring back the usage that has run out under the old one.
    if (command.verb == Verb::kDefine) Deliver();
  }
  void SyncInFull() {
    replica_.reset();
    on_the_way_.clear();
    WriteWholeLimiter(primary(), {now_}, [this](std::string_view effect) { on_the_way_.emplace_back(effect); });
    Deliver();
  }
  void Deliver() {
    for (const std::string& effect : std::exchange(on_the_way_, {})) {
      Stamp stamp;
      const auto fault = ApplyEffect(effect, {name_, replica_, /*seed=*/2, budget_}, stamp);
      ASSERT_EQ(fault ? fault->message : "", "");
    }
  }
  Limiter& primary() { return *registry_.Find(name_); }

  Random random_;
  Traffic traffic_{random_};
  Now now_ = kTestStart;
  Model model_;
  std::string name_;
  Registry registry_{1};
  ChangeLog changes_;
  ChangeLog unused_;
  Told told_;
  std::vector<std::string> on_the_way_;
  MemoryBudget budget_;
  std::unique_ptr<Limiter> replica_;
};

TEST(Replica, HoldsWhatTheModelDoesOnceItHasCaughtUp) {
  for (const uint64_t seed : Seeds(90)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Replication replication(seed, /*with_subscriptions=*/seed % 3 == 0);
    for (int step = 0; step < 1000; ++step) ASSERT_NO_FATAL_FAILURE(replication.Step());
  }
}

}  // namespace
}  // namespace hotkv
