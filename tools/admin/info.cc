// hotkv-admin info
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/policy/policy_fields.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/format/dump_writer.h"
#include "tools/admin/store/directory.h"
#include "tools/admin/store/passes.h"
#include "tools/admin/store/snapshot.h"

namespace hotkv::admin {
namespace {

struct Survey {
  struct FamilySize {
    uint64_t rows = 0;
    // Of the rows, wherever they are. The latest are only in the write-ahead log, and table files hold deleted ones.
    uint64_t row_bytes = 0;
    uint64_t table_bytes = 0;
  };
  struct LimiterSize {
    LimiterLine line;
    RecordCounts counts{};
  };

  uint64_t disk_bytes = 0;
  uint64_t log_bytes = 0;
  std::array<FamilySize, kFamilyCount> families{};
  // In the order of their names.
  std::vector<LimiterSize> limiters{};
};

absl::Status MeasureFamilies(RocksStore& store, Survey& survey) {
  for (const RocksStore::TableFile& file : store.TableFiles()) {
    survey.families.at(static_cast<size_t>(file.family)).table_bytes += file.bytes;
  }
  absl::Status status;
  for (size_t i = 0; i < kFamilyCount && status.ok(); ++i) {
    Survey::FamilySize& size = survey.families.at(i);
    status = store.Scan(static_cast<Family>(i), {}, {}, [&size](std::string_view key, std::string_view value) {
      ++size.rows;
      size.row_bytes += key.size() + value.size();
      return absl::OkStatus();
    });
  }
  return status;
}

absl::Status MeasureLimiters(Survey& survey, const Pass& pass) {
  const std::vector<Limiter*> limiters = LimitersByName(pass.registry);
  for (size_t i = 0; i < limiters.size(); ++i) {
    if (pass.is_first()) survey.limiters.push_back({.line = LineOf(*limiters[i], pass.operation)});
    CountKeyRecords(*limiters[i], pass.operation, survey.limiters[i].counts);
  }
  return absl::OkStatus();
}

std::string AsJson(const Snapshot& snapshot, const Survey& survey) {
  std::string text;
  JsonWriter json(text);
  json.BeginObject().Integer("format", snapshot.format()).Boolean("running", snapshot.running());
  json.Integer("saved_at_ms", snapshot.saved_at().wall_ms());
  json.Integer("disk_bytes", survey.disk_bytes).Integer("write_ahead_log_bytes", survey.log_bytes);
  json.BeginArray("column_families");
  for (size_t i = 0; i < kFamilyCount; ++i) {
    const Survey::FamilySize& size = survey.families.at(i);
    json.BeginObject().Bytes("name", NameOf(static_cast<Family>(i))).Integer("rows", size.rows);
    json.Integer("row_bytes", size.row_bytes).Integer("table_bytes", size.table_bytes).EndObject();
  }
  json.EndArray().BeginArray("limiters");
  for (const Survey::LimiterSize& limiter : survey.limiters) {
    WriteLimiterFields(json.BeginObject(), limiter.line);
    const RecordCounts& counts = limiter.counts;
    json.Integer("keys", counts.keys).Integer("overrides", counts.overrides);
    for (size_t row = 0; row < counts.sides.size(); ++row)
      json.Integer(kSideLineTypes.at(row).count_name, counts.sides.at(row));
    json.EndObject();
  }
  json.EndArray().EndObject().EndLine();
  return text;
}

// With the options that have no column: "sliding_window (shadow)".
std::string ShowAlgorithm(const Policy& policy) {
  std::string shown = std::string(NameOf(policy.algorithm)) + (policy.shadow ? " (shadow)" : "");
  for (const PolicyField& field : PolicyFields().subspan(kOriginalPolicyFields)) {
    if (const std::optional<std::string> text = field.Text(policy)) {
      shown += fmt::format(" ({}{})", field.name, field.type == PolicyField::Type::kFlag ? "" : " " + *text);
    }
  }
  return shown;
}

std::vector<std::string> TableRow(const Survey::LimiterSize& limiter) {
  const std::string& name = limiter.line.name;
  const Policy& policy = limiter.line.policy;
  const Totals totals = limiter.line.totals.value_or(Totals());
  const bool plain =
      !name.empty() && std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~' && c != '\''; });
  const std::string zone = policy.time_zone.empty() ? "UTC" : policy.time_zone;
  return {plain ? name : Quoted(name),
          ShowAlgorithm(policy),
          policy.calendar == CalendarUnit::kNone ? fmt::format("{} ms", policy.window_ms)
                                                 : fmt::format("{} ({})", NameOf(policy.calendar), zone),
          std::to_string(policy.limit),
          std::to_string(limiter.counts.keys),
          std::to_string(limiter.counts.overrides),
          std::to_string(totals.allowed),
          std::to_string(totals.denied)};
}

// Adds a column for each kind of side record that the store has.
void AddSideColumns(const Survey& survey, std::vector<std::vector<std::string>>& table) {
  for (size_t row = 0; row < kSideLineTypes.size(); ++row) {
    const auto count = [row](const Survey::LimiterSize& limiter) { return limiter.counts.sides.at(row); };
    if (std::ranges::all_of(survey.limiters, [&count](const auto& limiter) { return count(limiter) == 0; })) continue;
    table.front().push_back(absl::AsciiStrToUpper(std::string(kSideLineTypes.at(row).count_name)));
    for (size_t i = 0; i < survey.limiters.size(); ++i)
      table[i + 1].push_back(std::to_string(count(survey.limiters[i])));
  }
}

std::string AsText(const Snapshot& snapshot, const Survey& survey) {
  std::vector<std::vector<std::string>> families = {{"COLUMN FAMILY", "ROWS", "SIZE", "TABLE FILES"}};
  for (size_t i = 0; i < kFamilyCount; ++i) {
    const Survey::FamilySize& size = survey.families.at(i);
    families.push_back({std::string(NameOf(static_cast<Family>(i))), std::to_string(size.rows),
                        ShowBytes(size.row_bytes), ShowBytes(size.table_bytes)});
  }
  std::vector<std::vector<std::string>> limiters = {
      {"LIMITER", "ALGO", "WINDOW", "LIMIT", "KEYS", "OVERRIDES", "ALLOWED", "DENIED"}};
  for (const Survey::LimiterSize& limiter : survey.limiters) limiters.push_back(TableRow(limiter));
  AddSideColumns(survey, limiters);
  return fmt::format(
      "Store format  {}\nDaemon        {}\nLast written  {}\nOn disk       {} (write-ahead log {})\n\n{}\n{}",
      snapshot.format(), snapshot.running() ? "running" : "stopped", ShowTime(snapshot.saved_at().wall_ms()),
      ShowBytes(survey.disk_bytes), ShowBytes(survey.log_bytes), ShowTable(families, 1),
      survey.limiters.empty() ? "No limiters\n" : ShowTable(limiters, 3));
}

}  // namespace

absl::Status Info(const CommonOptions& common, bool as_json) {
  Progress progress;
  progress.Show("Opening the store");
  ASSIGN_OR_RETURN(Snapshot snapshot, Snapshot::Open(common.data_dir));

  const std::filesystem::path store_path = DataDir::StorePath(common.data_dir);
  Survey survey = {.disk_bytes = BytesIn(store_path), .log_bytes = BytesIn(store_path, ".log")};
  RETURN_IF_ERROR(snapshot.Explain(MeasureFamilies(snapshot.store(), survey)));
  const PassOptions options = {snapshot.now(), common.memory_bytes, progress, "Counting keys"};
  const auto measure = [&survey](const Pass& pass) { return MeasureLimiters(survey, pass); };
  RETURN_IF_ERROR(snapshot.Explain(ReadInPasses(snapshot.store(), options, measure)));
  progress.Clear();
  for (const Survey::LimiterSize& limiter : survey.limiters) {
    if (const auto warning = LostZoneWarning(limiter.line.name, limiter.line.policy)) Warn(*warning);
  }
  return Print(as_json ? AsJson(snapshot, survey) : AsText(snapshot, survey));
}

}  // namespace hotkv::admin
