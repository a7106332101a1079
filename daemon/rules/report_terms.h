#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdint>

namespace hotkv {

// What the report of a request's end does to one of its charges.
struct ReportTerms {
  // Statuses, and the numbers 1 to 5 for their classes.
  absl::InlinedVector<uint16_t, 4> refund{};
  bool reported_cost = false;

  bool empty() const { return refund.empty() && !reported_cost; }
  bool Refunds(int status) const {
    return std::ranges::any_of(refund, [status](int item) { return item == status || item == status / 100; });
  }
  // For a charge that two rules share.
  ReportTerms SharedWith(const ReportTerms& other) const {
    ReportTerms shared = {.reported_cost = reported_cost || other.reported_cost};
    for (const uint16_t item : refund) {
      if (other.Refunds(item)) shared.refund.push_back(item);
    }
    for (const uint16_t item : other.refund) {
      if (Refunds(item) && !shared.Refunds(item)) shared.refund.push_back(item);
    }
    return shared;
  }
};

}  // namespace hotkv
