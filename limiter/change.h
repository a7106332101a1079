// What commands changed, on its way to whoever keeps a copy. A change states its result, never its cause, so replaying
// it needs neither a policy nor a clock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "limiter/algorithms/sliding_window.h"
#include "limiter/bytes.h"
#include "limiter/codec.h"
#include "limiter/definition.h"

namespace hotkv {

struct DefinitionChange {
  enum class Kind : uint8_t { kDefine, kDrop, kSetOverride, kRemoveOverride };

  Kind kind = Kind::kDefine;
  LimiterId id = 0;
  // Of an override.
  std::string key{};
  // The encoded Definition or OverrideRecord.
  std::string value{};
};

// A record starts with a varint: one of these in its low two bits, and above them an id, a time or a key's length.
// The first two hold for the records after them in the same segment.
enum class RecordKind : uint8_t { kLimiter = 0, kTime = 1, kState = 2, kCharge = 3 };

// Collects changes until its owner takes them. Key changes are packed into a segment of the journal.
class ChangeLog {
 public:
  // An empty state erases the key.
  void SetState(LimiterId id, std::string_view key, const KeyState& state) {
    segment_.Commit(PutKey(Begin(id, key), RecordKind::kState, key));
    AppendState(segment_, state);
  }
  void AddCharge(LimiterId id, std::string_view key, const WindowStep& step) {
    char* at = Begin(id, key);
    if (std::exchange(time_ms_, step.charge.time_ms) != step.charge.time_ms) {
      at = PutHead(at, RecordKind::kTime, static_cast<uint64_t>(time_ms_));
    }
    at = PutVarint(PutKey(at, RecordKind::kCharge, key), static_cast<uint64_t>(step.charge.units));
    segment_.Commit(PutVarint(at, (step.kept << 1) | static_cast<uint64_t>(step.merge)));
  }
  void Add(DefinitionChange change) { definitions_.push_back(std::move(change)); }
  // `round` is the limiter's own note of when it last called, which keeps its id from being listed twice.
  void TouchTally(LimiterId id, uint64_t& round) {
    if (std::exchange(round, round_) != round_) tallies_.push_back(id);
  }

  std::string_view segment() const { return segment_.view(); }
  void ClearSegment() {
    segment_.Clear();
    id_ = 0;
    time_ms_ = -1;
  }
  std::vector<DefinitionChange> TakeDefinitions() { return std::exchange(definitions_, {}); }
  // The limiters whose tallies changed. Some may have been dropped since.
  std::vector<LimiterId> TakeTallies() {
    ++round_;
    return std::exchange(tallies_, {});
  }

  // Keeps the room that it has.
  void Clear() {
    ClearSegment();
    definitions_.clear();
    tallies_.clear();
    ++round_;
  }

  bool has_records() const { return !segment_.empty() || !definitions_.empty(); }
  bool empty() const { return !has_records() && tallies_.empty(); }

 private:
  static char* PutHead(char* at, RecordKind kind, uint64_t value) {
    return PutVarint(at, (value << 2) | static_cast<uint64_t>(kind));
  }
  static char* PutKey(char* at, RecordKind kind, std::string_view key) {
    return PutBytes(PutHead(at, kind, key.size()), key);
  }
  char* Begin(LimiterId id, std::string_view key) {
    char* at = segment_.Reserve((5 * kMaxVarintBytes) + key.size());
    return std::exchange(id_, id) == id ? at : PutHead(at, RecordKind::kLimiter, id);
  }

  ByteBuffer segment_;
  LimiterId id_ = 0;
  int64_t time_ms_ = -1;
  std::vector<DefinitionChange> definitions_;
  std::vector<LimiterId> tallies_;
  uint64_t round_ = 1;
};

// One record of a segment. The key points into the segment.
struct KeyChange {
  LimiterId id = 0;
  std::string_view key;
  // Where the record starts in its segment.
  size_t offset = 0;
  // Either a step of a sliding window, or else the whole state.
  std::optional<WindowStep> step;
  KeyState state;
};

class SegmentReader {
 public:
  explicit SegmentReader(std::string_view segment) : in_(segment), size_(segment.size()) {}

  // False at the end, and at damage, which ok() then reports.
  bool Next(KeyChange& change);
  bool ok() const { return in_.ok(); }

 private:
  ByteReader in_;
  size_t size_;
  LimiterId id_ = 0;
  std::optional<int64_t> time_ms_;
};

}  // namespace hotkv
