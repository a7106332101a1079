#include "storage/cold/cold_copier.h"

#include <utility>

#include "storage/layout.h"

namespace hotkv {

ColdCopier::ColdCopier(Registry& registry, ColdRows& rows, Fetcher& fetcher, OnDamage on_damage)
    : registry_(registry), rows_(rows), fetcher_(fetcher), on_damage_(on_damage) {
  rows_.set_follower([this](LimiterId id, const Key& key, std::string_view bytes, int64_t change) {
    if (std::pair(id, key.hash) < std::pair(id_, hash_)) Copy(id, key, bytes, change);
  });
}

bool ColdCopier::Step() {
  constexpr size_t kMostUnwrittenBytes = size_t{4} << 20;
  if (view_) {
    if (view_->outcome == Fetcher::Outcome::kPending) return false;
    failure_ = view_->failure;
    if (!failure_.ok()) return false;
    const std::shared_ptr<const Fetcher::View> view = std::exchange(view_, nullptr);
    for (const auto& [place, bytes] : view->range.rows) Copy(id_, {place.second, place.first}, bytes, 1);
    hash_ = view->range.last_hash + 1;
    if (hash_ == 0) ++id_;
  }
  if (hash_ == 0) {
    const auto next = registry_.cold_counts().lower_bound(id_);
    id_ = next != registry_.cold_counts().end() ? next->first : kPastAll;
  }
  if (has_passed_all() || unwritten_bytes_ >= kMostUnwrittenBytes) return false;
  view_ = fetcher_.Look(id_, hash_, /*skips_damage=*/on_damage_ == OnDamage::kLeaveOut);
  return true;
}

Batch ColdCopier::TakeBatch() {
  Batch batch;
  ColdRows::AddTo(batch, std::exchange(copy_.unwritten, {}));
  unwritten_bytes_ = 0;
  return batch;
}

void ColdCopier::Copy(LimiterId id, const Key& key, std::string_view bytes, int64_t change) {
  ColdCounts& counts = copy_.counts[id];
  if (const Limiter* limiter = registry_.FindById(id)) ColdRows::CountContents(counts, *limiter, bytes, change);
  unwritten_bytes_ += static_cast<size_t>(ColdRows::CountSize(counts, key, bytes, change));
  copy_.unwritten.Set(ColdRowKey(id, key), std::string(change > 0 ? bytes : std::string_view()));
}

}  // namespace hotkv
