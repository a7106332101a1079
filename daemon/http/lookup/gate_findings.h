// What the gates make of a typed key, before any limiter is asked.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/http/json.h"
#include "daemon/http/site.h"

namespace hotkv::http {

// The keys under which gates count an address. With a limiter's name, only the gates that charge it.
std::set<std::string> FindAddressKeys(const Site::Gates& gates, std::string_view typed,
                                      std::optional<std::string_view> limiter = std::nullopt);

// The rules that deny an address because of its network. Each says whether it does so for `all` of its requests.
Json DenyingRulesJson(Site::Gates& gates, const Scope& scope, std::string_view typed);

// The rules whose keys have several parts, or are the claim or account behind a token. A look-up of one part or of the
// token cannot find those keys.
Json IndirectRulesJson(const Site::Gates& gates, const Scope& scope);

}  // namespace hotkv::http
