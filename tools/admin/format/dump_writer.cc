#include "tools/admin/format/dump_writer.h"

#include "limiter/base/decimal.h"
#include "limiter/policy/policy_fields.h"
#include "tools/admin/format/subscription_lines.h"

namespace hotkv::admin {

void WriteLimiterFields(JsonWriter& json, const LimiterLine& limiter) {
  json.Bytes("name", limiter.name);
  for (const PolicyField& field : PolicyFields()) {
    using enum PolicyField::Type;
    const std::optional<std::string> text = field.Text(limiter.policy);
    if (field.type == kFlag) {
      json.Boolean(field.dump_name, text.has_value());
    } else if (text && (field.is_whole_number() || field.type == kRate)) {
      json.Literal(field.dump_name, *text);
    } else if (text) {
      json.Bytes(field.dump_name, *text);
    }
  }
  if (const std::optional<Span>& period = limiter.period) {
    json.Integer("period_start_ms", period->start_ms).Integer("period_end_ms", period->end_ms);
  }
  if (const std::optional<Totals>& totals = limiter.totals) {
    json.Integer("total_allowed", totals->allowed).Integer("total_denied", totals->denied);
    json.Integer("total_charged", totals->charged).Integer("total_refunded", totals->refunded);
  }
}

DumpWriter::DumpWriter(const File& file, int64_t time_ms) : file_(file) {
  Begin("header").Integer("format", kDumpFormat).Integer("time_ms", time_ms);
  json_.Bytes("hotkvd_version", HOTKV_VERSION).EndObject().EndLine();
}

void DumpWriter::AddLimiter(const LimiterLine& limiter) {
  WriteLimiterFields(Begin("limiter"), limiter);
  if (limiter.owner == Owner::kApp) json_.Bytes("owner", NameOf(limiter.owner));
  if (limiter.id_seed != 0) json_.Bytes("id_seed", std::to_string(limiter.id_seed));
  if (limiter.has_old_keys) json_.Boolean("has_old_keys", true);
  ++counts_.limiters;
  End();
}

void DumpWriter::AddOverride(std::string_view limiter, std::string_view key, const OverrideRecord& own) {
  Begin("override").Bytes("limiter", limiter).Bytes("key", key).Integer("limit", own.limit);
  if (own.until_us != 0) json_.Integer("until_ms", own.until_us / 1000);
  ++counts_.overrides;
  End();
}

void DumpWriter::AddKey(std::string_view limiter, std::string_view key, const Usage& usage) {
  Begin("key").Bytes("limiter", limiter).Bytes("key", key);
  if (usage.charges.empty()) {
    json_.Literal("used", FormatDecimal(usage.femtos, kUsedPlaces));
  } else {
    int64_t used = 0;
    for (const Charge& charge : usage.charges) used += charge.units;
    json_.Integer("used", used).BeginArray("charges");
    for (const Charge& charge : usage.charges) {
      json_.BeginObject().Integer("time_ms", charge.time_ms).Integer("units", charge.units).EndObject();
    }
    json_.EndArray();
  }
  ++counts_.keys;
  End();
}

void DumpWriter::AddSideRecord(std::string_view limiter, std::string_view key, const SideRecord& record) {
  const SideLineType& type = LineTypeOf(record);
  Begin(type.name).Bytes("limiter", limiter);
  if (type.has_key) json_.Bytes("key", key);
  if (type.has_id) json_.Bytes("id_hash", IdHashText(key, record));
  if (!record.plan.empty()) json_.Bytes(type.plan_field, record.plan);
  if (record.limit) json_.Integer("limit", *record.limit);
  if (!type.era_field.empty()) json_.Integer(type.era_field, record.era);
  if (!type.units_field.empty()) json_.Integer(type.units_field, record.units);
  if (!type.until_field.empty()) json_.Integer(type.until_field, record.until_us / 1000);
  if (record.turn_us != 0) json_.Integer(type.turn_field, record.turn_us / 1000);
  if (!type.bytes_field.empty()) json_.Bytes(type.bytes_field, record.bytes);
  if (type.is_of_periods) WriteSubscriptionFields(json_, record);
  ++counts_.sides.at(SideRowOf(record));
  End();
}

absl::Status DumpWriter::Finish() {
  Begin("end").Integer("records", counts_.total()).EndObject().EndLine();
  Flush();
  return status_;
}

JsonWriter& DumpWriter::Begin(std::string_view type) { return json_.BeginObject().Bytes("type", type); }

void DumpWriter::End() {
  constexpr size_t kBlockBytes = size_t{256} << 10;
  json_.EndObject().EndLine();
  if (buffer_.size() >= kBlockBytes) Flush();
}

void DumpWriter::Flush() {
  if (status_.ok()) status_ = file_.Write(buffer_);
  buffer_.clear();
}

}  // namespace hotkv::admin
