#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/valkey_module/value.h"
#include "limiter/base/mutex.h"

namespace hotkv::valkey {

// The limiters among the engine's keys, so that LIST, the cap and the sweep need not scan all the others. Commands find
// limiters in the key space, never here. Remove may come from any thread, and the rest from the main one.
class Directory {
 public:
  static constexpr int kEveryDatabase = -1;

  struct Place {
    int database = 0;
    std::string name;
  };

  // Adds the value, or moves it. Its limiter has the key's name.
  void Add(Value& value, int database);
  void Remove(const Value& value);
  // For a value that has left its key, to be freed or to go under another. It is counted and swept, but not named.
  void MarkUnlinked(Value& value);
  bool AnyUnlinked() const;
  void RemoveUnlinked();
  void RemoveDatabase(int database);
  void SwapDatabases(int first, int second);

  // With repl-diskless-load swapdb, a replica loads new data while it serves the old. A staged value is not counted,
  // named or swept. When the load ends, the staged values either replace all the others or are forgotten.
  void Stage(Value& value, int database);
  void ReplaceWithStaged();
  void RemoveStaged();

  size_t size() const;
  // `visit` must not call the engine.
  void VisitNamed(int database, const std::function<void(const Limiter&)>& visit) const;

  // Calls `visit` with each value and its address, from `first` on, until it says false. True if it came to the end.
  // No value is freed meanwhile, so `visit` must not call the engine.
  bool Visit(uintptr_t first, const std::function<bool(uintptr_t, Value&)>& visit);
  // The first named value from this address on, with its address.
  std::optional<std::pair<uintptr_t, Place>> FindFrom(uintptr_t first) const;

  // A replica cannot tell how old a limiter that it loaded is, so the primary sends it the time afterwards.
  void MarkTimeAsOwed(const Value& value);
  void MarkAllTimesAsOwed();
  std::vector<Place> TakeOwedTimes(size_t most);

 private:
  static constexpr int kNoDatabase = -2;

  struct Listing {
    Value* value = nullptr;
    int database = 0;
  };

  mutable Mutex mutex_;
  // By address.
  std::map<uintptr_t, Listing> listings_ ABSL_GUARDED_BY(mutex_);
  std::map<uintptr_t, Listing> staged_ ABSL_GUARDED_BY(mutex_);
  // Those that are listed with kNoDatabase.
  std::set<uintptr_t> unlinked_ ABSL_GUARDED_BY(mutex_);
  // Some may be gone.
  std::vector<uintptr_t> owed_ ABSL_GUARDED_BY(mutex_);
};

Directory& TheDirectory();

}  // namespace hotkv::valkey
