#include "tools/admin/diff/limiter_source.h"

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/remote/remote_pages.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {

absl::Status LimiterSource::VisitDefinitions(Visitor visit) {
  if (snapshot_ != nullptr) return VisitStore(nullptr, visit);
  ASSIGN_OR_RETURN(const std::set<std::string> names, link_->ListLimiters());
  return VisitLive(names, /*with_keys=*/false, visit);
}

absl::Status LimiterSource::VisitKeys(const std::set<std::string>& names, Visitor visit) {
  if (names.empty()) return absl::OkStatus();
  return snapshot_ != nullptr ? VisitStore(&names, visit) : VisitLive(names, /*with_keys=*/true, visit);
}

// Without names it visits the definitions.
absl::Status LimiterSource::VisitStore(const std::set<std::string>* names, Visitor visit) {
  const PassOptions passes = {snapshot_->now(), memory_bytes_, progress_, "Reading keys", names == nullptr};
  return snapshot_->Explain(ReadInPasses(snapshot_->store(), passes, [&](const Pass& pass) {
    for (Limiter* limiter : LimitersByName(pass.registry)) {
      if (names == nullptr ? pass.is_first() : names->contains(limiter->name())) visit(*limiter, pass.operation);
    }
    return absl::OkStatus();
  }));
}

absl::Status LimiterSource::VisitLive(const std::set<std::string>& names, bool with_keys, Visitor visit) {
  for (const std::string& name : names) {
    const absl::StatusOr<RemoteLimiter> remote = RemoteLimiter::Open(*link_, name, IdSeed::kLeftOut);
    const bool was_dropped_meanwhile = absl::IsNotFound(remote.status());
    if (was_dropped_meanwhile) continue;
    RETURN_IF_ERROR(remote.status());
    for (const auto& part : remote->parts()) {
      const auto visit_page = [&](LoadedPage& page, double done) {
        progress_.Show("Reading the keys of " + Quoted(name), done);
        visit(*page.limiter, page.operation);
        return absl::OkStatus();
      };
      if (with_keys) {
        RETURN_IF_ERROR(remote->ReadPages(*part, visit_page));
      } else {
        part->limiter->set_cold_counts(&part->cold_counts);
        visit(*part->limiter, part->operation);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hotkv::admin
