// RATELIMIT.LOAD
#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/loading/draft_records.h"
#include "daemon/commands/loading/drafts.h"
#include "daemon/commands/loading/key_copy.h"
#include "limiter/base/text.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/partition.h"
#include "limiter/requests/account.h"
#include "limiter/subscriptions/subscription_editor.h"
#include "limiter/time/moment.h"

namespace hotkv {
namespace {

// `load` says false for a record that is damaged. The keys before a fault stay loaded.
bool LoadSlice(const Call& call, Limiter& limiter, auto load) {
  const Operation& operation = call.OperationOf(limiter);
  bool has_room = true;
  const bool is_loaded = ForEachInSlice(call.arguments[4], [&](std::string_view bytes, std::string_view record) {
    const Key key = limiter.Hash(bytes);
    has_room = Account(limiter, key, operation).MakeRoomForId() == Failure::kNone;
    return has_room && load(key, record, operation);
  });
  return Require(call, has_room, "OOM max_memory is reached") && Require(call, is_loaded, kBadLoad);
}

bool IsSound(const ImportedKey& row, const Limiter& limiter) {
  const int64_t anchor_ms = row.anchor_ms.value_or(ImportedKey::kDefault);
  return (anchor_ms == ImportedKey::kDefault || (anchor_ms >= kFirstMomentMs && anchor_ms <= kLastMomentMs)) &&
         row.limit.value_or(0) >= ImportedKey::kDefault &&
         (!row.plan || row.plan->empty() || limiter.policy().FindPlan(*row.plan) != nullptr);
}

// As ANCHOR with CARRY, ASSIGN and OVERRIDE would.
bool ImportKey(Limiter& limiter, const Key& key, std::string_view record, const Operation& operation) {
  const std::optional<ImportedKey> row = Unpack<ImportedKey>(record);
  if (!row || !IsSound(*row, limiter)) return false;
  const auto unless_default = [](int64_t value) {
    return value != ImportedKey::kDefault ? std::optional(value) : std::nullopt;
  };
  if (row->anchor_ms && limiter.facts().has_periods) {
    std::optional<int64_t> anchor_ms = unless_default(*row->anchor_ms);
    if (anchor_ms && row->anchor_is_date)
      anchor_ms = Moment{*anchor_ms, true}.In(ZoneOf(limiter.policy(), limiter.tally().period.span));
    SubscriptionEditor(limiter, key, operation).SetAnchor(anchor_ms, Changeover::kCarry);
  }
  LimitEditor editor(limiter, operation);
  if (row->plan) editor.Assign(key, *row->plan);
  if (row->limit) editor.PutOverride(key, unless_default(*row->limit));
  return true;
}

bool LoadIntoLimiter(const Call& call, const LoadMessage& message, LoadAnswer& answer) {
  Limiter* limiter = call.catalog.Find(call.arguments[1]);
  const bool copies = message.step == LoadStep::kCopy;
  if (!Require(call, limiter != nullptr, std::string(kLimiterNotFound) + ": " + Quoted(call.arguments[1])) ||
      !Require(call, !copies || IsSound(message.source), kBadLoad)) {
    return false;
  }
  if (!message.audit.empty()) {
    call.Audit(
        {.action = copies ? "COPY" : "IMPORT", .name = limiter->name() + message.more_names, .after = message.audit});
  }
  answer.omitted.resize(kOmissions);
  return LoadSlice(call, *limiter, [&](const Key& key, std::string_view record, const Operation& operation) {
    return copies ? CopyKey(message.source, record, {*limiter, key, operation}, answer.omitted)
                  : ImportKey(*limiter, key, record, operation);
  });
}

bool FillDraft(const Call& call, const LoadMessage& message) {
  Limiter* draft = ContinueDraft(call, message);
  const auto load = [draft](const Key& key, std::string_view record, const Operation& operation) {
    return LoadDraftRecord(*draft, key, record, operation.changes);
  };
  if (draft == nullptr || LoadSlice(call, *draft, load)) return draft != nullptr;
  // It can never be whole, and live keys may need its memory.
  AbortDraft(call, message);
  return false;
}

bool TakeStep(const Call& call, const LoadMessage& message, LoadAnswer& answer) {
  switch (message.step) {
    case LoadStep::kBegin:
      return BeginDraft(call, message, answer);
    case LoadStep::kFill:
      return FillDraft(call, message);
    case LoadStep::kCommit:
      return CommitDraft(call, message, answer);
    case LoadStep::kAbort:
      AbortDraft(call, message);
      return true;
    case LoadStep::kCopy:
    case LoadStep::kImport:
      return LoadIntoLimiter(call, message, answer);
  }
  return Require(call, false, kBadLoad);
}

}  // namespace

Limiter* FindTargetOfSlice(Catalog& catalog, Arguments arguments) {
  const std::optional<LoadMessage> message = Unpack<LoadMessage>(arguments[3]);
  return message && message->step == LoadStep::kFill ? catalog.FindDraft(arguments[1]) : catalog.Find(arguments[1]);
}

void RunLoad(const Call& call) {
  const std::optional<LoadMessage> message = Unpack<LoadMessage>(call.arguments[3]);
  if (!CheckName(call, call.arguments[1]) || !Require(call, message.has_value(), kBadLoad)) return;
  LoadAnswer answer = {.partitions = PartitionMark::Of(call.arguments[1]).count};
  if (TakeStep(call, message.value(), answer)) call.reply.Bulk(Pack(answer));
}

}  // namespace hotkv
