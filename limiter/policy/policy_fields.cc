// This is part of the Valkey module, which cannot free a string made by a shared library such as Abseil or fmt.
#include "limiter/policy/policy_fields.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <utility>

#include "limiter/base/duration.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

using FieldText = std::optional<std::string>;

// Each type of member has a ToText, which is empty for a member that is not set, and a FromText.
FieldText ToText(std::string_view text) { return text.empty() ? FieldText() : std::string(text); }
FieldText ToText(bool flag) { return flag ? "true" : FieldText(); }
FieldText ToText(int64_t number) { return number != 0 ? std::to_string(number) : FieldText(); }
FieldText ToText(const std::optional<Rate>& rate) { return rate ? rate->ToString() : FieldText(); }
FieldText ToText(Algorithm algorithm) { return ToText(NameOf(algorithm)); }
FieldText ToText(CalendarUnit unit) { return ToText(NameOf(unit)); }
FieldText ToText(const std::optional<int64_t>& number) { return number ? std::to_string(*number) : FieldText(); }

// The items of a list are parted by commas.
template <typename Item, typename Format>
FieldText ListToText(const std::vector<Item>& items, Format format) {
  std::string text;
  for (const Item& item : items) text.append(text.empty() ? "" : ",").append(format(item));
  return ToText(text);
}
FieldText ToText(const std::vector<int64_t>& times_ms) { return ListToText(times_ms, FormatDuration); }
FieldText ToText(const std::vector<Percent>& percents) {
  return ListToText(percents, [](Percent percent) { return std::to_string(static_cast<int>(percent)); });
}
FieldText ToText(const std::vector<Plan>& plans) {
  return ListToText(plans, [](const Plan& plan) { return plan.name + "=" + FormatOwnLimit(plan.limit); });
}

template <typename Value, typename Member>
bool AssignIfParsed(const std::optional<Value>& parsed, Member& member) {
  if (!parsed) return false;
  const Value& value = *parsed;
  member = value;
  return true;
}

bool FromText(std::string_view text, std::string& member) { return AssignIfParsed(std::optional(text), member); }
bool FromText(std::string_view text, bool& flag) {
  flag = text == "true";
  return flag;
}
bool FromText(std::string_view text, int64_t& number) { return AssignIfParsed(ParseInteger(text), number); }
bool FromText(std::string_view text, std::optional<Rate>& rate) { return AssignIfParsed(Rate::Parse(text), rate); }
bool FromText(std::string_view text, Algorithm& algorithm) { return AssignIfParsed(ParseAlgorithm(text), algorithm); }
bool FromText(std::string_view text, CalendarUnit& unit) { return AssignIfParsed(ParseCalendarUnit(text), unit); }
bool FromText(std::string_view text, std::optional<int64_t>& number) {
  return AssignIfParsed(ParseInteger(text), number);
}

bool FromText(std::string_view text, std::vector<int64_t>& times_ms) {
  times_ms.clear();
  for (const std::string_view item : SplitAtCommas(text)) {
    const Duration time = ParseDuration(item);
    if (!time.fault.empty() || time.ms < 1 || time.ms > kMaxWindowMs || times_ms.size() == kMaxBanSteps) return false;
    times_ms.push_back(time.ms);
  }
  return true;
}

bool FromText(std::string_view text, std::vector<Percent>& percents) {
  percents.clear();
  for (std::string_view item : SplitAtCommas(text)) {
    if (item.ends_with('%')) item.remove_suffix(1);
    const int64_t percent = ParseInteger(item).value_or(0);
    if (percent < 1 || percent > 1000 || percents.size() == kMaxPercents) return false;
    percents.push_back(static_cast<Percent>(percent));
  }
  std::ranges::sort(percents);
  percents.erase(std::ranges::unique(percents).begin(), percents.end());
  return true;
}

bool FromText(std::string_view text, std::vector<Plan>& plans) {
  plans.clear();
  for (const std::string_view item : SplitAtCommas(text)) {
    const std::string_view name = item.substr(0, item.find('='));
    const std::optional<int64_t> limit = ParseOwnLimit(item.substr(std::min(item.size(), name.size() + 1)));
    if (!limit || !IsPlanName(name) || plans.size() > kMaxPlans || std::ranges::count(plans, name, &Plan::name) > 0)
      return false;
    plans.push_back({std::string(name), *limit});
  }
  return true;
}

template <auto Pointer>
constexpr PolicyField::Member kMember = {
    [](const Policy& policy) { return ToText(policy.*Pointer); },
    [](std::string_view text, Policy& policy) { return FromText(text, policy.*Pointer); }};

// Unlike other numbers, it is not absent when it is 0.
constexpr PolicyField::Member kLimitMember = {[](const Policy& policy) { return ToText(std::optional(policy.limit)); },
                                              kMember<&Policy::limit>.from_text};

NameList AlgorithmNames() {
  return NamesOfAlgorithms([](const AlgorithmFacts& /*facts*/) { return true; });
}

using enum PolicyField::Type;

// A new row goes at the end.
// clang-format off
constexpr auto kPolicyFields = std::to_array<PolicyField>({
    {.name = "algo", .type = kChoice, .member = kMember<&Policy::algorithm>,
     .option = "ALGO", .choices = AlgorithmNames, .required = true},
    {.name = "limit", .type = kInteger, .member = kLimitMember, .required = true},
    {.name = "window_ms", .type = kInteger, .member = kMember<&Policy::window_ms>, .least = 1, .most = kMaxWindowMs},
    {.name = "rate", .dump_name = "rate_per_second", .type = kRate, .member = kMember<&Policy::rate>,
     .value_name = "per_second"},
    {.name = "period", .dump_name = "calendar", .type = kChoice, .member = kMember<&Policy::calendar>,
     .choices = CalendarUnitNames},
    {.name = "tz", .dump_name = "time_zone", .type = kZone, .member = kMember<&Policy::time_zone>,
     .option = "TZ", .value_name = "zone"},
    {.name = "max_keys", .type = kInteger, .member = kMember<&Policy::max_keys>,
     .option = "MAXKEYS", .value_name = "n", .must_be = "> 0"},
    {.name = "shadow", .type = kFlag, .member = kMember<&Policy::shadow>, .option = "SHADOW"},
    {.name = "remember_ms", .type = kTime, .member = kMember<&Policy::remember_ms>,
     .option = "REMEMBER", .value_name = "time", .must_be = "a time above 0, and at most 100 years",
     .least = 1, .most = kMaxWindowMs},
    {.name = "plans", .type = kPlans, .member = kMember<&Policy::plans>,
     .option = "PLAN", .value_name = "plan", .must_be = "pairs such as pro=100, parted by commas"},
    {.name = "ban", .type = kTimes, .member = kMember<&Policy::ban_ms>,
     .option = "BAN", .value_name = "time[,time...]",
     .must_be = "1 to 64 times parted by commas, each above 0 and at most 100 years"},
    {.name = "forgive_ms", .type = kTime, .member = kMember<&Policy::forgive_ms>,
     .option = "FORGIVE", .value_name = "time", .must_be = "a time above 0, and at most 100 years",
     .least = 1, .most = kMaxWindowMs},
    {.name = "keep", .type = kInteger, .member = kMember<&Policy::keep>,
     .option = "KEEP", .value_name = "n", .must_be = "0 to 36", .most = kMaxKeptPeriods},
    {.name = "notify", .type = kPercents, .member = kMember<&Policy::notify>,
     .option = "NOTIFY", .value_name = "percent[,percent...]",
     .must_be = "1 to 8 whole percentages parted by commas, each from 1 to 1000"},
});
// clang-format on

}  // namespace

std::span<const PolicyField> PolicyFields() { return kPolicyFields; }

bool PolicyField::Read(std::string_view text, Policy& policy) const {
  if (type == kTime) {
    const Duration time = ParseDuration(text);
    return time.fault.empty() && time.ms >= least && time.ms <= most &&
           member.from_text(std::to_string(time.ms), policy);
  }
  if (type == kInteger) {
    const std::optional<int64_t> number = ParseInteger(text);
    if (!number || *number < least || *number > most) return false;
  }
  return member.from_text(text, policy);
}

PolicyField::Value PolicyField::Shown(const Policy& policy) const {
  const FieldText text = Text(policy);
  if (type == kFlag) return text.has_value();
  if (type == kZone && policy.calendar != CalendarUnit::kNone) return text.value_or("UTC");
  if (!text) return std::monostate();
  return is_whole_number() ? Value(ParseInteger(*text).value()) : Value(*text);
}

std::vector<std::string> PolicyField::Spellings() const {
  std::vector<std::string> spellings;
  for (const std::string_view word : {name, dump_name, option}) {
    std::string spelling = InLowerCase(word);
    if (!word.empty() && std::ranges::count(spellings, spelling) == 0) spellings.push_back(std::move(spelling));
  }
  return spellings;
}

NameList CalendarUnitNames() {
  return {NameOf(CalendarUnit::kDay), NameOf(CalendarUnit::kWeek), NameOf(CalendarUnit::kMonth),
          NameOf(CalendarUnit::kYear)};
}

std::string JoinNames(const NameList& names, std::string_view separator, std::string_view last_separator) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? last_separator : separator;
    text += names[i];
  }
  return text;
}

std::string InLowerCase(std::string_view word) {
  std::string lower(word);
  std::ranges::transform(lower, lower.begin(), absl::ascii_tolower);
  return lower;
}

}  // namespace hotkv
