// The commands that describe limiters.
#include <iterator>
#include <variant>

#include "daemon/commands/checks.h"
#include "daemon/commands/decision_fields.h"
#include "daemon/commands/handlers.h"
#include "limiter/account.h"
#include "limiter/policy_fields.h"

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
  reply.Field("unique_keys", static_cast<int64_t>(limiter.keys().size()));
  reply.Field("total_allowed", limiter.tally().totals.allowed);
  reply.Field("total_denied", limiter.tally().totals.denied);
}

void WriteValue(Reply& reply, std::monostate /*unset*/) { reply.Null(); }
void WriteValue(Reply& reply, int64_t number) { reply.Integer(number); }
void WriteValue(Reply& reply, std::string_view text) { reply.Bulk(text); }

void WritePolicyFields(Reply& reply, const Policy& policy, std::span<const PolicyField> fields) {
  for (const PolicyField& field : fields) {
    reply.Bulk(field.name);
    std::visit([&reply](const auto& value) { WriteValue(reply, value); }, field.Shown(policy));
  }
}

void DescribeLimiter(const Call& call, Limiter& limiter) {
  constexpr size_t kOtherFields = 7;
  Reply& reply = call.reply;
  const std::span<const PolicyField> fields = PolicyFields();
  reply.Map(kStatsFields + fields.size() - kPolicyFieldsInStats + kOtherFields);
  WriteStatsFields(call, limiter);
  reply.Field("total_charged", limiter.tally().totals.charged);
  reply.Field("total_refunded", limiter.tally().totals.refunded);
  WritePolicyFields(reply, limiter.policy(), fields.first(kOriginalPolicyFields).subspan(kPolicyFieldsInStats));
  reply.Field("declared", limiter.definition().declared ? 1 : 0);
  reply.Field("overrides", std::ssize(limiter.overrides()));
  reply.Field("memory_bytes", static_cast<int64_t>(limiter.memory_bytes()));
  reply.Field("holds", static_cast<int64_t>(limiter.hold_count()));
  reply.Field("receipts", static_cast<int64_t>(limiter.receipt_count()));
  WritePolicyFields(reply, limiter.policy(), fields.subspan(kOriginalPolicyFields));
}

void DescribeKey(const Call& call, Limiter& limiter, const Key& key) {
  Account account(limiter, key, call.operation);
  const auto fields = FieldsOf(account.LongPeek());
  call.reply.Map(fields.size() + 3);
  for (size_t i = 0; i < fields.size(); ++i) call.reply.Field(kDecisionFieldNames.at(i), fields.at(i));
  const std::optional<int64_t> own_limit = limiter.OverrideOf(key);
  call.reply.Bulk("override");
  own_limit ? call.reply.Integer(*own_limit) : call.reply.Null();
  const Held held = account.held();
  call.reply.Field("held", held.units);
  call.reply.Field("holds", held.count);
}

}  // namespace

void RunStats(const Call& call) {
  if (!CheckName(call, call.arguments[1])) return;
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    call.reply.Array(2 * kStatsFields);
    WriteStatsFields(call, *limiter);
  }
}

void RunInfo(const Call& call) {
  if (call.arguments.size() > 3) {
    call.reply.Error(WrongArgumentCount("ratelimit.info"));
    return;
  }
  const bool of_key = call.arguments.size() == 3;
  if (!(of_key ? CheckNameAndKey(call) : CheckName(call, call.arguments[1]))) return;
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  if (of_key) {
    DescribeKey(call, *limiter, limiter->Hash(call.arguments[2]));
  } else {
    DescribeLimiter(call, *limiter);
  }
}

void RunList(const Call& call) {
  const std::vector<std::string> names = call.catalog.Names();
  call.reply.Array(names.size());
  for (const std::string& name : names) call.reply.Bulk(name);
}

void RunOverrides(const Call& call) {
  if (!CheckName(call, call.arguments[1])) return;
  std::optional<std::string_view> after;
  int64_t most = 100;
  for (size_t at = 2; at < call.arguments.size(); at += 2) {
    if (IsOption(call, at, "AFTER")) {
      after = call.arguments[at + 1];
      if (!CheckKey(call, *after)) return;
    } else if (!Require(call, IsOption(call, at, "COUNT"), kSyntaxError) ||
               !ReadInteger(call, call.arguments[at + 1], {"ERR invalid COUNT (must be 1 to 1000)", 1, 1000}, most)) {
      return;
    }
  }
  const Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;

  const Overrides::Map& overrides = limiter->overrides();
  const auto first = after ? overrides.upper_bound(*after) : overrides.begin();
  const auto last = std::ranges::next(first, most, overrides.end());
  call.reply.Array(2 * static_cast<size_t>(std::distance(first, last)));
  for (auto at = first; at != last; ++at) call.reply.Field(at->first, at->second.limit);
}

void RunTop(const Call& call) {
  int64_t count = 10;
  if (!CheckName(call, call.arguments[1]) ||
      !ReadIntegerOption(call, 2, "COUNT", {"ERR invalid COUNT (must be > 0)", 1}, count)) {
    return;
  }
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  const std::vector<DeniedKey> top = limiter->Top(static_cast<size_t>(count), call.operation.now);
  call.reply.Array(2 * top.size());
  for (const DeniedKey& denied : top) call.reply.Field(denied.key, denied.units);
}

}  // namespace hotkv
