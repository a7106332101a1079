// A host reads the arguments of RATELIMIT.EVENTS by this too, so that it can search the events before the handler runs.
#pragma once

#include <string>
#include <variant>

#include "daemon/commands/call.h"
#include "limiter/events/event_search.h"

namespace hotkv {

// Or else the error. The catalog tells the time zone of a date.
std::variant<EventQuery, std::string> ReadEventQuery(Arguments arguments, Catalog& catalog, const Scope& scope);

}  // namespace hotkv
