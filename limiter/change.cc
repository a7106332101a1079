#include "limiter/change.h"

namespace hotkv {

bool SegmentReader::Next(KeyChange& change) {
  while (!in_.empty()) {
    change.offset = size_ - in_.remaining();
    const uint64_t head = in_.Varint();
    const auto kind = static_cast<RecordKind>(head & 3);
    const uint64_t value = head >> 2;
    if (kind == RecordKind::kLimiter) {
      id_ = value;
      continue;
    }
    if (kind == RecordKind::kTime) {
      if (value > kMaxTimeMs) in_.Fail();
      time_ms_ = static_cast<int64_t>(value);
      continue;
    }

    if (id_ == 0 || value > kMaxKeyBytes) in_.Fail();
    change.id = id_;
    change.key = in_.Bytes(value);
    if (kind == RecordKind::kState) {
      change.step.reset();
      change.state = ReadState(in_);
    } else {
      const int64_t units = in_.AtMost(kMaxInteger);
      const uint64_t kept_and_merge = in_.Varint();
      if (units == 0 || !time_ms_) in_.Fail();
      change.step = {.charge = {.time_ms = time_ms_.value_or(0), .units = units},
                     .kept = kept_and_merge >> 1,
                     .merge = (kept_and_merge & 1) != 0};
    }
    return in_.ok();
  }
  return false;
}

}  // namespace hotkv
