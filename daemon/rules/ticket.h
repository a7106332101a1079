// What a gate gives a request whose end matters, and the report that brings it back.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/rules/report_terms.h"
#include "limiter/side/side_record.h"

namespace hotkv::rules {

// It says all that its report has to do, so any daemon can take that, whatever its config is by then. Only its id is a
// secret: limiter/requests/tickets.h tells how that is checked.
struct GateTicket {
  struct Part {
    std::string_view limiter;
    std::string_view key;
    ReportTerms terms{};
    // Its place is held by the stand-in of the daemon that gave the ticket, and not by the limiter.
    bool in_stand_in = false;
  };

  // It cannot be guessed.
  static IdHash NewId();
  // Empty unless Write may have made the text. The ticket borrows from `room`.
  static std::optional<GateTicket> Read(std::string_view text, std::string& room);
  // One word of letters, digits, '-' and '_'.
  void Write(std::string& text) const;

  IdHash id;
  int64_t ttl_ms = 0;
  std::string_view gate;
  // From 1 to kMaxParts, each with another limiter or key.
  absl::InlinedVector<Part, 4> parts{};
};

struct Report {
  // Empty unless the line ends with a ticket, a status and a cost. Each may be "-", and the ticket is then empty.
  static std::optional<Report> OfLogLine(std::string_view line);

  // What is left of a charge with these terms, or kAsCharged.
  int64_t UnitsUnder(const ReportTerms& terms) const;

  std::string ticket;
  // 0 if there was no response.
  int status = 0;
  std::optional<int64_t> cost{};
  // The gate itself reports a request that it has not let through, and all is given back.
  bool cancels = false;
  // It has ended a hold in a stand-in, which waits for no store or cluster.
  bool has_released = false;
};

}  // namespace hotkv::rules
