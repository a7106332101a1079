// What commands changed, on its way to whoever keeps a copy. A change states its effect, never its cause, so replaying
// it needs neither a policy nor a clock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "limiter/base/bytes.h"
#include "limiter/keys/steps.h"
#include "limiter/policy/definition.h"
#include "limiter/saving/codec.h"
#include "limiter/time/now.h"

namespace hotkv {

class EventLog;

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
// The first two hold for the records after them in the same segment. An id of 0 is followed by the number of bytes that
// each later key shares with the key before it, and leaves out.
enum class RecordKind : uint8_t { kLimiter = 0, kTime = 1, kState = 2, kCharge = 3 };

// A record of kind kState has one of these where a state's first byte would be, if it holds something else.
inline constexpr char kRaiseTag = '\xFE';
inline constexpr char kRefundTag = '\xFD';
// It follows an empty key, which does not count as the key before the next.
inline constexpr char kReceiptTag = '\xFB';

// Collects changes until its owner takes them. Key changes are packed into a segment of the journal.
class ChangeLog {
 public:
  // kCompact is for a copy that is exact. It takes a third of the bytes, which at full speed is what a disk can write.
  // kPlain suits a copy that frees idle keys by a clock of its own, and so may lack the mark that a charge raises.
  enum class Style : uint8_t { kPlain, kCompact };

  ChangeLog() = default;
  explicit ChangeLog(Style style) : compact_(style == Style::kCompact) {}

  // An empty state erases the key.
  void SetState(LimiterId id, std::string_view key, const KeyState& state) {
    segment_.Commit(PutKey(Begin(id, key), RecordKind::kState, key));
    AppendState(segment_, state);
  }
  // A bucket that was in use has been charged, and now has this state.
  void RaiseMark(LimiterId id, std::string_view key, int64_t units, const KeyState& state) {
    if (!compact_) return SetState(id, key, state);
    char* at = PutKey(Begin(id, key), RecordKind::kState, key);
    *at++ = kRaiseTag;
    segment_.Commit(PutVarint(at, static_cast<uint64_t>(units)));
  }
  void AddCharge(LimiterId id, std::string_view key, const WindowCharge& step) {
    char* at = Begin(id, key);
    if (std::exchange(time_ms_, step.charge.time_ms) != step.charge.time_ms) {
      at = PutHead(at, RecordKind::kTime, static_cast<uint64_t>(time_ms_));
    }
    at = PutVarint(PutKey(at, RecordKind::kCharge, key), static_cast<uint64_t>(step.charge.units));
    segment_.Commit(PutVarint(at, (step.kept << 1) | static_cast<uint64_t>(step.merge)));
  }
  void Refund(LimiterId id, std::string_view key, const WindowRefund& step) {
    char* at = PutKey(Begin(id, key), RecordKind::kState, key);
    *at++ = kRefundTag;
    segment_.Commit(PutVarint(PutVarint(at, static_cast<uint64_t>(step.units)), static_cast<uint64_t>(step.latest_ms)));
  }
  void AddSideRecord(LimiterId id, std::string_view key, const SideRecord& record) {
    if (compact_ && record.kind == SideRecord::Kind::kReceipt && record.turn_us == 0)
      return AddReceipt(id, key, record);
    segment_.Commit(PutKey(Begin(id, key), RecordKind::kState, key));
    AppendSideRecord(segment_, record);
  }
  void Add(DefinitionChange change) { definitions_.push_back(std::move(change)); }
  // `round` is the limiter's own note of when it last called, which keeps its id from being listed twice.
  void TouchTally(LimiterId id, uint64_t& round) {
    if (std::exchange(round, round_) != round_) tallies_.push_back(id);
  }

  // Where the events of these changes go. Null if they make none.
  EventLog* events() const { return events_; }
  void set_events(EventLog* events) { events_ = events; }

  std::string_view segment() const { return segment_.view(); }
  void ClearSegment() {
    segment_.Clear();
    id_ = 0;
    time_ms_ = -1;
    shared_bytes_ = 0;
    receipt_until_us_ = 0;
    has_key_ = false;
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
  char* PutKey(char* at, RecordKind kind, std::string_view key) {
    const bool shares = shared_bytes_ == prefix_.size() && SameBytes(key.substr(0, shared_bytes_), prefix_);
    if (compact_ && (!has_key_ || !shares)) at = FitPrefix(at, key);
    key.remove_prefix(shared_bytes_);
    return PutBytes(PutHead(at, kind, key.size()), key);
  }
  // As a key, its hash would leave the others no prefix to share.
  void AddReceipt(LimiterId id, std::string_view hash, const SideRecord& receipt);
  [[gnu::noinline]] char* FitPrefix(char* at, std::string_view key);
  char* Begin(LimiterId id, std::string_view key) {
    char* at = segment_.Reserve((7 * kMaxVarintBytes) + key.size());
    return std::exchange(id_, id) == id ? at : PutHead(at, RecordKind::kLimiter, id);
  }

  ByteBuffer segment_;
  LimiterId id_ = 0;
  int64_t time_ms_ = -1;
  int64_t receipt_until_us_ = 0;
  bool compact_ = false;
  bool has_key_ = false;
  // What all keys of the segment start with, and how many bytes its records now leave out.
  std::string prefix_;
  size_t shared_bytes_ = 0;
  std::vector<DefinitionChange> definitions_;
  std::vector<LimiterId> tallies_;
  uint64_t round_ = 1;
  EventLog* events_ = nullptr;
};

// The moment of a call, and where its changes go. Reads take one too, since any call may be the first to see that a
// fixed window's period has ended.
struct Operation {
  // For limiters that live only in memory.
  static Operation Unsaved(Now now) {
    thread_local ChangeLog discarded;
    discarded.Clear();
    return {now, discarded};
  }

  Now now;
  ChangeLog& changes;
};

// Where the changes of one key go.
struct KeyLog {
  ChangeLog& changes;
  LimiterId id;
  std::string_view key;

  void SetState(const KeyState& state) const { changes.SetState(id, key, state); }
  void RaiseMark(int64_t units, const KeyState& state) const { changes.RaiseMark(id, key, units, state); }
  void AddCharge(const WindowCharge& step) const { changes.AddCharge(id, key, step); }
  void Refund(const WindowRefund& step) const { changes.Refund(id, key, step); }
};

// A whole state, a step from the one before, or something beside the state.
using KeyEffect = std::variant<KeyState, Step, SideRecord>;

// One record of a segment.
struct KeyChange {
  LimiterId id = 0;
  std::string key;
  // Where the record starts in its segment.
  size_t offset = 0;
  KeyEffect effect;
};

class SegmentReader {
 public:
  explicit SegmentReader(std::string_view segment) : in_(segment), size_(segment.size()) {}

  // False at the end, and at damage, which ok() then reports.
  bool Next(KeyChange& change);
  bool ok() const { return in_.ok(); }

 private:
  KeyEffect ReadEffect(RecordKind kind);
  int64_t ReadUnits();
  SideRecord ReadReceipt();

  ByteReader in_;
  size_t size_;
  LimiterId id_ = 0;
  std::optional<int64_t> time_ms_;
  int64_t receipt_until_us_ = 0;
  std::string key_;
  size_t shared_bytes_ = 0;
};

}  // namespace hotkv
