#pragma once

#include <optional>

#include "limiter/keys/hash_table.h"
#include "limiter/periods/marks.h"
#include "limiter/side/side_record.h"

namespace hotkv {

// What an ANCHOR does with the running period. The values are stored.
enum class Changeover : uint8_t { kCarry = 0, kFresh = 1 };

// What the latest ANCHOR of a key has set.
struct Schedule {
  static Schedule Of(const SideRecord& record) {
    return {record.era != 0 ? std::optional(record.era) : std::nullopt, record.span, record.units / 2,
            static_cast<Changeover>(record.units % 2)};
  }
  SideRecord AsRecord() const {
    return {.kind = SideRecord::Kind::kAnchor,
            .units = (2 * clock) + static_cast<int64_t>(changeover),
            .era = anchor_ms.value_or(0),
            .span = {std::clamp<int64_t>(first.start_ms, 0, kLastMarkMs),
                     std::clamp<int64_t>(first.end_ms, 0, kLastMarkMs)}};
  }

  // Empty after DEFAULT. The key is then back on the limiter's numbers once its first period is over.
  std::optional<int64_t> anchor_ms{};
  // The period that ran after it, which ends at a turn and may start anywhere.
  Span first{};
  // OwnHistory::clock at the time.
  int64_t clock = 0;
  Changeover changeover = Changeover::kCarry;
};

// The schedules of a limiter's keys. A check reads one only when its key starts a period.
class Anchors {
 public:
  // Its times are within kLastMarkMs.
  struct [[gnu::packed]] Packed {
    Schedule Unpack() const {
      return Schedule::Of({.units = static_cast<int64_t>(clock_and_changeover),
                           .era = static_cast<int64_t>(anchor_ms),
                           .span = {static_cast<int64_t>(start_ms), static_cast<int64_t>(end_ms)}});
    }

    uint64_t anchor_ms : kMarkTimeBits;
    uint64_t start_ms : kMarkTimeBits;
    uint64_t end_ms : kMarkTimeBits;
    uint16_t clock_and_changeover;
  };

  Anchors(uint64_t seed, MemoryMeter& memory) : table_(seed, memory) {}

  std::optional<Schedule> Find(const Key& key) {
    const auto* entry = table_.Find(key);
    return entry != nullptr ? std::optional(entry->value.Unpack()) : std::nullopt;
  }
  // A kAnchor.
  void Apply(const Key& key, const SideRecord& record);
  void Erase(const Key& key);
  void Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const;
  // Frees those of the shard that `retains` is false for. It is not asked about a key with an anchor, and without it
  // all go. Returns how many it looked at.
  size_t Sweep(uint64_t hash, int64_t now_us, const std::function<bool(std::string_view key)>& retains);

  // Of the keys that have an anchor.
  size_t count() const { return count_; }
  const HashTable<Packed>& table() const { return table_; }
  HashTable<Packed>& table() { return table_; }

 private:
  HashTable<Packed> table_;
  size_t count_ = 0;
};

}  // namespace hotkv
