#include "limiter/reports/top_denied.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "limiter/base/numbers.h"

namespace hotkv {

TopDenied::TopDenied(int64_t now_ms, MemoryMeter& memory) : minute_(now_ms / kMinuteMs), memory_(memory) {
  memory_.ReplaceRanking(0, bytes_);
}

TopDenied::~TopDenied() { memory_.ReplaceRanking(bytes_, 0); }

void TopDenied::Record(const Key& key, int64_t units, int64_t now_ms) {
  if (now_ms >= (minute_ + 1) * kMinuteMs) Age(now_ms);
  last_denial_minute_ = minute_;
  const size_t first = FirstOfSet(key);
  size_t lightest = first;
  for (size_t i = first; i < first + kWays; ++i) {
    if (hashes_[i] == key.hash && weights_[i] > 0) {
      weights_[i] = SaturatingAdd(weights_[i], units);
      candidates_[i].units[0] = SaturatingAdd(candidates_[i].units[0], units);
      return;
    }
    lightest = weights_[i] < weights_[lightest] ? i : lightest;
  }
  if (weights_[lightest] > units) {
    weights_[lightest] -= units;
    return;
  }

  Candidate& candidate = candidates_[lightest];
  const size_t before = candidate.key.capacity();
  if (key.bytes.size() > before && !memory_.HasRoomForRanking(key.bytes.size())) return;
  hashes_[lightest] = key.hash;
  weights_[lightest] = units;
  candidate.key = key.bytes;
  candidate.units = {units};
  bytes_ += candidate.key.capacity() - before;
  memory_.ReplaceRanking(before, candidate.key.capacity());
}

std::vector<DeniedKey> TopDenied::Top(size_t count, int64_t now_ms) {
  Age(now_ms);
  std::vector<DeniedKey> top;
  for (const Candidate& candidate : candidates_) {
    if (const int64_t units = candidate.Sum(); units > 0) top.push_back({.key = candidate.key, .units = units});
  }
  std::ranges::sort(
      top, [](const DeniedKey& a, const DeniedKey& b) { return std::tie(b.units, a.key) < std::tie(a.units, b.key); });
  top.resize(std::min(count, top.size()));
  return top;
}

int64_t TopDenied::Of(const Key& key, int64_t now_ms) {
  Age(now_ms);
  const size_t first = FirstOfSet(key);
  for (size_t i = first; i < first + kWays; ++i) {
    if (hashes_[i] == key.hash && weights_[i] > 0) return candidates_[i].Sum();
  }
  return 0;
}

int64_t TopDenied::Candidate::Sum() const {
  return std::accumulate(units.begin(), units.end(), int64_t{0}, SaturatingAdd);
}

void TopDenied::Age(int64_t now_ms) {
  const int64_t minutes = std::min((now_ms / kMinuteMs) - minute_, kMinutes);
  if (minutes <= 0) return;
  minute_ = now_ms / kMinuteMs;
  for (size_t i = 0; i < kCandidates; ++i) {
    auto& units = candidates_[i].units;
    std::shift_right(units.begin(), units.end(), minutes);
    std::fill_n(units.begin(), minutes, 0);
    weights_[i] = candidates_[i].Sum();
  }
}

}  // namespace hotkv
