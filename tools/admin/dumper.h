#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <set>
#include <string>

#include "tools/admin/format/dump_writer.h"
#include "tools/admin/remote/remote_pages.h"

namespace hotkv::admin {

// Turns limiters into a dump's lines, whether they come from a store's passes or from the pages of a live one.
class Dumper {
 public:
  Dumper(Now now, bool definitions_only, LineSink& sink)
      : now_(now), definitions_only_(definitions_only), sink_(sink) {}

  void AddLimiter(LimiterLine line);
  void AddRecords(Limiter& limiter, const Operation& operation);
  // In place of those two. The page counts as read at the dump's time.
  absl::Status AddPage(const RemotePage& page);
  void WarnOfChanges() const;
  absl::Status status() const { return sink_.status(); }

 private:
  void AddOverrides(Limiter& limiter);
  void AddKeys(Limiter& limiter, const Operation& operation);
  void AddSideRecords(Limiter& limiter, const Operation& operation);
  int64_t UnixTimeIfAhead(int64_t steady_us) const;

  Now now_;
  bool definitions_only_;
  LineSink& sink_;
  // The rest is for pages.
  bool with_ids_ = true;
  std::set<std::string> with_mixed_seeds_;
  // Those of the limiter so far, if it has several partitions. A restore has given its receipts to each of them.
  std::optional<std::set<std::string>> receipts_;
};

// Unix time in milliseconds, by the limiter's own clock.
absl::StatusOr<int64_t> ReadLiveTime(ServerLink& link, const std::string& name);
// Gives the sink the lines that a dump of that time would have. The sink may use the link.
absl::Status DumpLiveLimiter(ServerLink& link, const std::string& name, int64_t time_ms, LineSink& sink);

}  // namespace hotkv::admin
