#pragma once

#include <map>
#include <string>

#include "tests/model/command.h"
#include "tests/model/model_limiter.h"

namespace hotkv {

// What a whole daemon should answer. It is a value: a copy is a snapshot.
class Model {
 public:
  Answer Run(const Command& command);

  // The first way in which the registry's names, policies, overrides, totals, keys, holds or receipts differ; empty if
  // none does.
  std::string Difference(Registry& registry, const Operation& operation) const;

  const std::map<std::string, ModelLimiter>& limiters() const { return limiters_; }

 private:
  std::map<std::string, ModelLimiter> limiters_;
};

}  // namespace hotkv
