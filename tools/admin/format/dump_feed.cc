#include "tools/admin/format/dump_feed.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>

#include "limiter/applier.h"
#include "limiter/decimal.h"
#include "limiter/text.h"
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

// Oldest first, one to a millisecond, and none empty. Their sum is within 2^63-1.
void Normalise(std::vector<Charge>& charges) {
  std::ranges::sort(charges, {}, &Charge::time_ms);
  size_t kept = 0;
  for (const Charge charge : charges) {
    if (kept > 0 && charges[kept - 1].time_ms == charge.time_ms) {
      charges[kept - 1].units += charge.units;
    } else if (charge.units > 0) {
      charges[kept++] = charge;
    }
  }
  charges.resize(kept);
}

class Feeder {
 public:
  Feeder(DumpReader& reader, DumpSink& sink, bool filtered) : reader_(reader), sink_(sink), filtered_(filtered) {}

  absl::Status operator()(LimiterLine& line) {
    const Known known = {.number = limiters_.size(),
                         .algorithm = line.policy.algorithm,
                         .window_ms = line.policy.window_ms,
                         .line = reader_.line_number()};
    if (const auto [first, added] = limiters_.emplace(line.name, known); !added) {
      return Bad(fmt::format("limiter {} is already defined on line {}", Quoted(line.name), first->second.line));
    }
    const bool fixed = FactsOf(known.algorithm).has_periods;
    const Span given = line.period.value_or(Span());
    line.period = fixed ? std::optional(PeriodFor(line, reader_.time_ms())) : std::nullopt;
    if (fixed && line.period != given && !OtherUnitOf(given.end_ms).empty()) {
      reader_.Doubt("the period looks like seconds, so the period that holds the header's time is taken instead");
    }
    if (const auto warning = LostZoneWarning(line.name, line.policy)) reader_.Doubt(*warning);
    ++counts_.limiters;
    return sink_.AddLimiter(line);
  }

  absl::Status operator()(const OverrideLine& line) {
    const auto limiter = limiters_.find(line.limiter);
    if (limiter == limiters_.end()) return Undefined(line.limiter);
    ++counts_.overrides;
    return sink_.AddOverride({limiter->second.number, line.key, reader_.line_number()}, line.limit);
  }

  absl::Status operator()(KeyLine& line) {
    const auto limiter = limiters_.find(line.limiter);
    if (limiter == limiters_.end()) return Undefined(line.limiter);
    const absl::StatusOr<Usage> usage = UsageFor(limiter->second.algorithm, line);
    if (!usage.ok()) return usage.status();
    if (*usage == Usage()) {
      ++idle_keys_;
      return absl::OkStatus();
    }
    // No dump is written with such a charge, so either a time or the window has been edited.
    if (!usage->charges.empty() && usage->charges.front().time_ms <= reader_.time_ms() - limiter->second.window_ms) {
      reader_.Doubt("charges that are older than 'window_ms' at the header's time have run out, and are left out");
    }
    ++counts_.keys;
    return sink_.AddUsage({limiter->second.number, line.key, reader_.line_number()}, *usage);
  }

  absl::Status operator()(const EndLine& line) const {
    if (filtered_ || std::cmp_equal(line.records, records())) return absl::OkStatus();
    return Bad(fmt::format(
        "the end line counts {} records, but there are {}. If lines were removed or added on purpose, use --filtered",
        line.records, records()));
  }

  const RecordCounts& counts() const { return counts_; }
  uint64_t records() const { return counts_.limiters + counts_.overrides + counts_.keys + idle_keys_; }

 private:
  struct Known {
    size_t number;
    Algorithm algorithm;
    int64_t window_ms;
    uint64_t line;
  };

  // Any key line suits any algorithm, so that an edit may change `algo`. Fractions of a unit round up.
  absl::StatusOr<Usage> UsageFor(Algorithm algorithm, KeyLine& line) const {
    const absl::StatusOr<Uint128> femtos = FemtosIn(line);
    if (!femtos.ok()) return femtos.status();
    if (*femtos == 0) return Usage();
    const auto units = DivideRoundingUp<Uint128>(*femtos, kFemtosPerUnit);
    if (FactsOf(algorithm).has_periods) return Usage{.femtos = units * kFemtosPerUnit};
    if (!FactsOf(algorithm).keeps_charges) return Usage{.femtos = *femtos};
    if (!line.charges) return Usage{.charges = {{.time_ms = reader_.time_ms(), .units = Saturate(units)}}};
    Normalise(*line.charges);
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

  DumpReader& reader_;
  DumpSink& sink_;
  bool filtered_;
  std::unordered_map<std::string, Known> limiters_;
  RecordCounts counts_;
  uint64_t idle_keys_ = 0;
};

}  // namespace

void AddBareLimiter(const LimiterLine& limiter, Registry& registry, const Operation& operation) {
  Limiter& added = *registry.Create({.name = limiter.name, .policy = limiter.policy}, operation);
  Applier(added).LoadTally(
      {.totals = limiter.totals.value_or(Totals()),
       .period = {.number = added.tally().period.number, .span = limiter.period.value_or(Span())}});
}

absl::Status RepeatedKey(const DumpReader& reader, uint64_t line_number, bool is_override, std::string_view limiter,
                         std::string_view key) {
  return reader.BadLine(line_number,
                        fmt::format("{} {} of limiter {} is already given on a line above",
                                    is_override ? "the override for key" : "key", Quoted(key), Quoted(limiter)));
}

absl::StatusOr<RecordCounts> FeedDump(DumpReader& reader, DumpSink& sink, const FeedOptions& options) {
  constexpr uint64_t kRecordsPerReport = 32768;
  Feeder feeder(reader, sink, options.filtered);
  while (true) {
    if (options.progress && feeder.records() % kRecordsPerReport == 0) options.progress(feeder.counts());
    absl::StatusOr<Record> record = reader.Next();
    if (!record.ok()) return record.status();
    if (absl::Status status = std::visit(feeder, *record); !status.ok()) return status;
    if (std::holds_alternative<EndLine>(*record)) return feeder.counts();
  }
}

}  // namespace hotkv::admin
