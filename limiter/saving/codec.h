// The bytes of a limiter's parts, as docs/internals/store-format.md lays them out. Decoders take damaged input: they
// give nothing, or fail the reader, unless what they read is a value that a limiter can safely run on.
#pragma once

#include <bit>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/base/bytes.h"
#include "limiter/keys/key_state.h"
#include "limiter/policy/definition.h"
#include "limiter/side/side_record.h"
#include "limiter/time/now.h"

namespace hotkv {

std::string Encode(const Definition& definition);
std::string Encode(const Tally& tally);
std::string Encode(const OverrideRecord& record);
// Encode, without allocating.
void AppendTally(ByteBuffer& out, const Tally& tally);

// The policy passes FindFault, except that this host may lack its time zone.
std::optional<Definition> DecodeDefinition(std::string_view bytes);
std::optional<Tally> DecodeTally(std::string_view bytes);
std::optional<OverrideRecord> DecodeOverride(std::string_view bytes);

void AppendJumps(ByteBuffer& out, const ClockJumps& jumps);
ClockJumps ReadJumps(ByteReader& in);

void AppendLogState(ByteBuffer& out, const KeyState& state);

// A state with no log is a byte that holds the lengths of its two words, and then their significant bytes.
inline void AppendState(ByteBuffer& out, const KeyState& state) {
  if (state.has_log()) {
    AppendLogState(out, state);
    return;
  }
  const uint64_t high = state.high();
  const uint64_t low = state.low();
  const auto high_bytes = static_cast<size_t>(std::bit_width(high) + 7) / 8;
  const auto low_bytes = static_cast<size_t>(std::bit_width(low) + 7) / 8;
  char* at = out.Reserve(1 + sizeof high + sizeof low);
  *at++ = static_cast<char>((high_bytes << 4) | low_bytes);
  std::memcpy(at, &high, sizeof high);
  std::memcpy(at + high_bytes, &low, sizeof low);
  out.Commit(at + high_bytes + low_bytes);
}

KeyState ReadState(ByteReader& in);

// Stands where a state's first byte would, before a side record.
inline constexpr char kSideTag = '\xFC';
// With its tag.
void AppendSideRecord(ByteBuffer& out, const SideRecord& record);
// After its tag.
SideRecord ReadSideRecord(ByteReader& in);

// A page is a run of keys, each with its state or with a side record.
inline void AppendPageEntry(ByteBuffer& page, std::string_view key, const KeyState& state) {
  page.Commit(PutBytes(PutVarint(page.Reserve(kMaxVarintBytes + key.size()), key.size()), key));
  AppendState(page, state);
}

}  // namespace hotkv
