#pragma once

#include <optional>
#include <span>

#include "daemon/commands/call.h"
#include "limiter/base/invariant.h"

namespace hotkv {

enum class KeyPlace : uint8_t {
  kNone,
  // They are packed in the last argument, as load_messages.h says.
  kSlice,
  // The first argument is the key in every limiter that the command names.
  kFirst,
  // A key follows each name, unless the command ends there.
  kAfterName,
};

// Where a command's limiters and their keys stand among its arguments.
struct Layout {
  constexpr Layout(KeyPositions of_names, KeyPlace of_keys, std::string_view implied = {})
      : names(of_names), keys(of_keys), implied_name(implied) {}

  KeyPositions names;
  KeyPlace keys;
  // If not empty, the command names no limiter and always uses this one. The module does not have such a command.
  std::string_view implied_name;
};

// Where a command goes in a cluster. One that is given a key always goes to that key's partition.
enum class Routing : uint8_t {
  kByKey,
  kEveryPartition,
  // Its second argument is a cursor, which goes through the partitions in turn.
  kByCursor,
  // It names no limiter, and is answered from what the servers list.
  kMirror,
  // It names no limiter, and reads the events of every server.
  kEvents,
};

// Whether a command may be sent again when no reply has come.
enum class Retry : uint8_t {
  kNever,
  kAlways,
  // Always, since its first argument is an id.
  kById,
  // If its options have an ID.
  kByIdOption,
};

// What a command's reply is, which tells how those of several partitions merge.
enum class ReplyShape : uint8_t {
  // It is alike in RESP2 and RESP3, and cannot be merged.
  kPlain,
  // An OK that every partition has to give. Only a change is safe to send again.
  kChange,
  kCreation,
  // Names and values, of which the counts add up.
  kFieldArray,
  kFieldMap,
  // Up to COUNT keys with a number each: the highest first, or in the order of the keys.
  kRanking,
  kKeyPage,
};

struct ClusterRules {
  consteval ClusterRules(Routing its_routing, Retry its_retry, ReplyShape its_reply, std::optional<Owner> as = {})
      : routing(its_routing), retry(its_retry), reply(its_reply), redefines_as(as) {
    HOTKV_ASSERT(routing != Routing::kEveryPartition || reply != ReplyShape::kPlain);
  }

  Routing routing;
  Retry retry;
  ReplyShape reply;
  // Set if it may replace a policy, which all partitions then have to accept first.
  std::optional<Owner> redefines_as;
};

using Handler = void(const Call& call);

// No member has a default, so a row that leaves one out does not compile.
struct LimiterCommand {
  LimiterCommand(Handler& handler, const CommandInfo& its_info, const Layout& its_layout, ClusterRules rules)
      : info(its_info),
        run(handler),
        key_place(its_layout.keys),
        implied_name(its_layout.implied_name),
        cluster(rules) {
    info.keys = its_layout.names;
  }

  CommandInfo info;
  Handler* run;
  KeyPlace key_place;
  std::string_view implied_name;
  ClusterRules cluster;
};

// Every RATELIMIT.* command. The table is built at the first call, and stays where it is.
std::span<const LimiterCommand> LimiterCommands();
// By its name in lower case. Null if there is none.
const LimiterCommand* FindLimiterCommand(std::string_view name);

}  // namespace hotkv
