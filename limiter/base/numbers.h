#pragma once

#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace hotkv {

using Uint128 = __uint128_t;

// Where every count of units, and every wait, stops.
inline constexpr int64_t kMaxInteger = std::numeric_limits<int64_t>::max();

// Both operands are at least 0.
constexpr int64_t SaturatingAdd(int64_t a, int64_t b) { return b > kMaxInteger - a ? kMaxInteger : a + b; }

constexpr int64_t Saturate(Uint128 value) { return value > kMaxInteger ? kMaxInteger : static_cast<int64_t>(value); }

// Usage that need not be whole is counted in femtos: 1e-15 of a unit.
inline constexpr uint64_t kFemtosPerUnit = 1'000'000'000'000'000;
constexpr Uint128 ToFemtos(int64_t units) { return Uint128{static_cast<uint64_t>(units)} * kFemtosPerUnit; }
inline constexpr Uint128 kMaxFemtos = ToFemtos(kMaxInteger);

template <typename Number>
constexpr Number DivideRoundingUp(Number dividend, Number divisor) {
  return dividend == 0 ? 0 : ((dividend - 1) / divisor) + 1;
}

// Decimal digits with an optional minus, as Redis reads them: no plus, no blank, no leading zero.
inline std::optional<int64_t> ParseInteger(std::string_view text) {
  if (text.size() == 1 && text[0] >= '0' && text[0] <= '9') return text[0] - '0';
  if (text.size() > 1 && (text.starts_with('0') || text.starts_with("-0"))) return std::nullopt;
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

// Why ParseInteger refuses this text, as the rest of a sentence about it: "is not a whole number".
std::string_view WhyNotInteger(std::string_view text);

}  // namespace hotkv
