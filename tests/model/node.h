#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "limiter/sweeper.h"
#include "storage/recovery.h"
#include "storage/write_behind.h"
#include "tests/model/command.h"

namespace hotkv {

inline void ThrowIfFailed(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// Gives an empty store its manifest, at kTestStart.
void Initialize(Store& store, uint64_t hash_seed = 0x5EED);

// What a daemon holds in memory from one start to the next stop, on a fake clock. Destroying it is a crash.
class Node {
 public:
  // Throws if the store cannot be loaded.
  Node(Store& store, int64_t wall_us, const WriteBehindOptions& options = {});

  Answer Run(const ModelCommand& command) { return Execute(command, registry(), writer_.changes()); }
  void Define(const std::string& name, const Policy& policy);
  Answer Run(ModelCommand::Verb verb, const std::string& name, const std::string& key = {}, int64_t units = 1);
  // A key's units in use.
  int64_t Used(const std::string& name, const std::string& key);

  bool StepSweep() { return sweeper_.Step(registry(), operation()); }
  // Sweeps, folds and writes until every change so far is saved and no fold runs. No batch may be out.
  void Save(Store& store);

  Now now() const { return now_; }
  void set_now(Now now) { now_ = now; }
  Operation operation() { return {now_, writer_.changes()}; }
  Registry& registry() { return *loaded_.registry; }
  const Manifest& loaded_manifest() const { return loaded_.manifest; }
  WriteBehind& writer() { return writer_; }

 private:
  Recovered loaded_;
  Now now_;
  WriteBehind writer_;
  Sweeper sweeper_;
};

}  // namespace hotkv
