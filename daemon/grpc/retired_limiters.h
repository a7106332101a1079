#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/backend/query.h"
#include "daemon/service/service.h"

namespace hotkv::grpc {

// The limiters that Envoy's files once had. Each goes on counting for its entries until its period ends, so that nobody
// starts afresh, and is then dropped. One with overrides stays, since those are the operator's work.
class RetiredLimiters {
 public:
  explicit RetiredLimiters(Service& service) : service_(service) {}

  // The config has changed.
  void Forget() { next_review_us_.reset(); }
  bool any(Now now) {
    if (!next_review_us_) Review(now);
    return !end_ms_.empty();
  }
  // Null unless it is retired, and still counts.
  Limiter* FindCounting(std::string_view name, Now now) const;
  // Drops a few of the others. True if there are more to drop at once.
  bool Upkeep(Now now);

 private:
  void Review(Now now);

  Service& service_;
  // By name: the end of the period in which it was found, or last had an override.
  std::map<std::string, int64_t, std::less<>> end_ms_;
  // In Clock::BootTimeUs. Empty until the limiters are known, and have been compared with this config.
  std::optional<int64_t> next_review_us_;
  // Those that this round of drops has yet to look at.
  std::vector<std::string> due_;
  bool has_dropped_ = false;
  // For the last that is due, while a cluster has yet to answer.
  std::unique_ptr<Query> query_;
};

}  // namespace hotkv::grpc
