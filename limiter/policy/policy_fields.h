// The fields of a policy, one row each. DEFINE, the config file, INFO, dumps and the status page all go by the rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "limiter/base/numbers.h"
#include "limiter/policy/policy.h"

namespace hotkv {

using NameList = std::vector<std::string_view>;

struct PolicyField {
  enum class Type : uint8_t { kFlag, kInteger, kTime, kTimes, kPercents, kPlans, kRate, kChoice, kZone, kText };
  // std::monostate stands for a field that is not set.
  using Value = std::variant<std::monostate, bool, int64_t, std::string>;
  struct Member {
    std::optional<std::string> (*to_text)(const Policy& policy);
    bool (*from_text)(std::string_view text, Policy& policy);
  };

  // In INFO, /v1/status and the config file.
  std::string_view name;
  std::string_view dump_name = name;
  Type type;
  Member member;
  // DEFINE's word for it. The limit and the window have none, and a rate goes by its algorithm's rate_option.
  std::string_view option{};
  // What COMMAND DOCS calls the option's value.
  std::string_view value_name = name;
  // Ends the error "invalid OPTION (must be ...)".
  std::string_view must_be{};
  // The range of a kInteger, or of a kTime in milliseconds.
  int64_t least = 0;
  int64_t most = kMaxInteger;
  // The words of a kChoice.
  NameList (*choices)() = nullptr;
  // A dump may not leave it out.
  bool required = false;

  bool is_whole_number() const { return type == Type::kInteger || type == Type::kTime; }
  // As DEFINE takes it, with "true" for a flag. Empty if the field is not set.
  std::optional<std::string> Text(const Policy& policy) const { return member.to_text(policy); }
  // Reads back exactly what Text gave, and a time with units; false if the text is no value of this field. Whether the
  // fields go together, and whether this host knows a zone, is left to FindFault.
  [[nodiscard]] bool Read(std::string_view text, Policy& policy) const;
  // As INFO and /v1/status show it.
  Value Shown(const Policy& policy) const;
  // Its name, then its other spellings, in lower case.
  std::vector<std::string> Spellings() const;
};

// In the order of INFO and of a dump.
std::span<const PolicyField> PolicyFields();
// The first rows are those of version 0.1.0, which have fixed places in replies and in stored bytes.
inline constexpr size_t kOriginalPolicyFields = 8;

NameList CalendarUnitNames();

template <typename Predicate>
NameList NamesOfAlgorithms(Predicate wanted) {
  NameList names;
  for (const AlgorithmFacts& facts : AllAlgorithms()) {
    if (wanted(facts)) names.push_back(facts.name);
  }
  return names;
}

// JoinNames(names, ", ", " or ") is "a, b or c".
std::string JoinNames(const NameList& names, std::string_view separator, std::string_view last_separator);
std::string InLowerCase(std::string_view word);

}  // namespace hotkv
