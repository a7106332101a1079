// What every fuzz target is made of.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv::fuzz {

// Each target defines this. A broken property ends the process.
void TryInput(std::string_view input);

inline void Require(bool holds, std::string_view property, std::string_view detail = {}) {
  if (holds) return;
  for (const std::string_view text : {std::string_view("It is not true that "), property, {"\n"}, detail, {"\n"}}) {
    if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stderr);
  }
  std::abort();
}

inline void RequireSame(const std::string& expected, const std::string& found, std::string_view property) {
  if (expected != found) Require(false, property, "Expected:\n" + expected + "\nFound:\n" + found);
}

// An input of several parts has a mark between them. Unlike a length, a mark survives an insertion.
inline constexpr std::string_view kPartMark = "~part~";

inline std::vector<std::string_view> SplitParts(std::string_view input) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = input.find(kPartMark)) != std::string_view::npos;) {
    parts.push_back(input.substr(0, end));
    input.remove_prefix(end + kPartMark.size());
  }
  parts.push_back(input);
  return parts;
}

}  // namespace hotkv::fuzz
