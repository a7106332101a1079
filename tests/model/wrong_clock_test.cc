// Holds the limiters to what is promised of a wrong clock, by true time alone. It shares no rule with the model.
#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>

#include "tests/model/memory_store.h"
#include "tests/model/model_calendar.h"
#include "tests/model/node.h"
#include "tests/model/seeds.h"
#include "tests/model/values.h"

namespace hotkv {
namespace {

using Verb = ModelCommand::Verb;

class Ledger {
 public:
  explicit Ledger(uint64_t seed) : random_(seed) {
    policy_ = Fixed(kMaxInteger, random_.Pick({CalendarUnit::kDay, CalendarUnit::kWeek, CalendarUnit::kMonth}));
    policy_.keep = random_.Pick({0, 1, 3});
    Initialize(store_, random_.Bits());
    node_.emplace(store_, true_us_);
    node_->Define("l", policy_);
    node_->cold_keys().set_max_disk(random_.OneIn(2) ? kMaxInteger : 0);
    if (seed % 2 == 0) return;
    anchor_ms_ = (true_us_ / 1000) + random_.Between(0, 40 * kDay);
    for (const std::string key : {"a", "b", "c"}) {
      node_->Run({.verb = Verb::kAnchor, .now = node_->now(), .targets = {{"l", key}}, .moment_ms = anchor_ms_});
    }
  }

  // Some time passes, with the daemon up or down.
  void Live() {
    const int64_t us = random_.Between(0, 20 * kDay * 1000);
    true_us_ += us;
    random_.OneIn(2) ? Restart() : node_->set_now(Later(node_->now(), us));
    Work();
  }

  // The clock is wrong for up to a day, and is corrected within the true period in which it went wrong.
  void SufferWrongClock() {
    const int64_t left_us = (TruePeriodEndMs() * 1000) - true_us_;
    const int64_t error_us = random_.Between(2 * kMinute, random_.Pick({kDay, 60 * kDay, 3000 * kDay})) * 1000;
    SetError(random_.OneIn(8) ? -true_us_ : (random_.OneIn(2) ? error_us : -error_us));
    const int64_t step_us = random_.Between(0, std::min(left_us, 23 * kHour * 1000) / 4);
    for (int step = 0; step < 3; ++step) {
      true_us_ += step_us;
      node_->set_now(Later(node_->now(), step_us));
      if (random_.OneIn(4)) Restart();
      Work();
    }
    SetError(0);
    Work();
  }

  void Check() {
    for (const std::string key : {"a", "b", "c"}) {
      int64_t end_ms = TruePeriodEndMs();
      const Answer info = node_->Run(Verb::kInfo, "l", key);
      ASSERT_EQ(info.at(4), charged_[key][end_ms]) << key;
      for (int64_t ago = 1; ago <= policy_.keep; ++ago) {
        end_ms = TurnBefore(end_ms);
        const size_t place = info.size() - static_cast<size_t>(3 * (*policy_.keep - ago + 1));
        ASSERT_EQ(info.at(place), charged_[key][end_ms]) << key << ", " << ago << " ago";
      }
    }
  }

 private:
  int64_t TruePeriodEndMs() const { return NextTurnMs(policy_, anchor_ms_, true_us_ / 1000); }
  int64_t TurnBefore(int64_t end_ms) const {
    int64_t turn_ms = end_ms - (40 * kDay);
    while (NextTurnMs(policy_, anchor_ms_, turn_ms) < end_ms) turn_ms = NextTurnMs(policy_, anchor_ms_, turn_ms);
    return turn_ms;
  }
  void SetError(int64_t error_us) {
    const int64_t step_us = error_us - std::exchange(error_us_, error_us);
    random_.OneIn(2) ? Restart() : node_->set_now(Later(node_->now(), 0, step_us));
    Work();
  }
  void Restart() {
    if (random_.OneIn(2)) node_->writer().RequestFold();
    node_->Save(store_);
    node_.emplace(store_, true_us_ + error_us_);
    node_->cold_keys().set_max_disk(random_.OneIn(2) ? kMaxInteger : 0);
  }
  void Work() {
    const std::string key = random_.Pick({"a", "b", "c"});
    const int64_t units = random_.Between(1, 100);
    node_->Run(Verb::kCheck, "l", key, units);
    charged_[key][TruePeriodEndMs()] += units;
    Sweeper::SweepAll(*node_->registry().Find("l"), node_->operation());
    node_->RunRead();
    node_->StepCold(/*evicts=*/true);
    node_->Save(store_);
  }

  Random random_;
  Policy policy_;
  // Of all keys, in half of the runs.
  std::optional<int64_t> anchor_ms_;
  int64_t true_us_ = kTestStart.wall_us;
  int64_t error_us_ = 0;
  MemoryStore store_;
  std::optional<Node> node_;
  // By key, and by the end of the true period.
  std::map<std::string, std::map<int64_t, int64_t>> charged_;
};

TEST(WrongClock, ThatIsCorrectedWithinADayLosesAndMovesNothing) {
  for (const uint64_t seed : Seeds(200)) {
    SCOPED_TRACE(HowToRepeat(seed));
    Ledger ledger(seed);
    for (int round = 0; round < 10; ++round) {
      ledger.Live();
      ASSERT_NO_FATAL_FAILURE(ledger.Check()) << "round " << round;
      ledger.SufferWrongClock();
      ASSERT_NO_FATAL_FAILURE(ledger.Check()) << "after the wrong clock of round " << round;
    }
  }
}

}  // namespace
}  // namespace hotkv
