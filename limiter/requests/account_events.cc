// The events that an Account makes off the path of a plain check.
#include "limiter/requests/account.h"

namespace hotkv {

void Account::RecordLackOfRoom(int64_t cost) {
  const Decision decision = limiter_.facts().rate_in_request ? Decision{.limit = kNotKnown} : Decide(0);
  RecordRefusal({.cause = RefusalCause::kFull, .cost = cost, .used = decision.current, .limit = decision.limit});
}

// A charge moves units from credits to paid ones, so the decision's limit is the same after it as before.
void Account::RecordThresholds(int64_t units) {
  const int64_t whole = Decide(0).limit;
  const int64_t used = Charged();
  for (const Percent percent : policy().notify) {
    const Uint128 hundredfold = Uint128{static_cast<uint16_t>(percent)} * static_cast<uint64_t>(whole);
    const auto reaches = [hundredfold](int64_t of) { return Uint128{100} * static_cast<uint64_t>(of) >= hundredfold; };
    if (reaches(used - units) || !reaches(used)) continue;
    RecordEvent({.type = EventType::kThreshold,
                 .used = used,
                 .limit = whole,
                 .percent = static_cast<int64_t>(percent),
                 .plan = limiter_.PlanOf(key_),
                 .period_end_ms = CurrentPeriod().end_ms});
  }
}

void Account::RecordEvent(Event event) {
  event.limiter = limiter_.name_;
  event.key = key_.bytes;
  event.shadow = policy().shadow;
  if (EventLog* events = operation_.changes.events()) events->Add(event, operation_.now);
}

}  // namespace hotkv
