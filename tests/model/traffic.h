#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tests/model/model.h"
#include "tests/model/seeds.h"

namespace hotkv {

// Buckets keep usage to 1e-15 of a unit, so leaving a rate such as a third may round by that much, and move a reply
// that lies exactly on a boundary. The model does not round, so usage never leaves such a rate here.
bool HasRecurringRate(const Policy& policy);

// Draws commands for a few limiters and keys, so that they often meet, and moves the clocks between them.
class Traffic {
 public:
  // With an algorithm, every limiter uses that one.
  explicit Traffic(Random& random, std::optional<Algorithm> algorithm = {});
  // Later limiters all get this algorithm.
  void KeepTo(Algorithm algorithm) { algorithm_ = algorithm; }
  // Only the limiter with subscriptions is drawn for, and the clock is never set.
  void KeepToSubscriptions();

  // One command, or a few that belong together.
  std::vector<ModelCommand> Draw(const Model& model, Now now);
  // Enough keys for several shards, in a limiter that Draw then uses like any other.
  std::vector<ModelCommand> DrawCrowd(const Model& model, Now now);

  Now Pass(Now now);
  // The wall clock after some downtime.
  int64_t WallAfterStop(Now now);
  // Run these whenever the clocks have moved. A fixed window takes two jumps for one unless some call comes between
  // them, and the model has no sweep to make that call.
  std::vector<ModelCommand> Glances(const Model& model, Now now) const;

  Policy DrawPolicy(Algorithm algorithm);

 private:
  static constexpr const char* kCrowd = "crowd";
  static constexpr size_t kCrowdKeys = 7000;

  int64_t DrawPauseUs();
  int64_t DrawWallStepUs(Now now);
  Algorithm DrawAlgorithm();
  void AddCustomersToCrowd(const Policy& policy, Now now, std::vector<ModelCommand>& commands);
  std::string DrawKey(const std::string& name);
  int64_t DrawCost(const Policy& policy);
  ModelCommand DrawDefine(const Model& model, const std::string& name, Now now);
  // Gives it plans, bans and KEEP. `old` is null for a new limiter.
  void AddCustomerOptions(Policy& policy, const ModelLimiter* old);
  // An ASSIGN, an override with a time, or a look at what they and the options above do.
  std::vector<ModelCommand> DrawForCustomers(const Model& model, ModelCommand check);
  std::vector<ModelCommand> DrawAssign(const Model& model, const ModelCommand& check);
  ModelCommand DrawKeys(const Policy& policy, ModelCommand command);
  int64_t DrawOwnLimit();
  // Empty for none.
  std::string DrawPlan(const Policy& policy);
  ModelCommand DrawAdjust(const Policy& policy, ModelCommand command);
  ModelCommand DrawParts(ModelCommand::Verb verb, const Model& model, Now now);
  int64_t DrawTimeMs();
  ModelCommand DrawWithId(const Model& model, ModelCommand check);
  // An earlier request again, or another that has its id and keys. Empty if one of its limiters is gone.
  std::optional<ModelCommand> DrawSequel(const Model& model, Now now);
  ModelCommand DrawForSubscribers(const Model& model, Now now);
  std::optional<int64_t> DrawAnchorMs(std::optional<int64_t> anchor_ms, Now now);
  int64_t DrawPartOfPeriodMs();
  int64_t DrawSubscriberPauseUs(Now now);

  Random& random_;
  std::optional<Algorithm> algorithm_;
  bool wall_steps_back_;
  // For taking it back.
  int64_t last_step_us_ = 0;
  int64_t usual_pause_us_;
  // Some runs have no ids, since a limiter without holds or receipts takes a path of its own.
  size_t percent_with_id_;
  // The same goes for plans, overrides with a time, bans and closed periods.
  size_t percent_for_customers_;
  // The last few requests with an id.
  std::deque<ModelCommand> recent_;
  // The window and the KEEP of the limiter with subscriptions, and the end of some key's period there.
  std::optional<Policy> subscriptions_;
  int64_t deadline_ms_ = 0;
  int last_hold_ = 0;
};

}  // namespace hotkv
