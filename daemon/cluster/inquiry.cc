#include "daemon/cluster/inquiry.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>

#include "daemon/commands/checks.h"
#include "daemon/service/audit_trail.h"
#include "limiter/text.h"

namespace hotkv::cluster {
namespace {

constexpr std::string_view kUnreadable = "ERR the server's answer cannot be read: is its module of another version?";

class CallerAuditor final : public Auditor {
 public:
  explicit CallerAuditor(const Caller& caller) : caller_(caller) {}

  void Audit(const AuditEntry& entry) override { WriteToAuditTrail({caller_.user, caller_.address}, entry); }
  Role role() const override { return caller_.role; }

 private:
  const Caller& caller_;
};

// A refusal wins. Of two like verdicts, the longer wait counts.
RequestResult Combined(const RequestResult& a, const RequestResult& b) {
  if (a.allowed != b.allowed) return a.allowed ? b : a;
  return {a.allowed, LongerWait(a.retry_after_ms, b.retry_after_ms)};
}

}  // namespace

void Inquiry::LimitPatience(int64_t ms, int64_t arrival_us) {
  cold_.set_deadline_us(arrival_us + (ms * 1000));
  if (!is_local() && !begun()) deadline_ms_ = service_.front->NowMs() + static_cast<uint64_t>(ms);
}

bool Inquiry::Refresh() { return is_local() || !service_.loaded() || AskCommand({}) != nullptr; }

Limiter* Inquiry::Find(std::string_view name, std::string_view key) {
  Limiter* limiter = service_.registry().Find(name);
  if (limiter != nullptr || is_local()) return limiter;
  // It may have been made through another daemon, a moment ago.
  const size_t partition = service_.front->partitions().OfKey(key);
  Errand errand = service_.front->mirror().Describe(name, partition);
  errand.pace = Errand::Pace::kQuick;
  const std::optional<ReplyValue> reply = Ask(std::move(errand), partition);
  Accept(reply);
  return nullptr;
}

Limiter* Inquiry::FindOrCreate(const std::string& name, const Policy& policy, const Operation& operation) {
  Registry& registry = service_.registry();
  if (is_local()) {
    Limiter* limiter = registry.Find(name);
    return limiter != nullptr ? limiter : registry.Create({.name = name, .policy = policy}, operation);
  }
  if (service_.front->mirror().IsInEveryPartition(name)) return registry.Find(name);
  const ReplyValue* reply =
      AskCommand({"ratelimit.define", name, std::to_string(policy.limit), std::to_string(policy.window_ms), "ALGO",
                  std::string(NameOf(policy.algorithm))});
  if (reply != nullptr && reply->text.starts_with(kNoAnswer)) Fail(reply->text);
  return reply != nullptr ? registry.Find(name) : nullptr;
}

bool Inquiry::CountHits(Charging charging, std::span<const RequestPart> parts, std::span<HitStatus> statuses,
                        const Operation& operation) {
  if (is_local()) {
    if (service_.persistence.has_cold_keys() && !HasKeysAtHand(parts)) return false;
    const RequestResult result = hotkv::CountHits(charging, parts, statuses, operation);
    if (result.failure != Failure::kNone) Fail(ExplainFailure(*result.failed_limiter, result.failure));
    return result.failure == Failure::kNone;
  }
  std::ranges::fill(statuses, HitStatus());
  const auto is_refused = [statuses] { return !std::ranges::all_of(statuses, &HitStatus::allowed); };
  const bool in_turn = charging == Charging::kIfAllowed;
  for (const Group& group : GroupsOf(parts)) {
    CountGroup(charging, parts, statuses, group, /*only_ask=*/in_turn && is_refused());
    if (in_turn && waiting_) break;
  }
  return !waiting_ && (error_.empty() || is_refused());
}

bool Inquiry::Reset(Limiter& limiter, std::string_view key, const Caller& caller, const Operation& operation) {
  if (!is_local()) return Accept(AskCommand({"ratelimit.reset", limiter.name(), std::string(key)}, caller));
  if (!HasKeyAtHand(limiter, key)) return false;
  CallerAuditor auditor(caller);
  ResetKey(limiter, key, operation, &auditor);
  return true;
}

std::optional<Diagnosis> Inquiry::Diagnose(Limiter& limiter, std::string_view key, const CostsToWeigh& costs,
                                           const Operation& operation) {
  if (!HasKeyAtHand(limiter, key)) return std::nullopt;
  if (is_local()) return hotkv::Diagnose(limiter, limiter.Hash(key), costs, operation);
  const Partitions& partitions = service_.front->partitions();
  const size_t partition = partitions.OfKey(key);
  const std::optional<ReplyValue> reply =
      Ask({.request = EncodeCommand({kDiagnoseCommand, partitions.NameIn(partition, limiter.name()), key, Pack(costs)}),
           .slot = partitions.SlotIn(partition, limiter.name()),
           .repeatable = true},
          partition);
  // A partition that does not have the limiter yet knows of the key what an empty one does.
  if (reply && reply->text == kLimiterNotFound) return hotkv::Diagnose(limiter, limiter.Hash(key), costs, operation);
  if (!Accept(reply)) return std::nullopt;
  std::optional<Diagnosis> diagnosis = MessageIn<Diagnosis>(*reply);
  if (diagnosis && !diagnosis->weighings.empty() && diagnosis->cause <= Cause::kMaxMemory) return diagnosis;
  Fail(kUnreadable);
  return std::nullopt;
}

std::vector<DeniedKey> Inquiry::Top(Limiter& limiter, size_t count, Now now) {
  if (is_local()) return limiter.Top(count, now);
  if (!service_.FiguresOf(limiter).has_denied_keys) return {};
  const ReplyValue* reply = AskCommand({"ratelimit.top", limiter.name(), "COUNT", std::to_string(count)});
  std::vector<DeniedKey> top;
  for (size_t at = 1; reply != nullptr && at < reply->items.size(); at += 2)
    top.push_back({(*reply)[at - 1].text, (*reply)[at].number});
  return top;
}

std::optional<KeyPage> Inquiry::ListKeys(Limiter& limiter, const KeyFilter& filter, uint64_t cursor,
                                         const Operation& operation) {
  if (is_local()) {
    if (!filter.banned && !FollowClaim(cold_.UseRange(limiter, cursor))) return std::nullopt;
    return KeySearch(limiter, filter, operation)
        .NextPage(cursor, KeySearch::kMostWork, cold_.RangeFrom(limiter, cursor));
  }
  // Each page is a round trip, so a request takes only a few.
  KeyPage page = {.work = KeySearch::kMostWork / 8};
  std::vector<std::string> words = {"ratelimit.keys", limiter.name(), std::to_string(cursor), "ABOVE",
                                    std::to_string(filter.least_percent)};
  if (filter.banned) words.emplace_back("BANNED");
  const ReplyValue* reply = AskCommand(std::move(words));
  if (reply != nullptr && reply->text == kLimiterNotFound) return page;
  if (!Accept(reply)) return std::nullopt;
  if (!absl::SimpleAtoi((*reply)[0].text, &page.cursor)) page.cursor = 0;
  for (const ReplyValue& key : (*reply)[1].items) page.keys.push_back({key[0].text, key[1].number, key[2].number});
  return page;
}

bool Inquiry::HasKeysAtHand(std::span<const RequestPart> parts) {
  bool at_hand = true;
  for (const RequestPart& part : parts) at_hand &= cold_.Use(*part.limiter, part.key);
  return FollowClaim(at_hand);
}

bool Inquiry::HasKeyAtHand(Limiter& limiter, std::string_view key) {
  return !service_.persistence.has_cold_keys() || FollowClaim(cold_.Use(limiter, limiter.Hash(key)));
}

bool Inquiry::FollowClaim(bool at_hand) {
  waiting_ = cold_.waiting();
  Fail(cold_.error());
  return at_hand;
}

void Inquiry::Forget() {
  errands_.clear();
  jobs_.clear();
  deadline_ms_.reset();
}

void Inquiry::Fail(std::string_view error) {
  if (error_.empty()) error_ = error;
}

std::optional<ReplyValue> Inquiry::Ask(Errand errand, size_t partition) {
  Front& front = *service_.front;
  auto asked = std::ranges::find_if(errands_, [&](const Awaited& other) { return other->request == errand.request; });
  if (asked == errands_.end()) {
    if (deadline_ms_) errand.patience_ms = std::max(*deadline_ms_, front.NowMs() + 1) - front.NowMs();
    const auto shared = std::make_shared<Errand>(std::move(errand));
    front.client().Send(shared);
    errands_.emplace_back(shared, bell_);
    asked = errands_.end() - 1;
  }
  waiting_ |= !(*asked)->done;
  if (!(*asked)->done) return std::nullopt;
  ReplyValue reply = ReplyValue::Of((*asked)->reply);
  if (reply.is_error()) reply.text = front.partitions().WithoutPrefix(partition, reply.text);
  return reply;
}

// No words stand for a survey, whose reply is null.
const ReplyValue* Inquiry::AskCommand(std::vector<std::string> words, const Caller& caller) {
  auto asked = std::ranges::find(jobs_, words, &AskedJob::words);
  if (asked == jobs_.end()) {
    asked = jobs_.insert(jobs_.end(), {std::move(words), Job(*service_.front, caller, bell_)});
    const std::vector<std::string_view> arguments(asked->words.begin(), asked->words.end());
    for (const LimiterCommand& command : LimiterCommands()) {
      if (!arguments.empty() && command.info.name == arguments[0]) asked->job.Add(command, arguments);
    }
    asked->job.Start();
  }
  waiting_ |= !asked->job.done();
  if (!asked->job.done()) return nullptr;
  if (!asked->reply) asked->reply = asked->words.empty() ? ReplyValue() : asked->job.TakeReply();
  return &*asked->reply;
}

bool Inquiry::Accept(const ReplyValue* reply) {
  if (reply != nullptr && reply->is_error()) Fail(reply->text);
  return reply != nullptr && !reply->is_error();
}

std::vector<Inquiry::Group> Inquiry::GroupsOf(std::span<const RequestPart> parts) const {
  const Partitions& partitions = service_.front->partitions();
  const bool slots_matter = service_.front->client().topology().clustered();
  std::vector<Group> groups;
  for (size_t i = 0; i < parts.size(); ++i) {
    const size_t partition = partitions.OfKey(parts[i].key.bytes);
    const uint16_t slot = partitions.SlotIn(partition, parts[i].limiter->name());
    auto group = std::ranges::find_if(
        groups, [&](const Group& of) { return of.partition == partition && (!slots_matter || of.slot == slot); });
    if (group == groups.end()) group = groups.insert(groups.end(), {partition, slot});
    group->parts.push_back(i);
  }
  return groups;
}

std::optional<RequestResult> Inquiry::RunInCluster(const UsageRequest& request, std::span<RequestPart> parts,
                                                   Spread spread) {
  const std::vector<Group> groups = GroupsOf(parts);
  if (groups.size() > 1 && spread == Spread::kRefuse) {
    Fail(kCrossPartition);
    return std::nullopt;
  }
  // For a part whose shard is away, when another refuses the request all the same.
  for (RequestPart& part : parts) {
    const int64_t limit = part.limiter->policy().limit;
    part.decision = {{.allowed = true, .remaining = limit, .limit = limit}};
  }
  RequestResult whole = {.allowed = true};
  for (const Group& group : groups) {
    // After a refusal the others are only weighed, so that the visitor hears of the longest wait.
    const bool only_weigh = spread == Spread::kOnlyWeigh || !whole.allowed;
    const std::optional<RequestResult> result = RunGroup(request, parts, group, only_weigh);
    if (waiting_) return std::nullopt;
    if (result && result->failure != Failure::kNone && whole.allowed) return result;
    if (!result || result->failure != Failure::kNone) continue;
    for (const size_t i : group.parts) {
      if (only_weigh && spread != Spread::kOnlyWeigh && parts[i].limiter->policy().shadow) parts[i].decision.Allow();
    }
    whole = Combined(whole, *result);
  }
  if (!whole.allowed) error_.clear();
  return error_.empty() ? std::optional(whole) : std::nullopt;
}

std::optional<RequestResult> Inquiry::RunGroup(const UsageRequest& request, std::span<RequestPart> parts,
                                               const Group& group, bool only_weigh) {
  RequestMessage message = {request.kind,        std::string(request.id), request.ttl_ms,
                            request.max_wait_ms, request.age_ms,          only_weigh};
  for (const size_t i : group.parts) message.parts.push_back({std::string(parts[i].key.bytes), parts[i].units});
  Errand errand = {.slot = group.slot, .repeatable = only_weigh || !request.id.empty()};
  AppendCommandHead(errand.request, 2 + group.parts.size());
  AppendCommandWord(errand.request, kRequestCommand);
  AppendCommandWord(errand.request, Pack(message));
  const std::string& prefix = service_.front->partitions().PrefixOf(group.partition);
  for (const size_t i : group.parts) AppendCommandWord(errand.request, prefix, parts[i].limiter->name());
  const std::optional<ReplyValue> reply = Ask(std::move(errand), group.partition);
  if (!Accept(reply)) return std::nullopt;

  const std::optional<RequestAnswer> answer = MessageIn<RequestAnswer>(*reply);
  const bool has_failed = answer && (answer->limiter_is_missing || answer->failure != Failure::kNone);
  if (!answer || answer->failure > Failure::kCannotPace ||
      (has_failed ? answer->blamed_part >= group.parts.size() : answer->decisions.size() != group.parts.size())) {
    Fail(kUnreadable);
    return std::nullopt;
  }
  if (!has_failed) {
    for (size_t i = 0; i < group.parts.size(); ++i) parts[group.parts[i]].decision = answer->decisions[i];
    return RequestResult{answer->allowed, answer->retry_after_ms};
  }
  const Limiter* blamed = parts[group.parts[answer->blamed_part]].limiter;
  if (!answer->limiter_is_missing) return RequestResult{.failure = answer->failure, .failed_limiter = blamed};
  service_.front->mirror().Verify(blamed->name(), group.partition);
  Fail(std::string(kLimiterNotFound) + ": " + Quoted(blamed->name()));
  return std::nullopt;
}

void Inquiry::CountGroup(Charging charging, std::span<const RequestPart> parts, std::span<HitStatus> statuses,
                         const Group& group, bool only_ask) {
  Errand errand = {.slot = group.slot, .repeatable = only_ask};
  std::string& out = errand.request;
  AppendCommandHead(out, 3 + (4 * group.parts.size()));
  AppendCommandWord(out, "ratelimit.hits");
  AppendCommandWord(out, charging == Charging::kAlways ? "ALWAYS" : "IF_ALLOWED");
  AppendCommandWord(out, std::to_string(group.parts.size()));
  for (const size_t i : group.parts) {
    const RequestPart& part = parts[i];
    AppendCommandWord(out, service_.front->partitions().PrefixOf(group.partition), part.limiter->name());
    AppendCommandWord(out, part.key.bytes);
    // What is given back does not depend on the verdict.
    AppendCommandWord(out, std::to_string(only_ask ? std::min<int64_t>(0, part.units) : part.units));
    AppendCommandWord(out, part.limit ? std::to_string(*part.limit) : "DEFAULT");
    errand.repeatable &= part.units >= 0;
  }
  const std::optional<ReplyValue> reply = Ask(std::move(errand), group.partition);
  if (!Accept(reply)) return;
  for (size_t i = 0; i < group.parts.size(); ++i) {
    const ReplyValue& of = (*reply)[1 + i];
    statuses[group.parts[i]] = {of[0].number == 1, of[1].number, of[2].number, of[3].number, of[4].number};
  }
}

}  // namespace hotkv::cluster
