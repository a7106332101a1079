// Where in a cluster a RATELIMIT command goes, and how it is written there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/commands/limiter_commands.h"
#include "limiter/partition.h"

namespace hotkv::cluster {

inline constexpr std::string_view kCrossPartition =
    "CROSSSLOT the keys lie in several partitions: give them the same {tag}, or send them apart";

// For all that follows, the number of arguments fits the command.
Routing RoutingOf(const LimiterCommand& command, Arguments arguments);
// The catalog is the daemon's copy of the limiters.
bool IsAudited(const LimiterCommand& command, Arguments arguments, Role role, Catalog& catalog);
// It goes to one partition, and the server's reply is the client's.
bool IsPassedThrough(const LimiterCommand& command, Arguments arguments, Role role, Catalog& catalog);
bool IsRepeatable(const LimiterCommand& command, Arguments arguments);

// The command goes by its keys. Empty if they lie in several.
std::optional<size_t> PartitionOfKeys(const LimiterCommand& command, Arguments arguments, const Partitions& partitions);
std::string_view FirstNameIn(const LimiterCommand& command, Arguments arguments);

// Each appends the command, with the prefix before its limiters' names.
void AppendWithPrefix(const LimiterCommand& command, Arguments arguments, std::string_view prefix, std::string& out);
void AppendAudited(const LimiterCommand& command, Arguments arguments, std::string_view prefix, Role role,
                   std::string& out);

// KEYS goes through the partitions in turn. Its cursor has the partition in place of the last byte of a hash.
struct PartitionCursor {
  static PartitionCursor Of(uint64_t cursor, size_t partitions);
  // For the client, once the partition has answered with this cursor.
  uint64_t Next(uint64_t answered, size_t partitions) const;

  size_t partition = 0;
  uint64_t hash = 0;
};

}  // namespace hotkv::cluster
