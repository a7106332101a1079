#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tests/model/model.h"
#include "tests/model/seeds.h"

namespace hotkv {

// Draws commands for a few limiters and keys, so that they often meet, and moves the clocks between them.
class Traffic {
 public:
  // With an algorithm, every limiter uses that one.
  explicit Traffic(Random& random, std::optional<Algorithm> algorithm = {});

  // One command, or a few that belong together.
  std::vector<Command> Draw(const Model& model, Now now);
  // Enough keys for several shards, in a limiter that Draw then uses like any other.
  std::vector<Command> DrawCrowd(const Model& model, Now now);

  Now Pass(Now now);
  // The wall clock after some downtime.
  int64_t WallAfterStop(Now now);
  // Run these whenever the clocks have moved. A period ends only if some call sees that before the wall clock steps
  // back, and the model has no sweep to make that call.
  std::vector<Command> Glances(const Model& model, Now now) const;

  Policy DrawPolicy(Algorithm algorithm);

 private:
  int64_t DrawPauseUs();
  int64_t DrawWallStepUs();
  Algorithm DrawAlgorithm();
  std::string DrawKey(const std::string& name);
  int64_t DrawCost(const Policy& policy);
  Command DrawDefine(const Model& model, const std::string& name, Now now);
  Command DrawAdjust(const Policy& policy, Command command);
  Command DrawParts(Command::Verb verb, const Model& model, Now now);
  int64_t DrawTimeMs();
  Command DrawWithId(const Model& model, Command check);
  // An earlier request again, or another that has its id and keys. Empty if one of its limiters is gone.
  std::optional<Command> DrawSequel(const Model& model, Now now);

  Random& random_;
  std::optional<Algorithm> algorithm_;
  bool wall_steps_back_;
  int64_t usual_pause_us_;
  // Some runs have no ids, since a limiter without holds or receipts takes a path of its own.
  size_t percent_with_id_;
  // The last few requests with an id.
  std::deque<Command> recent_;
};

}  // namespace hotkv
