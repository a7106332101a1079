// What a copy carries of one key, and what it notes beside that key for the next copy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/commands/front_messages.h"

namespace hotkv {

// What an operator or a billing system has given a key. Empty texts and zeroes mean none.
struct KeyTerms {
  std::string plan{};
  bool is_plan_requested = false;
  std::optional<int64_t> limit{};
  bool does_limit_end = false;
  int64_t anchor_ms = 0;
  int64_t bans = 0;

  bool operator==(const KeyTerms&) const = default;
};

// Sums of units. They keep a copy in the other direction, as after a rollback, from bringing back what came from there.
struct CopyFlow {
  // What copies from the source have added here.
  int64_t added = 0;
  // How much of the other direction's `added` has been allowed for.
  int64_t returned = 0;
};

struct CopiedGrant {
  std::string id{};
  int64_t units = 0;
  int64_t until_ms = 0;
  int64_t spent = 0;
  // In the current period.
  int64_t paid = 0;
  int64_t stopped_ms = 0;
  // Of what is spent, and only in a note.
  CopyFlow flow{};
};

// The source's key as it was last copied. The next copy carries only the difference.
struct CopyNote {
  static uint32_t SourceOf(std::string_view name) { return static_cast<uint32_t>(HashKey(name, 0).hash); }

  // Whether the key would have to be told if the source forgot it.
  bool has_terms() const { return terms != KeyTerms(); }

  uint32_t source = 0;
  KeyTerms terms{};
  // In a sliding window, only the units of the last charge.
  int64_t used = 0;
  // How far its usage was carried: the period's start, the time of the last charge, or when a bucket is idle.
  int64_t reached_ms = 0;
  int64_t unpaid = 0;
  std::vector<CopiedGrant> grants{};
  int64_t limit_ends_ms = 0;
  // Those of the CopySource, if it has terms.
  int64_t read_ms = 0;
  uint32_t instance = 0;
  CopyFlow used_flow{};
  CopyFlow unpaid_flow{};
};

struct CopiedKey {
  KeyTerms terms{};
  int64_t limit_ends_ms = 0;
  int64_t free_ms = 0;
  int64_t forgiven_ms = 0;

  // Units are rounded up. A sliding window has its charges too.
  int64_t used = 0;
  std::vector<Charge> charges{};
  // When nothing is in use any more.
  int64_t idle_ms = 0;
  // The rest is of a fixed window. The period is the key's current one.
  Span period{};
  int64_t unpaid = 0;
  std::vector<CopiedGrant> grants{};
  // Its own note of copies from the target.
  std::optional<CopyNote> reverse{};
};

void Fields(auto& io, KeyTerms& of) {
  io(of.plan, of.is_plan_requested, of.limit, of.does_limit_end, of.anchor_ms, of.bans);
}
void Fields(auto& io, Charge& of) { io(of.time_ms, of.units); }
void Fields(auto& io, CopyFlow& of) { io(of.added, of.returned); }
void Fields(auto& io, CopiedGrant& of) { io(of.id, of.units, of.until_ms, of.spent, of.paid, of.stopped_ms, of.flow); }
void Fields(auto& io, CopiedKey& of) {
  io(of.terms, of.limit_ends_ms, of.free_ms, of.forgiven_ms, of.used, of.charges, of.idle_ms, of.period, of.unpaid,
     of.grants, of.reverse);
}
// These are stored.
void Fields(auto& io, CopyNote& of) {
  io(of.source, of.terms, of.used, of.reached_ms, of.unpaid, of.grants, of.limit_ends_ms, of.read_ms, of.instance,
     of.used_flow, of.unpaid_flow);
}

}  // namespace hotkv
