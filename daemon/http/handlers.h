// Each answers a request that routes.cc has let in.
#pragma once

#include <string>
#include <string_view>

#include "daemon/http/exchange.h"

namespace hotkv::http {

// `path` is what follows /gate/.
void ServeGate(Exchange& exchange, std::string_view path);
void ServeCheck(Exchange& exchange);
void ServeHold(Exchange& exchange);
void ServeSettle(Exchange& exchange);
void ServeAdjust(Exchange& exchange);
void ServeReset(Exchange& exchange);
void ServeAssign(Exchange& exchange);
void ServeAnchor(Exchange& exchange);
void ServeGrant(Exchange& exchange);
void ServeFinish(Exchange& exchange);
void ServeExplain(Exchange& exchange);
void ServeMetrics(Exchange& exchange);
void ServeStatus(Exchange& exchange);
void ServeKey(Exchange& exchange);
void ServeLookUp(Exchange& exchange);
void ServeSimilarKeys(Exchange& exchange);
void ServeEvents(Exchange& exchange);
void ServeRefusals(Exchange& exchange);
void ServeKeyList(Exchange& exchange);

// Has a gate's check that needs_limiters charged, or only weighed. False while the query waits.
bool AskLimiters(Exchange& exchange, rules::GateCheck& check, const rules::Visit& visit, Obstacle obstacle,
                 const Operation& operation, bool only_weigh);
// Runs a command that replies OK, for a request that was admitted with this need, and answers.
void RunChange(Exchange& exchange, Arguments words, Need need);
// {"error": its first word, "message": the rest}
std::string ErrorJson(std::string_view error);

}  // namespace hotkv::http
