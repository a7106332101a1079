#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "daemon/commands/decision_fields.h"

namespace hotkv::http {

// Not ordered_json, whose objects take quadratic time to parse.
using Json = nlohmann::json;

inline Json DecisionJson(const LongDecision& decision) {
  const auto fields = FieldsOf(decision);
  Json object;
  for (size_t i = 0; i < fields.size(); ++i) object[std::string(kDecisionFieldNames.at(i))] = fields.at(i);
  object["allowed"] = decision.allowed;
  return object;
}

// An error's message may quote a path or a client's bytes, which need not be UTF-8.
inline std::string BodyOf(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace hotkv::http
