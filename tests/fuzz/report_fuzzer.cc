// A log line at the report port. Its bytes are also tried as a ticket's, with the checksum that a search cannot find.
#include <absl/strings/escaping.h>

#include "daemon/rules/ticket.h"
#include "limiter/requests/tickets.h"
#include "tests/fuzz/target.h"

namespace hotkv::fuzz {
namespace {

void TryTicket(const std::string& text) {
  std::string room;
  const std::optional<rules::GateTicket> ticket = rules::GateTicket::Read(text, room);
  if (!ticket) return;
  Require(!ticket->parts.empty() && ticket->parts.size() <= kMaxParts, "a ticket has 1 to 64 parts");
  std::string written;
  ticket->Write(written);
  std::string other_room;
  const std::optional<rules::GateTicket> again = rules::GateTicket::Read(written, other_room);
  Require(again && again->id == ticket->id && again->parts.size() == ticket->parts.size(), "a ticket reads back");
  for (size_t i = 0; i < ticket->parts.size(); ++i) {
    const auto& [limiter, key, terms, in_stand_in] = ticket->parts[i];
    const rules::GateTicket::Part& other = again->parts[i];
    Require(other.limiter == limiter && other.key == key && other.terms.refund == terms.refund &&
                other.in_stand_in == in_stand_in,
            "its parts read back");
  }
}

}  // namespace

void TryInput(std::string_view input) {
  if (const std::optional<rules::Report> report = rules::Report::OfLogLine(input)) {
    Require(report->status >= 0 && report->status <= 999 && report->cost.value_or(0) >= 0, "its numbers are in range");
    const std::optional<rules::Report> longer = rules::Report::OfLogLine("a 500 1 " + std::string(input));
    Require(
        longer && longer->ticket == report->ticket && longer->status == report->status && longer->cost == report->cost,
        "only the last three words count");
    TryTicket(report->ticket);
  }
  const uint64_t checksum = HashKey(input, 1).hash;
  TryTicket(absl::WebSafeBase64Escape(std::string(input).append(reinterpret_cast<const char*>(&checksum), 8)));
}

}  // namespace hotkv::fuzz
