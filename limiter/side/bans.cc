#include "limiter/side/bans.h"

#include "limiter/side/lapse_reaper.h"

namespace hotkv {

void Bans::Apply(const Key& key, const SideRecord& record) {
  auto* entry = table_.Find(key);
  if (record.kind == SideRecord::Kind::kBan) {
    (entry != nullptr ? *entry : table_.Insert(key)).value = {record.units, record.turn_us, record.until_us,
                                                              record.era};
    table_.ExpectEarlierDeath(key.hash);
  } else if (entry != nullptr) {
    table_.Erase(key, *entry);
  }
}

void Bans::Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const {
  const auto visit_ban = [&visit](const auto& entry) {
    const auto& [count, free_us, forgiven_us, epoch] = entry.value;
    visit(entry.key.view(),
          {.kind = SideRecord::Kind::kBan, .units = count, .until_us = forgiven_us, .turn_us = free_us, .era = epoch});
  };
  table_.VisitShard(first, visit_ban, last);
}

size_t Bans::Sweep(uint64_t hash, int64_t now_us, int64_t epoch) {
  const auto lapse_of = [now_us, epoch](const auto& entry) {
    return entry.value.epoch == epoch && now_us < entry.value.forgiven_us ? entry.value.forgiven_us : 0;
  };
  return table_.Sweep(hash, now_us, LapseReaper(lapse_of));
}

}  // namespace hotkv
