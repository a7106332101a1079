// hotkv-admin copy
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/loading/copied_keys.h"
#include "tools/admin/loading/load_target.h"
#include "tools/admin/remote/remote_pages.h"

namespace hotkv::admin {
namespace {

class Copier {
 public:
  Copier(ServerLink& link, const CopyOptions& options) : link_(link), options_(options), target_(link) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(const RemoteLimiter from, RemoteLimiter::Open(link_, options_.from, IdSeed::kLeftOut));
    ASSIGN_OR_RETURN(const RemoteLimiter to, RemoteLimiter::Open(link_, options_.to, IdSeed::kLeftOut));
    policy_ = to.parts().front()->limiter->policy();
    // It comes first, so that a copy which breaks off is in the audit trail too.
    RETURN_IF_ERROR(Send(*from.parts().front(), {}, "copied from " + CommandWord(options_.from)));
    if (const absl::Status copied = CopyParts(from, to); !copied.ok()) {
      return absl::AbortedError(
          fmt::format("{}. The copy is not whole, so keep {} for now: it is safe to run this again",
                      std::string(copied.message()), Quoted(options_.from)));
    }
    return Report(from.parts().front()->limiter->facts());
  }

 private:
  absl::Status CopyParts(const RemoteLimiter& from, const RemoteLimiter& to) {
    Progress progress;
    for (const auto& part : from.parts()) {
      const auto own = std::ranges::find(to.parts(), part->partition, &LoadedPage::partition);
      ASSIGN_OR_RETURN(const bool has_terms, own != to.parts().end() ? HasCopiedTerms(to, **own) : false);
      RETURN_IF_ERROR(from.ReadPages(*part, [&](LoadedPage& page, double done) {
        progress.Show("Copying",
                      (static_cast<double>(part->partition) + done) / static_cast<double>(from.partitions()));
        page.partition = part->partition;
        return CopyPage(page);
      }));
      if (has_terms)
        RETURN_IF_ERROR(
            to.ReadPages(**own, [&](LoadedPage& page, double /*done*/) { return TakeTermsAway(*part, page); }));
    }
    progress.Clear();
    return absl::OkStatus();
  }

  // A key is in the same partition of every limiter.
  absl::Status Send(const LoadedPage& page, std::string_view slice, std::string audit = {}) {
    const Policy& policy = page.limiter->policy();
    const CopySource source = {options_.from, policy.algorithm, page.operation.now.steady_ms(), policy.window_ms,
                               static_cast<uint32_t>(page.copy)};
    ASSIGN_OR_RETURN(const LoadAnswer answer,
                     target_.Load(options_.to, page.partition,
                                  {.step = LoadStep::kCopy, .audit = std::move(audit), .source = source}, slice));
    for (size_t i = 0; i < std::min(kOmissions, answer.omitted.size()); ++i)
      omitted_.at(i) += static_cast<uint64_t>(answer.omitted[i]);
    return absl::OkStatus();
  }

  absl::Status CopyPage(LoadedPage& page) {
    Slicer slicer([&](std::string_view slice) { return Send(page, slice); });
    for (const auto& [key, copied] : ReadCopiedKeys(*page.limiter, options_.to, page.operation, counts_)) {
      const std::string& plan = copied.terms.plan;
      if (!plan.empty() && policy_.FindPlan(plan) == nullptr) missing_plans_.insert(Quoted(plan));
      slicer.Add(key, Pack(copied));
    }
    return slicer.Flush();
  }

  // Whether an earlier copy has brought the target any terms. It reads no further than the first.
  absl::StatusOr<bool> HasCopiedTerms(const RemoteLimiter& to, const LoadedPage& part) const {
    bool found = false;
    const absl::Status read = to.ReadPages(part, [&](LoadedPage& page, double /*done*/) {
      VisitCopyNotes(*page.limiter, options_.from, page.operation,
                     [&found](std::string_view /*key*/, const CopyNote& note) { found |= note.has_terms(); });
      return found ? absl::CancelledError() : absl::OkStatus();
    });
    return found || read.ok() ? absl::StatusOr<bool>(found) : read;
  }

  // A key that has lost its terms and has no usage is in none of the source's pages. Only its note, which this copy has
  // not renewed, tells of it. `source` was read before those pages.
  absl::Status TakeTermsAway(const LoadedPage& source, LoadedPage& page) {
    Slicer slicer([&](std::string_view slice) { return Send(source, slice); });
    VisitCopyNotes(*page.limiter, options_.from, page.operation, [&](std::string_view key, const CopyNote& note) {
      if (note.has_terms() && note.read_ms < source.operation.now.steady_ms())
        slicer.Add(key, Pack(EmptyCopiedKey(*source.limiter, key, source.operation)));
    });
    return slicer.Flush();
  }

  uint64_t CountOf(SideRecord::Kind kind) const { return counts_.sides.at(SideRowOf({.kind = kind})); }
  uint64_t CountOf(Omission what) const { return omitted_.at(static_cast<size_t>(what)); }

  absl::Status Report(const AlgorithmFacts& source) const {
    using enum SideRecord::Kind;
    const std::string from = Quoted(options_.from);
    const std::string to = Quoted(options_.to);
    const std::string algorithm(NameOf(policy_.algorithm));
    std::string report = fmt::format(
        "Copied {} to {}: {} with usage, {}, {}, {}, {} and {}\n", from, to,
        ShowCount(counts_.keys - CountOf(Omission::kUsage) - CountOf(Omission::kNoRoom), "key"),
        ShowCount(CountOf(kAssignment) + CountOf(kRequestedPlan) - CountOf(Omission::kPlan), "plan"),
        ShowCount(counts_.overrides, "override"), ShowCount(CountOf(kAnchor) - CountOf(Omission::kAnchor), "anchor"),
        ShowCount(CountOf(kGrant) - CountOf(Omission::kGrant), "grant"),
        ShowCount(CountOf(kBan) - CountOf(Omission::kBan), "ban"));
    const auto tell = [&report](uint64_t count, std::string_view noun, const std::string& why) {
      if (count > 0) report += fmt::format("Not carried: {}, {}\n", ShowCount(count, noun), why);
    };
    tell(CountOf(Omission::kUsage), "key",
         fmt::format("whose usage in a {} means nothing to a {}", source.name, algorithm));
    tell(CountOf(Omission::kNoRoom), "key", "for whose usage MAXKEYS of " + to + " has no room");
    tell(CountOf(Omission::kPlan), "assignment", fmt::format("since {} lacks {}", to, fmt::join(missing_plans_, ", ")));
    tell(CountOf(Omission::kBan), "ban", "since " + to + " has no BAN");
    tell(CountOf(Omission::kAnchor), "anchor", "since " + to + " is no fixed_window");
    tell(CountOf(Omission::kGrant), "grant",
         FactsOf(policy_.algorithm).has_periods ? "of keys that have too many" : "since " + to + " is no fixed_window");
    tell(CountOf(Omission::kOwnTerms), "change",
         "of a plan, override, anchor, grant or ban that " + to + " has set otherwise");
    tell(CountOf(Omission::kRemoval), "key",
         "whose plan, override, anchor or ban is gone from " + from +
             ", which was made anew or moved since the last copy");
    tell(CountOf(kHold), "hold", "to be settled in " + from + " before the next copy");
    tell(CountOf(kReceipt), "receipt", "so a request that is repeated in " + to + " is charged again");
    tell(CountOf(kClosedPeriod), "closed usage record", "which 'hotkv-admin usage' still finds in " + from);
    RETURN_IF_ERROR(Print(report));
    if (CountOf(Omission::kPlan) + CountOf(Omission::kNoRoom) == 0) return absl::OkStatus();
    return absl::FailedPreconditionError("some customers would have the wrong limit: give " + to +
                                         " what it lacks, and run this again");
  }

  ServerLink& link_;
  const CopyOptions& options_;
  LiveTarget target_;
  // The target's.
  Policy policy_;
  RecordCounts counts_;
  std::array<uint64_t, kOmissions> omitted_{};
  std::set<std::string> missing_plans_;
};

}  // namespace

absl::Status Copy(const CommonOptions& common, const CopyOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerLink> link, ServerLink::Open(common));
  return Copier(*link, options).Run();
}

}  // namespace hotkv::admin
