#include "daemon/commands/policy_words.h"

#include <optional>
#include <utility>

#include "daemon/commands/checks.h"
#include "daemon/commands/zone_names.h"
#include "limiter/duration.h"
#include "limiter/text.h"

namespace hotkv {
namespace {

using Fault = std::optional<std::string>;

class PolicyReader {
 public:
  PolicyReader(Arguments words, Dialect dialect) : words_(words), define_(dialect == Dialect::kDefine) {}

  std::variant<Policy, PolicyError> Read() {
    policy_.limit = ReadCount(words_[0]);
    if (policy_.limit < 1) return Blame(0, FindFault(policy_).value());
    if (Fault fault = ReadWindow(words_[1])) return Blame(1, *std::move(fault));

    for (size_t at = 2; at < words_.size(); ++at) {
      if (define_ && EqualsIgnoringCase(words_[at], "SHADOW")) {
        policy_.shadow = true;
      } else if (Fault fault = ReadOption(at++)) {
        return Blame(at - 1, *std::move(fault));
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
      if (policy_.calendar == CalendarUnit::kNone) return Blame(zone_word_, *std::move(fault));
      cause_ = "with another algorithm, write a length such as 1d, 7d or 30d";
      return Blame(1, *std::move(fault));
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

  PolicyError Blame(size_t word, std::string message) const {
    return {.message = std::move(message), .word = word, .cause = define_ ? cause_ : ""};
  }

  // 0, which no count may be, if the text is no integer.
  int64_t ReadCount(std::string_view text) {
    const std::optional<int64_t> count = ParseInteger(text);
    if (!count) cause_ = ExplainNotInteger(text);
    return count.value_or(0);
  }

  Fault ReadWindow(std::string_view text) {
    if (const std::optional<CalendarUnit> unit = ParseCalendarUnit(text); unit && define_) {
      policy_.calendar = *unit;
      return std::nullopt;
    }
    const Duration time = ParseDuration(text);
    if (!define_ || time.bare || ParseInteger(text)) {
      policy_.window_ms = ReadCount(text);
    } else if (time.fault.empty()) {
      policy_.window_ms = time.ms;
      if (time.ms > kMaxWindowMs) cause_ = Quoted(text) + " is over 100 years";
    } else {
      cause_ = Quoted(text) + " is not a window: " + std::string(time.fault) +
               "; with ALGO fixed_window, the word day, week or month follows the calendar";
    }
    return FindFault(policy_);
  }

  Fault ReadZone(std::string_view name) {
    if (name.empty()) return "TZ needs the name of a zone";
    policy_.time_zone = EqualsIgnoringCase(name, "UTC") ? "UTC" : name;
    Fault fault = FindFault(
        {.algorithm = Algorithm::kFixedWindow, .calendar = CalendarUnit::kDay, .time_zone = policy_.time_zone});
    if (!fault) return std::nullopt;
    const std::optional<std::string> meant = FindZoneSpeltLike(name);
    return meant ? *fault + "; did you mean " + Quoted(*meant) + "?" : fault;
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
      if (option->rate) return std::nullopt;
      cause_ = Quoted(value) + " is not a number above 0: write the units per second alone, such as 2.5";
      return "invalid " + std::string(option->name) + " rate";
    }
    if (define_ && EqualsIgnoringCase(name, "TZ")) {
      zone_word_ = at;
      return ReadZone(value);
    }
    if (define_ && EqualsIgnoringCase(name, "MAXKEYS")) {
      policy_.max_keys = ReadCount(value);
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
  // Set only along with a fault.
  std::string cause_;
};

}  // namespace

std::variant<Policy, PolicyError> ReadPolicy(Arguments words, Dialect dialect) {
  return PolicyReader(words, dialect).Read();
}

}  // namespace hotkv
