#pragma once

#include <string>

#include "tests/model/model.h"
#include "tests/model/node.h"
#include "tests/model/values.h"

namespace hotkv {

// Writes a store in which every kind of row occurs, and remembers what it should hold.
class Sample {
 public:
  // The store is empty. Afterwards each limiter has an override, and keys both in pages and in the journal.
  Sample(Store& store, int keys) {
    Initialize(store);
    Node node(store, kTestStart.wall_us);
    for (int round = 0; round < 4; ++round) {
      for (const Policy& policy :
           {Sliding(100, kHour), Bucket(100, 1'000'000), Fixed(100, CalendarUnit::kMonth, "Europe/Berlin")}) {
        const std::string name(NameOf(policy.algorithm));
        Run(node, {.verb = ModelCommand::Verb::kDefine, .targets = {{name}}, .policy = policy});
        Run(node, {.verb = ModelCommand::Verb::kOverride, .targets = {{name, "1"}}, .own_limit = 50});
        for (int i = 0; i < keys; ++i) {
          Run(node, {.verb = ModelCommand::Verb::kCheck, .targets = {{name, std::to_string(i), 1 + (i % 3)}}});
        }
      }
      if (round == 0) node.writer().RequestFold();
      node.Save(store);
      node.set_now(Later(node.now(), 5000));
    }
  }

  // Writes one more batch.
  void Charge(Node& node, Store& store) {
    Run(node, {.verb = ModelCommand::Verb::kCheck, .targets = {{"sliding_window", "late", 1}}});
    node.Save(store);
  }

  // Empty if the store holds all that was written, and nothing else. Throws if it cannot be loaded.
  std::string Difference(Store& store) const {
    Node node(store, kTestStart.wall_us + 1'000'000);
    return model_.Difference(node.registry(), node.operation());
  }

 private:
  void Run(Node& node, ModelCommand command) {
    command.now = node.now();
    node.Run(command);
    model_.Run(command);
  }

  Model model_;
};

}  // namespace hotkv
