// Reading a limiter from its servers a page at a time, so that none of them is kept busy.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>

#include "tools/admin/format/records.h"
#include "tools/admin/remote/server_link.h"

namespace hotkv::admin {

struct RemotePage {
  // Of all partitions together.
  const LimiterLine& line;
  bool is_first;
  // It has only this page's keys, as they were at the operation's time.
  Limiter& limiter;
  const Operation& operation;
};

// It fails if the pages do not fit together, as after a DEFINE or a failover meanwhile.
absl::Status ReadRemotePages(ServerLink& link, const std::string& name,
                             absl::FunctionRef<absl::Status(const RemotePage&)> visit);

}  // namespace hotkv::admin
