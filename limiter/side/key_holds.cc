#include "limiter/side/key_holds.h"

#include <utility>

namespace hotkv {

void KeyHolds::Set(const Hold& hold) {
  End(hold.id);
  units_ += static_cast<uint64_t>(hold.units);
  if (size() == 0) {
    only_ = hold;
    return;
  }
  if (const std::optional<Hold> first = std::exchange(only_, std::nullopt)) AddToTrees(*first);
  AddToTrees(hold);
}

void KeyHolds::End(const IdHash& id) {
  if (only_ && only_->id == id) return EndOnlyHold();
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return;
  const auto [until_us, units] = found->second;
  by_lapse_.erase({until_us, id, units});
  by_id_.erase(found);
  units_ -= static_cast<uint64_t>(units);
}

void KeyHolds::DropLapsed(int64_t now_us) {
  if (only_ && only_->until_us <= now_us) return EndOnlyHold();
  size_t count = 0;
  auto first_live = by_lapse_.begin();
  for (; first_live != by_lapse_.end() && first_live->until_us <= now_us; ++first_live, ++count) {
    units_ -= static_cast<uint64_t>(first_live->units);
  }
  if (count == 0) return;
  // Copying a hold in order takes a tenth of the time of finding and erasing one.
  if (count > size() / 8) {
    for (const auto& entry : std::exchange(by_id_, {})) {
      if (entry.second.until_us > now_us) by_id_.insert(by_id_.end(), entry);
    }
  } else {
    for (auto hold = by_lapse_.begin(); hold != first_live; ++hold) by_id_.erase(hold->id);
  }
  by_lapse_.erase(by_lapse_.begin(), first_live);
}

std::optional<int64_t> KeyHolds::UnitsOf(const IdHash& id) const {
  if (only_) return only_->id == id ? std::optional(only_->units) : std::nullopt;
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? std::optional(found->second.units) : std::nullopt;
}

void KeyHolds::AddToTrees(const Hold& hold) {
  by_id_.insert({hold.id, {hold.until_us, hold.units}});
  by_lapse_.insert(by_lapse_.end(), hold);
}

void KeyHolds::EndOnlyHold() {
  only_.reset();
  units_ = 0;
}

}  // namespace hotkv
