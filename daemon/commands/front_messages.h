// What a daemon in front of a cluster and the module say to each other, beside the RATELIMIT commands of users. Each
// message is one packed argument or reply. Daemons and modules of different versions meet during an upgrade, so a field
// may be added to the end of any struct's Fields, and its default has to mean what its absence did.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/declaration.h"
#include "daemon/commands/limiter_commands.h"
#include "daemon/commands/packing.h"
#include "limiter/events/event_search.h"
#include "limiter/reports/diagnosis.h"
#include "limiter/reports/figures.h"
#include "limiter/requests/request.h"

namespace hotkv {

// BATCH name commands -> their replies. Both are in RESP, one after another. Each command passes IsBatchable, and names
// only that limiter.
inline constexpr std::string_view kBatchCommand = "ratelimit.front.batch";
inline constexpr size_t kMaxBatchCommands = 256;
inline bool IsBatchable(const LimiterCommand& command) {
  return command.cluster.routing == Routing::kByKey && command.info.flags.write && !command.info.flags.synced;
}
// SURVEY -> a vector of LimiterRow, for all of a server's limiters.
inline constexpr std::string_view kSurveyCommand = "ratelimit.front.survey";
// DESCRIBE name -> LimiterRow
inline constexpr std::string_view kDescribeCommand = "ratelimit.front.describe";
// DECLARE name Declaration -> DeclareAnswer
inline constexpr std::string_view kDeclareCommand = "ratelimit.front.declare";
// TRY name Trial -> why the limiter would refuse the policy, or an empty string. It changes nothing.
inline constexpr std::string_view kTryCommand = "ratelimit.front.try";
// RETIRE name -> OK. It drops the limiter if that is abandoned.
inline constexpr std::string_view kRetireCommand = "ratelimit.front.retire";
// OLDKEYS name accepts -> OldKeysAnswer, which is of the time after it has accepted them
inline constexpr std::string_view kOldKeysCommand = "ratelimit.front.oldkeys";
// AUDITED AuditedCommand name... -> the command's own reply, and an AuditedAnswer
inline constexpr std::string_view kAuditedCommand = "ratelimit.front.audited";
// REQUEST RequestMessage name... -> RequestAnswer
inline constexpr std::string_view kRequestCommand = "ratelimit.front.request";
// DIAGNOSE name key Probe -> Diagnosis
inline constexpr std::string_view kDiagnoseCommand = "ratelimit.front.diagnose";
// EVENTS EventQuery -> a vector of StreamPage
inline constexpr std::string_view kEventsCommand = "ratelimit.front.events";
// REFUSED prefix sums -> OK. The sums are denied events, as AppendEvent writes them, whose limiters lack the prefix.
inline constexpr std::string_view kRefusedCommand = "ratelimit.front.refused";

struct LimiterRow {
  static LimiterRow Of(const Limiter& limiter) {
    return {limiter.name(),     limiter.policy(),     limiter.owner(),
            limiter.revision(), Figures::Of(limiter), limiter.IsAbandoned()};
  }

  std::string name;
  // Empty if there is no such limiter.
  std::optional<Policy> policy{};
  Owner owner = Owner::kAdmin;
  int64_t revision = 0;
  Figures figures{};
  bool abandoned = false;
};

struct DeclareAnswer {
  DeclarationResult result;
  LimiterRow row;
};

struct Trial {
  std::optional<Policy> policy;
  Owner by = Owner::kAdmin;
};

struct OldKeysAnswer {
  // As Definition::has_old_keys. Only then are the keys measured.
  bool is_old = false;
  size_t longest_key = 0;
};

struct AuditedCommand {
  Role role = Role::kRead;
  std::vector<std::string> words;
};

struct AuditedAnswer {
  struct Entry {
    std::string action;
    std::string name;
    std::optional<std::string> key;
    std::string before;
    std::string after;
  };

  std::vector<Entry> entries;
  // Only after a command that may change what a limiter is.
  std::optional<LimiterRow> row;
};

// It has a part for each name that follows it.
struct RequestMessage {
  struct Part {
    std::string key;
    int64_t units = 0;
    std::optional<int64_t> limit{};
    HitRole role{};
    std::optional<Origin> origin{};
    bool ticketed = false;
    std::string plan{};
  };

  // Without its id, which would not outlast a move.
  UsageRequest request;
  std::string id;
  std::vector<Part> parts{};
};

struct RequestAnswer {
  struct Part {
    LongDecision decision{};
    Failure failure = Failure::kNone;
  };

  static RequestAnswer Of(const RequestResult& result, std::span<const RequestPart> parts) {
    RequestAnswer answer = {result};
    for (const RequestPart& part : parts) answer.parts.push_back({part.decision, part.failure});
    return answer;
  }
  // It can be the answer to a request of so many parts.
  bool Fits(size_t count) const {
    const auto is_known = [](const Part& part) { return part.failure <= Failure::kNoLimiter; };
    return parts.size() == count && std::ranges::all_of(parts, is_known) &&
           (result.failure == Failure::kNone || std::ranges::count(parts, result.failure, &Part::failure) > 0);
  }

  // Its failed_limiter does not travel.
  RequestResult result;
  std::vector<Part> parts{};
};

void Fields(auto& io, Totals& of) { io(of.allowed, of.denied, of.charged, of.refunded); }
void Fields(auto& io, Figures& of) {
  io(of.totals, of.recent.allowed, of.recent.denied, of.keys, of.holds, of.receipts, of.has_denied_keys, of.at_max_keys,
     of.overrides);
}
void Fields(auto& io, LongDecision& of) {
  io(of.allowed, of.remaining, of.retry_after_ms, of.limit, of.current, of.next_ms, of.reset_ms, of.own_window_ms);
}
void Fields(auto& io, LimiterRow& of) { io(of.name, of.policy, of.owner, of.revision, of.figures, of.abandoned); }
void Fields(auto& io, Declaration& of) { io(of.policy, of.revision); }
void Fields(auto& io, DeclareAnswer& of) { io(of.result.before, of.result.after, of.result.warnings, of.row); }
void Fields(auto& io, Trial& of) { io(of.policy, of.by); }
void Fields(auto& io, OldKeysAnswer& of) { io(of.is_old, of.longest_key); }
void Fields(auto& io, AuditedCommand& of) { io(of.role, of.words); }
void Fields(auto& io, AuditedAnswer::Entry& of) { io(of.action, of.name, of.key, of.before, of.after); }
void Fields(auto& io, AuditedAnswer& of) { io(of.entries, of.row); }
void Fields(auto& io, IdHash& of) { io(of.low, of.high); }
void Fields(auto& io, UsageRequest& of) {
  io(of.kind, of.ttl_ms, of.max_wait_ms, of.age_ms, of.only_weigh, of.hits, of.has_other_quota, of.ticket);
}
void Fields(auto& io, Origin& of) { io(of.gate, of.rule); }
void Fields(auto& io, RequestMessage::Part& of) {
  io(of.key, of.units, of.limit, of.role.descriptor, of.role.shadow, of.role.quota, of.origin, of.ticketed, of.plan);
}
void Fields(auto& io, RequestMessage& of) { io(of.request, of.id, of.parts); }
void Fields(auto& io, RequestAnswer::Part& of) { io(of.decision, of.failure); }
void Fields(auto& io, RequestAnswer& of) {
  io(of.result.allowed, of.result.retry_after_ms, of.result.failure, of.parts);
}
void Fields(auto& io, Probe& of) { io(of.cost, of.limit); }
void Fields(auto& io, Span& of) { io(of.start_ms, of.end_ms); }
void Fields(auto& io, LiveGrant& of) { io(of.id, of.units, of.left, of.until_ms); }
void Fields(auto& io, KeyStanding& of) {
  io(of.plan, of.override_limit, of.override_ttl_ms, of.held.units, of.held.count, of.held.next_lapse_ms, of.banned_ms,
     of.period, of.anchor_ms, of.credits, of.paid, of.unpaid, of.grants);
}
void Fields(auto& io, ClosedUsage& of) { io(of.span, of.used, of.limit, of.plan, of.paid, of.unpaid); }
void Fields(auto& io, Diagnosis& of) {
  io(of.cause, of.cost, of.decision, of.new_ban_ms, of.standing, of.denied_lately, of.closed, of.recorded,
     of.has_idle_limit);
}
void Fields(auto& io, StreamPlace& of) { io(of.epoch, of.stream, of.position); }
void Fields(auto& io, StreamPage& of) { io(of.reached, of.has_more, of.has_lost, of.events); }
void Fields(auto& io, Pattern& of) { io(of.prefix, of.after_stars); }
void Fields(auto& io, EventQuery& of) {
  io(of.cursor.is_new, of.cursor.places, of.type, of.limiter, of.key, of.since_ms, of.count, of.prefix,
     of.scope.limiters, of.scope.gates);
}

}  // namespace hotkv
