#include "daemon/service/failed_checks.h"

#include "daemon/commands/named_keys.h"

namespace hotkv {
namespace {

std::string_view CostWordOf(const LimiterCommand& command, Arguments arguments, size_t part) {
  const KeyPositions& names = command.info.keys;
  if (names.step > 1) return arguments[static_cast<size_t>(names.first) + (part * static_cast<size_t>(names.step)) + 2];
  std::string_view cost = "1";
  for (size_t at = 4; at < arguments.size(); at += 2) {
    if (EqualsIgnoringCase(arguments[at - 1], "COST")) cost = arguments[at];
  }
  // A throttle has no options, and may end with its cost.
  const bool ends_with_cost =
      command.cluster.retry != Retry::kByIdOption && std::ssize(arguments) > -command.info.arity;
  return ends_with_cost ? arguments.back() : cost;
}

}  // namespace

void RecordFailure(Service& service, const FailedPart& part, ErrorKind error) {
  if (part.limiter.size() > kMaxNameBytes || part.key.size() > kMaxKeyBytes || part.cost < 0) return;
  const bool is_missing = error == ErrorKind::kNotFound && service.registry().Find(part.limiter) == nullptr;
  if (!is_missing && error != ErrorKind::kUnavailable && error != ErrorKind::kInDoubt) return;
  service.persistence.events().Refuse(part.limiter, part.key, {.cause = RefusalCause::kError, .cost = part.cost},
                                      service.clock.Read());
}

void RecordFailure(Service& service, const LimiterCommand& command, Arguments arguments, ErrorKind error,
                   size_t prefix_bytes) {
  if (!command.info.flags.asks) return;
  size_t part = 0;
  ForEachNamedKey(command, arguments, [&](std::string_view name, std::string_view key) {
    const std::optional<int64_t> cost = ParseInteger(CostWordOf(command, arguments, part++));
    if (cost) RecordFailure(service, {name.substr(prefix_bytes), key, *cost}, error);
  });
}

}  // namespace hotkv
