#include "daemon/session/transaction.h"

#include <array>
#include <utility>

#include "daemon/session/session.h"

namespace hotkv {
namespace {

void RunMulti(Session& session, Arguments /*arguments*/) {
  if (session.transaction()) return session.reply().Error("ERR MULTI calls can not be nested");
  session.transaction().emplace();
  session.reply().Ok();
}

void RunExec(Session& session, Arguments /*arguments*/) {
  if (!session.transaction()) return session.reply().Error("ERR EXEC without MULTI");
  std::exchange(session.transaction(), std::nullopt).value().Run(session);
}

void RunDiscard(Session& session, Arguments /*arguments*/) {
  if (!session.transaction()) return session.reply().Error("ERR DISCARD without MULTI");
  session.transaction().reset();
  session.reply().Ok();
}

constexpr CommandInfo TransactionRow(std::string_view name, bool fast, std::string_view summary) {
  return {name, 1, {.fast = fast, .loading = true, .unqueued = true}, Role::kRead, {}, "transactions", summary};
}

constexpr auto kTransactionCommands = std::to_array<ServerCommand>({
    {TransactionRow("multi", true, "Starts to queue commands for EXEC."), RunMulti},
    {TransactionRow("exec", false, "Runs the queued commands at one moment, with no other client in between."),
     RunExec},
    {TransactionRow("discard", true, "Forgets the queued commands."), RunDiscard},
});

}  // namespace

std::span<const ServerCommand> TransactionCommands() { return kTransactionCommands; }

bool Transaction::Add(const Command& command, Arguments arguments) {
  if (spoiled_) return true;
  commands_.push_back(&command);
  arguments_.AppendVarint(arguments.size());
  for (const std::string_view argument : arguments) arguments_.AppendSized(argument);
  work_ += command.work;
  reads_events_ |= command.may_read_events;
  return work_ <= kMaxWork && arguments_.size() <= kMaxBytes;
}

void Transaction::Spoil() {
  *this = Transaction();
  spoiled_ = true;
}

std::string Transaction::WhyNotRun(const Session& session) const {
  if (spoiled_) return "EXECABORT Transaction discarded because of previous errors.";
  // A reload or a failing disk may have come since the commands were queued.
  std::string why_not;
  for (const Command* command : commands_) {
    if (why_not.empty()) why_not = session.WhyNot(*command);
  }
  if (!session.scope().is_whole()) {
    ForEach([&](const Command& command, Arguments arguments) {
      if (why_not.empty()) why_not = session.WhyNotInScope(command, arguments);
    });
  }
  return why_not.empty() ? "" : "EXECABORT Transaction discarded because of: " + why_not;
}

void Transaction::ForEach(const std::function<void(const Command&, Arguments)>& visit) const {
  ByteReader queued(arguments_.view());
  std::vector<std::string_view> arguments;
  for (const Command* command : commands_) {
    arguments.resize(queued.Varint());
    for (std::string_view& argument : arguments) argument = queued.Sized();
    visit(*command, arguments);
  }
}

void Transaction::Run(Session& session) const {
  ReplyWriter& reply = session.reply();
  const std::string why_not = session.has_executed() ? "" : WhyNotRun(session);
  if (!why_not.empty()) {
    reply.Error(why_not);
    return ForEach(
        [&session](const Command& command, Arguments arguments) { session.RecordRefusals(command, arguments); });
  }

  // A write's reply is about as small as its request, but a few bytes of RATELIMIT.LIST can ask for megabytes.
  constexpr size_t kMaxReplyBytes = size_t{16} << 20;
  const size_t reply_limit = session.reply_bytes() + kMaxReplyBytes;
  reply.Array(commands_.size());
  ForEach([&](const Command& command, Arguments arguments) {
    if (command.info.flags.write || session.reply_bytes() < reply_limit)
      return session.RunOrTakeReply(command, arguments);
    session.SkipReply(command);
    reply.Error("ERR not run: the transaction's reply has passed 16 MiB");
  });
}

}  // namespace hotkv
