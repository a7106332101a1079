#include "tools/admin/loading/copied_keys.h"

#include "limiter/requests/account.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {
namespace {

// Rounded up, so that nothing ends early.
int64_t ToMs(int64_t time_us) { return DivideRoundingUp<int64_t>(time_us, 1000); }

Span PeriodOf(Limiter& limiter, std::string_view key, const Operation& operation) {
  return limiter.facts().has_periods ? Account(limiter, limiter.Hash(key), operation).CurrentPeriod() : Span();
}

void AddSideRecord(const SideRecord& record, CopiedKey& key) {
  using enum SideRecord::Kind;
  if (record.is_of_plan()) {
    key.terms.plan = record.plan;
    key.terms.is_plan_requested = record.kind == kRequestedPlan;
  } else if (record.kind == kBan) {
    key.terms.bans = record.units;
    key.free_ms = ToMs(record.turn_us);
    key.forgiven_ms = ToMs(record.until_us);
  } else if (record.kind == kAnchor) {
    key.terms.anchor_ms = record.era;
  } else if (record.kind == kUnpaid) {
    key.unpaid = record.units;
  } else {
    Books books;
    books.Read(record.bytes);
    const Grant& grant = books.grants.at(0);
    key.grants.push_back({std::string(grant.id), grant.units, grant.until_ms, grant.spent, grant.payments.at(0).units,
                          grant.stopped_ms});
  }
}

}  // namespace

CopiedKeys ReadCopiedKeys(Limiter& limiter, std::string_view target, const Operation& operation, RecordCounts& counts) {
  using enum SideRecord::Kind;
  CopiedKeys keys;
  for (const auto& [key, own] : limiter.overrides()) {
    if (own.HasEnded(operation.now.steady_us)) continue;
    CopiedKey& copied = keys[std::string(key)];
    copied.terms = {.limit = own.limit, .does_limit_end = own.until_us != 0};
    copied.limit_ends_ms = ToMs(own.until_us);
    ++counts.overrides;
  }
  VisitLiveKeys(limiter, operation, [&](std::string_view key, Usage& usage) {
    Account account(limiter, limiter.Hash(key), operation);
    CopiedKey& copied = keys[std::string(key)];
    copied.used =
        usage.femtos > 0 ? Saturate(DivideRoundingUp<Uint128>(usage.femtos, kFemtosPerUnit)) : account.Charged();
    copied.charges = std::move(usage.charges);
    copied.idle_ms = operation.now.steady_ms() + std::min(account.Weigh(0).reset_ms, kMaxWindowMs);
    ++counts.keys;
  });
  VisitLiveSideRecords(limiter, operation, [&](std::string_view key, const SideRecord& record) {
    ++counts.sides.at(SideRowOf(record));
    if (record.kind != kHold && record.kind != kReceipt && record.kind != kClosedPeriod && record.kind != kCopyNotes)
      AddSideRecord(record, keys[std::string(key)]);
  });
  VisitCopyNotes(limiter, target, operation, [&keys](std::string_view key, CopyNote& note) {
    if (const auto found = keys.find(std::string(key)); found != keys.end()) found->second.reverse = std::move(note);
  });
  for (auto& [key, copied] : keys) copied.period = PeriodOf(limiter, key, operation);
  return keys;
}

CopiedKey EmptyCopiedKey(Limiter& limiter, std::string_view key, const Operation& operation) {
  return {.period = PeriodOf(limiter, key, operation)};
}

void VisitCopyNotes(Limiter& limiter, std::string_view source, const Operation& operation,
                    absl::FunctionRef<void(std::string_view key, CopyNote& note)> visit) {
  VisitLiveSideRecords(limiter, operation, [&](std::string_view key, const SideRecord& record) {
    if (record.kind != SideRecord::Kind::kCopyNotes) return;
    for (CopyNote& note : Unpack<std::vector<CopyNote>>(record.bytes).value_or(std::vector<CopyNote>())) {
      if (note.source == CopyNote::SourceOf(source)) visit(key, note);
    }
  });
}

}  // namespace hotkv::admin
