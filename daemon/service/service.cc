#include "daemon/service/service.h"

#include "limiter/base/text.h"

namespace hotkv {

LimiterSummary Service::SummarizeLimiters(const Scope& scope) {
  constexpr size_t kFewLimiters = 256;
  constexpr int64_t kRestUsPerLimiter = 50;
  constexpr size_t kNamedFullLimiters = 3;
  const auto& limiters = registry().limiters();
  const int64_t now_us = clock.BootTimeUs();
  std::erase_if(summaries, [now_us](const LimiterSummary& old) { return now_us >= old.stale_at_us; });
  const auto shared = std::ranges::find(summaries, scope, &LimiterSummary::scope);
  if (limiters.size() > kFewLimiters && shared != summaries.end()) return *shared;
  LimiterSummary summary = {.scope = scope,
                            .stale_at_us = now_us + (static_cast<int64_t>(limiters.size()) * kRestUsPerLimiter)};
  for (const auto& [id, limiter] : limiters) {
    if (!scope.Has(limiter->name())) continue;
    ++summary.count;
    const Figures figures = FiguresOf(*limiter);
    summary.sum.Add(figures);
    if (figures.at_max_keys && !limiter->policy().shadow && ++summary.full <= kNamedFullLimiters)
      summary.full_names.push_back(Quoted(limiter->name()));
  }
  if (limiters.size() > kFewLimiters) summaries.push_back(summary);
  return summary;
}

void Service::Audit(const Actor& actor, AuditEntry entry) {
  stray_keys.Notice(config, entry);
  const std::string key = entry.key ? KeyForAudit(config, entry.words, *entry.key) : "";
  if (entry.key) entry.key = key;
  WriteToAuditTrail(actor, entry);
}

}  // namespace hotkv
