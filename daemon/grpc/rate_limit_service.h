#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/backend/query.h"
#include "daemon/grpc/messages.h"
#include "daemon/grpc/retired_limiters.h"
#include "daemon/service/logs/log.h"
#include "daemon/service/service.h"

namespace hotkv::grpc {

// Answers ShouldRateLimit by the service's config. It knows nothing of HTTP/2.
class RateLimitService {
 public:
  RateLimitService(Service& service, RetiredLimiters& retired) : service_(service), retired_(retired) {}

  // The call has been admitted. Appends the response if the status is OK, and the query does not wait.
  Status ShouldRateLimit(std::string_view message, Query& query, Now now, std::string& response);
  bool approximates() const { return service_.config.settings.envoy_on_error == "approximate"; }

 private:
  // What one descriptor has come to.
  struct Match {
    // Null if no limit of the files applies.
    const rules::DescriptorLimit* limit = nullptr;
    // If not null, it counts in place of the limit's own limiter.
    Limiter* retired = nullptr;
    std::string key;
  };

  void MatchOne(const rules::DescriptorNode& domain, size_t descriptor, Now now);
  Limiter* FindRetired(std::string_view name, const rules::DescriptorLimit& limit, Now now) const;
  bool KeepsToOwnLimiter(const rules::DescriptorLimit& limit) const;
  bool IsReplaced(std::string_view name) const;
  // Each adds this descriptor's parts, or notes why it cannot.
  void AddPartsOfFile(size_t descriptor, Query& query, Now now);
  void AddPartOfRequest(size_t descriptor, Query& query, const Operation& operation);
  void AddPart(size_t descriptor, Limiter& limiter, std::optional<int64_t> limit);
  void NoteError(Status error);
  // Fills in the statuses, and returns whether the call is allowed.
  bool Decide(Query& query, const Operation& operation);
  void Describe(const RequestPart& part);

  Service& service_;
  RetiredLimiters& retired_;
  ThrottledLog domain_log_;

  // Kept from one call to the next, so that a call allocates nothing. The first two have an item for each descriptor.
  std::vector<Match> matches_;
  std::vector<DescriptorStatus> statuses_;
  RateLimitRequest request_;
  std::vector<RequestPart> parts_;
  Status first_error_;
};

}  // namespace hotkv::grpc
