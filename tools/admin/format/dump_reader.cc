#include "tools/admin/format/dump_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "limiter/base/text.h"
#include "limiter/policy/policy_fields.h"
#include "tools/admin/format/fields.h"
#include "tools/admin/format/subscription_lines.h"
#include "tools/admin/format/time_units.h"

namespace hotkv::admin {
namespace {

// The last day of the year 9000, which leaves room for the longest window below kMaxTimeMs. A time in microseconds lies
// beyond it.
constexpr int64_t kLatestDumpMs = 221'876'841'600'000;

constexpr std::string_view kArrayAdvice = "the records are in one JSON array; pass the file through: jq -c '.[]'";

// What to do about a first line that is not JSON.
std::string_view AdviceOn(std::string_view line) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) {
    return "the file is in UTF-16; convert it with: iconv -f UTF-16 -t UTF-8";
  }
  if (line.starts_with("\x1F\x8B") || line.starts_with("\x28\xB5\x2F\xFD")) {
    return "the file is compressed; pipe it through zcat or zstdcat into: hotkv-admin restore -";
  }
  if (line == "{" || line == "{\r") return "a record has to be on one line; pass the file through: jq -c .";
  if (line == "[" || line == "[\r") return kArrayAdvice;
  if (line.find("}\r{") != std::string_view::npos) return "lines end in CR alone; convert them with: tr '\\r' '\\n'";
  return {};
}

// The value as PolicyField::Read takes it.
std::optional<std::string> ReadPolicyText(Fields& fields, const PolicyField& field, std::string_view name) {
  using enum PolicyField::Type;
  switch (field.type) {
    case kFlag:
      if (fields.Boolean(name).value_or(false)) return "true";
      break;
    case kInteger:
    case kTime:
      if (const auto number = fields.Whole(name, field.least, field.most)) return std::to_string(*number);
      break;
    case kRate:
      if (const auto rate = fields.PositiveRate(name)) return rate->ToString();
      break;
    case kTimes:
    case kPercents:
    case kPlans:
    case kChoice:
    case kZone:
    case kText:
      if (const auto text = fields.Text(name)) return std::string(*text);
      break;
  }
  return std::nullopt;
}

Policy ReadPolicy(Fields& fields) {
  Policy policy;
  for (const PolicyField& field : PolicyFields()) {
    const std::string name = fields.SpellingAmong(field.Spellings());
    const std::optional<std::string> text = ReadPolicyText(fields, field, name);
    if (field.required) fields.Require(field.dump_name, text);
    if (!text || field.Read(*text, policy)) continue;
    fields.Fail(field.choices != nullptr ? fmt::format("unknown '{}' {}: use {}", name, Quoted(*text),
                                                       JoinNames(field.choices(), ", ", " or "))
                                         : fmt::format("'{}' must be {}, not {}", name, field.must_be, Quoted(*text)));
  }
  if (policy.calendar == CalendarUnit::kNone) {
    fields.Require("window_ms", policy.window_ms > 0 ? std::optional(policy.window_ms) : std::nullopt);
  } else if (policy.window_ms > 0) {
    fields.Fail("both 'window_ms' and 'calendar' are given");
  }
  const auto has_rate = [](const AlgorithmFacts& facts) { return !facts.rate_option.empty(); };
  if (policy.rate && !has_rate(FactsOf(policy.algorithm))) {
    fields.Fail("'rate_per_second' is only for " + JoinNames(NamesOfAlgorithms(has_rate), ", ", " and "));
  }
  return policy;
}

// Only a string will do: a tool that holds numbers as doubles would round it, and no id would be found again.
int64_t ReadIdSeed(Fields& fields) {
  const std::optional<std::string_view> text = fields.Text("id_seed");
  if (!text) return 0;
  const int64_t seed = ParseInteger(*text).value_or(0);
  if (seed < 1)
    fields.Fail(
        fmt::format("'id_seed' must be the digits of a number from 1 to {}, not {}", kMaxInteger, Quoted(*text)));
  return seed;
}

Owner ReadOwner(Fields& fields) {
  const std::string name = fields.Bytes("owner", kMaxNameBytes).value_or("admin");
  if (std::ranges::count(kOwnerNames, name) == 0)
    fields.Fail("'owner' must be admin, config or app, not " + Quoted(name));
  return name == NameOf(Owner::kApp) ? Owner::kApp : Owner::kAdmin;
}

LimiterLine ReadLimiterLine(Fields& fields) {
  LimiterLine line = {.name = fields.Require("name", fields.Bytes("name", kMaxNameBytes)),
                      .policy = ReadPolicy(fields),
                      .id_seed = ReadIdSeed(fields),
                      .has_old_keys = fields.Boolean("has_old_keys").value_or(false),
                      .owner = ReadOwner(fields)};
  line.totals = {.allowed = fields.Whole("total_allowed", 0).value_or(0),
                 .denied = fields.Whole("total_denied", 0).value_or(0),
                 .charged = fields.Whole("total_charged", 0).value_or(0),
                 .refunded = fields.Whole("total_refunded", 0).value_or(0)};
  // A period in seconds loses nothing: like any other that does not fit, it gives way to the header's.
  // The first period of 1970 may start before the epoch.
  line.period = {
      .start_ms = fields.Time("period_start_ms", -kMaxWindowMs, kMaxTimeMs, /*may_be_1970=*/true).value_or(0),
      .end_ms = fields.Time("period_end_ms", 0, kMaxTimeMs, /*may_be_1970=*/true).value_or(0)};
  // The period's end tells the offset of a zone that this host lacks.
  const auto fault = line.period->end_ms >= kFirstUsualMs ? FindFaultBesideZone(line.policy) : FindFault(line.policy);
  if (fault && fields.ok()) fields.Fail(*fault);
  return line;
}

std::optional<int64_t> ReadTime(Fields& fields, std::string_view name, int64_t dump_ms) {
  return fields.Time(name, 1, kMaxTimeMs, /*may_be_1970=*/dump_ms < kFirstUsualMs);
}

OverrideLine ReadOverrideLine(Fields& fields, int64_t dump_ms) {
  return {.limiter = fields.Require("limiter", fields.Bytes("limiter", kMaxNameBytes)),
          .key = fields.Require("key", fields.Bytes("key", kMaxKeyBytes)),
          .record = {.limit = fields.Require("limit", fields.Whole("limit", 0)),
                     .until_us = ReadTime(fields, "until_ms", dump_ms).value_or(0) * 1000}};
}

KeyLine ReadKeyLine(Fields& fields, int64_t dump_ms) {
  KeyLine line = {.limiter = fields.Require("limiter", fields.Bytes("limiter", kMaxNameBytes)),
                  .key = fields.Require("key", fields.Bytes("key", kMaxKeyBytes)),
                  .used_femtos = fields.Femtos("used")};
  std::vector<Charge> charges;
  const bool has_charges = fields.Objects("charges", [&](Fields& charge) {
    charges.push_back({.time_ms = charge.Require("time_ms", ReadTime(charge, "time_ms", dump_ms)),
                       .units = charge.Require("units", charge.Whole("units", 0))});
    if (charges.back().time_ms > dump_ms) charge.Fail("'time_ms' is later than the header's");
  });
  if (has_charges) {
    line.charges = std::move(charges);
  } else {
    fields.Require("used", line.used_femtos);
  }
  return line;
}

void ReadClosedLimit(Fields& fields, SideLine& line) {
  line.record.limit = fields.Whole("limit", 0);
  const std::optional<std::string_view> plan = fields.Text("plan");
  if (!plan) return;
  line.plan = *plan;
  fields.Require("limit", line.record.limit);
  if (!IsPlanName(*plan)) fields.Fail(fmt::format("'plan' must be {}, not {}", kPlanNameRule, Quoted(*plan)));
}

SideLine ReadSideLine(Fields& fields, const SideLineType& type, int64_t dump_ms) {
  SideLine line = {.limiter = fields.Require("limiter", fields.Bytes("limiter", kMaxNameBytes))};
  SideRecord& record = line.record;
  record.kind = type.kind;
  if (type.has_key) line.key = fields.Require("key", fields.Bytes("key", kMaxKeyBytes));
  if (type.has_id) {
    const std::string id = fields.Require("id_hash", fields.Hex("id_hash", IdHash::kBytes));
    if (!type.has_key) line.key = id;
    if (type.has_key && !id.empty()) record.id = IdHash(id);
  }
  if (type.has_limit) {
    ReadClosedLimit(fields, line);
  } else if (const std::string_view name = type.plan_field; !name.empty()) {
    line.plan = fields.Require(name, fields.Text(name));
  }
  if (const std::string_view name = type.era_field; !name.empty()) {
    record.era = fields.Require(name, fields.Whole(name, 1, kMaxKeptPeriods));
  }
  if (const std::string_view name = type.units_field; !name.empty()) {
    record.units = fields.Require(name, type.is_of_charge ? fields.Signed(name) : fields.Whole(name, type.least_units));
  }
  if (const std::string_view name = type.until_field; !name.empty()) {
    record.until_us = fields.Require(name, ReadTime(fields, name, dump_ms)) * 1000;
  }
  if (!type.turn_field.empty()) record.turn_us = ReadTime(fields, type.turn_field, dump_ms).value_or(0) * 1000;
  if (const std::string_view name = type.bytes_field; !name.empty()) {
    line.bytes = fields.Require(name, fields.Bytes(name, LineReader::kMaxLineBytes));
    if (fields.ok() && line.bytes.empty()) fields.Fail(fmt::format("'{}' is empty", name));
  }
  ReadSubscriptionFields(fields, line);
  if (fields.ok() && record.turn_us > record.until_us) {
    fields.Fail(fmt::format("'{}' is later than '{}'", type.turn_field, type.until_field));
  }
  return line;
}

std::string UnknownType(std::string_view type) {
  NameList names = {"limiter", "override", "key"};
  for (const SideLineType& side : kSideLineTypes) names.push_back(side.name);
  return fmt::format("unknown 'type' {}: use {} or end", Quoted(type), JoinNames(names, ", ", ", "));
}

absl::StatusOr<Record> ReadRecord(JsonValue& object, int64_t dump_ms) {
  Fields fields(object);
  const std::string_view type = fields.Require("type", fields.Text("type"));
  if (!fields.ok()) return fields.status();
  Record record;
  if (type == "key") {
    record = ReadKeyLine(fields, dump_ms);
  } else if (type == "override") {
    record = ReadOverrideLine(fields, dump_ms);
  } else if (type == "limiter") {
    record = ReadLimiterLine(fields);
  } else if (const auto* side = std::ranges::find(kSideLineTypes, type, &SideLineType::name);
             side != kSideLineTypes.end()) {
    record = ReadSideLine(fields, *side, dump_ms);
  } else if (type == "end") {
    record = EndLine{.records = fields.Require("records", fields.Whole("records", 0))};
  } else {
    fields.Fail(type == "header" ? "a second header" : UnknownType(type));
  }
  if (absl::Status status = fields.Finish(); !status.ok()) return status;
  return record;
}

}  // namespace

absl::Status DumpReader::ReadHeader() {
  const absl::StatusOr<std::optional<std::string_view>> line = NextLine();
  if (!line.ok()) return line.status();
  if (!*line) return absl::DataLossError(file_.path().string() + " is empty");
  if (const absl::Status parsed = parser_.Parse(**line); !parsed.ok()) {
    const std::string_view advice = AdviceOn(**line);
    return advice.empty() ? AtThisLine(parsed) : BadLine(line_number(), advice);
  }
  if (parser_.root().kind == JsonValue::Kind::kArray) return BadLine(line_number(), kArrayAdvice);
  Fields fields(parser_.root());
  if (fields.Text("type") != "header") {
    return BadLine(line_number(), R"(a dump starts with a line that has "type":"header", and this is not one)");
  }
  // Before all else, since a newer format may have any fields.
  format_ = fields.Require("format", fields.Whole("format", 1));
  if (format_ > kDumpFormat) {
    return absl::UnimplementedError(
        fmt::format("{} has dump format {}, and version {} reads only up to {}: restore it with the newer version",
                    file_.path().string(), format_, HOTKV_VERSION, kDumpFormat));
  }
  time_ms_ = fields.Require("time_ms", fields.Time("time_ms", 1, kLatestDumpMs, now_ms_ < kFirstUsualMs));
  fields.Text("hotkvd_version");
  DoubtHeaderTime();
  return AtThisLine(fields.Finish());
}

void DumpReader::DoubtHeaderTime() {
  constexpr int64_t kDayMs = 86'400'000;
  if (time_ms_ < kFirstUsualMs && now_ms_ >= kFirstUsualMs) {
    Doubt("'time_ms' is before September 2001, so no time counts as having passed since the dump");
  } else if (time_ms_ > now_ms_ + kDayMs) {
    Doubt("'time_ms' is over a day ahead of this host's clock, so no time counts as having passed since the dump");
  }
}

void DumpReader::Doubt(std::string_view doubt) {
  if (std::ranges::any_of(warnings_, [doubt](const std::string& warning) { return warning.ends_with(doubt); })) return;
  warnings_.emplace_back(BadLine(line_number(), doubt).message());
}

absl::StatusOr<Record> DumpReader::Next() {
  const absl::StatusOr<std::optional<std::string_view>> line = NextLine();
  if (!line.ok()) return line.status();
  if (!*line) return CutShort();
  if (const absl::Status parsed = parser_.Parse(**line); !parsed.ok()) {
    return lines_.unterminated() ? CutShort() : AtThisLine(parsed);
  }
  absl::StatusOr<Record> record = ReadRecord(parser_.root(), time_ms_);
  if (!record.ok()) return AtThisLine(record.status());
  if (auto* limiter = std::get_if<LimiterLine>(&*record)) limiter->has_old_keys |= format_ < 3;
  if (std::holds_alternative<EndLine>(*record)) {
    if (absl::Status status = ExpectNoMore(); !status.ok()) return status;
  }
  return record;
}

absl::Status DumpReader::BadLine(uint64_t number, std::string_view cause) const {
  return absl::DataLossError(fmt::format("{}, line {}: {}", file_.path().string(), number, cause));
}

absl::StatusOr<std::optional<std::string_view>> DumpReader::NextLine() {
  absl::StatusOr<std::optional<std::string_view>> line = lines_.Next();
  if (absl::IsDataLoss(line.status())) return AtThisLine(line.status());
  return line;
}

absl::Status DumpReader::AtThisLine(const absl::Status& fault) const {
  return fault.ok() ? fault : BadLine(line_number(), std::string(fault.message()));
}

absl::Status DumpReader::CutShort() const {
  return absl::DataLossError(
      fmt::format("{} is cut short: it stops at line {}, without an end line", file_.path().string(), line_number()));
}

absl::Status DumpReader::ExpectNoMore() {
  const absl::StatusOr<std::optional<std::string_view>> line = NextLine();
  if (!line.ok() || !*line) return line.status();
  return BadLine(line_number(), "there is more after the end line");
}

}  // namespace hotkv::admin
