#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <deque>
#include <functional>
#include "limiter/sweeper.h"
#include "storage/cold/cold_keys.h"
#include "storage/recovery.h"
#include "storage/write_behind.h"
#include "tests/model/command.h"
#include "tests/model/model.h"

namespace hotkv {

inline void ThrowIfFailed(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// A command has not run, because a cold key could not be read.
struct Unreadable {};

// Gives an empty store its manifest, at kTestStart.
void Initialize(Store& store, uint64_t hash_seed = 0x5EED);

// What a daemon holds in memory from one start to the next stop, on a fake clock. Destroying it is a crash.
class Node {
 public:
  // Throws if the store cannot be loaded.
  Node(Store& store, int64_t wall_us, const WriteBehindOptions& options = {});

  // It fetches the command's cold keys first, and throws Unreadable if it cannot.
  Answer Run(const ModelCommand& command);
  void Define(const std::string& name, const Policy& policy);
  Answer Run(ModelCommand::Verb verb, const std::string& name, const std::string& key = {}, int64_t units = 1);
  // A key's units in use.
  int64_t Used(const std::string& name, const std::string& key);

  bool StepSweep() { return sweeper_.Step(registry(), operation()); }
  // With `evicts`, memory has room for no key during this step. Reads start, but do not run.
  void StepCold(bool evicts);
  // Runs the oldest read that has started, if there is one. The next step takes it in.
  void RunRead();
  // For a disk whose store is closed and opened again.
  void ReadFrom(std::function<absl::StatusOr<Store*>()> store) { readable_ = std::move(store); }
  // The first way in which the store that it has just loaded differs, cold keys included; empty if none does.
  std::string Difference(const Model& model, Store& store);
  // Sweeps, folds and writes until every change so far is saved and no fold runs. No batch may be out.
  void Save(Store& store);

  Now now() const { return now_; }
  void set_now(Now now) { now_ = now; }
  Operation operation() { return {now_, writer_.changes()}; }
  Registry& registry() { return *loaded_.registry; }
  const Manifest& loaded_manifest() const { return loaded_.manifest; }
  WriteBehind& writer() { return writer_; }
  ColdKeys& cold_keys() { return cold_keys_; }

 private:
  void Await(const Fetcher::Outcome& outcome);
  void Fetch(Limiter& limiter, const Key& key, std::vector<std::shared_ptr<const Fetcher::Pin>>& pins);
  ColdRange ReadRange(const Limiter& limiter, uint64_t first_hash);

  Recovered loaded_;
  Now now_;
  WriteBehind writer_;
  Sweeper sweeper_;
  ColdKeys cold_keys_{registry(), writer_};
  std::deque<std::shared_ptr<ColdRead>> reads_;
  std::function<absl::StatusOr<Store*>()> readable_;
};

}  // namespace hotkv
