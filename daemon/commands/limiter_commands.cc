#include "daemon/commands/limiter_commands.h"

#include <algorithm>
#include <array>
#include <list>
#include <vector>

#include "daemon/commands/handlers.h"
#include "daemon/commands/policy_words.h"

namespace hotkv {
namespace {

using enum ArgumentDoc::Type;

constexpr ArgumentDoc kNameDoc = {"name", kKey};
constexpr ArgumentDoc kKeyDoc = {"key", kString};
constexpr ArgumentDoc kLimitDoc = {"limit", kInteger};
constexpr ArgumentDoc kIdOptionDoc = Optional({"id", kString, "ID"});
constexpr ArgumentDoc kPartCountDoc = {"n", kInteger};
constexpr ArgumentDoc kCostDoc = Optional({"n", kInteger, "COST"});
constexpr ArgumentDoc kPeriodDoc = Optional({"n", kInteger, "PERIOD"});
constexpr ArgumentDoc kCountDoc = Optional({"n", kInteger, "COUNT"});

constexpr std::array kOverrideLimitDocs = {kLimitDoc, Token("unlimited"), Token("DEFAULT")};
constexpr std::array kPlanDocs = {ArgumentDoc{"plan"}, ArgumentDoc{"limit"}};
constexpr std::array kAssignedPlanDocs = {ArgumentDoc{"plan"}, Token("DEFAULT")};
constexpr std::array kPartDocs = {kNameDoc, kKeyDoc, ArgumentDoc{"cost", kInteger}};

constexpr std::array kNameDocs = {kNameDoc};
constexpr std::array kNameAndKeyDocs = {kNameDoc, kKeyDoc};
constexpr std::array kCheckDocs = {kNameDoc, kKeyDoc, kCostDoc, kIdOptionDoc, Optional({"time", kString, "MAXWAIT"})};
constexpr std::array kCheckAllDocs = {kPartCountDoc, Repeated(Block("part", kPartDocs)), kIdOptionDoc};
constexpr std::array kHoldDocs = {ArgumentDoc{"id"}, ArgumentDoc{"ttl"}, kPartCountDoc,
                                  Repeated(Block("part", kPartDocs))};
constexpr std::array kSettledPartDocs = {kNameDoc, kKeyDoc, ArgumentDoc{"units", kInteger}};
constexpr std::array kSettleDocs = {ArgumentDoc{"id"}, kPartCountDoc, Repeated(Block("part", kSettledPartDocs))};
constexpr std::array kAdjustDocs = {kNameDoc, kKeyDoc, ArgumentDoc{"delta", kInteger},
                                    Optional({"ms", kInteger, "AGE"}), kIdOptionDoc};
constexpr std::array kOverrideDocs = {kNameDoc, kKeyDoc, OneOf("limit", kOverrideLimitDocs),
                                      Optional({"time", kString, "TTL"})};
constexpr std::array kAssignDocs = {kKeyDoc, OneOf("plan", kAssignedPlanDocs), Repeated(kNameDoc)};
constexpr std::array kMomentDocs = {ArgumentDoc{"moment"}, Token("DEFAULT")};
constexpr std::array kChangeoverDocs = {Token("CARRY"), Token("FRESH")};
constexpr std::array kAnchorDocs = {kKeyDoc, OneOf("anchor", kMomentDocs), OneOf("mode", kChangeoverDocs),
                                    Repeated(kNameDoc)};
constexpr std::array kGrantDocs = {kNameDoc, kKeyDoc, ArgumentDoc{"id"}, ArgumentDoc{"units", kInteger},
                                   Optional({"moment", kString, "UNTIL"})};
constexpr std::array kOverridesDocs = {kNameDoc, Optional({"key", kString, "AFTER"}), kCountDoc};
constexpr std::array kInfoDocs = {kNameDoc, Optional(kKeyDoc), kCostDoc, kPeriodDoc};
constexpr std::array kKeysDocs = {kNameDoc,
                                  ArgumentDoc{"cursor", kInteger},
                                  Optional({"glob", kString, "MATCH"}),
                                  Optional({"percent", kInteger, "ABOVE"}),
                                  Optional(Token("BANNED")),
                                  Optional({"plan", kString, "PLAN"}),
                                  kPeriodDoc,
                                  kCountDoc};
constexpr std::array kPageDocs = {kNameDoc, ArgumentDoc{"cursor", kInteger}};
constexpr std::array kLoadDocs = {kNameDoc, ArgumentDoc{"partition", kInteger}, ArgumentDoc{"message"},
                                  ArgumentDoc{"slice"}};
constexpr std::array kEventTypeDocs = {Token("threshold"), Token("ban"), Token("denied")};
constexpr std::array kEventsDocs = {ArgumentDoc{"cursor"},
                                    Optional(OneOf("type", kEventTypeDocs, "TYPE")),
                                    Optional({"name", kString, "LIMITER"}),
                                    Optional({"key", kString, "KEY"}),
                                    Optional({"moment", kString, "SINCE"}),
                                    kCountDoc};
constexpr std::array kTopDocs = {kNameDoc, kCountDoc};
constexpr std::array kThrottleDocs = {kNameDoc,
                                      kKeyDoc,
                                      ArgumentDoc{"max_burst", kInteger},
                                      ArgumentDoc{"count", kInteger},
                                      ArgumentDoc{"period", kInteger},
                                      Optional({"quantity", kInteger})};
constexpr std::array kChargingDocs = {Token("ALWAYS"), Token("IF_ALLOWED")};
constexpr std::array kHitLimitDocs = {kLimitDoc, Token("DEFAULT")};
constexpr std::array kHitPartDocs = {kNameDoc, kKeyDoc, ArgumentDoc{"hits", kInteger}, OneOf("limit", kHitLimitDocs)};
constexpr std::array kHitsDocs = {OneOf("charge", kChargingDocs), kPartCountDoc, Repeated(Block("part", kHitPartDocs))};

// The arguments of CREATE, DEFINE or ENSURE.
class PolicyDocs {
 public:
  explicit PolicyDocs(Dialect dialect) {
    constexpr ArgumentDoc kWindowMsDoc = {"window_ms", kInteger};
    arguments_ = {kNameDoc, kLimitDoc,
                  dialect == Dialect::kCreate
                      ? kWindowMsDoc
                      : OneOf("window", Alternatives({kWindowMsDoc, {"time"}}, CalendarUnitNames()))};
    for (const PolicyOption& option : PolicyOptions(dialect)) arguments_.push_back(Optional(Describe(option)));
  }

  std::span<const ArgumentDoc> arguments() const { return arguments_; }

 private:
  ArgumentDoc Describe(const PolicyOption& option) {
    using Type = PolicyField::Type;
    const PolicyField& field = *option.field;
    if (field.type == Type::kFlag) return Token(option.word);
    if (field.type == Type::kChoice) return OneOf(field.value_name, Alternatives({}, option.choices), option.word);
    if (field.type == Type::kPlans) return Repeated(Block(field.value_name, kPlanDocs, option.word));
    if (field.type == Type::kRate) return {field.value_name, kDouble, option.word};
    return {field.value_name, field.type == Type::kInteger ? kInteger : kString, option.word};
  }

  std::span<const ArgumentDoc> Alternatives(std::vector<ArgumentDoc> docs, const NameList& tokens) {
    for (const std::string_view token : tokens) docs.push_back(Token(token));
    return alternatives_.emplace_back(std::move(docs));
  }

  std::vector<ArgumentDoc> arguments_;
  std::list<std::vector<ArgumentDoc>> alternatives_;
};

// Access follows from what a command does.
struct Kind {
  CommandFlags flags;
  Role role;
};
constexpr Kind kDefines = {{.write = true, .synced = true, .audited = true}, Role::kAdmin};
// Its audit entry, if it has one, makes the reply wait.
constexpr Kind kEnsures = {{.write = true, .audited = true}, Role::kApp};
constexpr Kind kLoads = {{.write = true, .synced = true, .no_multi = true, .audited = true}, Role::kAdmin};
constexpr Kind kSetsKeyLimit = {{.write = true, .synced = true, .audited = true}, Role::kSupport};
constexpr Kind kCharges = {{.write = true, .fast = true, .asks = true}, Role::kApp};
constexpr Kind kAdjusts = {{.write = true, .fast = true}, Role::kApp};
constexpr Kind kResets = {{.write = true, .fast = true, .audited = true}, Role::kApp};
constexpr Kind kReads = {{.readonly = true, .fast = true}, Role::kRead};
constexpr Kind kLists = {{.readonly = true}, Role::kRead};
constexpr Kind kShowsSecrets = {{.readonly = true}, Role::kAdmin};

constexpr Layout kOneName = {{1, 1, 1}, KeyPlace::kNone};
constexpr Layout kNameAndKey = {{1, 1, 1}, KeyPlace::kAfterName};
// Each part starts with a name and a key.
constexpr Layout PartsFrom(int first, int words = 3) { return {{first, -words, words}, KeyPlace::kAfterName}; }

LimiterCommand Row(Handler& handler, std::string_view name, int arity, std::string_view since, Kind kind,
                   const Layout& layout, ClusterRules rules, std::span<const ArgumentDoc> arguments,
                   std::string_view summary) {
  return {handler, {name, arity, kind.flags, kind.role, {}, "ratelimit", summary, arguments, since}, layout, rules};
}

}  // namespace

std::span<const LimiterCommand> LimiterCommands() {
  static const PolicyDocs create_docs(Dialect::kCreate);
  static const PolicyDocs define_docs(Dialect::kDefine);
  static const PolicyDocs ensure_docs(Dialect::kEnsure);
  using enum Routing;
  using enum Retry;
  using enum ReplyShape;
  static const std::array commands = std::to_array<LimiterCommand>({
      Row(RunCreate, "ratelimit.create", -4, "0.1.0", kDefines, kOneName, {kEveryPartition, kNever, kCreation},
          create_docs.arguments(), "Creates a limiter that allows each key `limit` units per window."),
      Row(RunCheck, "ratelimit.check", -3, "0.1.0", kCharges, kNameAndKey, {kByKey, kByIdOption, kPlain}, kCheckDocs,
          "Charges a key if the cost fits. Replies allowed, remaining, retry_after_ms, limit, current."),
      Row(RunPeek, "ratelimit.peek", 3, "0.1.0", kReads, kNameAndKey, {kByKey, kAlways, kPlain}, kNameAndKeyDocs,
          "Tells whether a cost of 1 would fit, and charges nothing. Replies like RATELIMIT.CHECK."),
      Row(RunReset, "ratelimit.reset", 3, "0.1.0", kResets, kNameAndKey, {kByKey, kNever, kPlain}, kNameAndKeyDocs,
          "Forgets a key's usage, ends its holds and lifts its ban."),
      Row(RunStats, "ratelimit.stats", 2, "0.1.0", kReads, kOneName, {kEveryPartition, kAlways, kFieldArray}, kNameDocs,
          "Returns a limiter's limit, window, number of keys and totals."),
      Row(RunDrop, "ratelimit.drop", 2, "0.1.0", kDefines, kOneName, {kEveryPartition, kNever, kChange}, kNameDocs,
          "Deletes a limiter with its keys, overrides and totals."),
      Row(RunList, "ratelimit.list", 1, "0.1.0", kLists, {{}, KeyPlace::kNone}, {kMirror, kAlways, kPlain}, {},
          "Returns the names of all limiters."),
      Row(RunDefine, "ratelimit.define", -4, "0.1.0", kDefines, kOneName,
          {kEveryPartition, kNever, kChange, Owner::kAdmin}, define_docs.arguments(),
          "Creates a limiter, or replaces its policy and keeps its usage."),
      Row(RunOverride, "ratelimit.override", -4, "0.1.0", kSetsKeyLimit, kNameAndKey, {kByKey, kNever, kPlain},
          kOverrideDocs, "Gives one key its own limit, for good or for a time, or takes it away. 0 blocks the key."),
      Row(RunOverrides, "ratelimit.overrides", -2, "0.1.0", kLists, kOneName, {kEveryPartition, kAlways, kKeyPage},
          kOverridesDocs, "Returns a page of the keys that have their own limit."),
      Row(RunCheckAll, "ratelimit.checkall", -5, "0.1.0", kCharges, PartsFrom(2), {kByKey, kByIdOption, kPlain},
          kCheckAllDocs, "Charges n limits or none. Replies allowed, retry_after_ms, and a long decision for each."),
      Row(RunAdjust, "ratelimit.adjust", -4, "0.1.0", kAdjusts, kNameAndKey, {kByKey, kByIdOption, kPlain}, kAdjustDocs,
          "Charges a key more, or gives units back, without asking."),
      Row(RunInfo, "ratelimit.info", -2, "0.1.0", kReads, kNameAndKey, {kEveryPartition, kAlways, kFieldMap}, kInfoDocs,
          "Describes a limiter's whole policy and totals, or one of its keys."),
      Row(RunTop, "ratelimit.top", -2, "0.1.0", kLists, kOneName, {kEveryPartition, kAlways, kRanking}, kTopDocs,
          "Returns the most denied keys of the last five minutes."),
      Row(RunHold, "ratelimit.hold", -7, "0.2.0", kCharges, PartsFrom(4), {kByKey, kById, kPlain}, kHoldDocs,
          "Sets units aside in n limits or none, or renews a hold. Replies like RATELIMIT.CHECKALL."),
      Row(RunSettle, "ratelimit.settle", -6, "0.2.0", kAdjusts, PartsFrom(3), {kByKey, kById, kPlain}, kSettleDocs,
          "Ends the holds of an id, and charges what was really used. Replies a long decision for each."),
      Row(RunAssign, "ratelimit.assign", -4, "0.2.0", kSetsKeyLimit, {{3, -1, 1}, KeyPlace::kFirst},
          {kByKey, kNever, kPlain}, kAssignDocs, "Puts a key on a plan in all these limiters, or in none."),
      Row(RunKeys, "ratelimit.keys", -3, "0.2.0", kLists, kOneName, {kByCursor, kAlways, kPlain}, kKeysDocs,
          "Returns a cursor, and a page of keys with their usage and limits."),
      Row(RunExport, "ratelimit.export", 3, "0.3.0", kShowsSecrets, kOneName, {kByCursor, kAlways, kPlain}, kPageDocs,
          "For hotkv-admin. Returns a cursor, and a page of all that a limiter holds."),
      Row(RunInspect, "ratelimit.inspect", 3, "0.3.0", kLists, kOneName, {kByCursor, kAlways, kPlain}, kPageDocs,
          "For hotkv-admin. As RATELIMIT.EXPORT, without the secret seed of the limiter's ids."),
      Row(RunLoad, "ratelimit.load", 5, "0.3.0", kLoads, {{1, 1, 1}, KeyPlace::kSlice}, {kByCursor, kNever, kPlain},
          kLoadDocs, "For hotkv-admin. Takes a step of a restore, a copy or an import."),
      Row(RunEvents, "ratelimit.events", -2, "0.3.0", kLists, {{}, KeyPlace::kNone}, {kEvents, kAlways, kPlain},
          kEventsDocs, "Returns a cursor, and a page of thresholds, bans and refusals, oldest first."),
      Row(RunHits, "ratelimit.hits", -7, "0.2.0", kCharges, PartsFrom(3, 4), {kByKey, kNever, kPlain}, kHitsDocs,
          "Counts hits as Envoy's rate limit service does. Replies allowed, and a status for each limit."),
      Row(RunThrottle, "ratelimit.throttle", -6, "0.2.0", kCharges, kNameAndKey, {kByKey, kNever, kPlain},
          kThrottleDocs, "As CL.THROTTLE, in the limiter that it names."),
      Row(RunAnchor, "ratelimit.anchor", -5, "0.3.0", kSetsKeyLimit, {{4, -1, 1}, KeyPlace::kFirst},
          {kByKey, kNever, kPlain}, kAnchorDocs,
          "Gives a key periods of its own in all these fixed windows, or in none."),
      Row(RunGrant, "ratelimit.grant", -5, "0.3.0", kSetsKeyLimit, kNameAndKey, {kByKey, kNever, kPlain}, kGrantDocs,
          "Gives a key of a fixed window credits, which are spent after its limit."),
      Row(RunEnsure, "ratelimit.ensure", -4, "0.3.0", kEnsures, kOneName,
          {kEveryPartition, kAlways, kFieldMap, Owner::kApp}, ensure_docs.arguments(),
          "Sees that an application's limiter exists, unless an operator has taken it over. Replies like "
          "RATELIMIT.INFO."),
      Row(RunCellThrottle, "cl.throttle", -5, "0.2.0", kCharges, {{}, KeyPlace::kFirst, kCellLimiter},
          {kByKey, kNever, kPlain}, std::span(kThrottleDocs).subspan(1),
          "Charges a key as redis-cell does. Replies limited, limit, remaining, and the seconds to retry and to "
          "reset."),
  });
  return commands;
}

const LimiterCommand* FindLimiterCommand(std::string_view name) {
  const auto found = std::ranges::find(LimiterCommands(), name, [](const auto& row) { return row.info.name; });
  return found != LimiterCommands().end() ? &*found : nullptr;
}

}  // namespace hotkv
