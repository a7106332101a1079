// The commands that give one key periods of its own, or credits.
#include <algorithm>
#include <vector>

#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "limiter/base/text.h"
#include "limiter/subscriptions/subscription_editor.h"
#include "limiter/time/moment.h"

namespace hotkv {
namespace {

bool ReadMoment(const Call& call, std::string_view text, std::string_view what, std::optional<Moment>& moment) {
  const std::string_view fault = moment.emplace(ParseMoment(text)).fault;
  return fault.empty() ||
         Require(call, false, "ERR invalid " + std::string(what) + ": " + Quoted(text) + " " + std::string(fault));
}

std::optional<int64_t> MomentIn(const Limiter& limiter, const std::optional<Moment>& moment) {
  return moment ? std::optional(moment->In(ZoneOf(limiter.policy(), limiter.tally().period.span))) : std::nullopt;
}

Limiter* FindFixedWindow(const Call& call, std::string_view name, std::string_view command) {
  Limiter* limiter = FindLimiter(call, name);
  if (limiter == nullptr || limiter->facts().has_periods) return limiter;
  call.reply.Error("ERR " + std::string(command) + " needs ALGO fixed_window, and limiter " + Quoted(limiter->name()) +
                   " is a " + std::string(limiter->facts().name));
  return nullptr;
}

std::string DescribeAnchor(std::optional<int64_t> anchor_ms) {
  return anchor_ms ? FormatMoment(*anchor_ms) : "DEFAULT";
}

// As GRANT would give it.
std::string DescribeGrant(std::string_view id, std::optional<SubscriptionEditor::GrantTerms> terms) {
  if (!terms) return std::string(kNothingToAudit);
  return CommandWord(id) + " " + std::to_string(terms->units) +
         (terms->until_ms != 0 ? " UNTIL " + FormatMoment(terms->until_ms) : "");
}

std::string ExplainNoRoom(const Limiter& limiter, std::string_view what, SubscriptionEditor::Refusal refusal) {
  using enum SubscriptionEditor::Refusal;
  std::string error = "OOM limiter " + Quoted(limiter.name()) + " cannot add " + std::string(what) + ": ";
  if (refusal == kLiveGrants) return error + "the key has " + std::to_string(kMaxLiveGrants) + " that are live";
  if (refusal == kGrants) return error + "the key has had " + std::to_string(kMaxGrants) + " in 400 days";
  return error + "max_memory is reached";
}

}  // namespace

void RunAnchor(const Call& call) {
  const std::string_view key = call.arguments[1];
  const Arguments names = call.arguments.subspan(4);
  const bool is_fresh = EqualsIgnoringCase(call.arguments[3], "FRESH");
  std::optional<Moment> moment;
  if (!CheckKey(call, key) ||
      !(EqualsIgnoringCase(call.arguments[2], "DEFAULT") || ReadMoment(call, call.arguments[2], "anchor", moment)) ||
      !Require(call, is_fresh || EqualsIgnoringCase(call.arguments[3], "CARRY"),
               "ERR invalid mode (must be CARRY or FRESH)") ||
      !CheckNames(call, names)) {
    return;
  }
  std::vector<Limiter*> limiters;
  for (const std::string_view name : names) {
    Limiter* limiter = limiters.emplace_back(FindFixedWindow(call, name, "ANCHOR"));
    if (limiter == nullptr) return;
    if (!SubscriptionEditor(*limiter, limiter->Hash(key), call.operation).HasRoomToAnchor(MomentIn(*limiter, moment))) {
      return call.reply.Error(ExplainNoRoom(*limiter, "an anchor", SubscriptionEditor::Refusal::kMemory));
    }
  }
  for (Limiter* limiter : limiters) {
    SubscriptionEditor editor(*limiter, limiter->Hash(key), call.OperationOf(*limiter));
    const std::optional<int64_t> before = editor.anchor_ms();
    editor.SetAnchor(MomentIn(*limiter, moment), is_fresh ? Changeover::kFresh : Changeover::kCarry);
    const std::string_view mode = is_fresh ? " FRESH" : " CARRY";
    call.Audit({.action = "ANCHOR",
                .name = limiter->name(),
                .key = key,
                .before = DescribeAnchor(before),
                .after = DescribeAnchor(editor.anchor_ms()).append(editor.anchor_ms() != before ? mode : "")});
  }
  call.reply.Ok();
}

void RunGrant(const Call& call) {
  const std::string_view id = call.arguments[3];
  SubscriptionEditor::GrantTerms terms;
  std::optional<Moment> until;
  if (!CheckNameAndKey(call) || !CheckId(call, id) ||
      !ReadInteger(call, call.arguments[4], {.error = "ERR invalid units (must be >= 0)"}, terms.units)) {
    return;
  }
  for (size_t at = 5; at < call.arguments.size(); at += 2) {
    if (!Require(call, IsOption(call, at, "UNTIL"), kSyntaxError)) return;
    if (!ReadMoment(call, call.arguments[at + 1], "UNTIL", until)) return;
  }
  Limiter* limiter = FindFixedWindow(call, call.arguments[1], "GRANT");
  if (limiter == nullptr) return;
  terms.until_ms = MomentIn(*limiter, until).value_or(0);
  SubscriptionEditor editor(*limiter, limiter->Hash(call.arguments[2]), call.operation);
  const std::string before = DescribeGrant(id, editor.FindGrant(id));
  if (const auto refusal = editor.SetGrant(id, terms); refusal != SubscriptionEditor::Refusal::kNone) {
    return call.reply.Error(ExplainNoRoom(*limiter, "a grant", refusal));
  }
  call.Audit({.action = "GRANT",
              .name = limiter->name(),
              .key = call.arguments[2],
              .before = before,
              .after = DescribeGrant(id, terms)});
  call.reply.Ok();
}

}  // namespace hotkv
