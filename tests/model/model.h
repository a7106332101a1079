#pragma once

#include <map>
#include <string>

#include "tests/model/command.h"
#include "tests/model/model_limiter.h"
#include "tests/model/model_subscriptions.h"

namespace hotkv {

// What a whole daemon should answer. It is a value: a copy is a snapshot.
class Model {
 public:
  Answer Run(const ModelCommand& command);

  // The first way in which the registry's limiters differ; empty if none does.
  std::string Difference(Registry& registry, const Operation& operation) const;
  std::string Difference(Limiter& limiter, const Operation& operation) const;

  const std::map<std::string, ModelLimiter>& limiters() const { return limiters_; }
  const std::optional<ModelSubscriptions>& subscriptions() const { return subscriptions_; }

 private:
  std::map<std::string, ModelLimiter> limiters_;
  std::optional<ModelSubscriptions> subscriptions_;
};

}  // namespace hotkv
