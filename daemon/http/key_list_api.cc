// /v1/keys: who is near a limit, and who is banned, for the status page.
#include <algorithm>
#include <functional>
#include <vector>

#include "daemon/config/envoy_files.h"
#include "daemon/http/handlers.h"
#include "daemon/http/lookup/limiter_walk.h"
#include "daemon/http/status_json.h"
#include "limiter/reports/key_search.h"

namespace hotkv::http {
namespace {

// Of those that one request finds. The page keeps as many of all requests together.
constexpr size_t kListedKeys = 50;

struct ListedKey {
  const Limiter* limiter;
  FoundKey found;
  int64_t banned_ms;

  // A limit of 0 counts as used up.
  double share() const {
    return found.limit > 0 ? static_cast<double>(found.used) / static_cast<double>(found.limit) : 1;
  }
};

int64_t FindBannedMs(const Exchange& exchange, Limiter& limiter, std::string_view key) {
  return limiter.policy().ban_ms.empty() ? 0 : exchange.query.BannedMs(limiter, key, exchange.operation());
}

// Gives the key the limit of its entry in Envoy's files. False if it is then below the percentage.
bool TakeEnvoyLimit(const Exchange& exchange, const Limiter& limiter, int64_t percent, FoundKey& found) {
  const std::optional<int64_t> limit = FindEnvoyLimit(exchange.site.service().config.envoy, limiter, found.key);
  if (!limit || found.limit != limiter.policy().limit) return true;
  found.limit = *limit;
  return static_cast<Uint128>(found.used) * 100 >= static_cast<Uint128>(percent) * static_cast<Uint128>(*limit);
}

Json ListedKeyJson(const ListedKey& listed) {
  return {{"limiter", NameJson(listed.limiter->name())},
          {"key", NameJson(listed.found.key)},
          {"shadow", listed.limiter->policy().shadow},
          {"used", listed.found.used},
          {"limit", listed.found.limit},
          {"share", listed.share()},
          {"banned_ms", listed.banned_ms}};
}

}  // namespace

void ServeKeyList(Exchange& exchange) {
  const std::optional<int64_t> percent = ParseInteger(exchange.request.Parameter("above").value_or("0"));
  if (!percent || *percent < 0) return exchange.Refuse(400, "ERR invalid above (must be a percentage >= 0)");
  const std::string banned = exchange.request.Parameter("banned").value_or("false");
  if (banned != "true" && banned != "false") return exchange.Refuse(400, "ERR invalid banned (must be true or false)");
  if (!exchange.AdmitOrRefuse(Need::kRead)) return;
  const KeyFilter wanted = {.least_percent = *percent, .banned = banned == "true"};
  const std::string filter = exchange.request.Parameter("filter").value_or("");
  const Operation operation = exchange.operation();

  std::vector<ListedKey> all;
  const std::optional<std::string> cursor = WalkLimiters(exchange, [&](Limiter& limiter, uint64_t hash) {
    if (!PassesFilter(limiter, filter)) return Progress();
    std::optional<KeyPage> page = exchange.query.ListKeys(limiter, wanted, hash, operation);
    if (!page) return Progress{.work = exchange.query.work().of_wait};
    for (FoundKey& found : page->keys) {
      if (!TakeEnvoyLimit(exchange, limiter, *percent, found)) continue;
      const int64_t banned_ms = FindBannedMs(exchange, limiter, found.key);
      all.push_back({&limiter, std::move(found), banned_ms});
    }
    return Progress{page->cursor, page->work};
  });
  if (!cursor) return;

  const std::span listed = std::span(all).first(std::min(all.size(), kListedKeys));
  std::ranges::partial_sort(all, all.begin() + std::ssize(listed), std::greater(), [&](const ListedKey& one) {
    return wanted.banned ? static_cast<double>(one.banned_ms) : one.share();
  });
  Json keys = Json::array();
  for (const ListedKey& one : listed) keys.push_back(ListedKeyJson(one));
  exchange.Reply(kJson, BodyOf({{"keys", std::move(keys)},
                                {"found", all.size()},
                                {"time_ms", exchange.now.wall_ms()},
                                {"cursor", *cursor}}));
}

}  // namespace hotkv::http
