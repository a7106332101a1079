#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/algorithms/drain.h"
#include "limiter/keys/key_table.h"
#include "limiter/side/side_record.h"

namespace hotkv {

// A limiter's plans, and which key is on which. In a bucket, the keys of a plan share one odometer.
class Plans {
 public:
  struct Terms;
  using Named = std::pair<const std::string, Terms>;
  // How a key has come to be on a plan. Keys point to these, so that it takes them no room.
  struct Tenure {
    Named* plan = nullptr;
    bool is_requested = false;

    SideRecord AsRecord() const;
  };
  struct Terms {
    // False while a store is replayed, for a plan that had keys and is gone. Only the count is set then.
    bool in_policy = false;
    int64_t limit = 0;
    Drain drain{};
    size_t key_count = 0;
    std::array<Tenure, 2> tenures{};
  };

  Plans(uint64_t seed, MemoryMeter& memory) : assignments_(seed, memory) {}

  // Takes the policy's plans in place of its own. `drain_of` is given each one's place in the policy, and its drain so
  // far or null.
  void Define(const Policy& policy, const std::function<Drain(size_t place, const Drain* so_far)>& drain_of);
  std::vector<Anchor> AnchorsOf(const Policy& policy) const;

  // Null if the key is on no plan.
  const Named* Find(const Key& key) {
    const auto* entry = assignments_.Find(key);
    return entry != nullptr && entry->value->plan->second.in_policy ? entry->value->plan : nullptr;
  }
  // Its plan is empty if the key is on none.
  SideRecord RecordOf(const Key& key);
  bool IsRequested(const Key& key) {
    return requested_count_ > 0 && RecordOf(key).kind == SideRecord::Kind::kRequestedPlan;
  }
  // An empty name takes the key off its plan.
  void Assign(const Key& key, std::string_view name, bool is_requested = false);
  size_t CountKeysOn(std::string_view name) const;
  void Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const;

  // A requested plan has to end by a change that is logged, and a sweep logs nothing. So it only notes those keys in
  // the shard of this hash that are not among `in_use`, for LimitEditor::Tidy. Returns how many it has looked at.
  size_t NoteIdleKeys(uint64_t hash, int64_t now_us, KeyTable& in_use);
  std::vector<std::string>& idle_keys() { return idle_keys_; }
  size_t requested_count() const { return requested_count_; }

  // As with HashTable::FreeOneShard, there is no way back.
  void FreeSome() { assignments_.FreeOneShard(); }

  const HashTable<const Tenure*>& assignments() const { return assignments_; }
  HashTable<const Tenure*>& assignments() { return assignments_; }

 private:
  using ByName = std::map<std::string, Terms, std::less<>>;

  Named& FindOrAdd(std::string_view name);
  // Returns the next one.
  ByName::iterator EraseIfUnused(ByName::iterator at);

  HashTable<const Tenure*> assignments_;
  ByName by_name_;
  size_t requested_count_ = 0;
  std::vector<std::string> idle_keys_;
};

}  // namespace hotkv
