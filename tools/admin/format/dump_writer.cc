#include "tools/admin/format/dump_writer.h"

#include "limiter/decimal.h"

namespace hotkv::admin {

void WriteLimiterFields(JsonWriter& json, const LimiterLine& limiter) {
  const Policy& policy = limiter.policy;
  json.Bytes("name", limiter.name).Bytes("algo", NameOf(policy.algorithm)).Integer("limit", policy.limit);
  if (policy.calendar == CalendarUnit::kNone) {
    json.Integer("window_ms", policy.window_ms);
  } else {
    json.Bytes("calendar", NameOf(policy.calendar));
  }
  if (!policy.time_zone.empty()) json.Bytes("time_zone", policy.time_zone);
  if (policy.rate) json.Literal("rate_per_second", policy.rate->ToString());
  if (policy.max_keys > 0) json.Integer("max_keys", policy.max_keys);
  json.Boolean("shadow", policy.shadow);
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
  ++counts_.limiters;
  End();
}

void DumpWriter::AddOverride(std::string_view limiter, std::string_view key, int64_t limit) {
  Begin("override").Bytes("limiter", limiter).Bytes("key", key).Integer("limit", limit);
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

absl::Status DumpWriter::Finish() {
  Begin("end").Integer("records", counts_.limiters + counts_.overrides + counts_.keys).EndObject().EndLine();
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
