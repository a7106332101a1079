#include "daemon/cluster/routing.h"

#include "daemon/commands/front_messages.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/named_keys.h"
#include "daemon/resp/reply_reader.h"

namespace hotkv::cluster {
namespace {

constexpr uint64_t kPartitionBits = kMaxPartitions - 1;

bool IsNameAt(const LimiterCommand& command, size_t arguments, size_t at) {
  const KeyPositions& names = command.info.keys;
  const auto [first, end] = names.RangeAmong(arguments);
  return first > 0 && at >= first && at < end &&
         (names.step == 1 || (at - first) % static_cast<size_t>(names.step) == 0);
}

}  // namespace

Routing RoutingOf(const LimiterCommand& command, Arguments arguments) {
  Routing routing = command.cluster.routing;
  if (routing != Routing::kByKey)
    ForEachNamedKey(command, arguments, [&](auto... /*key*/) { routing = Routing::kByKey; });
  return routing;
}

bool IsAudited(const LimiterCommand& command, Arguments arguments, Role role, Catalog& catalog) {
  if (!command.info.flags.audited || command.run != &RunReset) return command.info.flags.audited;
  // It may have been made through another daemon, a moment ago.
  const Limiter* limiter = catalog.Find(arguments[1]);
  return limiter == nullptr || IsResetAudited(role, limiter->policy());
}

bool IsPassedThrough(const LimiterCommand& command, Arguments arguments, Role role, Catalog& catalog) {
  const ClusterRules& rules = command.cluster;
  return rules.routing == Routing::kByKey && rules.reply == ReplyShape::kPlain &&
         !IsAudited(command, arguments, role, catalog);
}

bool IsRepeatable(const LimiterCommand& command, Arguments arguments) {
  return command.cluster.retry == Retry::kAlways || !FindId(command, arguments).empty();
}

std::optional<size_t> PartitionOfKeys(const LimiterCommand& command, Arguments arguments,
                                      const Partitions& partitions) {
  if (partitions.count() == 1) return 0;
  std::optional<size_t> first;
  bool same = true;
  ForEachNamedKey(command, arguments, [&](std::string_view /*name*/, std::string_view key) {
    const size_t own = partitions.OfKey(key);
    first = first.value_or(own);
    same &= own == first;
  });
  return same ? first : std::nullopt;
}

std::string_view FirstNameIn(const LimiterCommand& command, Arguments arguments) {
  return command.implied_name.empty() ? arguments[static_cast<size_t>(command.info.keys.first)] : command.implied_name;
}

void AppendWithPrefix(const LimiterCommand& command, Arguments arguments, std::string_view prefix, std::string& out) {
  // The module leaves the name CL.THROTTLE to redis-cell.
  const bool is_cell = !command.implied_name.empty();
  AppendCommandHead(out, arguments.size() + (is_cell ? 1 : 0));
  AppendCommandWord(out, is_cell ? "ratelimit.throttle" : command.info.name);
  if (is_cell) AppendCommandWord(out, prefix, command.implied_name);
  for (size_t at = 1; at < arguments.size(); ++at) {
    AppendCommandWord(out, IsNameAt(command, arguments.size(), at) ? prefix : "", arguments[at]);
  }
}

void AppendAudited(const LimiterCommand& command, Arguments arguments, std::string_view prefix, Role role,
                   std::string& out) {
  AuditedCommand message = {role, {arguments.begin(), arguments.end()}};
  message.words.front() = command.info.name;
  const auto [first, end] = command.info.keys.RangeAmong(arguments.size());
  for (size_t at = first; at < end; ++at) message.words[at].insert(0, prefix);
  AppendCommandHead(out, 2 + end - first);
  AppendCommandWord(out, kAuditedCommand);
  AppendCommandWord(out, Pack(message));
  for (size_t at = first; at < end; ++at) AppendCommandWord(out, message.words[at]);
}

PartitionCursor PartitionCursor::Of(uint64_t cursor, size_t partitions) {
  if (partitions == 1) return {0, cursor};
  return {(cursor & kPartitionBits) % partitions, cursor & ~kPartitionBits};
}

uint64_t PartitionCursor::Next(uint64_t answered, size_t partitions) const {
  if (partitions == 1) return answered;
  return answered == 0 ? (partition + 1) % partitions : (answered & ~kPartitionBits) | partition;
}

}  // namespace hotkv::cluster
