#include "storage/cold/cold_rows.h"

#include <algorithm>
#include <ranges>

#include "storage/layout.h"

namespace hotkv {
namespace {

void ChangeRange(ColdRange& range, LimiterId id, const Key& key, const std::string& bytes) {
  if (id != range.id || key.hash < range.first_hash || key.hash > range.last_hash) return;
  ColdRange::HashAndKey place = {key.hash, std::string(key.bytes)};
  if (bytes.empty()) {
    range.rows.erase(place);
  } else {
    range.rows.insert_or_assign(std::move(place), bytes);
  }
}

}  // namespace

void ColdRows::AddTo(Batch& batch, const RowChanges& changes) {
  for (const auto& [row_key, bytes] : changes) {
    bytes.empty() ? batch.Delete(Family::kCold, row_key) : batch.Put(Family::kCold, row_key, bytes);
  }
}

void ColdRows::CountContents(ColdCounts& counts, const Limiter& limiter, std::string_view bytes, int64_t change) {
  counts.Count(ColdRow::Decode(bytes).value(), limiter.facts().has_periods, change);
}

int64_t ColdRows::CountSize(ColdCounts& counts, const Key& key, std::string_view bytes, int64_t change) {
  const auto size = static_cast<int64_t>(kColdKeyOverhead + key.bytes.size() + bytes.size());
  counts.rows += change;
  counts.bytes += change * size;
  return size;
}

ColdRows::ColdRows(Registry& registry) : registry_(registry) {
  for (const auto& [id, counts] : registry.cold_counts()) {
    count_ += counts.rows;
    bytes_ += counts.bytes;
  }
}

void ColdRows::Add(const Limiter& limiter, const Key& key, const ColdRow& row, int64_t first_death_us) {
  std::string bytes = row.Encode();
  if (bytes.empty()) return;
  ColdCounts& counts = registry_.ColdCountsOf(limiter.id());
  counts.Count(row, limiter.facts().has_periods, 1);
  counts.ExpectDeathAt(first_death_us);
  Count(limiter.id(), key, bytes, 1);
  Set(limiter.id(), key, std::move(bytes));
  if (announcer_) announcer_(limiter.id(), key.hash);
}

void ColdRows::Remove(LimiterId id, const Key& key, std::string_view bytes) {
  if (const Limiter* limiter = registry_.FindById(id)) CountContents(registry_.ColdCountsOf(id), *limiter, bytes, -1);
  Count(id, key, bytes, -1);
  Set(id, key, {});
}

void ColdRows::TouchCounts(LimiterId id) {
  if (registry_.cold_counts().contains(id)) touched_.insert(id);
}

void ColdRows::Count(LimiterId id, const Key& key, std::string_view bytes, int64_t change) {
  bytes_ += change * CountSize(registry_.ColdCountsOf(id), key, bytes, change);
  count_ += change;
  touched_.insert(id);
  if (follower_) follower_(id, key, bytes, change);
}

void ColdRows::Set(LimiterId id, const Key& key, std::string bytes) {
  std::erase_if(watched_, [&](const std::weak_ptr<ColdRange>& watched) {
    const std::shared_ptr<ColdRange> range = watched.lock();
    if (range) ChangeRange(*range, id, key, bytes);
    return !range;
  });
  open_.Set(ColdRowKey(id, key), std::move(bytes));
}

const std::string* ColdRows::FindUnsaved(const std::string& row_key) const {
  const std::string* found = open_.Find(row_key);
  for (auto at = sealed_.rbegin(); found == nullptr && at != sealed_.rend(); ++at) found = at->changes.Find(row_key);
  return found;
}

void ColdRows::Watch(const std::shared_ptr<ColdRange>& range) {
  const auto apply = [&range](const RowChanges& changes) {
    for (const auto& [row_key, bytes] : changes) {
      const auto [id, key] = ParseColdRowKey(row_key).value();
      ChangeRange(*range, id, key, bytes);
    }
  };
  for (const Sealed& sealed : sealed_) apply(sealed.changes);
  apply(open_);
  std::erase_if(watched_, [](const std::weak_ptr<ColdRange>& watched) { return watched.expired(); });
  watched_.push_back(range);
}

void ColdRows::AnnounceUnsaved() const {
  const auto announce = [this](const RowChanges& changes) {
    for (const auto& [row_key, bytes] : changes) {
      const auto [id, key] = ParseColdRowKey(row_key).value();
      if (announcer_ && !bytes.empty()) announcer_(id, key.hash);
    }
  };
  for (const Sealed& sealed : sealed_) announce(sealed.changes);
  announce(open_);
}

void ColdRows::Seal(Ticket ticket, Batch& batch) {
  for (const LimiterId id : std::exchange(touched_, {})) {
    if (const ColdCounts& counts = registry_.ColdCountsOf(id); counts.rows > 0) {
      batch.Put(Family::kCounters, ColdCountsKey(id), counts.Encode());
    } else {
      batch.Delete(Family::kCounters, ColdCountsKey(id));
      registry_.ForgetColdCounts(id);
    }
  }
  if (open_.empty()) return;
  AddTo(batch, open_);
  sealed_.push_back({ticket, std::exchange(open_, {})});
}

void ColdRows::ForgetUpTo(Ticket saved) {
  while (!sealed_.empty() && sealed_.front().ticket <= saved) sealed_.pop_front();
}

void ColdRows::StartOver(Copy copy) {
  open_.AddOlder(copy.unwritten);
  for (const Sealed& sealed : std::views::reverse(sealed_)) open_.AddOlder(sealed.changes);
  sealed_.clear();
  AnnounceUnsaved();
  touched_.clear();
  count_ = bytes_ = 0;
  while (!registry_.cold_counts().empty()) {
    const auto& [id, old] = *registry_.cold_counts().begin();
    copy.counts[id].ExpectDeathAt(old.sweep_at_us);
    registry_.ForgetColdCounts(LimiterId{id});
  }
  for (auto& [id, counts] : copy.counts) {
    if (counts.rows <= 0) continue;
    count_ += counts.rows;
    bytes_ += counts.bytes;
    registry_.ColdCountsOf(id) = std::move(counts);
    touched_.insert(id);
  }
}

}  // namespace hotkv
