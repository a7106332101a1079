// A client whose check gets an error is refused too. Gates and Envoy's port record theirs as on_error says.
#pragma once

#include <cstdint>
#include <string_view>

#include "daemon/commands/errors.h"
#include "daemon/commands/limiter_commands.h"
#include "daemon/service/service.h"

namespace hotkv {

struct FailedPart {
  std::string_view limiter;
  std::string_view key;
  int64_t cost;
};

// Makes a denied event, unless the error is the client's mistake or another limiter's, or is a lack of room, which the
// limiter itself records.
void RecordFailure(Service& service, const FailedPart& part, ErrorKind error);
// For each part of a command that asks for a decision. Its number of arguments fits, and its names may have a prefix.
void RecordFailure(Service& service, const LimiterCommand& command, Arguments arguments, ErrorKind error,
                   size_t prefix_bytes = 0);

}  // namespace hotkv
