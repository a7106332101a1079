// What would unblock a key.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/reports/diagnosis.h"

namespace hotkv::http {

struct Remedy {
  // In whole sentences.
  std::string advice;
  // Lines for redis-cli, which are all needed. There are none if it takes a change of the config file.
  std::vector<std::string> commands{};
};

// Any one of them is enough, and the gentlest comes first. There are none for a key that is not refused.
std::vector<Remedy> FindRemedies(const Limiter& limiter, std::string_view key, const Diagnosis& diagnosis,
                                 int64_t now_ms);

}  // namespace hotkv::http
