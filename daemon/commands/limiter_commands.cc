#include "daemon/commands/limiter_commands.h"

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

// The arguments of CREATE or DEFINE.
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
constexpr Kind kDefines = {{.write = true, .synced = true}, Role::kAdmin};
constexpr Kind kSetsKeyLimit = {{.write = true, .synced = true}, Role::kSupport};
constexpr Kind kCharges = {{.write = true, .fast = true}, Role::kApp};
constexpr Kind kReads = {{.readonly = true, .fast = true}, Role::kRead};
constexpr Kind kLists = {{.readonly = true}, Role::kRead};

constexpr CommandInfo Row(std::string_view name, int arity, Kind kind, std::span<const ArgumentDoc> arguments,
                          std::string_view summary, KeyPositions keys = {1, 1, 1}) {
  return {name, arity, kind.flags, kind.role, keys, "ratelimit", summary, arguments};
}

constexpr bool kTakesKey = true;

}  // namespace

std::span<const LimiterCommand> LimiterCommands() {
  static const PolicyDocs create_docs(Dialect::kCreate);
  static const PolicyDocs define_docs(Dialect::kDefine);
  static const std::array commands = std::to_array<LimiterCommand>({
      {Row("ratelimit.create", -4, kDefines, create_docs.arguments(),
           "Creates a limiter that allows each key `limit` units per window."),
       RunCreate},
      {Row("ratelimit.check", -3, kCharges, kCheckDocs,
           "Charges a key if the cost fits. Replies allowed, remaining, retry_after_ms, limit, current."),
       RunCheck, kTakesKey},
      {Row("ratelimit.peek", 3, kReads, kNameAndKeyDocs,
           "Tells whether a cost of 1 would fit, and charges nothing. Replies like RATELIMIT.CHECK."),
       RunPeek, kTakesKey},
      {Row("ratelimit.reset", 3, kCharges, kNameAndKeyDocs, "Forgets a key's usage, ends its holds and lifts its ban."),
       RunReset, kTakesKey, /*implied_name=*/{}, /*audited=*/true},
      {Row("ratelimit.stats", 2, kReads, kNameDocs, "Returns a limiter's limit, window, number of keys and totals."),
       RunStats},
      {Row("ratelimit.drop", 2, kDefines, kNameDocs, "Deletes a limiter with its keys, overrides and totals."),
       RunDrop},
      {Row("ratelimit.list", 1, kLists, {}, "Returns the names of all limiters.", {}), RunList},
      {Row("ratelimit.define", -4, kDefines, define_docs.arguments(),
           "Creates a limiter, or replaces its policy and keeps its usage."),
       RunDefine},
      {Row("ratelimit.override", -4, kSetsKeyLimit, kOverrideDocs,
           "Gives one key its own limit, for good or for a time, or takes it away. 0 blocks the key."),
       RunOverride},
      {Row("ratelimit.overrides", -2, kLists, kOverridesDocs, "Returns a page of the keys that have their own limit."),
       RunOverrides},
      {Row("ratelimit.checkall", -5, kCharges, kCheckAllDocs,
           "Charges n limits or none. Replies allowed, retry_after_ms, and a long decision for each.", {2, -3, 3}),
       RunCheckAll},
      {Row("ratelimit.adjust", -4, kCharges, kAdjustDocs, "Charges a key more, or gives units back, without asking."),
       RunAdjust, kTakesKey},
      {Row("ratelimit.info", -2, kReads, kInfoDocs,
           "Describes a limiter's whole policy and totals, or one of its keys."),
       RunInfo},
      {Row("ratelimit.top", -2, kLists, kTopDocs, "Returns the most denied keys of the last five minutes."), RunTop},
      {Row("ratelimit.hold", -7, kCharges, kHoldDocs,
           "Sets units aside in n limits or none, or renews a hold. Replies like RATELIMIT.CHECKALL.", {4, -3, 3}),
       RunHold},
      {Row("ratelimit.settle", -6, kCharges, kSettleDocs,
           "Ends the holds of an id, and charges what was really used. Replies a long decision for each.", {3, -3, 3}),
       RunSettle},
      {Row("ratelimit.assign", -4, kSetsKeyLimit, kAssignDocs,
           "Puts a key on a plan in all these limiters, or in none.", {3, -1, 1}),
       RunAssign},
      {Row("ratelimit.keys", -3, kLists, kKeysDocs,
           "Returns a cursor, and a page of keys with their usage and limits."),
       RunKeys},
      {Row("ratelimit.hits", -7, kCharges, kHitsDocs,
           "Counts hits as Envoy's rate limit service does. Replies allowed, and a status for each limit.", {3, -4, 4}),
       RunHits},
      {Row("ratelimit.throttle", -6, kCharges, kThrottleDocs, "As CL.THROTTLE, in the limiter that it names."),
       RunThrottle, kTakesKey},
      {Row("cl.throttle", -5, kCharges, std::span(kThrottleDocs).subspan(1),
           "Charges a key as redis-cell does. Replies limited, limit, remaining, and the seconds to retry and to "
           "reset.",
           {}),
       RunCellThrottle, kTakesKey, kCellLimiter},
  });
  return commands;
}

}  // namespace hotkv
