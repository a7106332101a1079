#include "tools/admin/format/omissions.h"

#include <fmt/format.h>

#include "limiter/policy_fields.h"
#include "limiter/text.h"

namespace hotkv::admin {

bool Omissions::OmitsLimiter(const LimiterLine& limiter) {
  constexpr Algorithm kLastOriginalAlgorithm = Algorithm::kFixedWindow;
  if (!is_first_format_) return false;
  const Policy& policy = limiter.policy;
  if (policy.algorithm > kLastOriginalAlgorithm) {
    limiters_.insert(limiter.name);
    definitions_.push_back(fmt::format("the {} limiter {}", NameOf(policy.algorithm), Quoted(limiter.name)));
    return true;
  }
  for (const PolicyField& field : PolicyFields().subspan(kOriginalPolicyFields)) {
    if (!field.Text(policy)) continue;
    definitions_.push_back(fmt::format("'{}' of limiter {}", field.dump_name, Quoted(limiter.name)));
  }
  return false;
}

bool Omissions::OmitsSideRecord(const SideRecord& record) {
  if (is_first_format_) ++side_records_.at(SideRowOf(record));
  return is_first_format_;
}

}  // namespace hotkv::admin
