// The commands that describe a limiter, or one of its keys.
#include <variant>

#include "daemon/commands/checks.h"
#include "daemon/commands/command_info.h"
#include "daemon/commands/decision_fields.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/policy_words.h"
#include "limiter/periods/key_periods.h"
#include "limiter/policy/policy_fields.h"
#include "limiter/reports/key_standing.h"
#include "limiter/requests/account.h"

namespace hotkv {
namespace {

constexpr size_t kStatsFields = 7;
// The algorithm, the limit and the window are among them.
constexpr size_t kPolicyFieldsInStats = 3;

void WriteStatsFields(const Call& call, Limiter& limiter) {
  Reply& reply = call.reply;
  reply.Field("name", limiter.name());
  reply.Field("algo", NameOf(limiter.policy().algorithm));
  reply.Field("limit", limiter.policy().limit);
  reply.Field("window_ms", limiter.WindowMs(call.operation));
  reply.Field("unique_keys", limiter.key_count());
  reply.Field("total_allowed", limiter.tally().totals.allowed);
  reply.Field("total_denied", limiter.tally().totals.denied);
}

void WriteValue(Reply& reply, std::monostate /*unset*/) { reply.Null(); }
void WriteValue(Reply& reply, int64_t number) { reply.Integer(number); }
void WriteValue(Reply& reply, std::string_view text) { reply.Bulk(text); }

void WritePlans(Reply& reply, const Limiter& limiter) {
  reply.Array(limiter.policy().plans.size());
  for (const Plan& plan : limiter.policy().plans) {
    reply.Array(3);
    reply.Field(plan.name, plan.limit);
    reply.Integer(limiter.CountKeysOn(plan.name));
  }
}

void WritePolicyFields(Reply& reply, const Limiter& limiter, std::span<const PolicyField> fields) {
  for (const PolicyField& field : fields) {
    reply.Bulk(field.name);
    if (field.type == PolicyField::Type::kPlans) {
      WritePlans(reply, limiter);
    } else {
      std::visit([&reply](const auto& value) { WriteValue(reply, value); }, field.Shown(limiter.policy()));
    }
  }
}

struct KeyQuestion {
  int64_t cost = 1;
  int64_t periods_ago = 0;
};

bool ReadKeyQuestion(const Call& call, KeyQuestion& question) {
  const auto read_option = [&](size_t at) {
    if (IsOption(call, at, "COST"))
      return ReadInteger(call, call.arguments[at + 1], {.error = kInvalidCost}, question.cost);
    return Require(call, IsOption(call, at, "PERIOD"), kSyntaxError) &&
           ReadInteger(call, call.arguments[at + 1], kPeriodRule, question.periods_ago);
  };
  const size_t count = call.arguments.size();
  if (count > 3 && count % 2 == 0) return Require(call, false, WrongArgumentCount("ratelimit.info"));
  for (size_t at = 3; at < call.arguments.size(); at += 2) {
    if (!read_option(at)) return false;
  }
  return true;
}

// Nothing can come back in a closed period, so it has no waits.
LongDecision WeighIn(const PeriodUsage& period, int64_t cost) {
  const int64_t included = period.used - period.paid;
  return {{.allowed = included <= period.limit - cost,
           .remaining = std::max<int64_t>(0, period.limit - included),
           .limit = period.limit,
           .current = period.used}};
}

void WriteField(Reply& reply, std::string_view name, std::optional<int64_t> number) {
  reply.Bulk(name);
  number ? reply.Integer(*number) : reply.Null();
}

void WriteSubscription(Reply& reply, const KeyStanding& standing) {
  const std::optional<Span>& span = standing.period;
  WriteField(reply, "period_start_ms", span ? std::optional(span->start_ms) : std::nullopt);
  WriteField(reply, "period_end_ms", span ? std::optional(span->end_ms) : std::nullopt);
  WriteField(reply, "anchor_ms", standing.anchor_ms);
  reply.Field("credits", standing.credits);
  reply.Field("paid", standing.paid);
  reply.Field("unpaid", standing.unpaid);
  reply.Bulk("grants");
  reply.Array(standing.grants.size());
  for (const LiveGrant& grant : standing.grants) {
    reply.Array(4);
    reply.Field(grant.id, grant.units);
    reply.Integer(grant.left);
    grant.until_ms ? reply.Integer(*grant.until_ms) : reply.Null();
  }
}

void DescribeKey(const Call& call, Limiter& limiter, const Key& key, const KeyQuestion& question) {
  constexpr size_t kOtherFields = 13;
  Reply& reply = call.reply;
  KeyStanding standing = StandingOf(limiter, key, call.operation);
  LongDecision decision = Account(limiter, key, call.operation).LongPeek(question.cost);
  if (question.periods_ago > 0) {
    const PeriodUsage closed = KeyPeriods(limiter, key, call.operation).At(question.periods_ago);
    decision = WeighIn(closed, question.cost);
    standing.period = closed.span;
    standing.paid = closed.paid;
    standing.unpaid = closed.unpaid;
    standing.plan = closed.plan;
    standing.held = {};
  }
  const auto fields = FieldsOf(decision);
  reply.Map(fields.size() + kOtherFields);
  for (size_t i = 0; i < fields.size(); ++i) reply.Field(kDecisionFieldNames.at(i), fields.at(i));
  WriteField(reply, "override", standing.override_limit);
  reply.Field("held", standing.held.units);
  reply.Field("holds", standing.held.count);
  reply.Bulk("plan");
  !standing.plan.empty() ? reply.Bulk(standing.plan) : reply.Null();
  WriteField(reply, "override_ttl_ms", standing.override_ttl_ms);
  reply.Field("banned_ms", standing.banned_ms);
  WriteSubscription(reply, standing);
}

}  // namespace

void DescribeLimiter(const Call& call, Limiter& limiter) {
  constexpr size_t kOtherFields = 9;
  Reply& reply = call.reply;
  const std::span<const PolicyField> fields = PolicyFields();
  reply.Map(kStatsFields + fields.size() - kPolicyFieldsInStats + kOtherFields);
  WriteStatsFields(call, limiter);
  reply.Field("total_charged", limiter.tally().totals.charged);
  reply.Field("total_refunded", limiter.tally().totals.refunded);
  WritePolicyFields(reply, limiter, fields.first(kOriginalPolicyFields).subspan(kPolicyFieldsInStats));
  reply.Field("declared", limiter.declared() ? 1 : 0);
  reply.Field("overrides", static_cast<int64_t>(limiter.limits().overrides().CountLive(call.operation.now.steady_us)));
  reply.Field("memory_bytes", static_cast<int64_t>(limiter.memory_bytes()));
  reply.Field("holds", static_cast<int64_t>(limiter.hold_count()));
  reply.Field("receipts", static_cast<int64_t>(limiter.receipt_count()));
  reply.Field("define", DefineLine(limiter.name(), limiter.policy()));
  WritePolicyFields(reply, limiter, fields.subspan(kOriginalPolicyFields));
  reply.Field("owner", NameOf(limiter.owner()));
}

void RunStats(const Call& call) {
  if (!CheckName(call, call.arguments[1])) return;
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    call.reply.Array(2 * kStatsFields);
    WriteStatsFields(call, *limiter);
  }
}

void RunInfo(const Call& call) {
  const bool of_key = call.arguments.size() > 2;
  KeyQuestion question;
  if (!(of_key ? CheckNameAndKey(call) : CheckName(call, call.arguments[1])) || !ReadKeyQuestion(call, question))
    return;
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr || !CheckPeriod(call, *limiter, question.periods_ago)) return;
  if (of_key) {
    DescribeKey(call, *limiter, limiter->Hash(call.arguments[2]), question);
  } else {
    DescribeLimiter(call, *limiter);
  }
}

}  // namespace hotkv
