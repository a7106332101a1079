#include "daemon/commands/loading/drafts.h"

#include "daemon/commands/checks.h"
#include "daemon/commands/policy_words.h"
#include "limiter/base/text.h"
#include "limiter/saving/applier.h"
#include "limiter/subscriptions/turns.h"
#include "limiter/time/moment.h"
#include "limiter/time/wall_clock.h"

namespace hotkv {
namespace {

constexpr std::string_view kNoRoomForLimiter = "ERR max_limiters reached";

// The time since the dump counts as a daemon's downtime would.
Now TimeOfDump(int64_t dump_ms, const Now& now) {
  const int64_t dump_us = dump_ms * 1000;
  const int64_t passed_us = Resume({dump_us, dump_us}, now.wall_us).steady_us - dump_us;
  Now then = {std::max<int64_t>(0, now.steady_ms() - (passed_us / 1000)) * 1000, dump_us, now.jumps};
  // The rest of the way to the present was a jump of the clock.
  const int64_t jump_us = now.wall_us - dump_us - passed_us;
  if (std::abs(jump_us) >= kClockLeewayUs) then.jumps.lead_us -= jump_us;
  return then;
}

bool IsSound(const LoadMessage& begin, const Policy& policy, Span period) {
  if (begin.draft <= 0 || begin.dump_ms <= 0 || begin.dump_ms > kLastMomentMs) return false;
  return !FactsOf(policy.algorithm).has_periods ||
         (period.Covers(begin.dump_ms) && period.length_ms() > 0 && period.length_ms() <= 2 * LongestPeriodMs(policy));
}

// A draft serves nobody, so its totals are free to count its slices, in every copy of it.
int64_t SlicesOf(const Limiter& draft) { return draft.tally().totals.allowed; }
void SetTotals(Limiter& draft, const Totals& totals) { Applier(draft).LoadTally({totals, draft.tally().period}); }

Limiter* FindWholeDraft(const Call& call, const LoadMessage& message) {
  Limiter* draft = call.catalog.FindDraft(call.arguments[1]);
  const bool is_whole = draft != nullptr && draft->draft() == message.draft && SlicesOf(*draft) == message.slices;
  return Require(call, is_whole, "ERR the restore was cut off by another one, a restart or a failover") ? draft
                                                                                                        : nullptr;
}

bool CheckDeclaredPolicy(const Call& call, const Limiter* old, std::optional<std::string> conflict) {
  if (!conflict) return true;
  call.reply.Error("ERR limiter " + Quoted(old->name()) + " keeps the policy that the config declares, " + *conflict);
  return false;
}

}  // namespace

bool BeginDraft(const Call& call, const LoadMessage& message, LoadAnswer& answer) {
  const std::string_view name = call.arguments[1];
  const std::optional<Definition> given = DecodeDefinition(message.definition);
  const std::optional<Tally> tally = DecodeTally(message.tally);
  if (!given || !tally || !IsSound(message, given->policy, tally->period.span)) return Require(call, false, kBadLoad);
  const Definition definition = {.name = std::string(name),
                                 .policy = given->policy,
                                 .owner = given->owner == Owner::kApp ? Owner::kApp : Owner::kAdmin,
                                 .has_old_keys = given->has_old_keys,
                                 .id_seed = given->id_seed,
                                 .draft = message.draft};
  const Limiter* old = call.catalog.Find(name);
  if (!Require(call, old == nullptr || message.may_replace, kLimiterExists)) return false;
  if (old != nullptr && old->declared() && old->policy().algorithm != given->policy.algorithm) {
    return CheckDeclaredPolicy(call, old,
                               "which is a " + std::string(old->facts().name) + ", and the dump has a " +
                                   std::string(NameOf(given->policy.algorithm)) + ": restore it --as another name");
  }
  if (!Require(call, call.catalog.HasRoomFor(definition), "OOM max_memory has no room for this policy")) return false;
  if (Limiter* earlier = call.catalog.FindDraft(name)) call.catalog.Drop(*earlier, call.operation);
  answer.then = TimeOfDump(message.dump_ms, call.operation.now);
  Limiter* draft = call.catalog.CreateDraft(definition, {answer.then, call.operation.changes});
  if (!Require(call, draft != nullptr, kNoRoomForLimiter)) return false;
  Applier(*draft).LoadFirstTally({}, tally->period.span, {answer.then, call.OperationOf(*draft).changes});
  call.catalog.KeepDraft(*draft, call.operation);
  return true;
}

Limiter* ContinueDraft(const Call& call, const LoadMessage& message) {
  Limiter* draft = FindWholeDraft(call, message);
  if (draft == nullptr) return nullptr;
  SetTotals(*draft, {.allowed = SaturatingAdd(message.slices, 1)});
  call.catalog.KeepDraft(*draft, call.operation);
  return draft;
}

bool CommitDraft(const Call& call, const LoadMessage& message, LoadAnswer& answer) {
  const std::string name(call.arguments[1]);
  const std::optional<Tally> tally = DecodeTally(message.tally);
  Limiter* draft = Require(call, tally.has_value(), kBadLoad) ? FindWholeDraft(call, message) : nullptr;
  if (draft == nullptr) return false;
  const Limiter* old = call.catalog.Find(name);
  if (!Require(call, old == nullptr || message.may_replace, kLimiterExists)) return false;
  std::optional<Declaration> declaration;
  if (old != nullptr && old->declared()) {
    const auto conflict = FindDeclarationConflict(*draft, old->policy(), call.OperationOf(*draft));
    if (conflict) return CheckDeclaredPolicy(call, old, "which does not suit the dump's " + *conflict);
    declaration = {old->policy(), old->revision()};
    if (!Fulfils(draft->policy(), old->policy()))
      answer.warnings.push_back(" keeps the config's policy, and not the dump's");
  }
  answer.replaces = old != nullptr;
  const std::string before = old != nullptr ? AuditText(*old) : std::string(kNothingToAudit);
  if (!Require(call, call.catalog.PutDraftInPlace(*draft, name, call.operation), kNoRoomForLimiter)) return false;
  SetTotals(*draft, tally.value().totals);
  draft->EndDraft(call.operation);
  if (declaration) Declare(call.catalog, name, *declaration, call.operation);
  if (!message.audit.empty())
    call.Audit({.action = "RESTORE", .name = name, .before = before, .after = AuditText(*draft) + message.audit});
  return true;
}

void AbortDraft(const Call& call, const LoadMessage& message) {
  Limiter* draft = call.catalog.FindDraft(call.arguments[1]);
  if (draft != nullptr && draft->draft() == message.draft) call.catalog.Drop(*draft, call.operation);
}

}  // namespace hotkv
