#include "tools/admin/remote/remote_pages.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/cluster/routing.h"
#include "daemon/commands/named_keys.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/reports/figures.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {
namespace {

absl::Status ChangedMeanwhile(const std::string& name) {
  return absl::AbortedError(fmt::format(
      "limiter {} has changed or moved while it was read, or its partitions differ: run this again", Quoted(name)));
}

bool Fits(LoadedPage& page, const LimiterLine& whole) {
  LimiterLine own = LineOf(*page.limiter, page.operation);
  AddWhatIsInUse(whole.policy, own.policy);
  if (std::ranges::is_permutation(own.policy.plans, whole.policy.plans)) own.policy.plans = whole.policy.plans;
  // Without closed periods, the usage of a later period is only like a charge that came after the dump.
  return own.policy == whole.policy && (whole.policy.keep.value_or(0) == 0 || own.period == whole.period);
}

}  // namespace

void AddWhatIsInUse(const Policy& part, Policy& whole) {
  for (const Plan& plan : part.plans) {
    if (whole.FindPlan(plan.name) == nullptr) whole.plans.push_back(plan);
  }
  if (!whole.keep) whole.keep = part.keep;
}

absl::StatusOr<RemoteLimiter> RemoteLimiter::Open(ServerLink& link, const std::string& name, IdSeed seed) {
  // A partition's very last page has no keys, and its cursor leads to the next partition.
  constexpr uint64_t kLastPage = kLastHash - (kMaxPartitions - 1);
  RemoteLimiter limiter(link, name, seed);
  for (bool has_more = true; has_more && limiter.partitions_ < kMaxPartitions;) {
    ASSIGN_OR_RETURN(std::unique_ptr<LoadedPage> page, limiter.Load(kLastPage | limiter.partitions_));
    page->partition = limiter.partitions_++;
    has_more = page->next_cursor != 0;
    if (page->limiter) limiter.parts_.push_back(std::move(page));
  }
  if (!limiter.parts_.empty()) return limiter;
  return absl::NotFoundError("there is no limiter " + Quoted(name) + ": RATELIMIT.LIST lists them");
}

absl::Status RemoteLimiter::ReadPages(const LoadedPage& part,
                                      absl::FunctionRef<absl::Status(LoadedPage&, double done)> visit) const {
  uint64_t cursor = part.partition;
  do {
    ASSIGN_OR_RETURN(const std::unique_ptr<LoadedPage> page, Load(cursor));
    if (!page->limiter || page->copy != part.copy || page->limiter->policy() != part.limiter->policy()) {
      return ChangedMeanwhile(name_);
    }
    RETURN_IF_ERROR(visit(*page, static_cast<double>(cursor) / static_cast<double>(kAllHashes)));
    cursor = page->next_cursor;
  } while (cursor >= kMaxPartitions);
  return absl::OkStatus();
}

// With servers, this does what a daemon in front of them would do to the cursor.
absl::StatusOr<std::unique_ptr<LoadedPage>> RemoteLimiter::Load(uint64_t cursor) const {
  const Partitions& partitions = link_->partitions();
  const auto place = cluster::PartitionCursor::Of(cursor, partitions.count());
  const uint16_t slot = partitions.SlotIn(place.partition, name_);
  const std::string command = EncodeCommand({seed_ == IdSeed::kIncluded ? "RATELIMIT.EXPORT" : "RATELIMIT.INSPECT",
                                             partitions.NameIn(place.partition, name_), std::to_string(place.hash)});
  ASSIGN_OR_RETURN(const ReplyValue reply, link_->Send(slot, command, /*repeatable=*/true));
  const std::optional<uint64_t> next = reply.text == kLimiterNotFound ? 0 : ParseKeysCursor(reply[0].text);
  if (!next) return absl::AbortedError(fmt::format("{} says: {}", link_->ServerOf(slot), reply.text));
  auto page = std::make_unique<LoadedPage>();
  page->next_cursor = place.Next(*next, partitions.count());
  if (reply[2].text.empty()) return page;
  page->copy = static_cast<uint64_t>(reply[1].number);
  page->cold_counts = ColdCounts::Decode(reply[3].text).value_or(ColdCounts());
  Stamp stamp;
  // It follows from the server's secret seed, so no one has chosen keys that collide under it.
  if (const auto fault = ApplyEffect(reply[2].text, {name_, page->limiter, page->copy, page->budget}, stamp)) {
    return absl::AbortedError(fmt::format("cannot read limiter {}: {}", Quoted(name_), fault->message));
  }
  page->operation.now = stamp.now;
  return page;
}

absl::Status ReadRemotePages(ServerLink& link, const std::string& name, IdSeed seed,
                             absl::FunctionRef<absl::Status(const RemotePage&)> visit) {
  ASSIGN_OR_RETURN(const RemoteLimiter remote, RemoteLimiter::Open(link, name, seed));
  LimiterLine line = LineOf(*remote.parts().front()->limiter, remote.parts().front()->operation);
  Figures sum;
  for (const auto& part : remote.parts()) {
    if (line.id_seed == 0) line.id_seed = part->limiter->definition().id_seed;
    AddWhatIsInUse(part->limiter->policy(), line.policy);
    sum.Add(Figures::Of(*part->limiter));
  }
  line.totals = sum.totals;

  bool is_first = true;
  for (const auto& part : remote.parts()) {
    RETURN_IF_ERROR(remote.ReadPages(*part, [&](LoadedPage& page, double done) {
      if (!Fits(page, line)) return ChangedMeanwhile(name);
      done = (static_cast<double>(part->partition) + done) / static_cast<double>(remote.partitions());
      return visit({line, remote.partitions(), std::exchange(is_first, false), done, *page.limiter, page.operation});
    }));
  }
  return absl::OkStatus();
}

}  // namespace hotkv::admin
