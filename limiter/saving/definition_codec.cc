// The bytes of a limiter's definition.
#include <algorithm>
#include <array>
#include <utility>

#include "limiter/periods/marks.h"
#include "limiter/policy/policy_fields.h"
#include "limiter/saving/codec_fields.h"

namespace hotkv {
namespace {

constexpr uint64_t kShadowFlag = 1;
constexpr uint64_t kDeclaredFlag = 2;
constexpr uint64_t kNoOldKeysFlag = 4;
constexpr uint64_t kAppFlag = 8;

void AppendPair(ByteBuffer& out, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  out.AppendSized(name);
  out.AppendSized(value);
}

void AppendPolicyPairs(ByteBuffer& out, const Policy& policy, std::span<const PolicyField> fields) {
  for (const PolicyField& field : fields) AppendPair(out, field.name, field.Text(policy).value_or(""));
}

// True also if no field has this name.
bool ReadPolicyPair(std::string_view name, std::string_view text, Policy& policy) {
  const auto field = std::ranges::find(PolicyFields(), name, &PolicyField::name);
  return field == PolicyFields().end() || field->Read(text, policy);
}

constexpr std::string_view kPlanAnchorsName = "plan_anchors";
constexpr std::string_view kFormerPolicyName = "former_policy";
constexpr std::string_view kPeriodsName = "periods";
constexpr std::string_view kPastPeriodName = "past_period";
constexpr std::string_view kFormerLimitsName = "former_limits";
constexpr std::string_view kOwnPeriodsName = "own_periods";
constexpr std::string_view kCorrectionName = "correction";
constexpr std::string_view kDatedLimitsName = "dated_limits";

auto NumberPairsOf(auto& definition) {
  return std::array{std::pair("id_seed", &definition.id_seed),
                    std::pair("first_kept", &definition.periods.first_kept),
                    std::pair("ban_epoch", &definition.ban_epoch),
                    std::pair("revision", &definition.revision),
                    std::pair("idle_since", &definition.idleness.since_us),
                    std::pair("idle_units", &definition.idleness.units_then),
                    std::pair("draft", &definition.draft)};
}

auto TimesOf(auto& history) {
  return std::array{&history.lead_us,     &history.skew_us,      &history.movable_until_us,
                    &history.final_at_us, &history.left_lead_us, &history.former_keep_until_us};
}

// Some numbers of clocks, and some times in milliseconds and in microseconds.
template <typename Number>
struct ClocksAndTimes {
  std::vector<Number*> clocks;
  std::vector<Number*> ms;
  std::vector<Number*> us;

  void AppendTo(ByteBuffer& out) const {
    for (const auto* numbers : {&clocks, &ms, &us}) {
      for (const Number* number : *numbers) out.AppendSigned(*number);
    }
  }
  bool ReadFrom(ByteReader& in) const {
    for (Number* clock : clocks) *clock = std::abs(ReadSignedWithin(in, kLastClock));
    for (Number* time : ms) *time = ReadTimeMs(in);
    for (Number* time : us) *time = ReadTimeUs(in);
    return in.ok();
  }
};

template <typename Of>
using NumbersOf = ClocksAndTimes<std::conditional_t<std::is_const_v<Of>, const int64_t, int64_t>>;

template <typename Of>
NumbersOf<Of> NumbersOfOwnHistory(Of& own) {
  return {{&own.clock, &own.doubted_clock, &own.calendar_clock},
          {&own.clock_since_ms, &own.calendar_since_ms, &own.floor_ms},
          {&own.spared_until_us}};
}

template <typename Of>
NumbersOf<Of> NumbersOfCorrection(Of& step) {
  return {{&step.clock, &step.first_wrong},
          {&step.to_ms, &step.left_ms},
          {&step.left_lead_us, &step.undone_until_us, &step.final_at_us}};
}

void AppendLimits(ByteBuffer& out, const auto& limits) {
  AppendCount(out, limits.limit);
  for (const Plan& plan : limits.plans) {
    out.AppendSized(plan.name);
    AppendCount(out, plan.limit);
  }
}

bool ReadLimits(ByteReader& in, auto& limits) {
  limits.limit = in.AtMost(kMaxInteger);
  while (!in.empty()) {
    limits.plans.push_back({.name = std::string(in.Sized()), .limit = in.AtMost(kMaxInteger)});
    if (!IsPlanName(limits.plans.back().name)) return false;
  }
  return in.ok();
}

void AppendOwnHistory(ByteBuffer& out, const OwnHistory& own) {
  if (own == OwnHistory()) return;
  ByteBuffer value;
  NumbersOfOwnHistory(own).AppendTo(value);
  AppendPair(out, kOwnPeriodsName, value.view());
  for (const Correction& step : own.corrections) {
    value.Clear();
    NumbersOfCorrection(step).AppendTo(value);
    AppendPair(out, kCorrectionName, value.view());
  }
  for (const DatedLimits& former : own.limits) {
    value.Clear();
    AppendCount(value, former.clock);
    value.AppendSigned(former.until_ms);
    AppendLimits(value, former);
    AppendPair(out, kDatedLimitsName, value.view());
  }
}

// True also if the name is not one of its own.
bool ReadOwnHistory(std::string_view name, ByteReader in, OwnHistory& own) {
  if (name == kOwnPeriodsName) return NumbersOfOwnHistory(own).ReadFrom(in);
  if (name == kCorrectionName) return NumbersOfCorrection(own.corrections.emplace_back()).ReadFrom(in);
  return name != kDatedLimitsName ||
         ReadLimits(in, own.limits.emplace_back(DatedLimits{in.AtMost(kLastClock), ReadTimeMs(in)}));
}

void AppendHistory(ByteBuffer& out, const PeriodHistory& history) {
  if (!history.listed) return;
  ByteBuffer value;
  for (const int64_t* time_us : TimesOf(history)) value.AppendSigned(*time_us);
  AppendCount(value, history.former_keep);
  AppendCount(value, history.undated ? 1 : 0);
  AppendPair(out, kPeriodsName, value.view());
  for (const PastPeriod& past : history.past) {
    value.Clear();
    value.AppendVarint(past.first);
    value.AppendVarint(past.last - past.first);
    AppendSpan(value, past.span);
    AppendSpan(value, past.shown);
    for (const int64_t time_us : {past.ended_us, past.movable_until_us, past.spared_until_us})
      value.AppendSigned(time_us);
    AppendPair(out, kPastPeriodName, value.view());
  }
  for (const FormerLimits& former : history.former_limits) {
    value.Clear();
    value.AppendVarint(former.before);
    AppendLimits(value, former);
    AppendPair(out, kFormerLimitsName, value.view());
  }
  AppendOwnHistory(out, history.own);
}

bool ReadPeriods(ByteReader in, PeriodHistory& history) {
  history.listed = true;
  for (int64_t* time_us : TimesOf(history)) *time_us = ReadTimeUs(in);
  history.former_keep = in.AtMost(kMaxKeptPeriods);
  history.undated = in.AtMost(1) == 1;
  return in.ok();
}

bool ReadPastPeriod(ByteReader in, PeriodHistory& history) {
  const auto first = static_cast<uint64_t>(in.AtMost(kMaxTimeMs / 2));
  if (first <= (history.past.empty() ? 0 : history.past.back().last)) return false;
  history.past.push_back(
      {.first = first,
       .last = first + static_cast<uint64_t>(in.AtMost((kMaxTimeMs / 2) - static_cast<int64_t>(first))),
       .span = ReadSpan(in),
       .shown = ReadSpan(in),
       .ended_us = ReadTimeUs(in),
       .movable_until_us = ReadTimeUs(in),
       .spared_until_us = ReadTimeUs(in)});
  return in.ok();
}

bool ReadFormerLimits(ByteReader in, PeriodHistory& history) {
  const auto before = static_cast<uint64_t>(in.AtMost(kMaxTimeMs / 2));
  if (!history.former_limits.empty() && before <= history.former_limits.back().before) return false;
  return ReadLimits(in, history.former_limits.emplace_back(FormerLimits{before}));
}

void AppendLaterFields(ByteBuffer& out, const Definition& definition) {
  AppendPolicyPairs(out, definition.policy, PolicyFields().subspan(kOriginalPolicyFields));
  for (const auto& [name, number] : NumberPairsOf(definition)) {
    if (*number > 0) AppendPair(out, name, std::to_string(*number));
  }
  ByteBuffer value;
  for (const Anchor& anchor : definition.plan_anchors) AppendAnchor(value, anchor);
  AppendPair(out, kPlanAnchorsName, value.view());
  for (const FormerPolicy& former : definition.former_policies) {
    value.Clear();
    AppendCount(value, former.until_us);
    AppendPolicyPairs(value, former.policy, PolicyFields());
    AppendPair(out, kFormerPolicyName, value.view());
  }
  AppendHistory(out, definition.periods);
}

bool ReadFormerPolicy(ByteReader in, Definition& definition) {
  FormerPolicy& former = definition.former_policies.emplace_back();
  former.until_us = in.AtMost(kMaxTimeMs * 1000);
  while (!in.empty()) {
    const std::string_view name = in.Sized();
    if (!ReadPolicyPair(name, in.Sized(), former.policy)) return false;
  }
  return former.policy.algorithm == definition.policy.algorithm && !FindFaultBesideZone(former.policy);
}

bool ReadLaterField(std::string_view name, std::string_view value, Definition& definition) {
  if (name == kFormerPolicyName) return ReadFormerPolicy(ByteReader(value), definition);
  if (name == kPlanAnchorsName) {
    ByteReader in(value);
    while (!in.empty()) definition.plan_anchors.push_back(ReadAnchor(in));
    return in.ok();
  }
  if (name == kPeriodsName) return ReadPeriods(ByteReader(value), definition.periods);
  if (name == kPastPeriodName) return ReadPastPeriod(ByteReader(value), definition.periods);
  if (name == kFormerLimitsName) return ReadFormerLimits(ByteReader(value), definition.periods);
  for (const auto& [number_name, number] : NumberPairsOf(definition)) {
    if (name == number_name) *number = ParseInteger(value).value_or(0);
  }
  return ReadOwnHistory(name, ByteReader(value), definition.periods.own) &&
         ReadPolicyPair(name, value, definition.policy);
}

bool ReadLaterFields(std::string_view bytes, Definition& definition) {
  for (ByteReader in(bytes); !in.empty();) {
    const std::string_view name = in.Sized();
    if (!ReadLaterField(name, in.Sized(), definition)) return false;
  }
  // This refuses unknown and repeated names, and any other way to write a value.
  ByteBuffer expected;
  AppendLaterFields(expected, definition);
  return expected.view() == bytes && definition.ban_epoch < kMaxTimeMs;
}

}  // namespace

std::string Encode(const Definition& definition) {
  const Policy& policy = definition.policy;
  ByteBuffer out;
  out.AppendSized(definition.name);
  out.AppendVarint(static_cast<uint64_t>(policy.algorithm));
  AppendCount(out, policy.limit);
  AppendCount(out, policy.window_ms);
  out.AppendVarint(static_cast<uint64_t>(policy.calendar));
  out.AppendSized(policy.time_zone);
  AppendWide(out, policy.rate ? policy.rate->nanos() : 0);
  AppendCount(out, policy.max_keys);
  out.AppendVarint((policy.shadow ? kShadowFlag : 0) | (definition.owner == Owner::kConfig ? kDeclaredFlag : 0) |
                   (definition.owner == Owner::kApp ? kAppFlag : 0) | (definition.has_old_keys ? 0 : kNoOldKeysFlag));
  AppendAnchor(out, definition.anchor);
  out.AppendSigned(definition.floor_ms);
  AppendLaterFields(out, definition);
  return std::string(out.view());
}

std::optional<Definition> DecodeDefinition(std::string_view bytes) {
  ByteReader in(bytes);
  Definition definition;
  Policy& policy = definition.policy;
  definition.name = in.Sized();
  policy.algorithm = static_cast<Algorithm>(in.AtMost(std::ssize(AllAlgorithms()) - 1));
  policy.limit = in.AtMost(kMaxInteger);
  policy.window_ms = in.AtMost(kMaxWindowMs);
  policy.calendar = static_cast<CalendarUnit>(in.AtMost(static_cast<int64_t>(CalendarUnit::kYear)));
  policy.time_zone = in.Sized();
  const Uint128 nanos = ReadWide(in);
  policy.rate = Rate::FromNanos(nanos);
  policy.max_keys = in.AtMost(kMaxInteger);
  const auto flags = static_cast<uint64_t>(in.AtMost(kShadowFlag | kDeclaredFlag | kNoOldKeysFlag | kAppFlag));
  policy.shadow = (flags & kShadowFlag) != 0;
  if ((flags & kAppFlag) != 0) definition.owner = Owner::kApp;
  if ((flags & kDeclaredFlag) != 0 && std::exchange(definition.owner, Owner::kConfig) == Owner::kApp) in.Fail();
  definition.has_old_keys = (flags & kNoOldKeysFlag) == 0;
  definition.anchor = ReadAnchor(in);
  definition.floor_ms = ReadTimeMs(in);
  if (!ReadLaterFields(in.Bytes(in.remaining()), definition)) in.Fail();
  if (definition.name.size() > kMaxNameBytes || nanos > Rate::kMaxNanos || FindFaultBesideZone(policy)) in.Fail();
  return IfFinished(in, std::move(definition));
}

}  // namespace hotkv
