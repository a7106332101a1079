#pragma once

#include <absl/container/inlined_vector.h>

#include <string_view>

#include "daemon/rules/ip_address.h"

namespace hotkv::rules {

using HeaderValues = absl::InlinedVector<std::string_view, 2>;

class Headers {
 public:
  // The value of each header with this name, in any letter case.
  virtual HeaderValues Find(std::string_view name) const = 0;

 protected:
  ~Headers() = default;
};

// A visitor's request, as a way in describes it.
struct Visit {
  const Headers& headers;
  IpAddress address{};
  // The visitor's own address could not be read, and this one may be a proxy's.
  bool address_in_doubt = false;
  // As they were sent. Each is empty if the proxy did not tell. The target is the path with its query.
  std::string_view method{};
  std::string_view target{};
  std::string_view host{};
  // Null without a valid token.
  const Headers* claims = nullptr;
  // Each is empty if the visitor has none.
  std::string_view account{};
  std::string_view plan{};
};

}  // namespace hotkv::rules
