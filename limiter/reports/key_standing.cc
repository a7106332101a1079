#include "limiter/reports/key_standing.h"

#include "limiter/periods/key_periods.h"
#include "limiter/requests/account.h"

namespace hotkv {

KeyStanding StandingOf(Limiter& limiter, const Key& key, const Operation& operation) {
  Account account(limiter, key, operation);
  KeyStanding standing = {
      .plan = std::string(limiter.PlanOf(key)), .held = account.held(), .banned_ms = account.BannedMs()};
  if (const OverrideRecord* own = limiter.OverrideOf(key, account.now_us())) {
    standing.override_limit = own->limit;
    standing.override_ttl_ms = own->TtlMs(account.now_us());
  }
  if (!limiter.facts().has_periods) return standing;
  KeyPeriods periods(limiter, key, operation);
  const PeriodUsage usage = periods.UsageAt(0);
  standing.period = usage.span;
  standing.paid = usage.paid;
  standing.unpaid = usage.unpaid;
  standing.anchor_ms = periods.schedule().value_or(Schedule()).anchor_ms;
  Quota quota(limiter, key, operation);
  standing.credits = quota.credits();
  for (const Grant& grant : quota.books().grants) {
    if (!grant.IsLive(quota.now_ms())) continue;
    standing.grants.push_back({std::string(grant.id), grant.units, grant.left(),
                               grant.until_ms != 0 ? std::optional(grant.until_ms) : std::nullopt});
  }
  return standing;
}

}  // namespace hotkv
