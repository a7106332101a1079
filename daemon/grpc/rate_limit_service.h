#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/backend/query.h"
#include "daemon/grpc/messages.h"
#include "daemon/service/logs/log.h"
#include "daemon/service/service.h"

namespace hotkv::grpc {

// Answers ShouldRateLimit by the service's config. It knows nothing of HTTP/2.
class RateLimitService {
 public:
  explicit RateLimitService(Service& service) : service_(service) {}

  // The call has been admitted. Appends the response if the status is OK, and the query does not wait.
  Status ShouldRateLimit(std::string_view message, Query& query, Now now, std::string& response);
  bool approximates() const { return service_.config.settings.envoy_on_error == "approximate"; }

 private:
  // What one descriptor has come to.
  struct Match {
    // Null if no limit of the files applies.
    const rules::DescriptorLimit* limit = nullptr;
    std::string key;
  };

  void MatchAll(const rules::DescriptorNode& domain);
  bool IsReplaced(const rules::DescriptorLimit& limit) const;
  // Each adds a part for this descriptor, unless it fails.
  Status AddPartOfFile(size_t descriptor, Query& query, Now now);
  Status AddPartOfRequest(size_t descriptor, Query& query, const Operation& operation);
  Status AddPart(size_t descriptor, Limiter& limiter, std::optional<int64_t> limit);
  void Describe(size_t part);
  // Fills in the statuses. A limiter's error stands only with on_error "fail", and if no limit refuses the call.
  Status Decide(Query& query, const Operation& operation);

  Service& service_;
  ThrottledLog domain_log_;

  // Kept from one call to the next, so that a call allocates nothing. The first two have an item for each descriptor.
  std::vector<Match> matches_;
  std::vector<DescriptorStatus> statuses_;
  RateLimitRequest request_;
  std::vector<RequestPart> parts_;
  std::array<size_t, kMaxParts> descriptors_of_parts_{};
};

}  // namespace hotkv::grpc
