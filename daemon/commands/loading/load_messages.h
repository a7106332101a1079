// What hotkv-admin sends to move state into live limiters: RATELIMIT.LOAD name partition LoadMessage slice ->
// LoadAnswer. A slice is a run of keys, each with a record, and is applied at once. The structs follow
// front_messages.h's rules.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/front_messages.h"

namespace hotkv {

inline constexpr std::string_view kLoadCommand = "ratelimit.load";
inline constexpr std::string_view kLimiterExists = "ERR limiter already exists";
inline constexpr std::string_view kBadLoad = "ERR the message is damaged, or does not suit the limiter as it is now";
// It takes a few milliseconds, during which everybody else waits.
inline constexpr size_t kMaxSliceKeys = 1500;

enum class LoadStep : uint8_t {
  // A restore fills a draft, which no other command sees, and then puts it in the limiter's place.
  kBegin,
  kFill,
  kCommit,
  kAbort,
  // These change the limiter itself, and are safe to send again. Their records are a CopiedKey and an ImportedKey.
  kCopy,
  kImport,
};

// The limiter that a slice of a copy was read from.
struct CopySource {
  std::string name{};
  Algorithm algorithm{};
  // In its own steady time, as are all times of a CopiedKey but those of periods and grants.
  int64_t read_ms = 0;
  int64_t window_ms = 0;
  // It changes when the limiter is made anew or restored, and when it moves to another server.
  uint32_t instance = 0;
};

struct LoadMessage {
  LoadStep step = LoadStep::kBegin;
  // What the audit trail is to say. Only one message of a job has it. It may name further limiters, each after a comma.
  std::string audit{};
  std::string more_names{};

  // Tells a restore from any other of the same limiter, and is above 0.
  int64_t draft = 0;
  // How many slices the draft has been sent before. A failover may have lost some.
  int64_t slices = 0;
  // Both are encoded. They begin a draft, and the tally also ends it.
  std::string definition{};
  std::string tally{};
  int64_t dump_ms = 0;
  bool may_replace = false;

  CopySource source{};
};

// What a copy has not carried.
enum class Omission : uint8_t { kUsage, kNoRoom, kPlan, kBan, kAnchor, kGrant, kOwnTerms, kRemoval };
inline constexpr size_t kOmissions = 8;

struct LoadAnswer {
  size_t partitions = 1;
  // The dump's time by the draft's clocks, as of which its records have to be made.
  Now then{};
  bool replaces = false;
  // Each is the rest of a sentence about the limiter.
  std::vector<std::string> warnings{};
  // For each Omission.
  std::vector<int64_t> omitted{};
};

// What is absent stays as it is.
struct ImportedKey {
  static constexpr int64_t kDefault = -1;

  // Empty for DEFAULT.
  std::optional<std::string> plan{};
  std::optional<int64_t> limit{};
  std::optional<int64_t> anchor_ms{};
  bool anchor_is_date = false;
};

void Fields(auto& io, Now& of) {
  io(of.steady_us, of.wall_us, of.jumps.lead_us, of.jumps.doubted_us, of.jumps.lowest_lead_us,
     of.jumps.highest_lead_us);
}
void Fields(auto& io, CopySource& of) { io(of.name, of.algorithm, of.read_ms, of.window_ms, of.instance); }
void Fields(auto& io, LoadMessage& of) {
  io(of.step, of.audit, of.more_names, of.draft, of.slices, of.definition, of.tally, of.dump_ms, of.may_replace,
     of.source);
}
void Fields(auto& io, LoadAnswer& of) { io(of.partitions, of.then, of.replaces, of.warnings, of.omitted); }
void Fields(auto& io, ImportedKey& of) { io(of.plan, of.limit, of.anchor_ms, of.anchor_is_date); }

// Calls `visit` with each key and its record, until that says false. True if it has come to the end of a sound slice.
bool ForEachInSlice(std::string_view slice, auto visit) {
  ByteReader in(slice);
  for (size_t count = 0; !in.empty(); ++count) {
    const std::string_view key = in.Sized();
    const std::string_view record = in.Sized();
    if (!in.ok() || count == kMaxSliceKeys || key.size() > kMaxKeyBytes || !visit(key, record)) return false;
  }
  return true;
}

// The limiter or draft whose keys a LOAD's slice has. Null if there is none.
Limiter* FindTargetOfSlice(Catalog& catalog, Arguments arguments);

}  // namespace hotkv
