// A gate of the config, with what it has counted.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/rules/gate_check.h"
#include "daemon/service/health/troubles.h"
#include "daemon/service/logs/log.h"
#include "daemon/tokens/verdict.h"

namespace hotkv::http {

class Verifier;

// As metrics and /v1/explain name them, in the order of rules::Fault.
inline constexpr auto kFaultNames =
    std::to_array<std::string_view>({"none", "no_method", "no_path", "no_host", "no_limiter", "unsuitable_limiter",
                                     "full", "unavailable", "too_many_limits"});
static_assert(kFaultNames.size() == static_cast<size_t>(rules::Fault::kTooManyLimits) + 1);

enum class ReportOutcome : uint8_t { kCounted, kIgnored, kUnreadable, kFailed };
inline constexpr auto kReportOutcomeNames =
    std::to_array<std::string_view>({"counted", "ignored", "unreadable", "failed"});
using ReportCounts = std::array<uint64_t, kReportOutcomeNames.size()>;

// Something that keeps going wrong. It is logged once a minute, and is among the troubles for as long as it goes on.
class GateWarning {
 public:
  // The text is a whole sentence. Times are those of Clock::BootTimeUs.
  void Raise(int64_t now_us, absl::FunctionRef<std::string()> describe);
  void AddTo(std::vector<Trouble>& troubles, int64_t now_us) const;

 private:
  std::string text_;
  int64_t logged_us_ = 0;
};

struct Gate {
  struct Counts {
    uint64_t allowed = 0;
    uint64_t denied = 0;
    // Left to on_error, in whole or in part.
    uint64_t errors = 0;
    uint64_t unreadable_addresses = 0;
    std::array<uint64_t, tokens::kVerdictNames.size()> tokens{};
    uint64_t tickets = 0;
    ReportCounts reports{};
    // The tickets since the last report, and when the first of them was given.
    uint64_t unreported = 0;
    int64_t unreported_since_us = 0;
  };
  struct RuleCounts {
    uint64_t matches = 0;
    uint64_t denials = 0;
    std::array<uint64_t, kFaultNames.size()> faults{};
  };

  explicit Gate(const DeclaredGate& gate);
  // From the gate of this name before a reload. Rules are told apart by their names.
  void KeepCountsOf(const Gate& old);
  void AddTroubles(std::vector<Trouble>& troubles, int64_t now_us);

  const DeclaredGate& declared() const { return check.gate(); }

  rules::GateCheck check;
  // Null unless it reads tokens.
  std::shared_ptr<Verifier> verifier;
  // For each of the check's limiters, its name as the headers quote it.
  std::vector<std::string> labels;
  Counts counts;
  // One for every rule.
  std::vector<RuleCounts> rule_counts;
  // By rule and fault, so that one that keeps coming hides no other.
  std::map<std::pair<size_t, rules::Fault>, ThrottledLog> problem_logs;
  ThrottledLog address_log;
  ThrottledLog key_log;
  GateWarning no_address;
  GateWarning no_reports;
  GateWarning unknown_plan;
  // Of the current request. Empty if it has none.
  std::string ticket;
};

}  // namespace hotkv::http
