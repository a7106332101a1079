// The protobuf messages of envoy.service.ratelimit.v3 and grpc.health.v1, as far as they are used.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/grpc/status.h"
#include "daemon/rules/descriptors.h"

namespace hotkv::grpc {

inline constexpr size_t kMaxDescriptors = 1024;
inline constexpr size_t kMaxEntries = 32;

// Its texts are views of the message.
struct RateLimitRequest {
  struct Descriptor {
    size_t first_entry = 0;
    size_t entry_count = 0;
    // Its own if it has any, and else the request's. Negative ones are given back.
    int64_t hits = 1;
    // The unit is null unless the request brings a limit.
    const rules::TimeUnit* unit = nullptr;
    uint32_t requests_per_unit = 0;
  };

  std::string_view domain;
  std::vector<Descriptor> descriptors;
  std::vector<rules::DescriptorEntry> entries;

  std::span<const rules::DescriptorEntry> EntriesOf(const Descriptor& descriptor) const {
    return std::span(entries).subspan(descriptor.first_entry, descriptor.entry_count);
  }
};

// Replaces what the request held. If it is OK, there is a domain, and there are descriptors within the bounds above.
Status ReadRateLimitRequest(std::string_view message, RateLimitRequest& request);

struct DescriptorStatus {
  struct Limit {
    int64_t requests_per_unit = 0;
    // 0 if the window is none of Envoy's units.
    int unit_number = 0;
    std::string_view name{};
    int64_t reset_seconds = 0;
  };

  bool allowed = true;
  int64_t remaining = 0;
  std::optional<Limit> limit{};
};

// Counts that pass 2^32-1 are written as that.
void AppendRateLimitResponse(bool allowed, std::span<const DescriptorStatus> statuses, std::string& message);

Status ReadHealthRequest(std::string_view message, std::string_view& service);
void AppendHealthResponse(bool serving, std::string& message);

}  // namespace hotkv::grpc
