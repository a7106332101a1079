#include "limiter/saving/change.h"

#include <algorithm>

namespace hotkv {
namespace {

// Most keys are as long as the one before, and then this makes no call.
void SetEnd(std::string& key, size_t from, std::string_view end) {
  if (key.size() != from + end.size()) key.resize(from + end.size());
  PutBytes(key.data() + from, end);
}

}  // namespace

// Within a segment the prefix only shrinks, so keys that have nothing in common cost a few bytes once.
char* ChangeLog::FitPrefix(char* at, std::string_view key) {
  if (!std::exchange(has_key_, true)) {
    prefix_ = key;
    return at;
  }
  prefix_.erase(std::ranges::mismatch(prefix_, key).in1, prefix_.end());
  if (std::exchange(shared_bytes_, prefix_.size()) == prefix_.size()) return at;
  return PutVarint(PutHead(at, RecordKind::kLimiter, 0), shared_bytes_);
}

void ChangeLog::AddReceipt(LimiterId id, std::string_view hash, const SideRecord& receipt) {
  char* at = PutHead(Begin(id, hash), RecordKind::kState, 0);
  *at++ = kReceiptTag;
  segment_.Commit(PutBytes(at, hash));
  segment_.AppendSigned(receipt.units);
  segment_.AppendSigned(receipt.until_us - std::exchange(receipt_until_us_, receipt.until_us));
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
    } else if (kind == RecordKind::kState && value == 0 && id_ != 0 && in_.Skip(kReceiptTag)) {
      change.id = id_;
      change.key = in_.Bytes(IdHash::kBytes);
      change.effect = ReadReceipt();
      return in_.ok();
    } else {
      if (id_ == 0 || shared_bytes_ + value > kMaxKeyBytes) in_.Fail();
      const std::string_view rest = in_.Bytes(value);
      SetEnd(key_, shared_bytes_, rest);
      change.id = id_;
      SetEnd(change.key, 0, key_);
      change.effect = ReadEffect(kind);
      return in_.ok();
    }
  }
  return false;
}

KeyEffect SegmentReader::ReadEffect(RecordKind kind) {
  if (kind == RecordKind::kCharge) {
    const Charge charge = {.time_ms = time_ms_.value_or(0), .units = ReadUnits()};
    const uint64_t kept_and_merge = in_.Varint();
    if (!time_ms_) in_.Fail();
    return Step(WindowCharge{.charge = charge, .kept = kept_and_merge >> 1, .merge = (kept_and_merge & 1) != 0});
  }
  if (in_.Skip(kRaiseTag)) return Step(MarkRaise{ReadUnits()});
  if (in_.Skip(kRefundTag)) return Step(WindowRefund{.units = ReadUnits(), .latest_ms = in_.AtMost(kMaxTimeMs)});
  if (in_.Skip(kSideTag)) return ReadSideRecord(in_);
  return ReadState(in_);
}

SideRecord SegmentReader::ReadReceipt() {
  const int64_t units = in_.Signed();
  const int64_t later_us = in_.Signed();
  if (later_us < -receipt_until_us_ || later_us > (kMaxTimeMs * 1000) - receipt_until_us_) in_.Fail();
  if (in_.ok()) receipt_until_us_ += later_us;
  return {.kind = SideRecord::Kind::kReceipt, .units = units, .until_us = receipt_until_us_};
}

int64_t SegmentReader::ReadUnits() {
  const int64_t units = in_.AtMost(kMaxInteger);
  if (units == 0) in_.Fail();
  return units;
}

}  // namespace hotkv
