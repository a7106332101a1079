#pragma once

#include "daemon/http/escapes.h"
#include "daemon/http/json.h"
#include "daemon/resp/reply_reader.h"

namespace hotkv::http {

// An event of RATELIMIT.EVENTS as /v1/events, hotkv-admin and webhooks give it.
inline Json EventJson(const ReplyValue& fields) {
  Json event = Json::object();
  for (size_t at = 1; at < fields.items.size(); at += 2) {
    const std::string& name = fields[at - 1].text;
    const ReplyValue& value = fields[at];
    const bool is_text = value.type == ReplyValue::Type::kBulk;
    Json& field = event[name];
    if (is_text) field = value.text;
    if (value.type == ReplyValue::Type::kInteger)
      field = name == "shadow" ? Json(value.number != 0) : Json(value.number);
    // JSON cannot hold bytes that are not UTF-8.
    if (name == "limiter" || name == "key") event[name + "_id"] = is_text ? Json(PercentEncoded(value.text)) : Json();
  }
  return event;
}

}  // namespace hotkv::http
