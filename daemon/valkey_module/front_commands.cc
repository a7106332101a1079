#include "daemon/valkey_module/front_commands.h"

#include <algorithm>
#include <array>
#include <set>

#include "daemon/commands/checks.h"
#include "daemon/commands/front_messages.h"
#include "daemon/valkey_module/server_events.h"
#include "limiter/base/duration.h"
#include "limiter/requests/hits.h"
#include "limiter/requests/tickets.h"

namespace hotkv::valkey {
namespace {

template <typename Message, typename IsValid>
std::optional<Message> ReadMessage(const Call& call, size_t at, IsValid is_valid) {
  std::optional<Message> message = Unpack<Message>(call.arguments[at]);
  return Require(call, message && is_valid(*message), kBadMessage) ? std::move(message) : std::nullopt;
}

LimiterRow RowOf(const Call& call, std::string_view name) {
  const Limiter* limiter = call.catalog.Find(name);
  return limiter != nullptr ? LimiterRow::Of(*limiter) : LimiterRow{std::string(name)};
}

void RunSurvey(const Call& call) {
  std::vector<LimiterRow> rows;
  call.catalog.VisitAll([&rows](const Limiter& limiter) { rows.push_back(LimiterRow::Of(limiter)); });
  call.reply.Bulk(Pack(rows));
}

void RunDescribe(const Call& call) { call.reply.Bulk(Pack(RowOf(call, call.arguments[1]))); }

void RunDeclare(const Call& call) {
  const std::string name(call.arguments[1]);
  if (!CheckName(call, name)) return;
  const auto declaration = ReadMessage<Declaration>(call, 2, [](const Declaration& of) { return of.revision >= 0; });
  if (!declaration) return;
  if (const std::optional<Policy>& policy = declaration->policy) {
    Limiter* limiter = call.catalog.Find(name);
    const bool applies = limiter != nullptr && limiter->revision() <= declaration->revision;
    // This host may lack the time zone.
    const auto fault = applies ? FindDeclarationConflict(*limiter, *policy, call.operation) : FindFault(*policy);
    if (fault) return call.reply.Error("ERR " + *fault);
  }
  const std::optional<DeclarationResult> result = Declare(call.catalog, name, *declaration, call.operation);
  if (Require(call, result.has_value(), "ERR the server's hotkv.max-limiters is reached")) {
    call.reply.Bulk(Pack(DeclareAnswer{*result, RowOf(call, name)}));
  }
}

void RunTrial(const Call& call) {
  const auto trial = ReadMessage<Trial>(call, 2, [](const Trial& of) { return of.policy.has_value(); });
  if (!trial) return;
  Limiter* limiter = call.catalog.Find(call.arguments[1]);
  std::optional<std::string> conflict;
  if (limiter != nullptr && trial->by == Owner::kConfig) {
    conflict = FindDeclarationConflict(*limiter, trial->policy.value(), call.operation);
  } else if (limiter != nullptr && (limiter->owner() == trial->by || limiter->owner() == Owner::kApp)) {
    conflict = limiter->FindConflict(trial->policy.value(), call.operation);
  }
  call.reply.Bulk(Pack(conflict.value_or("")));
}

void RunRetire(const Call& call) {
  Limiter* limiter = call.catalog.Find(call.arguments[1]);
  if (limiter != nullptr && limiter->IsAbandoned()) call.catalog.Drop(*limiter, call.operation);
  call.reply.Ok();
}

void RunOldKeys(const Call& call) {
  const auto accepts = ReadMessage<bool>(call, 2, [](bool /*any*/) { return true; });
  Limiter* limiter = accepts ? FindLimiter(call, call.arguments[1]) : nullptr;
  if (limiter == nullptr) return;
  if (*accepts) limiter->AcceptOldKeys(call.operation);
  call.reply.Bulk(Pack(limiter->has_old_keys() ? OldKeysAnswer{true, FindLongestKey(*limiter)} : OldKeysAnswer()));
}

class CollectingAuditor final : public Auditor {
 public:
  CollectingAuditor(Role role, AuditedAnswer& answer) : role_(role), answer_(answer) {}

  void Audit(const AuditEntry& entry) override {
    answer_.entries.push_back({std::string(entry.action), std::string(entry.name),
                               std::optional<std::string>(entry.key), entry.before, entry.after});
  }
  Role role() const override { return role_; }

 private:
  Role role_;
  AuditedAnswer& answer_;
};

// Null unless the words are such a command, and its limiters are exactly those that the engine was told of.
const LimiterCommand* FindAuditedCommand(Arguments words, Arguments names) {
  if (words.empty()) return nullptr;
  const LimiterCommand* command = FindLimiterCommand(words[0]);
  if (command == nullptr || !command->info.flags.audited || !command->info.Takes(words.size())) return nullptr;
  const auto [first, end] = command->info.keys.RangeAmong(words.size());
  return std::ranges::equal(words.subspan(first, end - first), names) ? command : nullptr;
}

void RunAudited(const Call& call) {
  const auto message = ReadMessage<AuditedCommand>(call, 1, [](const AuditedCommand& /*any*/) { return true; });
  if (!message) return;
  const std::vector<std::string_view> words(message->words.begin(), message->words.end());
  const LimiterCommand* command = FindAuditedCommand(words, call.arguments.subspan(2));
  if (!Require(call, command != nullptr, kBadMessage)) return;
  AuditedAnswer answer;
  CollectingAuditor auditor(message->role, answer);
  call.reply.Array(2);
  command->run({words, call.catalog, call.operation, call.reply, {}, &auditor});
  if (command->cluster.routing != Routing::kByKey) answer.row = RowOf(call, call.arguments[2]);
  call.reply.Bulk(Pack(answer));
}

bool IsValidRequest(const RequestMessage& message, Arguments names) {
  using enum UsageRequest::Kind;
  const UsageRequest& request = message.request;
  const auto is_time = [](int64_t ms) { return ms >= 0 && ms <= kMaxWindowMs; };
  const bool needs_id = request.kind == kHold || (request.kind == kSettle && !request.ticket);
  if (request.ticket && (request.hits || !message.id.empty() || (request.kind != kCheck && request.kind != kSettle)))
    return false;
  if (request.kind > kSettle || message.id.size() > kMaxIdBytes || (needs_id && message.id.empty()) ||
      !is_time(request.ttl_ms) || (request.kind == kHold && request.ttl_ms == 0) || request.age_ms < 0 ||
      !is_time(request.max_wait_ms.value_or(0)) || request.hits > Charging::kIfAllowed ||
      (request.kind != kCheck && (request.only_weigh || request.max_wait_ms || request.hits)) ||
      names.size() != message.parts.size() || names.size() > (request.hits ? kMaxHitParts : kMaxParts)) {
    return false;
  }
  int64_t least_units = request.kind == kAdjust ? INT64_MIN : 0;
  if (request.hits) least_units = -kMaxInteger;
  if (request.ticket && request.kind == kSettle) least_units = kAsCharged;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto& [key, units, limit, role, origin, ticketed, plan] = message.parts[i];
    const bool is_new = names.size() == 1 || request.hits || seen.emplace(names[i], key).second;
    if (!is_new || key.size() > kMaxKeyBytes || units < least_units || limit.value_or(0) < 0) return false;
  }
  return true;
}

void RunRequestMessage(const Call& call) {
  const Arguments names = call.arguments.subspan(2);
  auto message = ReadMessage<RequestMessage>(call, 1, [&](const auto& of) { return IsValidRequest(of, names); });
  if (!message) return;
  message->request.id = message->id;
  std::vector<RequestPart> parts(names.size());
  RequestResult result;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [key, units, limit, role, origin, ticketed, plan] = message->parts[i];
    if (Limiter* limiter = call.catalog.Find(names[i])) {
      parts[i] = {limiter, limiter->Hash(key),          units,    {},  call.catalog.OwnOperation(*limiter), limit, {},
                  role,    origin ? &*origin : nullptr, ticketed, plan};
    } else {
      result = RequestResult::Blame(parts[i], Failure::kNoLimiter);
    }
  }
  if (result.failure == Failure::kNone) result = Execute(message->request, parts, call.operation);
  call.reply.Bulk(Pack(RequestAnswer::Of(result, parts)));
}

void RunDiagnose(const Call& call) {
  if (!CheckNameAndKey(call)) return;
  const auto probe =
      ReadMessage<Probe>(call, 3, [](const Probe& of) { return of.cost > 0 && of.limit.value_or(0) >= 0; });
  Limiter* limiter = probe ? FindLimiter(call, call.arguments[1]) : nullptr;
  if (limiter == nullptr) return;
  call.reply.Bulk(Pack(Diagnose(*limiter, limiter->Hash(call.arguments[2]), *probe, call.operation)));
}

constexpr ArgumentDoc kFrontNameDoc = {"name", ArgumentDoc::Type::kKey};
constexpr std::array kOfNameDocs = {kFrontNameDoc};
constexpr std::array kNameFirstDocs = {kFrontNameDoc, ArgumentDoc{"message"}};
constexpr std::array kNamesLastDocs = {ArgumentDoc{"message"}, Repeated(kFrontNameDoc)};
constexpr std::array kOfMessageDocs = {ArgumentDoc{"message"}};
constexpr std::array kOfKeyDocs = {kFrontNameDoc, ArgumentDoc{"key"}, ArgumentDoc{"message"}};

// The daemon builds these itself, so it needs no rules for them.
LimiterCommand FrontRow(Handler& handler, std::string_view name, int arity, bool writes, KeyPositions names,
                        std::span<const ArgumentDoc> arguments, std::string_view since = "0.2.0") {
  const CommandInfo info = {.name = name,
                            .arity = arity,
                            .flags = {.write = writes, .readonly = !writes, .internal = true},
                            .role = Role::kAdmin,
                            .summary = "Internal. A hotkvd in front of this server sends it.",
                            .arguments = arguments,
                            .since = since};
  return {handler, info, {names, KeyPlace::kNone}, {Routing::kByKey, Retry::kNever, ReplyShape::kPlain}};
}

}  // namespace

std::span<const LimiterCommand> FrontCommands() {
  static const std::array commands = {
      FrontRow(RunBatch, kBatchCommand, 3, true, {1, 1, 1}, kNameFirstDocs, "0.3.0"),
      FrontRow(RunSurvey, kSurveyCommand, 1, false, {}, {}),
      FrontRow(RunDescribe, kDescribeCommand, 2, false, {1, 1, 1}, kOfNameDocs),
      FrontRow(RunDeclare, kDeclareCommand, 3, true, {1, 1, 1}, kNameFirstDocs),
      FrontRow(RunTrial, kTryCommand, 3, false, {1, 1, 1}, kNameFirstDocs, "0.3.0"),
      FrontRow(RunRetire, kRetireCommand, 2, true, {1, 1, 1}, kOfNameDocs, "0.3.0"),
      FrontRow(RunOldKeys, kOldKeysCommand, 3, true, {1, 1, 1}, kNameFirstDocs),
      FrontRow(RunAudited, kAuditedCommand, -3, true, {2, -1, 1}, kNamesLastDocs),
      FrontRow(RunRequestMessage, kRequestCommand, -3, true, {2, -1, 1}, kNamesLastDocs),
      FrontRow(RunDiagnose, kDiagnoseCommand, 4, false, {1, 1, 1}, kOfKeyDocs),
      FrontRow(RunEventSearch, kEventsCommand, 2, false, {}, kOfMessageDocs, "0.3.0"),
      FrontRow(RunRefused, kRefusedCommand, 3, true, {1, 1, 1}, kNameFirstDocs, "0.3.0"),
  };
  return commands;
}

}  // namespace hotkv::valkey
