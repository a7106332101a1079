// A partition refuses a policy for what its own keys have, such as an anchor or a plan. The others would take it, and
// their keys would get another window or lose their closed periods. So all of them are asked before any is changed.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cluster/mirror.h"

namespace hotkv::cluster {

// Calls `then` with the error of a partition that would refuse, or with none. One that gives no answer refuses nothing,
// and fails the change itself. `then` has been called once the requests are done, which may be before this returns.
std::vector<RequestPtr> TryPolicy(Client& client, const Mirror& mirror, const Partitions& partitions,
                                  std::string_view name, const Trial& trial,
                                  std::function<void(const std::string& error)> then);

}  // namespace hotkv::cluster
