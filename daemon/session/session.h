#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "daemon/backend/relay.h"
#include "daemon/commands/errors.h"
#include "daemon/net/protocol.h"
#include "daemon/resp/reply_writer.h"
#include "daemon/service/answer_queue.h"
#include "daemon/service/store/cold_claim.h"
#include "daemon/session/session_group.h"
#include "daemon/session/transaction.h"

namespace hotkv {

// What CLIENT LIST tells of a client.
struct ClientFacts {
  uint64_t id = 0;
  std::string name{};
  std::string library{};
  std::string library_version{};
  // Empty unless a password was given.
  std::string user{};
  // In Clock::BootTimeUs.
  int64_t connected_us = 0;
  int64_t active_us = 0;
  std::string_view last_command = "NULL";
};

// Turns one RESP client's bytes into replies. It knows no sockets.
class Session final : public Protocol, private Auditor {
 public:
  Session(SessionGroup& group, Link& link, uint64_t id, bool owns_store = false);
  ~Session() override;

  size_t Consume(std::string_view input) override;
  std::string_view Sendable() override;
  void Sent(size_t bytes) override { answers_.Sent(bytes); }
  State state() const override;
  bool owes_output() const override { return answers_.holding() || service_.stopping() || OwesRelayedReplies(); }
  size_t max_unsent_bytes() const override;
  size_t buffered_bytes() const override;
  void Tick(int64_t idle_ms) override;
  bool AgreesToEnd(bool /*insists*/) override { return !transaction_; }

  // For commands

  // For a command that cannot wait: the error with which it would be refused now, or else empty.
  std::string WhyNot(const Command& command) const;
  // The error if the user's list of limiters forbids it, or else empty.
  std::string WhyNotInScope(const Command& command, Arguments arguments) const;
  // The command may run, and has a fitting number of arguments.
  void Run(const Command& command, Arguments arguments);
  // As Run, but a limiter's command may have run elsewhere already.
  void RunOrTakeReply(const Command& command, Arguments arguments);
  void SkipReply(const Command& command) {
    if (execution_ && command.of_limiter != nullptr) execution_->SkipReply();
  }
  // The last error that was written stands for this command's reply, so its keys may have been refused.
  [[gnu::cold, gnu::noinline]] void RecordRefusals(const Command& command, Arguments arguments);
  // The request has been let in and has run elsewhere, so nothing may refuse it now.
  bool has_executed() const { return execution_ != nullptr; }

  // Any outcome but kRight changes nothing.
  Logins::Outcome LogIn(std::string_view user, std::string_view password);
  // As the connection was when it opened.
  void Reset();
  void ReviewAccess();
  // Closes once the replies so far have been sent.
  void Finish();

  ReplyWriter& reply() { return reply_; }
  size_t reply_bytes() const { return answers_.size(); }
  bool waits_for_disk() const { return answers_.waiting(); }
  bool logged_in() const { return role_.has_value(); }
  const Scope& scope() const override { return scope_; }
  std::optional<Transaction>& transaction() { return transaction_; }
  ClientFacts& facts() { return facts_; }
  Link& link() { return link_; }
  SessionGroup& group() { return group_; }
  Service& service() { return service_; }
  Now now() const { return now_; }

 private:
  struct Request {
    size_t first_argument;
    size_t argument_count;
    // The input that is left after it.
    size_t rest_bytes;
    const Command* command;
  };

  class CountingWriter final : public ReplyWriter {
   public:
    CountingWriter(ByteBuffer& out, Stats& stats) : ReplyWriter(out), stats_(stats) {}

    void Error(std::string_view text) override;
    uint64_t errors() const { return errors_; }
    ErrorKind last_error() const { return last_error_; }

   private:
    Stats& stats_;
    uint64_t errors_ = 0;
    ErrorKind last_error_ = ErrorKind::kInvalid;
  };

  void Audit(const AuditEntry& entry) override {
    service_.Audit({facts_.user, link_.peer().address}, entry);
    must_hold_ |= entry.synced;
  }
  Role role() const override { return role_.value_or(Role::kRead); }

  // Null for a stranger.
  void ActAs(const User* user);

  // A daemon that is stopping takes no more requests, but those that were waiting for it to load hear why.
  bool IsStopped() const { return service_.stopping() && !answers_.waits_for_load(); }
  // False if the input holds no more whole requests, or the client's turn is over.
  bool RunBatch(std::string_view& input, size_t round_end);
  // For the first few. Returns how many.
  size_t Prefetch(std::span<const Request> requests);
  // After that, with cold keys. Returns how many of the first requests have all their keys in memory.
  [[gnu::noinline]] size_t UseLeadingKeys(std::span<const Request> requests);
  // Runs, queues or refuses the request, unless the queue of answers postpones it. Returns the next one's `admitted`: a
  // limiter's command that has run here changes nothing that let it in, so a row of them is let in once, unless the
  // user has a list of limiters.
  const Command* Dispatch(const Command* command, Arguments arguments, const Command* admitted, bool may_lack_keys);
  // True if the request is to run here and now.
  bool Admit(const Command* command, Arguments arguments);
  // If not, the request is postponed or has been refused.
  [[gnu::noinline]] bool HasKeysAtHand(const Command& command, Arguments arguments);
  [[gnu::noinline]] bool HasEventsAtHand(const Command& command, Arguments arguments);
  [[gnu::noinline]] void PrepareKeys(std::span<const Request> requests);
  bool OwesRelayedReplies() const { return relay_ && relay_->owes_replies(); }
  // False if the request is new, and need not wait for those that are under way. Otherwise it is postponed or answered.
  [[gnu::noinline]] bool AwaitsRelay(const Command* command, Arguments arguments);
  [[gnu::noinline]] void RunThroughRelay(const Command& command, Arguments arguments);
  void EndExecution(const Command& command, Arguments arguments);
  [[gnu::noinline]] void Queue(const Command& command, Arguments arguments);
  [[gnu::cold, gnu::noinline]] void RejectBytes(const std::string& error);
  [[gnu::cold, gnu::noinline]] void RejectKnown(const Command& command, Arguments arguments);
  [[gnu::cold, gnu::noinline]] void RejectUnknown(Arguments arguments);
  [[gnu::cold, gnu::noinline]] void RejectFor(Obstacle obstacle, const Command& command, Arguments arguments);
  // The command, or for an EXEC its transaction, cannot run through no fault of the client's.
  void Fail(const Command& command, Arguments arguments, std::string_view error);
  void Reject(const Command* command, std::string_view error);
  bool RoleAllows(const Command& command) const {
    return role_ ? *role_ >= command.info.role : command.info.flags.no_auth;
  }
  // The number of arguments fits.
  bool IsPermitted(const Command& command, Arguments arguments) const {
    return whole_role_ ? *whole_role_ >= command.info.role : IsPermittedInScope(command, arguments);
  }
  [[gnu::noinline]] bool IsPermittedInScope(const Command& command, Arguments arguments) const;
  std::string ExplainPermission(const Command& command) const;
  std::string Explain(Obstacle obstacle) const;

  SessionGroup& group_;
  Service& service_;
  Link& link_;
  AnswerQueue answers_;
  CountingWriter reply_;
  ColdClaim cold_{service_, [this] { answers_.Resume(); }};
  // Null if commands run at once.
  std::unique_ptr<Relay> relay_;
  // Of the request that runs alone. That stays in the input, and is offered again, until this is done.
  std::unique_ptr<Execution> execution_;
  Now now_;
  // Empty while a password is needed.
  std::optional<Role> role_;
  // The same, but empty for a user with a list of limiters too. With it, nobody has to look at the arguments.
  std::optional<Role> whole_role_;
  int64_t logged_out_us_ = 0;
  // It has come through the data directory, where it could read and change everything anyway.
  bool owns_store_;
  bool finished_ = false;
  // The request that is running has made a change that its reply has to wait for.
  bool must_hold_ = false;
  // In this call of Consume.
  bool has_cold_keys_ = false;
  uint64_t requests_run_ = 0;
  size_t work_done_ = 0;
  std::optional<Transaction> transaction_;
  ClientFacts facts_;
  Scope scope_;
  std::optional<LastLogin> last_login_;
};

}  // namespace hotkv
