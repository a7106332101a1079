#include "tools/admin/remote/restore_payload.h"

#include <boost/crc.hpp>
#include <cstdint>
#include <string_view>

#include "limiter/saving/effect.h"

namespace hotkv::admin {
namespace {

// RDB's longest form of a number, which holds any.
void AppendRdbNumber(std::string& out, uint64_t number) {
  out += '\x81';
  for (int shift = 56; shift >= 0; shift -= 8) out += static_cast<char>(number >> shift);
}

void AppendLittleEndian(std::string& out, uint64_t number, int bytes) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(number >> (8 * i));
}

// Six bits for each character of the type's name, and ten for its format.
uint64_t RdbTypeId() {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  uint64_t id = 0;
  for (const char c : std::string_view(kTypeName)) id = (id << 6) | kAlphabet.find(c);
  return (id << 10) | kEffectFormat;
}

// CRC-64 with the Jones polynomial, reflected.
uint64_t RdbChecksum(std::string_view bytes) {
  boost::crc_optimal<64, 0xAD93D23594C935A9, /*InitRem=*/0, /*FinalXor=*/0, /*ReflectIn=*/true, /*ReflectRem=*/true>
      crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

}  // namespace

std::string RestorePayload(const Limiter& limiter, Now now) {
  constexpr char kModuleValue = 7;
  constexpr char kStringFollows = 5;
  constexpr char kEndOfValue = 0;
  // Redis 7.0's, which every later engine reads.
  constexpr uint64_t kRdbVersion = 10;

  std::string payload(1, kModuleValue);
  AppendRdbNumber(payload, RdbTypeId());
  const auto append_string = [&payload](std::string_view bytes) {
    payload += kStringFollows;
    AppendRdbNumber(payload, bytes.size());
    payload += bytes;
  };
  WriteWholeLimiter(limiter, {now}, append_string);
  append_string("");
  payload += kEndOfValue;
  AppendLittleEndian(payload, kRdbVersion, 2);
  AppendLittleEndian(payload, RdbChecksum(payload), 8);
  return payload;
}

}  // namespace hotkv::admin
