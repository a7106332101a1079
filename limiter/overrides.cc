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
  index_.Put(key, KeyState(0, std::bit_cast<uint64_t>(&at->second)));
  memory_.Replace(0, NodeBytes(at->first));
}

void Overrides::Remove(const Key& key) {
  const auto at = map_.find(key.bytes);
  if (at == map_.end()) return;
  index_.Put(key, KeyState());
  Erase(at);
}

size_t Overrides::FreeSome() {
  if (index_.size() > 0) return index_.FreeOneShard();
  size_t count = 0;
  for (; count < Shard::kMaxEntries && !map_.empty(); ++count) Erase(map_.begin());
  return count;
}

void Overrides::Erase(Map::iterator at) {
  memory_.Replace(NodeBytes(at->first), 0);
  map_.erase(at);
}

}  // namespace hotkv
