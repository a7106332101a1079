#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/catalog.h"
#include "limiter/memory_meter.h"

namespace hotkv {

// A key that a command is about to ask for.
struct Lookahead {
  Lookahead(std::string_view of_name, std::string_view of_key, std::string_view of_id = {})
      : name(of_name), key(of_key), id(of_id) {}

  std::string_view name;
  std::string_view key;
  // Empty if it has none, and otherwise up to kMaxIdBytes.
  std::string_view id;
  // Registry::Prefetch's notes from one step to the next.
  Limiter* limiter = nullptr;
  uint64_t hash = 0;
  uint64_t receipt_hash = 0;
  const Entry* guess = nullptr;
};

// Owns the limiters of one store.
class Registry final : public Catalog {
 public:
  using ById = std::map<LimiterId, std::unique_ptr<Limiter>>;

  explicit Registry(uint64_t seed, LimiterId next_id = 1) : seed_(seed), next_id_(next_id) {}

  Limiter* Find(std::string_view name) override {
    Limiter* limiter = FindRecent(name);
    return limiter != nullptr ? limiter : Search(name);
  }
  Limiter* Create(Definition definition, const Operation& operation) override;
  bool HasRoomFor(const Definition& definition) const override {
    return memory_.HasRoomForDefinition(Limiter::BytesOf(definition.name, definition.policy));
  }
  void Drop(Limiter& limiter, const Operation& operation) override;
  void VisitAll(const std::function<void(const Limiter&)>& visit) override;
  Limiter* FindDraft(std::string_view name) override;
  Limiter* CreateDraft(Definition definition, const Operation& operation) override;
  void KeepDraft(Limiter& draft, const Operation& operation) override;
  bool PutDraftInPlace(Limiter& draft, std::string_view name, const Operation& operation) override;

  // Brings what these commands will read into the cache. Each step runs over all of them, so that the misses overlap.
  void Prefetch(std::span<Lookahead> commands);
  // Where commands name many limiters, each has a dozen lines, and those of a whole pipeline would not stay in the
  // nearest cache until it has run.
  size_t best_prefetch_count() const { return met_many_limiters_ ? 16 : std::numeric_limits<size_t>::max(); }

  // Takes in a stored limiter, whatever the cap. Null if its name or id is taken, or the id was never given out.
  Limiter* Load(LimiterId id, Definition definition);
  // Both find drafts too, whose keys are saved like any others. The second gives the lowest id from this one on.
  Limiter* FindById(LimiterId id) const;
  Limiter* FindFrom(LimiterId id) const;

  // A stored draft is not loaded, and its rows count for nothing.
  std::set<LimiterId>& stored_drafts() { return stored_drafts_; }
  // Drops those, and the drafts that have not been kept.
  void DropStaleDrafts(const Operation& operation);

  // Frees a shard's worth of what was dropped. False if there was nothing to free.
  bool FreeDropped();

  // By id. A dropped limiter's stay until its rows are gone.
  using ColdCountsById = std::map<LimiterId, ColdCounts>;
  const ColdCountsById& cold_counts() const { return cold_counts_; }
  // Starts them if there are none.
  ColdCounts& ColdCountsOf(LimiterId id);
  void ForgetColdCounts(LimiterId id);

  const ById& limiters() const { return by_id_; }
  // These two count what is in memory: keys, and keys with side records.
  size_t CountKeys() const;
  size_t CountEntries() const;
  uint64_t seed() const { return seed_; }
  LimiterId next_id() const { return next_id_; }
  MemoryBudget& memory() { return memory_; }
  size_t max_limiters() const { return max_limiters_; }
  void set_max_limiters(size_t count) { max_limiters_ = count; }

 private:
  struct Draft {
    LimiterId id = 0;
    int64_t kept_until_us = 0;
  };
  using NameEntry = HashTable<Limiter*>::Entry;

  // Its name points into by_name_, so that comparing it touches no limiter.
  struct Recent {
    Limiter* limiter = nullptr;
    std::string_view name;
  };

  Limiter* FindRecent(std::string_view name) const {
    for (const Recent& recent : recent_) {
      if (SameBytes(recent.name, name)) return recent.limiter;
    }
    return nullptr;
  }
  [[gnu::noinline]] Limiter* Search(std::string_view name);
  // Gives each command its limiter, or null.
  void FindAhead(std::span<Lookahead> commands);
  // Comes before by_name_ changes, since that moves its entries.
  void ForgetFinds();
  Limiter* Add(std::unique_ptr<Limiter> limiter);

  // First, since every limiter reports to it until destroyed.
  MemoryBudget memory_;
  uint64_t seed_;
  LimiterId next_id_;
  size_t max_limiters_ = std::numeric_limits<size_t>::max();
  ColdCountsById cold_counts_;
  ById by_id_;
  // max_limiters bounds the names, so they stay out of the cap on memory.
  MemoryBudget uncapped_;
  MemoryMeter names_memory_{uncapped_};
  HashTable<Limiter*> by_name_{seed_, names_memory_};
  // The latest first. Most traffic names only a few limiters.
  std::array<Recent, 4> recent_{};
  // What the prefetched commands will search for, the next one last.
  std::vector<const NameEntry*> expected_;
  bool met_many_limiters_ = false;
  std::vector<std::unique_ptr<Limiter>> dropped_;
  ById drafts_;
  std::map<std::string, Draft, std::less<>> drafts_by_name_;
  std::set<LimiterId> stored_drafts_;
};

}  // namespace hotkv
