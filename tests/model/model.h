#pragma once

#include <map>
#include <string>

#include "tests/model/command.h"
#include "tests/model/model_limiter.h"

namespace hotkv {

// The first way in which the policy, the overrides, the totals, the keys or the side records differ; empty if none
// does.
std::string DifferenceBetween(ModelLimiter expected, Limiter& limiter, const Operation& operation);

// What a whole daemon should answer. It is a value: a copy is a snapshot.
class Model {
 public:
  Answer Run(const ModelCommand& command);

  // The first way in which the registry's limiters differ; empty if none does.
  std::string Difference(Registry& registry, const Operation& operation) const;

  const std::map<std::string, ModelLimiter>& limiters() const { return limiters_; }

 private:
  std::map<std::string, ModelLimiter> limiters_;
};

}  // namespace hotkv
