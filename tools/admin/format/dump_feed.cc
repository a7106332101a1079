#include "tools/admin/format/dump_feed.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>

#include "limiter/base/decimal.h"
#include "limiter/base/text.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/requests/account.h"
#include "limiter/saving/applier.h"
#include "tools/admin/format/subscription_lines.h"
#include "tools/admin/format/time_units.h"

namespace hotkv::admin {
namespace {

// The dump's own period may lie ahead of its time, after a step back of the clock. One that an edit of the policy has
// made meaningless gives way to the current one, as it does in DEFINE.
Span PeriodFor(const LimiterLine& limiter, int64_t dump_ms) {
  const Span given = limiter.period.value_or(Span());
  const bool stands = given.Covers(dump_ms) && PeriodHolding(limiter.policy, given.start_ms, given) == given;
  return stands ? given : PeriodHolding(limiter.policy, dump_ms, given);
}

class Feeder {
 public:
  Feeder(DumpReader& reader, DumpSink& sink, const FeedOptions& options)
      : reader_(reader), sink_(sink), options_(options) {}

  absl::Status Take(Record& record) {
    const auto is_chosen = [this]<typename Line>(const Line& line) {
      if constexpr (std::is_same_v<Line, LimiterLine>) return options_.chosen.contains(line.name);
      if constexpr (requires { line.limiter; }) return options_.chosen.contains(line.limiter);
      return true;
    };
    return options_.chosen.empty() || std::visit(is_chosen, record) ? std::visit(*this, record) : PassOver();
  }

  absl::Status operator()(LimiterLine& line) {
    const Known known = {.number = limiters_.size(),
                         .policy = line.policy,
                         .has_id_seed = line.id_seed != 0,
                         .line = reader_.line_number()};
    if (const auto [first, added] = limiters_.emplace(line.name, known); !added) {
      return Bad(fmt::format("limiter {} is already defined on line {}", Quoted(line.name), first->second.line));
    }
    const bool fixed = FactsOf(line.policy.algorithm).has_periods;
    const Span given = line.period.value_or(Span());
    line.period = fixed ? std::optional(PeriodFor(line, reader_.time_ms())) : std::nullopt;
    if (fixed && line.period != given && !OtherUnitOf(given.end_ms).empty()) {
      reader_.Doubt("the period looks like seconds, so the period that holds the header's time is taken instead");
    }
    if (const auto warning = LostZoneWarning(line.name, line.policy)) reader_.Doubt(*warning);
    ++counts_.limiters;
    if (!options_.chosen.empty()) line.name = options_.chosen.at(line.name);
    return sink_.AddLimiter(line);
  }

  absl::Status operator()(const OverrideLine& line) {
    const auto limiter = limiters_.find(line.limiter);
    if (limiter == limiters_.end()) return Undefined(line.limiter);
    if (line.record.HasEnded(reader_.time_ms() * 1000)) {
      return LeaveOut("an override whose 'until_ms' is not after the header's time has ended");
    }
    ++counts_.overrides;
    return Add(limiter->second, line.key, line.record);
  }

  absl::Status operator()(KeyLine& line) {
    const auto limiter = limiters_.find(line.limiter);
    if (limiter == limiters_.end()) return Undefined(line.limiter);
    const Policy& policy = limiter->second.policy;
    absl::StatusOr<Usage> usage = UsageFor(policy.algorithm, line);
    if (!usage.ok()) return usage.status();
    if (*usage == Usage()) return PassOver();
    if (FactsOf(policy.algorithm).holds_only) return HoldsOnly(line.limiter, "key");
    // No dump is written with such a charge, so either a time or the window has been edited.
    if (!usage->charges.empty() && usage->charges.front().time_ms <= reader_.time_ms() - policy.window_ms) {
      reader_.Doubt("charges that are older than 'window_ms' at the header's time have run out, and are left out");
    }
    ++counts_.keys;
    return Add(limiter->second, line.key, *std::move(usage));
  }

  absl::Status operator()(SideLine& line) {
    const auto limiter = limiters_.find(line.limiter);
    if (limiter == limiters_.end()) return Undefined(line.limiter);
    if (absl::Status status = CheckSideLine(limiter->second, line); !status.ok()) return status;
    if (line.record.kind == SideRecord::Kind::kClosedPeriod && line.record.units == 0) return PassOver();
    if (const auto reason = FindReasonToLeaveOut(limiter->second.policy, line.record)) return LeaveOut(*reason);
    ++counts_.sides.at(SideRowOf(line.record));
    line.record.plan = line.plan;
    line.record.bytes = line.bytes;
    return Add(limiter->second, line.key, line.record);
  }

  absl::Status operator()(const EndLine& line) const {
    for (const auto& [name, new_name] : options_.chosen) {
      if (!limiters_.contains(name)) return absl::NotFoundError("the dump has no limiter " + Quoted(name));
    }
    if (options_.filtered || std::cmp_equal(line.records, records())) return absl::OkStatus();
    return Bad(fmt::format(
        "the end line counts {} records, but there are {}. If lines were removed or added on purpose, use --filtered",
        line.records, records()));
  }

  const RecordCounts& counts() const { return counts_; }
  uint64_t records() const { return counts_.total() + passed_over_; }

 private:
  struct Known {
    size_t number;
    Policy policy;
    bool has_id_seed;
    uint64_t line;
  };

  absl::Status Add(const Known& limiter, std::string_view key, const KeyRecord& record) {
    return sink_.AddKeyRecord({limiter.number, key, reader_.line_number()}, record);
  }

  absl::Status PassOver() {
    ++passed_over_;
    return absl::OkStatus();
  }

  absl::Status LeaveOut(std::string_view reason) {
    reader_.Doubt(fmt::format("{}, and is left out", reason));
    return PassOver();
  }

  absl::Status CheckSideLine(const Known& limiter, const SideLine& line) const {
    const SideLineType& type = LineTypeOf(line.record);
    if (type.has_id && !limiter.has_id_seed) {
      return Bad(fmt::format("a {} needs the 'id_seed' that its limiter was dumped with, and line {} has none",
                             type.name, limiter.line));
    }
    if (type.is_of_periods && !type.has_limit && !FactsOf(limiter.policy.algorithm).has_periods) {
      return Bad(
          fmt::format("limiter {} is no fixed_window: change its 'algo', or remove its {} lines and use --filtered",
                      Quoted(line.limiter), type.name));
    }
    if (type.is_of_charge && FactsOf(limiter.policy.algorithm).holds_only) return HoldsOnly(line.limiter, type.name);
    if (type.plan_field.empty() || type.has_limit || limiter.policy.FindPlan(line.plan) != nullptr)
      return absl::OkStatus();
    return Bad(fmt::format("limiter {} has no plan {} among its 'plans' on line {}", Quoted(line.limiter),
                           Quoted(line.plan), limiter.line));
  }

  // No dump is written with such a record. An edit of the policy has the effect that DEFINE would have.
  std::optional<std::string> FindReasonToLeaveOut(const Policy& policy, const SideRecord& record) const {
    const SideLineType& type = LineTypeOf(record);
    if (!type.until_field.empty() && record.until_us <= reader_.time_ms() * 1000) {
      return fmt::format("a {} whose '{}' is not after the header's time has lapsed", type.name, type.until_field);
    }
    if (record.kind == SideRecord::Kind::kBan && policy.ban_ms.empty()) return "a ban needs its limiter to have 'ban'";
    if (!type.era_field.empty() && record.era > policy.keep.value_or(0))
      return "closed usage lies further back than its limiter's 'keep'";
    return std::nullopt;
  }

  // Any key line suits any algorithm that charges, so that an edit may change `algo`. Fractions of a unit round up.
  absl::StatusOr<Usage> UsageFor(Algorithm algorithm, KeyLine& line) const {
    const absl::StatusOr<Uint128> femtos = FemtosIn(line);
    if (!femtos.ok()) return femtos.status();
    if (*femtos == 0) return Usage();
    const auto units = DivideRoundingUp<Uint128>(*femtos, kFemtosPerUnit);
    if (FactsOf(algorithm).has_periods) return Usage{.femtos = units * kFemtosPerUnit};
    if (!FactsOf(algorithm).keeps_charges) return Usage{.femtos = *femtos};
    if (!line.charges) return Usage{.charges = {{.time_ms = reader_.time_ms(), .units = Saturate(units)}}};
    ChargeLog::Normalise(*line.charges);
    if (line.charges->size() > ChargeLog::kMaxCharges) {
      return Bad(fmt::format("too many 'charges' (max {})", ChargeLog::kMaxCharges));
    }
    return Usage{.charges = *std::move(line.charges)};
  }

  absl::StatusOr<Uint128> FemtosIn(const KeyLine& line) const {
    if (!line.charges) return *line.used_femtos;
    Uint128 units = 0;
    for (const Charge& charge : *line.charges) units += static_cast<uint64_t>(charge.units);
    if (units > kMaxInteger) return Bad(fmt::format("'charges' add up to more than {}", kMaxInteger));
    if (!line.used_femtos || *line.used_femtos == units * kFemtosPerUnit) return units * kFemtosPerUnit;
    return Bad(fmt::format("'used' is {}, but 'charges' add up to {}: remove the one that is wrong",
                           FormatDecimal(*line.used_femtos, kUsedPlaces), Saturate(units)));
  }

  absl::Status Bad(std::string_view cause) const { return reader_.BadLine(reader_.line_number(), cause); }
  absl::Status Undefined(std::string_view name) const { return Bad("no line above defines limiter " + Quoted(name)); }
  absl::Status HoldsOnly(std::string_view name, std::string_view type) const {
    return Bad(
        fmt::format("limiter {} has nothing but holds: change its 'algo', or remove its {} lines and use --filtered",
                    Quoted(name), type));
  }

  DumpReader& reader_;
  DumpSink& sink_;
  const FeedOptions& options_;
  std::unordered_map<std::string, Known> limiters_;
  RecordCounts counts_;
  // Lines that hold nothing at the dump's time.
  uint64_t passed_over_ = 0;
};

// Loads a record into one key.
class KeyLoader {
 public:
  using Fault = std::optional<std::string>;

  KeyLoader(Limiter& limiter, std::string_view key, const Operation& operation)
      : limiter_(limiter), key_(limiter.Hash(key)), operation_(operation) {}

  Fault operator()(const OverrideRecord& own) const {
    if (limiter_.OverrideOf(key_, operation_.now.steady_us) != nullptr)
      return Repeated("the override for " + KeyName());
    LimitEditor(limiter_, operation_, LimitEditor::Past::kFollows).PutOverride(key_, own.limit, own.until_us);
    return std::nullopt;
  }

  Fault operator()(const Usage& usage) const {
    Account account(limiter_, key_, operation_);
    // An entry alone proves nothing, since a hold gives its key one.
    if (account.HasEntry() && account.Export() != Usage()) return Repeated(KeyName());
    account.Import(usage);
    return std::nullopt;
  }

  Fault operator()(const SideRecord& record) const {
    if (record.is_of_plan()) return Assign(record);
    if (LineTypeOf(record).is_of_periods) {
      return LoadSubscriptionLine(limiter_, key_, record, operation_) ? Fault() : Repeated(SideRecordName(record));
    }
    const size_t before = limiter_.entry_count();
    const bool loaded = Applier(limiter_).LoadSideRecord(key_, record);
    HOTKV_ASSERT(loaded);
    if (limiter_.entry_count() == before) return Repeated(SideRecordName(record));
    if (Account(limiter_, key_, operation_).held().count <= SideTable::kMaxHoldsPerKey) return std::nullopt;
    return fmt::format("{} of limiter {} has too many holds (max {})", KeyName(), Quoted(limiter_.name()),
                       SideTable::kMaxHoldsPerKey);
  }

 private:
  // The key's usage may have come first, and then has to move to the plan's odometer.
  Fault Assign(const SideRecord& record) const {
    if (!limiter_.PlanOf(key_).empty()) return Repeated(SideRecordName(record));
    LimitEditor(limiter_, operation_, LimitEditor::Past::kFollows).Assign(key_, record.plan, record.kind);
    return std::nullopt;
  }

  std::string KeyName() const { return "key " + Quoted(key_.bytes); }
  std::string SideRecordName(const SideRecord& record) const {
    const SideLineType& type = LineTypeOf(record);
    std::string name = fmt::format("the {}", type.noun);
    if (!type.era_field.empty()) name += fmt::format(" with '{}' {}", type.era_field, record.era);
    if (type.has_id) name += " " + IdHashText(key_.bytes, record);
    return type.has_key ? name + " for " + KeyName() : name;
  }
  std::string Repeated(std::string_view what) const {
    return fmt::format("{} of limiter {} is already given on a line above", what, Quoted(limiter_.name()));
  }

  Limiter& limiter_;
  Key key_;
  const Operation& operation_;
};

}  // namespace

Limiter& AddBareLimiter(const LimiterLine& limiter, Registry& registry, const Operation& operation) {
  Limiter& added = *registry.Create({.name = limiter.name,
                                     .policy = limiter.policy,
                                     .owner = limiter.owner,
                                     .has_old_keys = limiter.has_old_keys,
                                     .id_seed = limiter.id_seed},
                                    operation);
  Applier(added).LoadFirstTally(limiter.totals.value_or(Totals()), limiter.period.value_or(Span()), operation);
  return added;
}

absl::Status LoadKeyRecord(const DumpReader& reader, const KeyPlace& place, const KeyRecord& record, Limiter& limiter,
                           const Operation& operation) {
  const KeyLoader::Fault fault = std::visit(KeyLoader(limiter, place.key, operation), record);
  return fault ? reader.BadLine(place.line_number, *fault) : absl::OkStatus();
}

absl::StatusOr<RecordCounts> FeedDump(DumpReader& reader, DumpSink& sink, const FeedOptions& options) {
  constexpr uint64_t kRecordsPerReport = 32768;
  Feeder feeder(reader, sink, options);
  while (true) {
    if (options.progress && feeder.records() % kRecordsPerReport == 0) options.progress(feeder.counts());
    absl::StatusOr<Record> record = reader.Next();
    if (!record.ok()) return record.status();
    if (absl::Status status = feeder.Take(*record); !status.ok()) return status;
    if (std::holds_alternative<EndLine>(*record)) return feeder.counts();
  }
}

}  // namespace hotkv::admin
