#include "daemon/http/reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "daemon/backend/backend.h"
#include "daemon/commands/errors.h"
#include "daemon/http/site.h"
#include "limiter/requests/tickets.h"

namespace hotkv::http {
namespace {

constexpr size_t kMaxPendingReports = 10'000;
// A ticket may be nearly 64 KiB, and usually has a hundred bytes or two.
constexpr size_t kMaxPendingLongReports = 500;
constexpr size_t kLongTicketBytes = 2048;

}  // namespace

bool Reports::ReleaseInStandIns(const rules::GateTicket& ticket, Now now) {
  bool released = false;
  for (const rules::GateTicket::Part& part : ticket.parts)
    released |= part.in_stand_in && site_.service().stand_in.Release(part.limiter, part.key, ticket.id, now);
  return released;
}

std::optional<Reports::Result> Reports::Apply(const rules::Report& report, Query& query, Now now, int tries_left) {
  const std::optional<rules::GateTicket> ticket = rules::GateTicket::Read(report.ticket, ticket_room_);
  if (!ticket) {
    Drop(ReportOutcome::kUnreadable, "its ticket is none that a gate gives");
    return Result{ReportOutcome::kUnreadable};
  }
  absl::InlinedVector<RequestPart, 4> parts;
  for (const auto& [name, key, terms, in_stand_in] : ticket->parts) {
    Limiter* limiter = in_stand_in ? nullptr : query.FindKnown(name, now);
    if (limiter != nullptr) parts.push_back({limiter, limiter->Hash(key), report.UnitsUnder(terms)});
  }
  const UsageRequest request = {.kind = UsageRequest::Kind::kSettle, .ttl_ms = ticket->ttl_ms, .ticket = ticket->id};
  std::vector<rules::PartFault> faults;
  if (!parts.empty() && !query.Decide(request, rules::OnError::kAllow, {parts.data(), parts.size()},
                                      site_.service().OperationAt(now), faults)) {
    return std::nullopt;
  }
  std::erase_if(faults, [](const rules::PartFault& of) { return of.fault == rules::Fault::kNoLimiter; });
  Result result = {report.has_released || std::ranges::any_of(parts, HasCounted) ? ReportOutcome::kCounted
                                                                                 : ReportOutcome::kIgnored};
  if (!faults.empty()) result = {ReportOutcome::kFailed, std::move(faults.front().error)};
  const auto gate = site_.gates().find(ticket->gate);
  if (gate != site_.gates().end()) gate->second.counts.unreported = 0;
  if (MayRetry(result, tries_left)) return result;
  ++(gate != site_.gates().end() ? gate->second.counts.reports : stray_counts_).at(static_cast<size_t>(result.outcome));
  return result;
}

// Half of the room is kept for the reports of the shards that answer.
bool Reports::MayRetry(const Result& result, int tries_left) const {
  return tries_left > 0 && result.error.starts_with(kNoAnswer) && pending_.size() <= kMaxPendingReports / 2;
}

void Reports::Submit(rules::Report report) {
  Service& service = site_.service();
  const auto ticket = service.stand_in.empty() ? std::nullopt : rules::GateTicket::Read(report.ticket, ticket_room_);
  report.has_released = ticket && ReleaseInStandIns(*ticket, service.clock.Read());
  if (pending_.size() >= (report.ticket.size() > kLongTicketBytes ? kMaxPendingLongReports : kMaxPendingReports))
    return Drop(ReportOutcome::kFailed, "too many are waiting for the store or the cluster");
  const uint64_t number = ++last_number_;
  const auto wake = [this, number] {
    woken_.push_back(number);
    site_.WakeLoop();
  };
  pending_.emplace(number, Pending{std::move(report), BackendOf(service).OpenQuery(service, wake)});
  if (service.loaded()) return Continue(number);
  woken_.push_back(number);
}

void Reports::TakeLogLine(std::string_view sender_ip, std::string_view line) {
  if (!site_.proxies().Contain(IpAddress::OfPeer(sender_ip))) {
    return Drop(ReportOutcome::kUnreadable, fmt::format("{} is not among http.trusted_proxies", sender_ip));
  }
  std::optional<rules::Report> report = rules::Report::OfLogLine(line);
  // The line is not quoted, since it may have a good ticket.
  if (!report)
    return Drop(ReportOutcome::kUnreadable, "its line does not end with a ticket, a status, and a cost or '-'");
  if (!report->ticket.empty()) Submit(*std::move(report));
}

void Reports::Upkeep() {
  if (!to_retry_.empty() && site_.service().clock.BootTimeUs() >= retry_us_) {
    for (const uint64_t number : std::exchange(to_retry_, {})) woken_.push_back(number);
  }
  if (woken_.empty() || !site_.service().loaded()) return;
  for (const uint64_t number : std::exchange(woken_, {})) Continue(number);
}

void Reports::Continue(uint64_t number) {
  const auto found = pending_.find(number);
  if (found == pending_.end()) return;
  Query& query = *found->second.query;
  query.Rewind();
  Service& service = site_.service();
  const Now now = service.clock.Read();
  // Nobody waits for the disk here, so a store that cannot be written is no obstacle.
  if (service.stopping()) query.set_obstacle(ErrorFor(Obstacle::kStopping));
  const std::optional<Result> result = Apply(found->second.report, query, now, found->second.tries_left);
  if (!result) return;
  if (MayRetry(*result, found->second.tries_left--)) {
    query.Clear();
    if (to_retry_.empty()) retry_us_ = service.clock.BootTimeUs(now) + 1'000'000;
    return to_retry_.push_back(number);
  }
  pending_.erase(found);
  if (result->outcome != ReportOutcome::kFailed) return;
  log_.Log(Severity::kWarning, "a report has failed, so its charge stands: " + result->error,
           service.clock.BootTimeUs(now));
}

void Reports::Drop(ReportOutcome outcome, const std::string& why) {
  ++stray_counts_.at(static_cast<size_t>(outcome));
  log_.Log(Severity::kWarning, "a report was dropped, because " + why, site_.service().clock.BootTimeUs());
}

}  // namespace hotkv::http
