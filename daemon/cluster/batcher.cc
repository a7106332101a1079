#include "daemon/cluster/batcher.h"

#include <algorithm>
#include <utility>

#include "daemon/cluster/routing.h"
#include "daemon/commands/front_messages.h"
#include "daemon/commands/named_keys.h"
#include "daemon/resp/reply_reader.h"
#include "daemon/service/failed_checks.h"

namespace hotkv::cluster {
namespace {

// With kMaxBatchCommands, this keeps a batch short for a server and on a slow link. Its last command may go beyond it.
constexpr size_t kFullBatchBytes = size_t{8} << 10;

bool IsErrorReply(std::string_view reply) { return reply.starts_with('-'); }

// A reply that is no bulk string, such as an error, stands for that of each command.
void SplitReplies(Batcher::Batch& batch, bool alone) {
  std::string_view rest = batch.bytes;
  if (alone || !rest.starts_with('$')) return batch.replies.assign(batch.count, rest);
  rest.remove_prefix(rest.find('\n') + 1);
  batch.replies.reserve(batch.count);
  for (size_t size = 0; batch.replies.size() < batch.count && (size = MeasureReply(rest).value_or(0)) > 0;) {
    batch.replies.push_back(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  batch.replies.resize(batch.count, "-ERR the server's reply to a batch is too short\r\n");
}

}  // namespace

Batcher::Ticket Batcher::Add(const LimiterCommand& command, Arguments arguments, const SharedWaker& waker) {
  const std::optional<size_t> partition = PartitionOfKeys(command, arguments, partitions_);
  if (!partition) {
    static const std::string refusal = "-" + std::string(kCrossPartition) + "\r\n";
    return {std::make_shared<Batch>(Batch{.replies = {refusal}})};
  }
  const bool repeatable = IsRepeatable(command, arguments);
  const std::string_view first_name = FirstNameIn(command, arguments);
  // A read stays out of a batch, which a server that takes no writes would refuse.
  bool alone = !IsBatchable(command);
  ForEachNamedKey(command, arguments,
                  [&](std::string_view name, auto /*key*/) { alone |= !SameBytes(name, first_name); });
  if (alone) {
    ForEachNamedKey(command, arguments,
                    [&](std::string_view name, auto /*key*/) { Close(FullName(*partition, name)); });
    const auto batch = std::make_shared<Batch>(Batch{*partition, repeatable});
    Ticket ticket = Append(batch, command, arguments, waker);
    Send(batch, FullName(*partition, first_name), alone);
    return ticket;
  }

  const std::string& name = FullName(*partition, first_name);
  BatchPtr& batch = open_[name];
  if (batch && batch->repeatable != repeatable) Send(std::exchange(batch, nullptr), name, alone);
  if (!batch) batch = std::make_shared<Batch>(Batch{*partition, repeatable});
  Ticket ticket = Append(batch, command, arguments, waker);
  if (batch->count == kMaxBatchCommands || batch->bytes.size() >= kFullBatchBytes) Close(name);
  return ticket;
}

void Batcher::Flush() {
  for (const auto& [name, batch] : std::exchange(open_, {})) Send(batch, name, /*alone=*/false);
}

const std::string& Batcher::FullName(size_t partition, std::string_view name) {
  return full_name_.assign(partitions_.PrefixOf(partition)).append(name);
}

Batcher::Ticket Batcher::Append(const BatchPtr& batch, const LimiterCommand& command, Arguments arguments,
                                const SharedWaker& waker) {
  const size_t before = batch->bytes.size();
  AppendWithPrefix(command, arguments, partitions_.PrefixOf(batch->partition), batch->bytes);
  auto& wakers = batch->wakers;
  if (wakers.empty() || waker.owner_before(wakers.back()) || wakers.back().owner_before(waker))
    wakers.emplace_back(waker);
  ++outstanding_;
  return {batch, batch->count++, batch->bytes.size() - before};
}

void Batcher::Close(const std::string& full_name) {
  if (const auto open = open_.extract(full_name)) Send(open.mapped(), full_name, /*alone=*/false);
}

void Batcher::Send(const BatchPtr& batch, const std::string& full_name, bool alone) {
  std::string commands = std::exchange(batch->bytes, {});
  const auto on_done = [this, batch, alone](const Request& request) {
    outstanding_ -= batch->count;
    if (request.error().starts_with(kNoAnswer)) more_failures_ += batch->count - 1;
    batch->bytes = request.reply;
    SplitReplies(*batch, alone);
    if (std::ranges::any_of(batch->replies, IsErrorReply)) RecordFailures(*batch, request.text, alone);
    for (const auto& weak : batch->wakers) {
      if (const SharedWaker waker = weak.lock()) (*waker)();
    }
  };
  client_.Send(Request{.text = alone ? std::move(commands) : EncodeCommand({kBatchCommand, full_name, commands}),
                       .slot = SlotOf(full_name),
                       .repeatable = batch->repeatable,
                       .on_done = on_done});
}

void Batcher::RecordFailures(const Batch& batch, std::string_view request, bool alone) {
  const std::string commands = alone ? std::string(request) : ReplyValue::Of(request)[2].text;
  std::string_view rest = commands;
  for (const std::string_view reply : batch.replies) {
    const std::string_view text = rest.substr(0, MeasureReply(rest).value());
    rest.remove_prefix(text.size());
    if (!IsErrorReply(reply)) continue;
    const ReplyValue command = ReplyValue::Of(text);
    std::vector<std::string_view> words;
    words.reserve(command.items.size());
    for (const ReplyValue& word : command.items) words.emplace_back(word.text);
    RecordFailure(service_, *FindLimiterCommand(words[0]), words, KindOf(reply.substr(1)),
                  partitions_.PrefixOf(batch.partition).size());
  }
}

}  // namespace hotkv::cluster
