#include "daemon/http/lookup/limiter_walk.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "limiter/reports/key_search.h"

namespace hotkv::http {
namespace {

// Limiters go by their ids and keys by their hashes, so it stays valid whatever happens between two requests.
struct WalkCursor {
  uint64_t id = 0;
  uint64_t hash = 0;
};

std::optional<WalkCursor> ParseCursor(const std::string& text) {
  WalkCursor cursor;
  const size_t dash = text.find('-');
  const bool valid = text == "0" || (dash != std::string::npos && absl::SimpleAtoi(text.substr(0, dash), &cursor.id) &&
                                     absl::SimpleAtoi(text.substr(dash + 1), &cursor.hash));
  return valid ? std::optional(cursor) : std::nullopt;
}

}  // namespace

std::optional<std::string> WalkLimiters(Exchange& exchange, const std::function<Progress(Limiter&, uint64_t)>& step) {
  const std::optional<WalkCursor> start = ParseCursor(exchange.request.Parameter("cursor").value_or("0"));
  if (!start) {
    exchange.Refuse(400, "ERR invalid cursor");
    return std::nullopt;
  }
  const Registry::ById& limiters = exchange.registry().limiters();
  auto at = limiters.lower_bound(start->id);
  uint64_t hash = at != limiters.end() && at->first == start->id ? start->hash : 0;
  for (size_t work = 0; at != limiters.end() && work < KeySearch::kMostWork;) {
    const Progress progress = exchange.scope().Has(at->second->name()) ? step(*at->second, hash) : Progress();
    work += 1 + progress.work;
    hash = progress.next_hash;
    if (hash == 0) ++at;
  }
  if (exchange.LacksAnswer()) {
    exchange.RefuseUnlessWaiting();
    return std::nullopt;
  }
  return at != limiters.end() ? fmt::format("{}-{}", at->first, hash) : "0";
}

}  // namespace hotkv::http
