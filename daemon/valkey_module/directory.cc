#include "daemon/valkey_module/directory.h"

#include <algorithm>

namespace hotkv::valkey {
namespace {

uintptr_t AddressOf(const Value& value) { return reinterpret_cast<uintptr_t>(&value); }

}  // namespace

void Directory::Add(Value& value, int database) {
  const MutexLock lock(mutex_);
  listings_[AddressOf(value)] = {.value = &value, .database = database};
  unlinked_.erase(AddressOf(value));
  value.set_unlinked(false);
}

void Directory::Remove(const Value& value) {
  const MutexLock lock(mutex_);
  listings_.erase(AddressOf(value));
  staged_.erase(AddressOf(value));
  unlinked_.erase(AddressOf(value));
}

void Directory::MarkUnlinked(Value& value) {
  const MutexLock lock(mutex_);
  value.set_unlinked(true);
  if (const auto found = listings_.find(AddressOf(value)); found != listings_.end()) {
    found->second.database = kNoDatabase;
    unlinked_.insert(found->first);
  }
}

bool Directory::AnyUnlinked() const {
  const MutexLock lock(mutex_);
  return !unlinked_.empty();
}

void Directory::RemoveUnlinked() {
  const MutexLock lock(mutex_);
  for (const uintptr_t address : unlinked_) listings_.erase(address);
  unlinked_.clear();
}

void Directory::RemoveDatabase(int database) {
  const MutexLock lock(mutex_);
  if (database == kEveryDatabase) unlinked_.clear();
  std::erase_if(listings_, [database](const auto& entry) {
    return database == kEveryDatabase || entry.second.database == database;
  });
}

void Directory::SwapDatabases(int first, int second) {
  const MutexLock lock(mutex_);
  for (auto& [address, listing] : listings_) {
    if (listing.database == first || listing.database == second) listing.database = first + second - listing.database;
  }
}

void Directory::Stage(Value& value, int database) {
  const MutexLock lock(mutex_);
  staged_[AddressOf(value)] = {.value = &value, .database = database};
}

void Directory::ReplaceWithStaged() {
  const MutexLock lock(mutex_);
  listings_.swap(staged_);
  staged_.clear();
  unlinked_.clear();
}

void Directory::RemoveStaged() {
  const MutexLock lock(mutex_);
  staged_.clear();
}

size_t Directory::size() const {
  const MutexLock lock(mutex_);
  return listings_.size();
}

void Directory::VisitNamed(int database, const std::function<void(const Limiter&)>& visit) const {
  const MutexLock lock(mutex_);
  for (const auto& [address, listing] : listings_) {
    if (listing.database == database) visit(listing.value->limiter());
  }
}

bool Directory::Visit(uintptr_t first, const std::function<bool(uintptr_t, Value&)>& visit) {
  const MutexLock lock(mutex_);
  return std::all_of(listings_.lower_bound(first), listings_.end(),
                     [&](const auto& entry) { return visit(entry.first, *entry.second.value); });
}

std::optional<std::pair<uintptr_t, Directory::Place>> Directory::FindFrom(uintptr_t first) const {
  const MutexLock lock(mutex_);
  const auto found = std::find_if(listings_.lower_bound(first), listings_.end(),
                                  [](const auto& entry) { return !entry.second.value->unlinked(); });
  if (found == listings_.end()) return std::nullopt;
  return {{found->first, {.database = found->second.database, .name = found->second.value->limiter().name()}}};
}

void Directory::MarkTimeAsOwed(const Value& value) {
  const MutexLock lock(mutex_);
  owed_.push_back(AddressOf(value));
}

void Directory::MarkAllTimesAsOwed() {
  const MutexLock lock(mutex_);
  owed_.clear();
  for (const auto& [address, listing] : listings_) owed_.push_back(address);
}

std::vector<Directory::Place> Directory::TakeOwedTimes(size_t most) {
  const MutexLock lock(mutex_);
  std::vector<Place> places;
  for (; !owed_.empty() && places.size() < most; owed_.pop_back()) {
    if (const auto found = listings_.find(owed_.back()); found != listings_.end() && !found->second.value->unlinked()) {
      places.push_back({.database = found->second.database, .name = found->second.value->limiter().name()});
    }
  }
  return places;
}

Directory& TheDirectory() {
  // Never destroyed: the engine's threads may still be freeing values while it exits.
  static auto* const directory = new Directory();
  return *directory;
}

}  // namespace hotkv::valkey
