#include "limiter/change.h"

#include <algorithm>

namespace hotkv {

// Within a segment the prefix only shrinks, so keys that have nothing in common cost a few bytes once.
char* ChangeLog::FitPrefix(char* at, std::string_view key) {
  if (segment_.empty()) {
    prefix_ = key;
    return at;
  }
  prefix_.erase(std::ranges::mismatch(prefix_, key).in1, prefix_.end());
  if (std::exchange(shared_bytes_, prefix_.size()) == prefix_.size()) return at;
  return PutVarint(PutHead(at, RecordKind::kLimiter, 0), shared_bytes_);
}

bool SegmentReader::Next(KeyChange& change) {
  while (!in_.empty()) {
    change.offset = size_ - in_.remaining();
    const uint64_t head = in_.Varint();
    const auto kind = static_cast<RecordKind>(head & 3);
    const uint64_t value = head >> 2;
    if (kind == RecordKind::kLimiter && value == 0) {
      shared_bytes_ = static_cast<size_t>(in_.AtMost(std::ssize(key_)));
    } else if (kind == RecordKind::kLimiter) {
      id_ = value;
    } else if (kind == RecordKind::kTime) {
      if (value > kMaxTimeMs) in_.Fail();
      time_ms_ = static_cast<int64_t>(value);
    } else {
      if (id_ == 0 || shared_bytes_ + value > kMaxKeyBytes) in_.Fail();
      key_.erase(shared_bytes_);
      key_ += in_.Bytes(value);
      change.id = id_;
      change.key = key_;
      ReadEffect(kind, change);
      return in_.ok();
    }
  }
  return false;
}

void SegmentReader::ReadEffect(RecordKind kind, KeyChange& change) {
  change.step.reset();
  change.raise = 0;
  if (kind == RecordKind::kCharge) {
    const int64_t units = in_.AtMost(kMaxInteger);
    const uint64_t kept_and_merge = in_.Varint();
    if (units == 0 || !time_ms_) in_.Fail();
    change.step = {.charge = {.time_ms = time_ms_.value_or(0), .units = units},
                   .kept = kept_and_merge >> 1,
                   .merge = (kept_and_merge & 1) != 0};
  } else if (in_.Skip(kRaiseTag)) {
    change.raise = in_.AtMost(kMaxInteger);
    if (change.raise == 0) in_.Fail();
  } else {
    change.state = ReadState(in_);
  }
}

}  // namespace hotkv
