#include "daemon/cluster/cluster_execution.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include "daemon/cluster/merges.h"
#include "daemon/cluster/trial.h"
#include "daemon/commands/events_command.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/named_keys.h"
#include "daemon/commands/policy_words.h"
#include "daemon/resp/reply_writer.h"
#include "limiter/base/text.h"

namespace hotkv::cluster {
namespace {

constexpr size_t kMostQuickCommands = 256;
constexpr std::string_view kUnconfirmed =
    "MISCONF the command was applied, but no replica has confirmed it, so a failover may forget it";

ReplyValue ErrorReply(std::string_view text) { return {.type = ReplyValue::Type::kError, .text = std::string(text)}; }

// Takes what a request has changed to the audit trail and the mirror, even if its client has gone.
struct ChangeReporter {
  struct Change {
    // Among the replies of a transaction.
    std::optional<size_t> place;
    const LimiterCommand* command;
    std::vector<std::string> words;
  };

  void operator()(const Request& request) const {
    const ReplyValue reply = ReplyValue::Of(request.reply);
    const bool may_audit = !*audited && !caller.address.empty();
    for (const Change& change : changes) {
      auto answer = MessageIn<AuditedAnswer>((change.place ? reply[*change.place] : reply)[1]);
      if (may_audit && request.in_doubt()) AuditUnknown(change);
      if (!answer) continue;
      if (answer->row) front.mirror().Take(*std::move(answer->row));
      for (const AuditedAnswer::Entry& entry : answer->entries) {
        if (may_audit) Audit(change, entry);
      }
    }
  }

  void Audit(const Change& change, const AuditedAnswer::Entry& entry) const {
    const std::vector<std::string_view> words(change.words.begin(), change.words.end());
    const std::optional<Partitions::Place> place = front.partitions().Locate(entry.name);
    const AuditEntry own = {.action = entry.action,
                            .name = place ? place->name : entry.name,
                            .key = entry.key,
                            .before = entry.before,
                            .after = entry.after,
                            .words = words};
    *audited = true;
    front.service().Audit({caller.user, caller.address}, own);
  }

  void AuditUnknown(const Change& change) const {
    const std::string action = absl::AsciiStrToUpper(change.words[0].substr(change.words[0].find('.') + 1));
    std::string after = "unknown, since no reply came to";
    const std::vector<std::string_view> words(change.words.begin(), change.words.end());
    std::optional<std::string_view> key;
    ForEachNamedKey(*change.command, words, [&key](auto /*name*/, std::string_view named) { key = named; });
    for (const std::string& word : change.words)
      after += " " + CommandWord(word == key ? KeyForAudit(front.service().config, words, word) : word);
    WriteToAuditTrail(
        {caller.user, caller.address},
        {.action = action, .name = FirstNameIn(*change.command, words), .before = "unknown", .after = after});
  }

  Front& front;
  Caller caller;
  std::shared_ptr<bool> audited;
  std::vector<Change> changes{};
};

}  // namespace

void ClusterExecution::Add(const LimiterCommand& command, Arguments arguments) {
  Step& step = steps_.emplace_back(Step{&command,
                                        {arguments.begin(), arguments.end()},
                                        RoutingOf(command, arguments),
                                        IsAudited(command, arguments, caller_.role, front_.service().registry())});
  step.policy = FindNewPolicy(command, arguments);
  if (step.routing != Routing::kByCursor) return;
  // One that cannot be read goes on as it is, and gets the server's error.
  if (const std::optional<uint64_t> cursor = ParseKeysCursor(arguments[2])) {
    step.cursor = PartitionCursor::Of(*cursor, front_.partitions().count());
    step.words[2] = std::to_string(step.cursor.hash);
  }
}

std::optional<Policy> ClusterExecution::FindNewPolicy(const LimiterCommand& command, Arguments arguments) const {
  if (!command.cluster.redefines_as) return std::nullopt;
  const bool ensures = command.cluster.redefines_as == Owner::kApp;
  // Words that cannot be read go on as they are, and get the server's error.
  auto read = ReadPolicy(arguments.subspan(2), ensures ? Dialect::kEnsure : Dialect::kDefine);
  auto* policy = std::get_if<Policy>(&read);
  for (size_t partition = 0; policy != nullptr && partition < front_.partitions().count(); ++partition) {
    const LimiterRow* row = front_.mirror().Find(arguments[1], partition);
    if (!ensures || row == nullptr || (row->owner == Owner::kApp && row->policy != *policy)) return std::move(*policy);
  }
  return std::nullopt;
}

void ClusterExecution::StartEventSearches() {
  Service& service = front_.service();
  for (Step& step : steps_) {
    if (step.routing != Routing::kEvents) continue;
    auto asked = ReadEventQuery(step.arguments(), service.registry(), caller_.scope);
    if (auto* query = std::get_if<EventQuery>(&asked)) {
      step.events = std::make_unique<ClusterEventSearch>(front_.client(), std::move(*query),
                                                         service.config.settings.cluster_prefix, waker_);
    }
  }
}

void ClusterExecution::Start() {
  if (!steps_.empty() && steps_.front().routing == Routing::kEvents) return StartEventSearches();
  if (steps_.empty() || steps_.front().routing == Routing::kMirror) {
    const auto patience_ms = static_cast<uint64_t>(front_.service().config.settings.cluster_timeout_ms);
    for (RequestPtr& request : front_.mirror().Survey(patience_ms)) legs_.push_back({0, {std::move(request), waker_}});
    return;
  }
  const Step& step = steps_.front();
  const std::optional<size_t> only = PartitionOf(step);
  if (!only && step.policy) return LaunchAfterTrial(step);
  crosses_partitions_ = !only && step.routing != Routing::kEveryPartition;
  for (size_t partition = 0; !crosses_partitions_ && partition < front_.partitions().count(); ++partition) {
    if (only && partition != *only) continue;
    Request request = {.commands = 0, .repeatable = true};
    Append(step, partition, request);
    Launch(partition, std::move(request));
  }
}

void ClusterExecution::StartTransaction() {
  is_transaction_ = true;
  StartEventSearches();
  std::optional<size_t> partition;
  Request request = {.text = EncodeCommand({"MULTI"}), .commands = 2, .repeatable = true};
  for (const Step& step : steps_) {
    if (step.runs_here()) continue;
    const std::optional<size_t> own = PartitionOf(step);
    crosses_partitions_ = !own || own != partition.value_or(*own);
    if (crosses_partitions_) return;
    partition = own;
    Append(step, *partition, request);
  }
  request.text += EncodeCommand({"EXEC"});
  if (request.commands > kMostQuickCommands) request.pace = std::max(request.pace, Request::Pace::kSlow);
  if (partition) Launch(*partition, std::move(request));
}

bool ClusterExecution::done() const {
  const auto is_done = [](const Leg& leg) { return leg.request->done; };
  return std::ranges::all_of(legs_, is_done) && (!tried_ || std::ranges::all_of(tried_->legs, is_done)) &&
         std::ranges::all_of(steps_, [](const Step& step) { return !step.events || step.events->done(); });
}

std::string ClusterExecution::FindFailure() const {
  if (crosses_partitions_) return std::string(kCrossPartition);
  if (legs_.empty()) return "";
  const Request& request = *legs_.front().request;
  return std::string(request.unconfirmed && request.error().empty() ? kUnconfirmed : request.error());
}

ReplyValue ClusterExecution::TakeReply() {
  const Step& step = steps_.at(next_step_++);
  if (step.runs_here()) {
    ByteBuffer bytes;
    ReplyWriter reply(bytes);
    RunHere(step, reply);
    return ReplyValue::Of(bytes.view());
  }
  if (crosses_partitions_) return ErrorReply(kCrossPartition);
  if (tried_ && !tried_->refusal.empty()) return ErrorReply(tried_->refusal);
  std::vector<ReplyValue> replies;
  if (is_transaction_) {
    if (!transaction_replies_) {
      transaction_replies_ = ReplyValue::Of(legs_.front().request->reply).items;
      std::ranges::reverse(*transaction_replies_);
    }
    if (transaction_replies_->empty()) return ErrorReply("ERR the server's reply to EXEC is too short");
    replies.push_back(ReplyIn(step, legs_.front(), std::move(transaction_replies_->back())));
    transaction_replies_->pop_back();
  } else {
    for (const Leg& leg : tried_ ? tried_->legs : legs_)
      replies.push_back(ReplyIn(step, leg, ReplyValue::Of(leg.request->reply)));
  }
  if (step.routing == Routing::kEveryPartition)
    return MergeReplies(*step.command, step.arguments(), std::move(replies));
  return step.routing == Routing::kByCursor ? ContinueKeys(step, std::move(replies.front()))
                                            : std::move(replies.front());
}

void ClusterExecution::WriteReply(Reply& reply) {
  const Step& step = steps_.at(next_step_);
  if (step.runs_here()) return RunHere(steps_[next_step_++], reply);
  const ReplyValue value = TakeReply();
  // The servers are spoken to in RESP2, which has no maps.
  if (step.command->cluster.reply != ReplyShape::kFieldMap || value.is_error()) return value.WriteTo(reply);
  reply.Map(value.items.size() / 2);
  for (const ReplyValue& item : value.items) item.WriteTo(reply);
}

void ClusterExecution::RunHere(const Step& step, Reply& reply) const {
  Service& service = front_.service();
  CallerAuditor auditor(service, caller_);
  step.command->run({.arguments = step.arguments(),
                     .catalog = service.registry(),
                     .operation = service.OperationAt(service.clock.Read()),
                     .reply = reply,
                     .auditor = &auditor,
                     .fetched = step.events.get()});
}

std::optional<size_t> ClusterExecution::PartitionOf(const Step& step) const {
  if (step.routing == Routing::kByKey) return PartitionOfKeys(*step.command, step.arguments(), front_.partitions());
  if (step.routing == Routing::kByCursor) return step.cursor.partition;
  return front_.partitions().count() == 1 ? std::optional<size_t>(0) : std::nullopt;
}

void ClusterExecution::Append(const Step& step, size_t partition, Request& request) const {
  const LimiterCommand& command = *step.command;
  const std::vector<std::string_view> arguments = step.arguments();
  const std::string& prefix = front_.partitions().PrefixOf(partition);
  step.audited ? AppendAudited(command, arguments, prefix, caller_.role, request.text)
               : AppendWithPrefix(command, arguments, prefix, request.text);
  ++request.commands;
  request.slot = front_.partitions().SlotIn(partition, FirstNameIn(command, arguments));
  request.repeatable &= IsRepeatable(command, arguments);
  if (command.cluster.redefines_as) request.pace = std::max(request.pace, Request::Pace::kSlow);
  if (command.info.flags.synced || step.policy) request.pace = Request::Pace::kReplicated;
}

void ClusterExecution::AddReporter(Request& request) const {
  ChangeReporter reporter = {front_, caller_, audited_};
  size_t place = 0;
  for (const Step& step : steps_) {
    if (step.audited) {
      // A slice has keys, which may be secrets, and is no text.
      const auto end = step.command->key_place == KeyPlace::kSlice ? step.words.begin() + 2 : step.words.end();
      reporter.changes.push_back(
          {is_transaction_ ? std::optional(place) : std::nullopt, step.command, {step.words.begin(), end}});
    }
    if (!step.runs_here()) ++place;
  }
  if (!reporter.changes.empty()) request.on_done = std::move(reporter);
}

void ClusterExecution::Launch(size_t partition, Request request) {
  AddReporter(request);
  legs_.push_back({partition, {front_.client().Send(std::move(request)), waker_}});
}

void ClusterExecution::LaunchAfterTrial(const Step& step) {
  std::vector<Request> changes(front_.partitions().count(), {.commands = 0, .repeatable = true});
  for (size_t partition = 0; partition < changes.size(); ++partition) {
    Append(step, partition, changes[partition]);
    AddReporter(changes[partition]);
  }
  tried_ = std::make_shared<Outcome>();
  auto launch = [changes = std::move(changes), tried = std::weak_ptr(tried_), &client = front_.client(),
                 waker = &waker_](const std::string& refusal) {
    const std::shared_ptr<Outcome> outcome = tried.lock();
    if (outcome) outcome->refusal = refusal;
    for (size_t partition = 0; refusal.empty() && partition < changes.size(); ++partition) {
      RequestPtr sent = client.Send(changes[partition]);
      if (outcome) outcome->legs.push_back({partition, {std::move(sent), *waker}});
    }
  };
  for (RequestPtr& request : TryPolicy(front_.client(), front_.mirror(), front_.partitions(), step.words[1],
                                       {step.policy, step.command->cluster.redefines_as.value()}, std::move(launch))) {
    legs_.push_back({0, {std::move(request), waker_}});
  }
}

ReplyValue ClusterExecution::ReplyIn(const Step& step, const Leg& leg, ReplyValue reply) const {
  if (step.audited && !reply.is_error()) reply = ReplyValue(reply[0]);
  if (reply.is_error()) return ErrorReply(front_.partitions().WithoutPrefix(leg.partition, reply.text));
  return leg.request->unconfirmed ? ErrorReply(kUnconfirmed) : std::move(reply);
}

ReplyValue ClusterExecution::ContinueKeys(const Step& step, ReplyValue reply) const {
  using enum ReplyValue::Type;
  const size_t partitions = front_.partitions().count();
  const bool is_elsewhere = partitions > 1 && front_.service().registry().Find(step.words[1]) != nullptr;
  if (is_elsewhere && reply.text == kLimiterNotFound) {
    reply = {.type = kArray, .items = {{.type = kBulk, .text = "0"}, {.type = kArray}}};
  }
  if (const std::optional<uint64_t> answered = ParseKeysCursor(reply[0].text)) {
    reply.items[0].text = std::to_string(step.cursor.Next(*answered, partitions));
  }
  return reply;
}

}  // namespace hotkv::cluster
