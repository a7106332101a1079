#include "tools/admin/remote/remote_pages.h"

#include <fmt/format.h>

#include <map>

#include "daemon/commands/checks.h"
#include "daemon/commands/front_messages.h"
#include "daemon/valkey_module/effect.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {
namespace {

struct LoadedPage {
  ExportedPage exported;
  MemoryBudget budget{};
  std::unique_ptr<Limiter> limiter{};
  ChangeLog unsaved{};
  Operation operation{{}, unsaved};
};

// Null if the partition does not have the limiter.
absl::StatusOr<std::unique_ptr<LoadedPage>> LoadPage(ServerLink& link, const std::string& name, size_t partition,
                                                     uint64_t first_hash) {
  const uint16_t slot = link.partitions().SlotIn(partition, name);
  ASSIGN_OR_RETURN(
      const ReplyValue reply,
      link.Send(slot, EncodeCommand({kExportCommand, link.partitions().NameIn(partition, name), Pack(first_hash)}),
                /*repeatable=*/true));
  if (reply.text == kLimiterNotFound) return nullptr;
  std::optional<ExportedPage> exported = reply.is_error() ? std::nullopt : Unpack<ExportedPage>(reply.text);
  if (!exported) return absl::AbortedError(fmt::format("{} says: {}", link.ServerOf(slot), Quoted(reply.text)));
  auto page = std::make_unique<LoadedPage>();
  page->exported = *std::move(exported);
  valkey::Stamp stamp;
  // It follows from the server's secret seed, so no one has chosen keys that collide under it.
  const valkey::EffectTarget target = {name, page->limiter, page->exported.copy, page->budget};
  if (const auto fault = valkey::ApplyEffect(page->exported.effect, target, stamp)) {
    return absl::AbortedError(fmt::format("cannot read limiter {}: {}", Quoted(name), fault->message));
  }
  page->operation.now = stamp.now;
  return page;
}

bool Fits(LoadedPage& page, const LimiterLine& whole) {
  const LimiterLine own = LineOf(*page.limiter, page.operation);
  // Without closed periods, the usage of a later period is only like a charge that came after the dump.
  return own.policy == whole.policy && (whole.policy.keep.value_or(0) == 0 || own.period == whole.period);
}

using PagesByPartition = std::map<size_t, std::unique_ptr<LoadedPage>>;

// Visits each partition's first page, and fetches and visits those that follow it.
absl::Status VisitFrom(PagesByPartition& pages, ServerLink& link, const std::string& name, const LimiterLine& line,
                       absl::FunctionRef<absl::Status(const RemotePage&)> visit) {
  bool is_first = true;
  for (auto& [partition, page] : pages) {
    for (const uint64_t copy = page->exported.copy;;) {
      if (page == nullptr || page->exported.copy != copy || !Fits(*page, line)) {
        return absl::AbortedError(
            fmt::format("limiter {} has changed or moved while it was read, or its partitions differ: run this again",
                        Quoted(name)));
      }
      RETURN_IF_ERROR(visit({line, std::exchange(is_first, false), *page->limiter, page->operation}));
      if (page->exported.next_hash == 0) break;
      ASSIGN_OR_RETURN(page, LoadPage(link, name, partition, page->exported.next_hash));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadRemotePages(ServerLink& link, const std::string& name,
                             absl::FunctionRef<absl::Status(const RemotePage&)> visit) {
  PagesByPartition pages;
  std::optional<LimiterLine> line;
  Figures sum;
  for (size_t partition = 0; partition < link.partitions().count(); ++partition) {
    ASSIGN_OR_RETURN(std::unique_ptr<LoadedPage> page, LoadPage(link, name, partition, 0));
    if (page == nullptr) continue;
    Limiter& limiter = *page->limiter;
    if (!line) line = LineOf(limiter, page->operation);
    if (line->id_seed == 0) line->id_seed = limiter.definition().id_seed;
    sum.Add(Figures::Of(limiter));
    pages[partition] = std::move(page);
  }
  if (!line) return absl::NotFoundError("there is no limiter " + Quoted(name) + ": RATELIMIT.LIST lists them");
  line->totals = sum.totals;

  return VisitFrom(pages, link, name, *line, visit);
}

}  // namespace hotkv::admin
