#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/backend/query.h"
#include "daemon/http/gate_state.h"
#include "daemon/rules/ticket.h"

namespace hotkv::http {

class Site;

// Takes the reports of how requests ended to the limiters.
class Reports {
 public:
  struct Result {
    ReportOutcome outcome;
    // With its kind, if it has failed.
    std::string error{};
  };

  explicit Reports(Site& site) : site_(site) {}

  // It comes before Apply, and waits for nothing. True if it has ended a hold.
  bool ReleaseInStandIns(const rules::GateTicket& ticket, Now now);
  // Empty while the query waits. The store has been loaded, unless all parts are in stand-ins. A failure is not counted
  // if it `MayRetry`.
  std::optional<Result> Apply(const rules::Report& report, Query& query, Now now, int tries_left = 0);
  // For one whose result nobody waits for. It waits here for the store or the cluster, if it has to.
  void Submit(rules::Report report);
  // From the report port.
  void TakeLogLine(std::string_view sender_ip, std::string_view line);
  // Goes on with those that have waited.
  void Upkeep();

  // Of the reports that name no gate of the config.
  const ReportCounts& stray_counts() const { return stray_counts_; }

 private:
  struct Pending {
    rules::Report report;
    std::unique_ptr<Query> query;
    // They are a second apart, and outlast a failover.
    int tries_left = 60;
  };

  bool MayRetry(const Result& result, int tries_left) const;
  void Continue(uint64_t number);
  void Drop(ReportOutcome outcome, const std::string& why);

  Site& site_;
  std::map<uint64_t, Pending> pending_;
  uint64_t last_number_ = 0;
  // Some may be over.
  std::vector<uint64_t> woken_;
  std::vector<uint64_t> to_retry_;
  int64_t retry_us_ = 0;
  std::string ticket_room_;
  ReportCounts stray_counts_{};
  ThrottledLog log_;
};

}  // namespace hotkv::http
