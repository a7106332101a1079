#include "daemon/commands/policy_words.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "daemon/commands/checks.h"
#include "daemon/commands/zone_names.h"
#include "limiter/base/duration.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

using Fault = std::optional<std::string>;

NameList AlgorithmsWithRateOption(std::string_view word) {
  return NamesOfAlgorithms([word](const AlgorithmFacts& facts) { return facts.rate_option == word; });
}

// How many words follow the option's own.
size_t CountValues(const PolicyField& field) {
  if (field.type == PolicyField::Type::kPlans) return 2;
  return field.type == PolicyField::Type::kFlag ? 0 : 1;
}

// With a blank before it; empty if the policy does not have it.
std::string OptionText(const PolicyField& field, const Policy& policy) {
  using enum PolicyField::Type;
  const std::string_view word = field.type == kRate ? FactsOf(policy.algorithm).rate_option : field.option;
  const std::optional<std::string> value = field.Text(policy);
  if (word.empty() || !value) return "";
  std::string start = " " + std::string(word);
  if (field.type == kFlag) return start;
  if (field.type != kPlans)
    return start + " " + (field.type == kTime ? FormatDuration(ParseInteger(*value).value()) : *value);
  std::string text;
  for (const Plan& plan : policy.plans)
    text.append(start).append(" ").append(plan.name).append(" ").append(FormatOwnLimit(plan.limit));
  return text;
}

class PolicyReader {
 public:
  PolicyReader(Arguments words, Dialect dialect)
      : words_(words), define_(dialect != Dialect::kCreate), options_(PolicyOptions(dialect)) {}

  std::variant<Policy, PolicyError> Read() {
    policy_.limit = ReadCount(words_[0]);
    // Whether it may be 0 depends on the algorithm.
    if (policy_.limit < 1 && !(define_ && words_[0] == "0")) return Blame(0, FindFault(policy_).value());
    if (Fault fault = ReadWindow(words_[1])) return Blame(1, *std::move(fault));

    for (size_t at = 2; at < words_.size(); ++at) {
      const PolicyOption* option = FindOption(words_[at]);
      const size_t value_count = option != nullptr ? CountValues(*option->field) : 0;
      if (option == nullptr || at + value_count >= words_.size()) return Blame(at, "syntax error");
      given_[option] = at;
      if (Fault fault = ReadOption(*option, words_.subspan(at + 1, value_count))) return Blame(at, *std::move(fault));
      at += value_count;
    }
    if (std::optional<PolicyError> error = ChooseRate()) return *std::move(error);
    if (const Fault fault = FindFault(policy_)) return BlameField(*fault);
    return policy_;
  }

 private:
  PolicyError Blame(size_t word, std::string message) const {
    return {.message = std::move(message), .word = word, .cause = define_ ? cause_ : ""};
  }

  // Blames the first field with which the policy has this fault.
  PolicyError BlameField(const std::string& fault) {
    if (policy_.limit == 0 && policy_.algorithm != Algorithm::kFixedWindow) return Blame(0, fault);
    if (policy_.calendar != CalendarUnit::kNone && !FactsOf(policy_.algorithm).has_periods) {
      cause_ = "with another algorithm, write a length such as 1d, 7d or 30d";
      return Blame(1, fault);
    }
    Policy partial = {.limit = policy_.limit, .window_ms = policy_.window_ms, .calendar = policy_.calendar};
    for (const auto& [option, word] : given_) {
      const std::optional<std::string> text = option->field->Text(policy_);
      if (text && option->field->Read(*text, partial) && FindFault(partial) == fault) return Blame(word, fault);
    }
    return Blame(1, fault);
  }

  const PolicyOption* FindOption(std::string_view word) const {
    const auto found = std::ranges::find_if(options_, [lower = InLowerCase(word)](const auto& option) {
      return std::ranges::count(option.spellings, lower) > 0;
    });
    return found == options_.end() ? nullptr : &*found;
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
               "; with ALGO fixed_window, the word day, week, month or year follows the calendar";
    }
    return FindFault({.window_ms = policy_.window_ms});
  }

  Fault ReadZone(std::string_view name) {
    if (name.empty()) return "TZ needs the name of a zone";
    policy_.time_zone = EqualsIgnoringCase(name, "UTC") ? "UTC" : name;
    const NameList with_periods = NamesOfAlgorithms([](const AlgorithmFacts& facts) { return facts.has_periods; });
    Fault fault = FindFault({.algorithm = ParseAlgorithm(with_periods.at(0)).value(),
                             .calendar = CalendarUnit::kDay,
                             .time_zone = policy_.time_zone});
    if (!fault) return std::nullopt;
    const std::optional<std::string> meant = FindZoneSpeltLike(name);
    return meant ? *fault + "; did you mean " + Quoted(*meant) + "?" : fault;
  }

  Fault ReadOption(const PolicyOption& option, Arguments values) {
    if (option.field->type == PolicyField::Type::kPlans) return ReadPlan(values[0], values[1]);
    return ReadValue(option, values.empty() ? "true" : values[0]);
  }

  Fault ReadPlan(std::string_view name, std::string_view limit_text) {
    if (!IsPlanName(name)) return "invalid PLAN name " + Quoted(name) + ": use " + std::string(kPlanNameRule);
    const std::optional<int64_t> limit = ParseOwnLimit(limit_text);
    if (!limit) {
      if (!ParseInteger(limit_text)) cause_ = ExplainNotInteger(limit_text);
      return "invalid limit of PLAN " + Quoted(name) + " (must be >= 0, or unlimited)";
    }
    const auto given = std::ranges::find(policy_.plans, name, &Plan::name);
    (given != policy_.plans.end() ? *given : policy_.plans.emplace_back(Plan{std::string(name)})).limit = *limit;
    return policy_.plans.size() > kMaxPlans ? FindFault({.window_ms = 1, .plans = policy_.plans}) : std::nullopt;
  }

  Fault ReadValue(const PolicyOption& option, std::string_view text) {
    using enum PolicyField::Type;
    const PolicyField& field = *option.field;
    if (field.type == kZone) return ReadZone(text);
    // A value that leaves the field unset, as in MAXKEYS 0, is a mistake.
    const std::optional<std::string> value = field.Read(text, policy_) ? field.Text(policy_) : std::nullopt;
    if (value && (field.type != kChoice || std::ranges::count(option.choices, *value) > 0)) return std::nullopt;

    if (field.type == kChoice) {
      return "unknown " + std::string(field.name) + ": use " + JoinNames(option.choices, "|", "|");
    }
    if (field.type == kRate) {
      cause_ = Quoted(text) + " is not a number above 0: write the units per second alone, such as 2.5";
      return "invalid " + std::string(option.word) + " rate";
    }
    if (field.type == kInteger && !ParseInteger(text)) cause_ = ExplainNotInteger(text);
    if (field.type == kTime) cause_ = ExplainNotTime(text);
    for (const std::string_view time : field.type == kTimes ? SplitAtCommas(text) : NameList()) {
      if (cause_.empty()) cause_ = ExplainNotTime(time);
    }
    return "invalid " + std::string(option.word) + " (must be " + std::string(field.must_be) + ")";
  }

  // Of the rates that were given, only the algorithm's own counts.
  std::optional<PolicyError> ChooseRate() {
    policy_.rate.reset();
    for (const auto& [option, word] : given_) {
      if (option->field->type != PolicyField::Type::kRate) continue;
      if (option->word == FactsOf(policy_.algorithm).rate_option) {
        policy_.rate = Rate::Parse(words_[word + 1]);
      } else if (define_) {
        return Blame(word, std::string(option->word) + " needs ALGO " +
                               JoinNames(AlgorithmsWithRateOption(option->word), ", ", " or "));
      }
    }
    return std::nullopt;
  }

  Arguments words_;
  bool define_;
  std::vector<PolicyOption> options_;
  // The index of each given option's word, in the order of options_.
  std::map<const PolicyOption*, size_t> given_;
  Policy policy_;
  // Set only along with a fault.
  std::string cause_;
};

}  // namespace

std::vector<PolicyOption> PolicyOptions(Dialect dialect) {
  const bool define = dialect != Dialect::kCreate;
  std::vector<PolicyOption> options;
  for (const PolicyField& field : PolicyFields()) {
    if (dialect == Dialect::kEnsure && field.option != "ALGO") continue;
    if (field.type == PolicyField::Type::kRate) {
      for (const AlgorithmFacts& facts : AllAlgorithms()) {
        const std::string_view word = facts.rate_option;
        const bool is_new = !word.empty() && std::ranges::count(options, word, &PolicyOption::word) == 0;
        if (is_new && (define || facts.in_create)) options.push_back({word, &field, {InLowerCase(word)}});
      }
    } else if (define && !field.option.empty()) {
      options.push_back(
          {field.option, &field, field.Spellings(), field.choices != nullptr ? field.choices() : NameList()});
    } else if (field.option == "ALGO") {
      const NameList algorithms = NamesOfAlgorithms([](const AlgorithmFacts& facts) { return facts.in_create; });
      options.push_back({field.option, &field, field.Spellings(), algorithms});
    }
  }
  return options;
}

std::variant<Policy, PolicyError> ReadPolicy(Arguments words, Dialect dialect) {
  return PolicyReader(words, dialect).Read();
}

std::string PolicyText(const Policy& policy) {
  const bool by_calendar = policy.calendar != CalendarUnit::kNone;
  std::string text = std::to_string(policy.limit) + " " +
                     (by_calendar ? std::string(NameOf(policy.calendar)) : FormatDuration(policy.window_ms));
  for (const PolicyField& field : PolicyFields()) text += OptionText(field, policy);
  return text;
}

std::string AuditText(const Limiter& limiter) {
  return PolicyText(limiter.policy()) + (limiter.owner() == Owner::kApp ? " (of an application)" : "");
}

std::string DefineLine(std::string_view name, const Policy& policy) {
  return "RATELIMIT.DEFINE " + CommandWord(name) + " " + PolicyText(policy);
}

}  // namespace hotkv
