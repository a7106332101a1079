#include "tools/admin/remote/restore_payload.h"

#include <array>
#include <cstdint>
#include <string_view>

#include "daemon/valkey_module/effect.h"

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
  for (const char c : std::string_view(valkey::kTypeName)) id = (id << 6) | kAlphabet.find(c);
  return (id << 10) | valkey::kEffectFormat;
}

// CRC-64 with the Jones polynomial, reflected.
uint64_t RdbChecksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint64_t, 256> table{};
    for (uint64_t byte = 0; byte < table.size(); ++byte) {
      uint64_t sum = byte;
      for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) * 0x95AC9329AC4BC9B5);
      table[byte] = sum;
    }
    return table;
  }();
  uint64_t sum = 0;
  for (const char c : bytes) sum = kTable[(sum ^ static_cast<uint8_t>(c)) & 0xFF] ^ (sum >> 8);
  return sum;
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
  valkey::WriteWholeLimiter(limiter, {now}, append_string);
  append_string("");
  payload += kEndOfValue;
  AppendLittleEndian(payload, kRdbVersion, 2);
  AppendLittleEndian(payload, RdbChecksum(payload), 8);
  return payload;
}

}  // namespace hotkv::admin
