// A check whose end is reported later. In each part that is `ticketed`, it leaves a receipt under the ticket's id, or a
// hold if the limiter has only holds. The report uses that up. So a ticket counts once, and needs no signature.
#pragma once

#include "limiter/requests/request.h"

namespace hotkv {

// The units of a report's part whose charge stands.
inline constexpr int64_t kAsCharged = -1;

// For Execute. A check stays all or nothing. A report is a kSettle with the same ticket and ttl_ms, and its parts have
// their final units. A part whose ticket is unknown, used or too old changes nothing.
RequestResult RunWithTicket(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation);

// For a report's part, whose decision tells nothing else.
inline bool HasCounted(const RequestPart& part) { return part.decision.current > 0; }

}  // namespace hotkv
