#include "limiter/keys/charge_log.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>

#include "limiter/base/invariant.h"
#include "limiter/base/numbers.h"

namespace hotkv {
namespace {

constexpr size_t kMaxBlockBytes = 65536;
constexpr size_t kMaxChargeBytes = 16;

// Blocks of 48, 64, 96, 128, 192... bytes: steps that allocators serve without waste.
size_t BlockSizeFor(size_t bytes) {
  const size_t power = std::bit_ceil(std::max<size_t>(bytes, 48));
  return std::min(bytes <= power / 4 * 3 ? power / 4 * 3 : power, kMaxBlockBytes);
}

size_t EncodedBytes(std::span<const Charge> charges) {
  const auto varint_bytes = [](int64_t value) {
    return DivideRoundingUp<size_t>(std::bit_width(static_cast<uint64_t>(value)), 7);
  };
  size_t bytes = varint_bytes(charges.front().units);
  for (size_t i = 1; i < charges.size(); ++i) {
    bytes += varint_bytes(charges[i].time_ms - charges[i - 1].time_ms) + varint_bytes(charges[i].units);
  }
  return bytes;
}

bool IsContinued(char byte) { return (static_cast<uint8_t>(byte) & 0x80) != 0; }

// The start of the varint that ends at `end`. Another one stands before it.
const char* VarintBefore(const char* end) {
  const char* start = end - 1;
  while (IsContinued(start[-1])) --start;
  return start;
}

// A gap between two charges, and their times.
struct Gap {
  const char* begin;
  const char* end;
  int64_t earlier_ms;
  int64_t later_ms;
};

// Both find the gap that follows the last charge made by `latest_ms`. There are charges on either side of it.
Gap FindGapFromOldest(const char* in, int64_t oldest_ms, int64_t latest_ms) {
  for (int64_t time_ms = oldest_ms;;) {
    while (IsContinued(*in++)) {
    }
    const char* begin = in;
    const int64_t later_ms = time_ms + static_cast<int64_t>(TakeVarint(in));
    if (later_ms > latest_ms) return {begin, in, time_ms, later_ms};
    time_ms = later_ms;
  }
}

Gap FindGapFromNewest(const char* at, int64_t newest_ms, int64_t latest_ms) {
  for (int64_t time_ms = newest_ms;;) {
    const char* end = VarintBefore(at);
    at = VarintBefore(end);
    const char* in = at;
    const int64_t earlier_ms = time_ms - static_cast<int64_t>(TakeVarint(in));
    if (earlier_ms <= latest_ms) return {at, end, earlier_ms, time_ms};
    time_ms = earlier_ms;
  }
}

}  // namespace

void ChargeLog::Normalise(std::vector<Charge>& charges) {
  std::ranges::sort(charges, {}, &Charge::time_ms);
  size_t kept = 0;
  for (const Charge charge : charges) {
    if (kept > 0 && charges[kept - 1].time_ms == charge.time_ms) {
      charges[kept - 1].units += charge.units;
    } else if (charge.units > 0) {
      charges[kept++] = charge;
    }
  }
  charges.resize(kept);
}

bool ChargeLog::LeavesAThirdFree(std::span<const Charge> charges, size_t block_bytes) {
  return 3 * EncodedBytes(charges) <= 2 * (block_bytes - sizeof(ChargeLog));
}

ChargeLog::Owner ChargeLog::Allocate(size_t bytes) {
  static_assert(sizeof(ChargeLog) + (kMaxCharges * kMaxChargeBytes) <= kMaxBlockBytes);
  const size_t block = BlockSizeFor(sizeof(ChargeLog) + bytes);
  Owner log(new (::operator new(block)) ChargeLog());
  log->capacity_ = static_cast<uint16_t>(block - sizeof(ChargeLog));
  return log;
}

ChargeLog::Owner ChargeLog::From(std::span<const Charge> charges, size_t block_bytes) {
  Owner log = Allocate(std::max(sizeof(ChargeLog) + EncodedBytes(charges), block_bytes) - sizeof(ChargeLog));
  log->oldest_ms_ = charges.front().time_ms;
  log->units_ = charges.front().units;
  log->size_ = 1;
  log->tail_ = static_cast<uint16_t>(PutVarint(log->data(), static_cast<uint64_t>(log->units_)) - log->data());
  for (size_t i = 1; i < charges.size(); ++i) {
    Append(log, charges[i].time_ms - charges[i - 1].time_ms, charges[i].units);
  }
  return log;
}

ChargeLog::Owner ChargeLog::Decode(int64_t oldest_ms, int64_t newest_ms, std::string_view encoded) {
  if (oldest_ms > newest_ms || encoded.size() > kMaxCharges * kMaxChargeBytes) return nullptr;
  ByteReader in(encoded);
  const auto positive = [&in](int64_t most) {
    const int64_t value = in.AtMost(most);
    if (value == 0) in.Fail();
    return value;
  };
  int64_t units = positive(kMaxInteger);
  int64_t time_ms = oldest_ms;
  size_t size = 1;
  for (; !in.empty(); ++size) {
    time_ms += positive(newest_ms - time_ms);
    units += positive(kMaxInteger - units);
  }
  if (!in.ok() || time_ms != newest_ms || size > kMaxCharges) return nullptr;

  Owner log = Allocate(encoded.size());
  log->units_ = units;
  log->oldest_ms_ = oldest_ms;
  log->size_ = static_cast<uint16_t>(size);
  Write(log, encoded);
  return log;
}

void ChargeLog::Append(Owner& log, int64_t gap_ms, int64_t units) {
  HOTKV_ASSERT(log->size_ < kMaxCharges);
  std::array<char, 2 * kMaxVarintBytes> bytes{};
  char* end = PutVarint(PutVarint(bytes.data(), static_cast<uint64_t>(gap_ms)), static_cast<uint64_t>(units));
  Write(log, {bytes.data(), end});
  log->units_ += units;
  ++log->size_;
}

void ChargeLog::MergeIntoNewest(Owner& log, int64_t gap_ms, int64_t units) {
  if (log->size_ == 1) {
    const Charge merged = {.time_ms = log->oldest_ms_ + gap_ms, .units = log->units_ + units};
    log = From({&merged, 1});
    return;
  }
  const auto newest_units = static_cast<int64_t>(log->PopVarint());
  const auto newest_gap_ms = static_cast<int64_t>(log->PopVarint());
  log->units_ -= newest_units;
  --log->size_;
  Append(log, newest_gap_ms + gap_ms, newest_units + units);
}

void ChargeLog::Write(Owner& log, std::string_view bytes) {
  if (log->tail_ + bytes.size() > log->capacity_) {
    // An eighth to spare keeps the copying at a constant cost per charge. The new block may be the smaller one.
    const std::string_view live = log->encoded();
    const size_t needed = live.size() + bytes.size();
    Owner moved = Allocate(needed + (needed / 8));
    moved->units_ = log->units_;
    moved->oldest_ms_ = log->oldest_ms_;
    moved->size_ = log->size_;
    moved->tail_ = static_cast<uint16_t>(PutBytes(moved->data(), live) - moved->data());
    log = std::move(moved);
  }
  log->tail_ = static_cast<uint16_t>(PutBytes(log->data() + log->tail_, bytes) - log->data());
}

int64_t ChargeLog::TakeBack(int64_t units, int64_t latest_ms, int64_t newest_ms) {
  if (oldest_ms_ > latest_ms) return newest_ms;
  const char* const end = data() + tail_;
  // The charges that are too new are passed over. They start with the units of the one made at `later_ms`.
  const char* later = end;
  int64_t later_ms = 0;
  int64_t time_ms = newest_ms;
  if (newest_ms > latest_ms) {
    const Gap gap = latest_ms - oldest_ms_ < newest_ms - latest_ms
                        ? FindGapFromOldest(data() + head_, oldest_ms_, latest_ms)
                        : FindGapFromNewest(end, newest_ms, latest_ms);
    tail_ = static_cast<uint16_t>(gap.begin - data());
    time_ms = gap.earlier_ms;
    later = gap.end;
    later_ms = gap.later_ms;
  }
  while (units > 0 && tail_ > head_) {
    const auto had = static_cast<int64_t>(PopVarint());
    const int64_t taken = std::min(had, units);
    units -= taken;
    units_ -= taken;
    if (taken < had) {
      PushVarint(had - taken);
    } else {
      --size_;
      if (tail_ > head_) time_ms -= static_cast<int64_t>(PopVarint());
    }
  }
  if (later == end) return time_ms;
  // A sum of gaps takes no more bytes than its terms did, so nothing is written over the later charges.
  if (tail_ > head_) {
    PushVarint(later_ms - time_ms);
  } else {
    oldest_ms_ = later_ms;
  }
  std::memmove(data() + tail_, later, static_cast<size_t>(end - later));
  tail_ = static_cast<uint16_t>(tail_ + (end - later));
  return newest_ms;
}

void ChargeLog::PushVarint(int64_t value) {
  tail_ = static_cast<uint16_t>(PutVarint(data() + tail_, static_cast<uint64_t>(value)) - data());
}

// A varint starts at the head, or after a byte that has no continuation bit.
uint64_t ChargeLog::PopVarint() {
  --tail_;
  while (tail_ > head_ && IsContinued(data()[tail_ - 1])) --tail_;
  const char* in = data() + tail_;
  return TakeVarint(in);
}

}  // namespace hotkv
