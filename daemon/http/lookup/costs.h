// The costs at which a key is weighed. A key that fits a cost of 1 may well be refused at the cost that it really has.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/http/site.h"
#include "limiter/limiter.h"

namespace hotkv::http {

struct Cost {
  int64_t units = 1;
  // Whose cost it is, as in "the cost of gate 'site'". Empty for the default, and for the one that was asked about.
  std::string origin{};
};

// For one request.
class Costs {
 public:
  // A cost that is asked about takes the place of all others, but only in the limiters that know the key. It would
  // never fit in many that have nothing to do with it.
  Costs(const Site::Gates& gates, std::optional<int64_t> asked);

  // Never empty, and no two have the same units.
  std::vector<Cost> Of(Limiter& limiter, const Key& key, const Operation& operation) const;

 private:
  std::optional<int64_t> asked_;
  // By the limiter's name.
  std::map<std::string_view, std::vector<Cost>> of_gates_;
};

}  // namespace hotkv::http
