#include "daemon/commands/policy_words.h"

#include <optional>
#include <utility>

#include "limiter/text.h"

namespace hotkv {
namespace {

using Fault = std::optional<std::string>;

class PolicyReader {
 public:
  PolicyReader(Arguments words, Dialect dialect) : words_(words), define_(dialect == Dialect::kDefine) {}

  std::variant<Policy, PolicyError> Read() {
    policy_.limit = ParseInteger(words_[0]).value_or(0);
    if (policy_.limit < 1) return PolicyError{FindFault(policy_).value(), 0};
    if (Fault fault = ReadWindow(words_[1])) return PolicyError{*std::move(fault), 1};

    for (size_t at = 2; at < words_.size(); ++at) {
      if (define_ && EqualsIgnoringCase(words_[at], "SHADOW")) {
        policy_.shadow = true;
      } else if (Fault fault = ReadOption(at++)) {
        return PolicyError{*std::move(fault), at - 1};
      }
    }

    for (const RateOption* option : {&refill_, &drain_}) {
      if (option->algorithm == policy_.algorithm) {
        policy_.rate = option->rate;
      } else if (option->rate && define_) {
        return PolicyError{std::string(option->name) + " needs ALGO " + std::string(NameOf(option->algorithm)),
                           option->word};
      }
    }
    if (Fault fault = FindFault(policy_)) {
      return PolicyError{*std::move(fault), policy_.calendar == CalendarUnit::kNone ? zone_word_ : 1};
    }
    return policy_;
  }

 private:
  struct RateOption {
    std::string_view name;
    Algorithm algorithm;
    std::optional<Rate> rate{};
    size_t word = 0;
  };

  Fault ReadWindow(std::string_view text) {
    if (const std::optional<CalendarUnit> unit = ParseCalendarUnit(text); unit && define_) {
      policy_.calendar = *unit;
      return std::nullopt;
    }
    policy_.window_ms = ParseInteger(text).value_or(0);
    return FindFault(policy_);
  }

  Fault ReadOption(size_t at) {
    if (at + 1 == words_.size()) return "syntax error";
    const std::string_view name = words_[at];
    const std::string_view value = words_[at + 1];
    if (EqualsIgnoringCase(name, "ALGO")) return ReadAlgorithm(value);
    for (RateOption* option : {&refill_, &drain_}) {
      if (!EqualsIgnoringCase(name, option->name)) continue;
      option->rate = Rate::Parse(value);
      option->word = at;
      return option->rate ? Fault() : "invalid " + std::string(option->name) + " rate";
    }
    if (define_ && EqualsIgnoringCase(name, "TZ")) {
      policy_.time_zone = value;
      zone_word_ = at;
      if (value.empty()) return "TZ needs the name of a zone";
      return FindFault(
          {.algorithm = Algorithm::kFixedWindow, .calendar = CalendarUnit::kDay, .time_zone = policy_.time_zone});
    }
    if (define_ && EqualsIgnoringCase(name, "MAXKEYS")) {
      policy_.max_keys = ParseInteger(value).value_or(0);
      return policy_.max_keys > 0 ? Fault() : "invalid MAXKEYS (must be > 0)";
    }
    return "syntax error";
  }

  Fault ReadAlgorithm(std::string_view text) {
    const std::optional<Algorithm> algorithm = ParseAlgorithm(text);
    if (!algorithm || (algorithm == Algorithm::kFixedWindow && !define_)) {
      return std::string("unknown algo: use sliding_window|token_bucket|leaky_bucket") +
             (define_ ? "|fixed_window" : "");
    }
    policy_.algorithm = *algorithm;
    return std::nullopt;
  }

  Arguments words_;
  bool define_;
  Policy policy_;
  RateOption refill_ = {.name = "REFILL", .algorithm = Algorithm::kTokenBucket};
  RateOption drain_ = {.name = "DRAIN", .algorithm = Algorithm::kLeakyBucket};
  size_t zone_word_ = 0;
};

}  // namespace

std::variant<Policy, PolicyError> ReadPolicy(Arguments words, Dialect dialect) {
  return PolicyReader(words, dialect).Read();
}

}  // namespace hotkv
