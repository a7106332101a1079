#include "daemon/cluster/cluster_query.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>

#include "limiter/base/text.h"

namespace hotkv::cluster {
namespace {

std::string UnreadableError() {
  return std::string(kMaybeApplied) + "the server's answer cannot be read. Is its module of another version?";
}

}  // namespace

void ClusterQuery::Clear() {
  Query::Clear();
  requests_.clear();
  commands_.clear();
  sent_.clear();
  deadline_ms_.reset();
}

void ClusterQuery::LimitPatience(int64_t ms, int64_t /*arrival_us*/) {
  if (!begun()) deadline_ms_ = front_.NowMs() + static_cast<uint64_t>(ms);
}

bool ClusterQuery::Refresh() { return !service().loaded() || AskCommand({}, {}, Operation::Unsaved({})); }

Limiter* ClusterQuery::Find(std::string_view name, std::string_view key) {
  if (Limiter* limiter = service().registry().Find(name)) return limiter;
  // It may have been made through another daemon, a moment ago.
  const size_t partition = front_.partitions().OfKey(key);
  Accept(AskOnce(front_.mirror().Describe(name, partition), partition));
  return nullptr;
}

std::optional<Diagnosis> ClusterQuery::Diagnose(Limiter& limiter, std::string_view key, const Probe& probe,
                                                const Operation& operation) {
  const size_t partition = front_.partitions().OfKey(key);
  const std::optional<ReplyValue> reply =
      AskOnce(front_.mirror().RequestAbout(kDiagnoseCommand, limiter.name(), partition, {key, Pack(probe)}), partition);
  // A partition that does not have the limiter yet knows of the key what an empty one does.
  if (reply && reply->text == kLimiterNotFound) return hotkv::Diagnose(limiter, limiter.Hash(key), probe, operation);
  if (!Accept(reply)) return std::nullopt;
  std::optional<Diagnosis> diagnosis = MessageIn<Diagnosis>(*reply);
  if (diagnosis && diagnosis->cost == probe.cost && diagnosis->cause <= Cause::kMaxMemory) return diagnosis;
  Fail(UnreadableError());
  return std::nullopt;
}

int64_t ClusterQuery::BannedMs(Limiter& limiter, std::string_view key, const Operation& operation) {
  const std::optional<Diagnosis> diagnosis = Diagnose(limiter, key, {}, operation);
  return diagnosis ? diagnosis->standing.banned_ms : 0;
}

std::optional<KeyPage> ClusterQuery::ListKeys(Limiter& limiter, const KeyFilter& filter, uint64_t cursor,
                                              const Operation& operation) {
  // Each page is a round trip, so a request takes only a few.
  KeyPage page = {.work = KeySearch::kMostWork / 8};
  const std::string from = std::to_string(cursor);
  const std::string percent = std::to_string(filter.least_percent);
  std::vector<std::string_view> words = {"ratelimit.keys", limiter.name(), from, "ABOVE", percent};
  if (filter.banned) words.emplace_back("BANNED");
  const std::optional<ReplyValue> reply = AskCommand(words, {}, operation);
  if (reply && reply->text == kLimiterNotFound) return page;
  if (!Accept(reply)) return std::nullopt;
  if (!absl::SimpleAtoi((*reply)[0].text, &page.cursor)) page.cursor = 0;
  for (const ReplyValue& key : (*reply)[1].items) page.keys.push_back({key[0].text, key[1].number, key[2].number});
  return page;
}

std::optional<ReplyValue> ClusterQuery::ReplyTo(const Request& request, size_t partition) const {
  if (!request.done) return std::nullopt;
  ReplyValue reply = ReplyValue::Of(request.reply);
  if (!reply.is_error()) return reply;
  reply.text = front_.partitions().WithoutPrefix(partition, reply.text);
  // This daemon has made the message, so the fault is not its client's.
  if (KindOf(reply.text) == ErrorKind::kInvalid) reply.text.insert(0, std::string(kNotApplied) + "a server says: ");
  return reply;
}

Awaited ClusterQuery::Send(Request request, uint64_t shares) {
  if (deadline_ms_) request.patience_ms = (std::max(*deadline_ms_, front_.NowMs() + shares) - front_.NowMs()) / shares;
  return {front_.client().Send(std::move(request)), waker_};
}

std::optional<ReplyValue> ClusterQuery::AskOnce(Request request, size_t partition) {
  request.pace = Request::Pace::kQuick;
  auto asked = std::ranges::find_if(requests_, [&](const Awaited& other) { return other->text == request.text; });
  if (asked == requests_.end()) {
    requests_.push_back(Send(std::move(request)));
    asked = requests_.end() - 1;
  }
  if (!(*asked)->done) set_waiting(true);
  return ReplyTo(**asked, partition);
}

// No words stand for a survey, whose reply is null.
std::optional<ReplyValue> ClusterQuery::AskCommand(Arguments words, const Caller& caller,
                                                   const Operation& /*operation*/) {
  auto asked =
      std::ranges::find_if(commands_, [&](const AskedCommand& of) { return std::ranges::equal(of.words, words); });
  if (asked == commands_.end()) {
    asked = commands_.insert(asked, {{words.begin(), words.end()}, ClusterExecution(front_, caller, waker_)});
    if (!words.empty()) asked->execution.Add(*FindLimiterCommand(words[0]), words);
    asked->execution.Start();
  }
  if (!asked->execution.done()) {
    set_waiting(true);
  } else if (!asked->reply) {
    asked->reply = words.empty() ? ReplyValue() : asked->execution.TakeReply();
  }
  return asked->reply;
}

ClusterQuery::Group ClusterQuery::FirstGroupOf(std::span<const RequestPart> parts) const {
  const Partitions& partitions = front_.partitions();
  const bool slots_matter = front_.client().topology().clustered();
  const size_t partition = partitions.OfKey(parts.front().key.bytes);
  Group group = {partition, partitions.SlotIn(partition, parts.front().limiter->name()), {0}};
  for (size_t i = 1; i < parts.size(); ++i) {
    if (partitions.OfKey(parts[i].key.bytes) != partition) continue;
    if (!slots_matter || partitions.SlotIn(partition, parts[i].limiter->name()) == group.slot) group.parts.push_back(i);
  }
  return group;
}

Request ClusterQuery::RequestFor(const UsageRequest& usage, std::span<const RequestPart> parts,
                                 const Group& group) const {
  RequestMessage message = {usage, std::string(usage.id)};
  const bool counts_once = !usage.id.empty() || (usage.ticket && usage.kind == UsageRequest::Kind::kSettle);
  Request request = {.slot = group.slot, .repeatable = usage.only_weigh || counts_once};
  for (const size_t i : group.parts) {
    message.parts.push_back({std::string(parts[i].key.bytes), parts[i].units, parts[i].limit, parts[i].role,
                             std::nullopt, parts[i].ticketed, std::string(parts[i].plan)});
    if (parts[i].origin != nullptr) message.parts.back().origin = *parts[i].origin;
    request.repeatable &= !usage.hits || parts[i].units == 0;
  }
  AppendCommandHead(request.text, 2 + group.parts.size());
  AppendCommandWord(request.text, kRequestCommand);
  AppendCommandWord(request.text, Pack(message));
  const std::string& prefix = front_.partitions().PrefixOf(group.partition);
  for (const size_t i : group.parts) AppendCommandWord(request.text, prefix, parts[i].limiter->name());
  return request;
}

std::optional<RequestResult> ClusterQuery::AskRequest(const UsageRequest& request, std::span<RequestPart> parts,
                                                      const Operation& /*operation*/) {
  const Group group = FirstGroupOf(parts);
  if (group.parts.size() < parts.size()) {
    Fail(kCrossPartition);
    return std::nullopt;
  }
  const std::optional<ReplyValue> reply = AskOnce(RequestFor(request, parts, group), group.partition);
  if (!Accept(reply)) return std::nullopt;
  std::optional<RequestAnswer> answer = MessageIn<RequestAnswer>(*reply);
  if (!answer || !answer->Fits(parts.size())) {
    Fail(UnreadableError());
    return std::nullopt;
  }
  for (size_t i = parts.size(); i-- > 0;) {
    const auto& [decision, failure] = answer->parts[i];
    parts[i].decision = decision;
    if (failure != Failure::kNone) answer->result = RequestResult::Blame(parts[i], failure);
    if (failure == Failure::kNoLimiter) front_.mirror().Verify(parts[i].limiter->name(), group.partition);
  }
  return answer->result;
}

std::optional<std::string> ClusterQuery::Create(const std::string& name, const Policy& policy,
                                                const Operation& operation, Limiter*& /*limiter*/) {
  if (front_.mirror().IsInEveryPartition(name)) return "";
  if (AwaitsAbsentShard(name))
    return std::string(kNotApplied) + "a shard is away, so there is no limiter " + Quoted(name);
  const std::optional<ReplyValue> reply =
      AskCommand({{"ratelimit.define", name, std::to_string(policy.limit), std::to_string(policy.window_ms), "ALGO",
                   NameOf(policy.algorithm)}},
                 {}, operation);
  if (!reply) return std::nullopt;
  return reply->text.starts_with(kNoAnswer) ? reply->text : "";
}

// A DEFINE would wait for it far longer than a check does.
bool ClusterQuery::AwaitsAbsentShard(const std::string& name) const {
  for (size_t partition = 0; partition < front_.partitions().count(); ++partition) {
    if (!front_.mirror().CanReach(name, partition)) return true;
  }
  return false;
}

void ClusterQuery::Ask(const Ledger::Entries& open, const Operation& /*operation*/) {
  const std::vector<RequestPart> parts = ledger().PartsToAsk(open);
  const Group group = FirstGroupOf(parts);
  // A shard that is away leaves the next ones some time.
  const uint64_t shares = ledger().is_all_or_nothing() && group.parts.size() < parts.size() ? 2 : 1;
  Ledger::Entries entries;
  for (const size_t i : group.parts) entries.push_back(open[i]);
  ledger().MarkSent(entries);
  sent_.push_back(
      {Send(RequestFor(ledger().RequestToAsk(entries), parts, group), shares), group.partition, std::move(entries)});
}

bool ClusterQuery::TakeAnswers() {
  for (Sent& sent : sent_) {
    if (sent.entries.empty() || !sent.request->done) continue;
    const Ledger::Entries entries = std::exchange(sent.entries, {});
    const ReplyValue reply = ReplyTo(*sent.request, sent.partition).value();
    const std::optional<RequestAnswer> answer = MessageIn<RequestAnswer>(reply);
    if (!answer || !ledger().Take(entries, *answer)) {
      for (const size_t entry : entries) FailEntry(entry, reply.is_error() ? reply.text : UnreadableError());
      continue;
    }
    for (size_t i = 0; i < entries.size(); ++i) {
      if (answer->parts[i].failure == Failure::kNoLimiter)
        front_.mirror().Verify(ledger().limiter_name(entries[i]), sent.partition);
    }
  }
  return std::ranges::all_of(sent_, [](const Sent& sent) { return sent.entries.empty(); });
}

}  // namespace hotkv::cluster
