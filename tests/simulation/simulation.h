// One run of a daemon's life, drawn from a seed: traffic, sweeps, folds, a disk that stalls and fails, steps of the
// clock, and crashes between any two steps.
//
// Every answer must be the model's. After a crash, the whole state must be the model's as of one ticket: the last that
// was saved or, if a write was under way, that write's. This one rule covers each promise of durability: nothing is
// counted twice, totals match keys, a CHECKALL or a HOLD is whole or absent, a charge and its receipt or its credits
// are both there or both gone, and what was saved is neither lost nor undone.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/model/model.h"
#include "tests/model/node.h"
#include "tests/model/traffic.h"
#include "tests/simulation/disk.h"

namespace hotkv {

// How often each rare situation came up, so that a test can tell that it was tried.
using Sightings = std::map<std::string, int>;

class Simulation {
 public:
  struct Plan {
    int steps = 0;
    // Whether one limiter has keys in several shards.
    bool crowd = false;
    // Whether keys go cold all the time.
    bool cold = false;
    // Whether the traffic is that of anchors and grants.
    bool subscriptions = false;
  };

  // The disk holds a new store.
  Simulation(uint64_t seed, Disk& disk, Sightings& sightings);

  // Throws at the first broken promise.
  void Run(const Plan& plan);

 private:
  enum class Stage : uint8_t { kNotTried, kFailed, kWritten };

  void Step();
  void Play(const ModelCommand& command);
  void PlayAndCollect(const std::vector<ModelCommand>& commands);
  void MoveBatchOn();
  void MoveColdKeys();
  void Acknowledge();
  void Crash();
  void NoteFateOfIds();
  void NoteWhatCustomersKept();
  void Start(Store& store, int64_t wall_us);
  void CatchUp();

  Random random_;
  Disk& disk_;
  Sightings& sightings_;
  Traffic traffic_{random_};
  WriteBehindOptions options_;
  size_t steps_per_crash_;

  std::optional<Node> node_;
  std::optional<Batch> batch_;
  Stage stage_ = Stage::kNotTried;
  bool stalled_ = false;
  bool cold_ = false;

  Model present_;
  Model saved_;
  // What leads from the saved model to the present one.
  std::deque<std::pair<Ticket, ModelCommand>> unsaved_;
};

}  // namespace hotkv
