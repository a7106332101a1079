#pragma once

#include "daemon/http/exchange.h"

namespace hotkv::http {

// Gives the visit its claims, account and plan, and leaves the verdict on its token in the exchange's memo. False while
// the token is being verified: the request is then postponed.
bool IdentifyCaller(Exchange& exchange, const Gate& gate, rules::Visit& visit);

// Once for each request that has been checked: counts its token, and warns of a plan that no limiter has.
void ReportCaller(const Exchange& exchange, Gate& gate, const rules::Visit& visit);

}  // namespace hotkv::http
