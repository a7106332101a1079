#include "limiter/subscriptions/anchors.h"

#include "limiter/side/lapse_reaper.h"

namespace hotkv {

void Anchors::Apply(const Key& key, const SideRecord& record) {
  const auto bits = [](int64_t ms) { return static_cast<uint64_t>(ms); };
  constexpr uint64_t kMask = kLastMarkMs;
  auto* found = table_.Find(key);
  Packed& packed = (found != nullptr ? *found : table_.Insert(key)).value;
  count_ += (record.era != 0 ? 1U : 0U);
  count_ -= (packed.anchor_ms != 0 ? 1U : 0U);
  packed = {bits(record.era) & kMask, bits(record.span.start_ms) & kMask, bits(record.span.end_ms) & kMask,
            static_cast<uint16_t>(record.units)};
}

void Anchors::Erase(const Key& key) {
  auto* entry = table_.Find(key);
  if (entry == nullptr) return;
  if (entry->value.anchor_ms != 0) --count_;
  table_.Erase(key, *entry);
}

void Anchors::Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const {
  table_.VisitShard(
      first, [&visit](const auto& entry) { visit(entry.key.view(), entry.value.Unpack().AsRecord()); }, last);
}

size_t Anchors::Sweep(uint64_t hash, int64_t now_us, const std::function<bool(std::string_view key)>& retains) {
  const auto lapse_of = [&](const auto& entry) -> int64_t {
    const bool has_anchor = entry.value.anchor_ms != 0;
    if (retains && (has_anchor || retains(entry.key.view()))) return kMaxInteger;
    if (has_anchor) --count_;
    return 0;
  };
  return table_.Sweep(hash, now_us, LapseReaper(lapse_of));
}

}  // namespace hotkv
