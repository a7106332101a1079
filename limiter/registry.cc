#include "limiter/registry.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "limiter/sweeper.h"

namespace hotkv {
namespace {

void PrefetchSideRecords(std::span<Lookahead> commands) {
  for (int stage = 0; stage < SideTable::kPrefetchStages; ++stage) {
    for (Lookahead& command : commands) {
      const SideTable* sides = command.limiter->sides();
      if (sides == nullptr || command.id.empty()) continue;
      if (sides->hold_count() > 0) sides->PrefetchHolds(command.hash, stage);
      if (stage == 0) command.receipt_hash = command.limiter->ReceiptHash(command.key, command.id);
      sides->PrefetchReceipt(command.receipt_hash, stage);
    }
  }
}

void PrefetchBooks(std::span<const Lookahead> commands) {
  for (int stage = 0; stage < SideTable::kPrefetchStages; ++stage) {
    for (const Lookahead& command : commands) {
      if (const SideTable* sides = command.limiter->sides()) sides->PrefetchBooks(command.hash, stage);
    }
  }
}

}  // namespace

Limiter* Registry::Create(Definition definition, const Operation& operation) {
  if (by_id_.size() >= max_limiters_) return nullptr;
  if (definition.owner == Owner::kApp && by_id_.size() >= max_limiters_ / 2) {
    const auto of_app = [](const auto& entry) { return entry.second->owner() == Owner::kApp; };
    if (std::cmp_greater_equal(std::ranges::count_if(by_id_, of_app), max_limiters_ / 2)) return nullptr;
  }
  return Add(Limiter::Create(next_id_++, std::move(definition), seed_, memory_, operation));
}

void Registry::Drop(Limiter& limiter, const Operation& operation) {
  operation.changes.Add({.kind = DefinitionChange::Kind::kDrop, .id = limiter.id()});
  limiter.set_cold_counts(nullptr);
  const bool is_draft = drafts_.contains(limiter.id());
  if (is_draft) {
    drafts_by_name_.erase(limiter.name());
  } else {
    ForgetFinds();
    const Key name = by_name_.Hash(limiter.name());
    by_name_.Erase(name, *by_name_.Find(name));
  }
  dropped_.push_back(std::move((is_draft ? drafts_ : by_id_).extract(limiter.id()).mapped()));
  // Most limiters are small, and a flood of CREATE and DROP must not pile them up.
  FreeDropped();
}

void Registry::VisitAll(const std::function<void(const Limiter&)>& visit) {
  for (const auto& [id, limiter] : by_id_) visit(*limiter);
}

Limiter* Registry::FindDraft(std::string_view name) {
  const auto found = drafts_by_name_.find(name);
  return found != drafts_by_name_.end() ? FindById(found->second.id) : nullptr;
}

Limiter* Registry::CreateDraft(Definition definition, const Operation& operation) {
  if (Find(definition.name) == nullptr && by_id_.size() + drafts_.size() >= max_limiters_) return nullptr;
  const LimiterId id = drafts_by_name_[definition.name].id = next_id_++;
  return (drafts_[id] = Limiter::Create(id, std::move(definition), seed_, memory_, operation)).get();
}

void Registry::KeepDraft(Limiter& draft, const Operation& operation) {
  drafts_by_name_.at(draft.name()).kept_until_us = operation.now.steady_us + (kDraftPatienceMs * 1000);
}

bool Registry::PutDraftInPlace(Limiter& draft, std::string_view name, const Operation& operation) {
  Limiter* old = Find(name);
  if (old == nullptr && by_id_.size() >= max_limiters_) return false;
  if (old != nullptr) Drop(*old, operation);
  drafts_by_name_.erase(draft.name());
  Add(std::move(drafts_.extract(draft.id()).mapped()));
  return true;
}

void Registry::DropStaleDrafts(const Operation& operation) {
  for (const LimiterId id : std::exchange(stored_drafts_, {}))
    operation.changes.Add({.kind = DefinitionChange::Kind::kDrop, .id = id});
  for (auto next = drafts_by_name_.begin(); next != drafts_by_name_.end();) {
    const Draft draft = (next++)->second;
    if (operation.now.steady_us >= draft.kept_until_us) Drop(*FindById(draft.id), operation);
  }
}

void Registry::Prefetch(std::span<Lookahead> commands) {
  if (commands.empty()) return;
  // The few limiters that a whole pipeline shares are in the cache already. Of many, most are not.
  const bool many = !std::ranges::all_of(
      commands, [this](Lookahead& command) { return (command.limiter = FindRecent(command.name)) != nullptr; });
  met_many_limiters_ = many;
  if (many) FindAhead(commands);
  bool any_unknown = false;
  bool any_id = false;
  for (Lookahead& command : commands) {
    command.hash = HashKey(command.key, seed_).hash;
    any_unknown |= command.limiter == nullptr;
    any_id |= !command.id.empty();
  }
  if (any_unknown) commands = {commands.begin(), std::ranges::remove(commands, nullptr, &Lookahead::limiter).begin()};
  for (int stage = 0; many && stage < Limiter::kOwnPrefetchStages; ++stage) {
    for (const Lookahead& command : commands) command.limiter->PrefetchOwn(command.hash, stage);
  }
  int stages = many ? KeyTable::kPrefetchStages : 0;
  for (const Recent& recent : recent_) {
    if (recent.limiter != nullptr) stages = std::max(stages, recent.limiter->prefetch_stages());
  }
  for (int stage = 0; stage < stages; ++stage) {
    for (Lookahead& command : commands) command.limiter->Prefetch(command.hash, stage, command.guess);
  }
  if (any_id) PrefetchSideRecords(commands);
  // Of many limiters, the first stands for all: a look at each would be a cost to plain checks.
  const SideTable* sides = commands.empty() ? nullptr : commands[0].limiter->sides();
  if (sides != nullptr && sides->books().size() > 0) PrefetchBooks(commands);
}

void Registry::FindAhead(std::span<Lookahead> commands) {
  for (Lookahead& command : commands) {
    command.hash = by_name_.Hash(command.name).hash;
    by_name_.PrefetchIndex(command.hash);
  }
  for (const Lookahead& command : commands) by_name_.PrefetchEntry(command.hash);
  ForgetFinds();
  for (Lookahead& command : commands) {
    const NameEntry* entry = by_name_.Find({command.name, command.hash});
    command.limiter = entry != nullptr ? entry->value : nullptr;
    // As Find will do, which does not search again for a recent one.
    const auto recent = std::span(expected_).last(std::min(expected_.size(), recent_.size()));
    if (entry != nullptr && std::ranges::count(recent, entry) == 0) expected_.push_back(entry);
  }
  std::ranges::reverse(expected_);
}

void Registry::ForgetFinds() {
  recent_ = {};
  expected_.clear();
}

Limiter* Registry::Load(LimiterId id, Definition definition) {
  if (id == 0 || id >= next_id_ || by_id_.contains(id) || Find(definition.name) != nullptr) return nullptr;
  return Add(std::make_unique<Limiter>(id, std::move(definition), seed_, memory_));
}

Limiter* Registry::FindById(LimiterId id) const {
  if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second.get();
  const auto draft = drafts_.find(id);
  return draft != drafts_.end() ? draft->second.get() : nullptr;
}

Limiter* Registry::FindFrom(LimiterId id) const {
  Limiter* first = nullptr;
  for (const ById* limiters : {&by_id_, &drafts_}) {
    const auto found = limiters->lower_bound(id);
    if (found != limiters->end() && (first == nullptr || found->first < first->id())) first = found->second.get();
  }
  return first;
}

bool Registry::FreeDropped() {
  if (dropped_.empty()) return false;
  if (!Sweeper::FreeSome(*dropped_.back())) dropped_.pop_back();
  return true;
}

ColdCounts& Registry::ColdCountsOf(LimiterId id) {
  const auto [at, added] = cold_counts_.try_emplace(id);
  if (Limiter* limiter = added ? FindById(id) : nullptr) limiter->set_cold_counts(&at->second);
  return at->second;
}

void Registry::ForgetColdCounts(LimiterId id) {
  if (Limiter* limiter = FindById(id)) limiter->set_cold_counts(nullptr);
  cold_counts_.erase(id);
}

size_t Registry::CountKeys() const {
  size_t count = 0;
  for (const auto& [id, limiter] : by_id_) count += limiter->keys().size();
  return count;
}

size_t Registry::CountEntries() const {
  size_t count = 0;
  for (const auto& [id, limiter] : by_id_) count += limiter->entry_count();
  return count;
}

Limiter* Registry::Search(std::string_view name) {
  const bool is_expected = !expected_.empty() && SameBytes(expected_.back()->key.view(), name);
  const NameEntry* entry = is_expected ? expected_.back() : by_name_.Find(by_name_.Hash(name));
  if (is_expected) expected_.pop_back();
  if (entry == nullptr) return nullptr;
  std::shift_right(recent_.begin(), recent_.end(), 1);
  recent_.front() = {entry->value, entry->key.view()};
  return entry->value;
}

Limiter* Registry::Add(std::unique_ptr<Limiter> limiter) {
  Limiter* added = limiter.get();
  HOTKV_ASSERT(Search(added->name()) == nullptr);
  ForgetFinds();
  by_name_.Insert(by_name_.Hash(added->name())).value = added;
  by_id_.emplace(added->id(), std::move(limiter));
  return added;
}

}  // namespace hotkv
