#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/admin/format/records.h"

namespace hotkv::admin {

// Says what a dump's format has no place for, and notes it. Format 1 holds only what version 0.1.0 had.
class Omissions {
 public:
  explicit Omissions(int format) : is_first_format_(format == 1) {}

  // Each returns whether the line is left out. A limiter comes before its other lines.
  bool OmitsLimiter(const LimiterLine& limiter);
  bool OmitsKeysOf(std::string_view limiter) const { return limiters_.contains(limiter); }
  bool OmitsSideRecord(const SideRecord& record);
  // A limiter's line then ends with the fields of version 0.1.0.
  bool omits_later_fields() const { return is_first_format_; }

  // A phrase for each limiter and option that was left out.
  const std::vector<std::string>& definitions() const { return definitions_; }
  const SideCounts& side_records() const { return side_records_; }

 private:
  bool is_first_format_;
  std::set<std::string, std::less<>> limiters_;
  std::vector<std::string> definitions_;
  SideCounts side_records_{};
};

}  // namespace hotkv::admin
