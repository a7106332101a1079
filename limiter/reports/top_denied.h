#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "limiter/keys/key.h"
#include "limiter/memory_meter.h"

namespace hotkv {

struct DeniedKey {
  std::string key;
  int64_t units = 0;

  bool operator==(const DeniedKey&) const = default;
};

// The most denied keys of the last five minutes, in constant space and constant time per denial.
//
// A key's hash picks a set of eight candidates. A key that is not among them wears down the lightest, and takes its
// place once it outweighs it, so a flood of keys that are denied once cannot push out one that is denied often.
// Counts start when a key becomes a candidate: they can fall short, and never overstate.
class TopDenied {
 public:
  static constexpr size_t kCandidates = 128;

  [[gnu::noinline]] TopDenied(int64_t now_ms, MemoryMeter& memory);
  TopDenied(const TopDenied&) = delete;
  TopDenied& operator=(const TopDenied&) = delete;
  ~TopDenied();

  // `units` is above 0.
  void Record(const Key& key, int64_t units, int64_t now_ms);
  // Most denied first; ties in key order.
  std::vector<DeniedKey> Top(size_t count, int64_t now_ms);
  // Its units, or 0 if it is no candidate.
  int64_t Of(const Key& key, int64_t now_ms);
  // Every denial is too old to count.
  bool IsStale(int64_t now_ms) const { return (now_ms / kMinuteMs) - last_denial_minute_ >= kMinutes; }

 private:
  static constexpr size_t kWays = 8;
  static constexpr int64_t kMinutes = 5;
  static constexpr int64_t kMinuteMs = 60'000;

  struct Candidate {
    std::string key;
    // The current minute first.
    std::array<int64_t, kMinutes> units{};

    int64_t Sum() const;
  };

  static size_t FirstOfSet(const Key& key) { return key.hash % (kCandidates / kWays) * kWays; }
  [[gnu::noinline]] void Age(int64_t now_ms);

  // Apart from the candidates, so that searching a set reads two cache lines. A weight of 0 is a free place.
  std::array<uint64_t, kCandidates> hashes_{};
  std::array<int64_t, kCandidates> weights_{};
  std::array<Candidate, kCandidates> candidates_;
  int64_t minute_;
  int64_t last_denial_minute_ = minute_;
  MemoryMeter& memory_;
  size_t bytes_ = sizeof(TopDenied);
};

}  // namespace hotkv
