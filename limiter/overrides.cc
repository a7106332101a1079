#include "limiter/overrides.h"

namespace hotkv {
namespace {

size_t NodeBytes(const std::string& key) {
  constexpr size_t kTreeLinks = 32;
  constexpr size_t kShortString = 15;
  return kTreeLinks + sizeof(Overrides::Map::value_type) + (key.size() > kShortString ? key.size() + 1 : 0);
}

}  // namespace

void Overrides::Set(const Key& key, const Override& value) {
  const auto [at, added] = map_.insert_or_assign(std::string(key.bytes), value);
  if (!added) return;
  index_.Insert(key).value = &at->second;
  memory_.Replace(0, NodeBytes(at->first));
}

void Overrides::Remove(const Key& key) {
  const auto at = map_.find(key.bytes);
  if (at == map_.end()) return;
  index_.Erase(key, *index_.Find(key));
  Erase(at);
}

size_t Overrides::FreeSome() {
  if (index_.size() > 0) return index_.FreeOneShard();
  size_t count = 0;
  for (; count < kMaxShardEntries && !map_.empty(); ++count) Erase(map_.begin());
  return count;
}

void Overrides::Erase(Map::iterator at) {
  memory_.Replace(NodeBytes(at->first), 0);
  map_.erase(at);
}

}  // namespace hotkv
