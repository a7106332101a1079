// A store as one input. Its parts are each row's key, after a digit for the family, and then the row's value.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/fuzz/target.h"
#include "tests/model/memory_store.h"

namespace hotkv::fuzz {

inline std::string PackRows(MemoryStore& store) {
  std::string input;
  for (size_t family = 0; family < kFamilyCount; ++family) {
    for (const auto& [key, value] : store.rows(static_cast<Family>(family))) {
      input.append(std::to_string(family)).append(key).append(kPartMark).append(value).append(kPartMark);
    }
  }
  return input;
}

inline void UnpackRows(std::string_view input, MemoryStore& store) {
  const std::vector<std::string_view> parts = SplitParts(input);
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (parts[i].empty()) continue;
    const auto family = static_cast<Family>(static_cast<uint8_t>(parts[i].front() - '0') % kFamilyCount);
    store.rows(family)[std::string(parts[i].substr(1))] = parts[i + 1];
  }
}

}  // namespace hotkv::fuzz
