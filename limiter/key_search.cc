#include "limiter/key_search.h"

#include <fnmatch.h>

#include <algorithm>
#include <tuple>

#include "limiter/account.h"

namespace hotkv {
namespace {

// fnmatch takes C strings, so a zero byte is matched as the byte 1 is.
std::string WithoutZeroBytes(std::string_view bytes) {
  std::string text(bytes);
  std::ranges::replace(text, '\0', '\1');
  return text;
}

}  // namespace

KeySearch::KeySearch(Limiter& limiter, const KeyFilter& filter, const Operation& operation)
    : limiter_(limiter),
      filter_(filter),
      pattern_(WithoutZeroBytes(filter.pattern.value_or(""))),
      operation_(operation) {}

KeyPage KeySearch::NextPage(uint64_t cursor, size_t count) {
  constexpr size_t kBytesPerWork = 128;
  KeyPage page;
  std::vector<Key> keys;
  do {
    const uint64_t last_hash = Gather(cursor, keys);
    for (const Key& key : keys) {
      // Keys with one hash go on one page.
      if (key.hash > cursor && (page.keys.size() >= count || page.work >= kMostWork)) {
        page.cursor = key.hash;
        return page;
      }
      if (std::optional<FoundKey> found = Examine(key)) page.keys.push_back(*std::move(found));
      // At worst a pattern is tried at each byte of a key.
      page.work += 1 + (key.bytes.size() * (1 + pattern_.size()) / kBytesPerWork);
      cursor = key.hash;
    }
    ++page.work;
    cursor = last_hash + 1;
  } while (cursor != 0 && page.keys.size() < count && page.work < kMostWork);
  page.cursor = cursor;
  return page;
}

uint64_t KeySearch::Gather(uint64_t first_hash, std::vector<Key>& keys) {
  keys.clear();
  const auto gather = [&](const auto&... tables) {
    const uint64_t last_hash = std::min({tables.ShardEnd(first_hash)...});
    const auto add = [&](const auto& entry) { keys.push_back(limiter_.Hash(entry.key.view())); };
    (tables.VisitShard(first_hash, add, last_hash), ...);
    const auto order = [](const Key& key) { return std::tie(key.hash, key.bytes); };
    std::ranges::sort(keys, {}, order);
    keys.erase(std::ranges::unique(keys, {}, order).begin(), keys.end());
    return last_hash;
  };
  SideTable* sides = limiter_.sides_.get();
  if (filter_.banned) return sides != nullptr ? gather(sides->bans().table()) : kLastHash;
  if (!filter_.plan.empty()) return gather(limiter_.limits_.plans().assignments());
  if (filter_.periods_ago > 0 && sides != nullptr) return gather(limiter_.keys_, sides->closed_periods().table());
  return gather(limiter_.keys_);
}

std::optional<FoundKey> KeySearch::Examine(const Key& key) {
  if (!filter_.plan.empty() && limiter_.PlanOf(key) != filter_.plan) return std::nullopt;
  Account account(limiter_, key, operation_);
  if (filter_.banned && account.BannedMs() == 0) return std::nullopt;
  const int64_t used = filter_.periods_ago > 0 ? account.UsedInClosedPeriod(filter_.periods_ago) : account.Used();
  if (used == 0 && !filter_.banned && filter_.plan.empty()) return std::nullopt;
  const auto product = [](int64_t a, int64_t b) {
    return Uint128{static_cast<uint64_t>(a)} * static_cast<uint64_t>(b);
  };
  if (product(used, 100) < product(account.limit(), filter_.least_percent)) return std::nullopt;
  if (filter_.pattern && fnmatch(pattern_.c_str(), WithoutZeroBytes(key.bytes).c_str(), 0) != 0) return std::nullopt;
  return FoundKey{std::string(key.bytes), used, account.limit()};
}

}  // namespace hotkv
