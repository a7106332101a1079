// What the status page's routes have in common. page/api.js has the types of their JSON.
#pragma once

#include <string_view>

#include "daemon/http/exchange.h"
#include "daemon/http/json.h"
#include "limiter/limiter.h"

namespace hotkv::http {

// The text is for people, and the id brings the exact bytes back in a query.
Json NameJson(std::string_view bytes);
Json LimiterJson(const Exchange& exchange, Limiter& limiter);

// Whether its name, as it is or as it is shown, contains the text, apart from letter case and the blanks around the
// text.
bool PassesFilter(const Limiter& limiter, std::string_view text);

template <typename Value>
Json JsonIf(bool present, const Value& value) {
  return present ? Json(value) : Json();
}

}  // namespace hotkv::http
