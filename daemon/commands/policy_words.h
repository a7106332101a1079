// A policy as the words of CREATE, DEFINE or ENSURE: `limit window [OPTION value]...`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "daemon/commands/command_info.h"
#include "limiter/limiter.h"
#include "limiter/policy/policy_fields.h"

namespace hotkv {

// CREATE is HotKV's: it has only ALGO and the rates, and ignores a rate that the algorithm has no use for. ENSURE
// is DEFINE with only ALGO.
enum class Dialect : uint8_t { kCreate, kDefine, kEnsure };

struct PolicyOption {
  std::string_view word;
  const PolicyField* field = nullptr;
  // Its key in a config file, then the aliases that the file and DEFINE accept.
  std::vector<std::string> spellings;
  // Empty unless its value is one of a few words.
  NameList choices{};
};

// In the order of the fields.
std::vector<PolicyOption> PolicyOptions(Dialect dialect);

struct PolicyError {
  // Without "ERR".
  std::string message;
  // The index of the word to blame: the limit, the window, or an option's name.
  size_t word = 0;
  // What is wrong with the word, where the message alone would mislead. CREATE has none, since its texts are HotKV's.
  std::string cause{};
};

// There are at least two words. A policy that comes back has passed FindFault.
std::variant<Policy, PolicyError> ReadPolicy(Arguments words, Dialect dialect);

// The words that ReadPolicy reads back.
std::string PolicyText(const Policy& policy);
// The same for the audit trail, where it has to show that an operator has taken an application's limiter over.
std::string AuditText(const Limiter& limiter);
// The whole command that gives a limiter this policy, as redis-cli reads it.
std::string DefineLine(std::string_view name, const Policy& policy);

}  // namespace hotkv
