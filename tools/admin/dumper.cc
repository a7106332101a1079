#include "tools/admin/dumper.h"

#include <algorithm>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/console.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {

void Dumper::AddLimiter(LimiterLine line) {
  if (definitions_only_) line = {.name = line.name, .policy = line.policy};
  sink_.AddLimiter(line);
}

void Dumper::AddRecords(Limiter& limiter, const Operation& operation) {
  AddOverrides(limiter);
  if (!definitions_only_) AddKeys(limiter, operation);
  AddSideRecords(limiter, operation);
}

absl::Status Dumper::AddPage(const RemotePage& page) {
  if (page.is_first) {
    AddLimiter(page.line);
    receipts_.reset();
    if (page.partitions > 1) receipts_.emplace();
  }
  now_.steady_us = page.operation.now.steady_us;
  const int64_t id_seed = page.limiter.definition().id_seed;
  // A limiter that had no seed when its line was written had no holds or receipts then.
  with_ids_ = id_seed == page.line.id_seed;
  if (!with_ids_ && id_seed != 0 && page.line.id_seed != 0) with_mixed_seeds_.insert(page.line.name);
  AddRecords(page.limiter, page.operation);
  return sink_.status();
}

void Dumper::WarnOfChanges() const {
  for (const std::string& name : with_mixed_seeds_) {
    Warn("warning: a partition of limiter " + Quoted(name) + " was made anew, and its holds and receipts are left out");
  }
}

void Dumper::AddOverrides(Limiter& limiter) {
  for (const auto& [key, stored] : limiter.overrides()) {
    if (stored.HasEnded(now_.steady_us)) continue;
    const OverrideRecord own = {.limit = stored.limit, .until_us = UnixTimeIfAhead(stored.until_us)};
    sink_.AddOverride(limiter.name(), key, own);
  }
}

void Dumper::AddKeys(Limiter& limiter, const Operation& operation) {
  VisitLiveKeys(limiter, operation, [&](std::string_view key, Usage& usage) {
    // A charge keeps its age. Only a wall clock that was set back to about 1970 would put it before the epoch.
    for (Charge& charge : usage.charges) {
      charge.time_ms = std::max<int64_t>(1, now_.wall_ms() - std::max<int64_t>(0, now_.steady_ms() - charge.time_ms));
    }
    sink_.AddKey(limiter.name(), key, usage);
  });
}

void Dumper::AddSideRecords(Limiter& limiter, const Operation& operation) {
  VisitLiveSideRecords(limiter, operation, [&](std::string_view key, SideRecord record) {
    if (definitions_only_ && record.kind != SideRecord::Kind::kAssignment) return;
    const bool is_receipt = record.kind == SideRecord::Kind::kReceipt;
    if (!with_ids_ && (is_receipt || record.kind == SideRecord::Kind::kHold)) return;
    if (is_receipt && receipts_ && !receipts_->emplace(key).second) return;
    record.until_us = UnixTimeIfAhead(record.until_us);
    record.turn_us = UnixTimeIfAhead(record.turn_us);
    if (record.kind == SideRecord::Kind::kBan) record.era = 0;
    sink_.AddSideRecord(limiter.name(), key, record);
  });
}

// 0 for a time that has passed. What is left is rounded up to a millisecond, so that nothing ends early.
int64_t Dumper::UnixTimeIfAhead(int64_t steady_us) const {
  if (steady_us <= now_.steady_us) return 0;
  return std::min(now_.wall_ms() + DivideRoundingUp<int64_t>(steady_us - now_.steady_us, 1000), kMaxTimeMs) * 1000;
}

absl::StatusOr<int64_t> ReadLiveTime(ServerLink& link, const std::string& name) {
  ASSIGN_OR_RETURN(const RemoteLimiter limiter, RemoteLimiter::Open(link, name, IdSeed::kLeftOut));
  return limiter.parts().front()->operation.now.wall_ms();
}

absl::Status DumpLiveLimiter(ServerLink& link, const std::string& name, int64_t time_ms, LineSink& sink) {
  Dumper dumper({.wall_us = time_ms * 1000}, /*definitions_only=*/false, sink);
  RETURN_IF_ERROR(ReadRemotePages(link, name, IdSeed::kIncluded,
                                  [&dumper](const RemotePage& page) { return dumper.AddPage(page); }));
  dumper.WarnOfChanges();
  return absl::OkStatus();
}

}  // namespace hotkv::admin
