#include "limiter/limits/overrides.h"

#include <iterator>

namespace hotkv {
namespace {

size_t NodeBytes(const Overrides::Map::value_type& node) {
  constexpr size_t kTreeLinks = 32;
  constexpr size_t kShortString = 15;
  constexpr size_t kPlaceByEnd = 24;
  const auto& [key, record] = node;
  return kTreeLinks + sizeof node + (key.size() > kShortString ? key.size() + 1 : 0) +
         (record.until_us != 0 ? kPlaceByEnd : 0);
}

}  // namespace

void Overrides::Set(const Key& key, const OverrideRecord& record) {
  const auto [at, added] = map_.try_emplace(std::string(key.bytes));
  if (added) {
    index_.Insert(key).value = &at->second;
  } else {
    Unlist(at);
  }
  at->second = record;
  if (record.until_us != 0) by_end_.emplace(record.until_us, &at->first);
  memory_.Replace(0, NodeBytes(*at));
}

void Overrides::Remove(const Key& key) {
  const auto at = map_.find(key.bytes);
  if (at == map_.end()) return;
  index_.Erase(key, *index_.Find(key));
  Erase(at);
}

const std::string* Overrides::FindEnded(int64_t now_us) const {
  return !by_end_.empty() && by_end_.begin()->first <= now_us ? by_end_.begin()->second : nullptr;
}

size_t Overrides::CountLive(int64_t now_us) const {
  return map_.size() - static_cast<size_t>(std::distance(by_end_.begin(), by_end_.lower_bound({now_us + 1, nullptr})));
}

void Overrides::FreeSome() {
  if (index_.size() > 0) {
    index_.FreeOneShard();
    return;
  }
  for (size_t count = 0; count < kMaxShardEntries && !map_.empty(); ++count) Erase(map_.begin());
}

void Overrides::Erase(Map::iterator at) {
  Unlist(at);
  map_.erase(at);
}

void Overrides::Unlist(Map::iterator at) {
  by_end_.erase({at->second.until_us, &at->first});
  memory_.Replace(NodeBytes(*at), 0);
}

}  // namespace hotkv
