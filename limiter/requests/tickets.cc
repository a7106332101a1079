#include "limiter/requests/tickets.h"

#include <algorithm>

#include "limiter/requests/account.h"

namespace hotkv {
namespace {

// True if the ticket was open.
OrFailure<bool> FinishPart(const UsageRequest& report, const RequestPart& part, const Operation& operation) {
  Account account(*part.limiter, part.key, operation);
  const IdHash id = account.HashOf(report.ticket->view());
  if (account.FindHold(id)) {
    account.Record({SideRecord::Kind::kEndOfHold, id});
    return {true};
  }
  const SideTable::Receipt* receipt = account.FindReceipt(id);
  if (receipt == nullptr) return {false};
  if (part.units != kAsCharged && receipt->units >= 0 && part.units != receipt->units) {
    const int64_t charged_ms = (receipt->until_us / 1000) - report.ttl_ms;
    const int64_t age_ms = std::max<int64_t>(0, operation.now.steady_ms() - charged_ms);
    const Failure failure = account.Adjust(part.units - receipt->units, age_ms).failure;
    if (failure != Failure::kNone) return {false, failure};
  }
  // One that has lapsed takes its place.
  account.Record({SideRecord::Kind::kReceipt, id});
  return {true};
}

RequestResult FinishParts(const UsageRequest& report, std::span<RequestPart> parts, const Operation& operation) {
  for (RequestPart& part : parts) {
    const auto [was_open, failure] = FinishPart(report, part, part.OperationOr(operation));
    if (failure != Failure::kNone) return RequestResult::Blame(part, failure);
    part.decision = {{.allowed = true, .current = was_open ? 1 : 0}};
  }
  return {.allowed = true};
}

}  // namespace

RequestResult RunWithTicket(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation) {
  if (request.kind == UsageRequest::Kind::kSettle) return FinishParts(request, parts, operation);
  UsageRequest plain = request;
  plain.ticket.reset();
  UsageRequest with_receipt = plain;
  with_receipt.id = request.ticket->view();
  const UsageRequest hold = {.kind = UsageRequest::Kind::kHold, .id = with_receipt.id, .ttl_ms = kMaxWindowMs};
  for (RequestPart& part : parts) {
    if (part.ticketed) part.own_request = part.limiter->facts().holds_only ? &hold : &with_receipt;
  }
  const RequestResult result = Execute(plain, parts, operation);
  for (RequestPart& part : parts) part.own_request = nullptr;
  return result;
}

}  // namespace hotkv
