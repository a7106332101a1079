#include "daemon/session/session.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "daemon/backend/backend.h"
#include "daemon/commands/lookahead.h"
#include "daemon/service/access/permission.h"
#include "daemon/service/failed_checks.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

// Requests are parsed this many at a time, so that their keys' cache misses overlap.
constexpr size_t kBatchRequests = 64;
// With this much done, or this much to send, the other clients get their turn. A read of checks is never that much.
constexpr size_t kRoundWork = 4096;
constexpr size_t kRoundReplyBytes = size_t{256} << 10;
constexpr size_t kMaxHeldBytes = size_t{1} << 20;

constexpr RequestLimits kUserLimits;
constexpr RequestLimits kStrangerLimits = {.max_arguments = 10, .max_bytes = 16 << 10, .max_inline_bytes = 16 << 10};
constexpr size_t kStrangerReplyBytes = size_t{4} << 10;
constexpr int64_t kLoginPatienceUs = 60'000'000;

constexpr std::string_view kAppliedButNotSaved =
    "-MISCONF the command was applied, but is not yet saved: the store cannot be written. It will be saved when the "
    "store recovers, and lost if the daemon ends before then\r\n";

// A command with subcommands is resolved to itself only if it was given none, or an unknown one.
bool HasFittingShape(const Command& command, Arguments arguments) {
  return command.info.Takes(arguments.size()) && (command.subcommands.empty() || arguments.size() == 1);
}

std::string ExplainBadShape(const Command& command, Arguments arguments) {
  if (command.subcommands.empty() || arguments.size() == 1) return WrongArgumentCount(command.info.name);
  std::string known;
  for (const Command* sub : command.subcommands) known += sub->info.name.substr(command.info.name.size());
  return fmt::format("ERR unknown subcommand {}: use {}", Quoted(arguments[1]), known.substr(1));
}

}  // namespace

Session::Session(SessionGroup& group, Link& link, uint64_t id, bool owns_store)
    : group_(group),
      service_(group.service()),
      link_(link),
      answers_(service_, service_.stats, link, kMaxHeldBytes),
      reply_(answers_.buffer(), service_.stats),
      owns_store_(owns_store),
      facts_{.id = id} {
  facts_.connected_us = facts_.active_us = logged_out_us_ = service_.clock.BootTimeUs();
  relay_ = BackendOf(service_).OpenRelay(answers_, reply_);
  Reset();
}

Session::~Session() { group_.sessions_.erase(facts_.id); }

size_t Session::Consume(std::string_view input) {
  now_ = service_.clock.Read();
  facts_.active_us = service_.clock.BootTimeUs(now_);
  has_cold_keys_ = service_.persistence.has_cold_keys();
  requests_run_ = 0;
  work_done_ = 0;
  const size_t round_end = answers_.size() + (logged_in() ? kRoundReplyBytes : kStrangerReplyBytes);
  std::string_view rest = input;
  for (bool more = true; more;) {
    more = RunBatch(rest, round_end) && state() == State::kListening;
    if (!answers_.postponed()) cold_.Release();
  }
  if (requests_run_ > 0) service_.stats.latency.Add(service_.clock.BootTimeUs() - facts_.active_us, requests_run_);
  answers_.EndRead(now_, /*input_left=*/!rest.empty());
  return input.size() - rest.size();
}

std::string_view Session::Sendable() {
  if (relay_) relay_->Collect();
  return answers_.Sendable();
}

// The calls between its small steps would be a tenth of a check. Its rare steps are noinline.
[[gnu::flatten]] bool Session::RunBatch(std::string_view& input, size_t round_end) {
  RequestParser& parser = group_.parser_;
  parser.Clear();
  // A stranger's next request may be AUTH, which changes the limits on the one after it.
  const size_t most = logged_in() ? kBatchRequests : 1;
  const RequestLimits& limits = logged_in() || execution_ ? kUserLimits : kStrangerLimits;
  std::array<Request, kBatchRequests> requests;
  size_t count = 0;
  std::string_view rest = input;
  auto result = RequestParser::Result::kRequest;
  for (size_t first = 0; count < most && (result = parser.Next(rest, limits)) == RequestParser::Result::kRequest;) {
    const Arguments arguments = parser.arguments().subspan(first);
    if (arguments.empty()) continue;
    requests[count++] = {first, arguments.size(), rest.size(), group_.commands().Resolve(arguments)};
    first += arguments.size();
  }

  size_t prefetched = service_.persistence.loaded() ? 0 : count;
  size_t with_keys = has_cold_keys_ ? 0 : count;
  const Command* admitted = nullptr;
  for (size_t i = 0; i < count; ++i) {
    const Request& request = requests[i];
    if (i == prefetched && count > 1) {
      prefetched += Prefetch({&request, count - i});
      if (has_cold_keys_) with_keys = i + UseLeadingKeys({&request, prefetched - i});
    }
    admitted = Dispatch(request.command, {parser.arguments().data() + request.first_argument, request.argument_count},
                        admitted, /*may_lack_keys=*/i >= with_keys);
    if (answers_.postponed()) [[unlikely]] {
      PrepareKeys({&request + 1, requests.data() + count});
      return false;
    }
    ++requests_run_;
    input = {input.end() - request.rest_bytes, request.rest_bytes};
    if (finished_ || IsStopped() || answers_.size() >= round_end || work_done_ >= kRoundWork) return false;
  }
  input = rest;
  if (result == RequestParser::Result::kError) RejectBytes(parser.error());
  return result == RequestParser::Result::kRequest && !input.empty();
}

size_t Session::Prefetch(std::span<const Request> requests) {
  std::vector<Lookahead>& ahead = group_.lookahead_;
  const Arguments arguments = group_.parser_.arguments();
  ahead.clear();
  Registry& registry = service_.persistence.registry();
  const size_t most = std::min(requests.size(), registry.best_prefetch_count());
  for (const Request& request : requests.first(most)) {
    if (request.command == nullptr || request.command->of_limiter == nullptr) continue;
    AddLookahead(*request.command->of_limiter, arguments.subspan(request.first_argument, request.argument_count),
                 ahead);
  }
  registry.Prefetch(ahead);
  if (has_cold_keys_) service_.persistence.cold_keys().filter().Prefetch(ahead);
  return most;
}

const Command* Session::Dispatch(const Command* command, Arguments arguments, const Command* admitted,
                                 bool may_lack_keys) {
  const bool repeats = command == admitted && command != nullptr && command->info.Takes(arguments.size());
  if (!repeats) {
    if (!Admit(command, arguments)) return nullptr;
    admitted = command->may_repeat && whole_role_ ? command : nullptr;
  }
  if (may_lack_keys && !HasKeysAtHand(*command, arguments)) return nullptr;
  const size_t begin = answers_.size();
  Run(*command, arguments);
  if (must_hold_) {
    must_hold_ = false;
    answers_.Hold(begin, service_.clock.BootTimeUs(now_) + kSavePatienceUs, kAppliedButNotSaved);
  }
  return admitted;
}

bool Session::Admit(const Command* command, Arguments arguments) {
  if (relay_ && AwaitsRelay(command, arguments)) return false;
  if (command == nullptr) {
    RejectUnknown(arguments);
    return false;
  }
  facts_.last_command = command->info.name;
  if (!HasFittingShape(*command, arguments) || !IsPermitted(*command, arguments)) {
    RejectKnown(*command, arguments);
  } else if (const Obstacle obstacle = answers_.Admit(command->need, now_, command->patience_us);
             obstacle != Obstacle::kNone) {
    RejectFor(obstacle, *command, arguments);
  } else if (transaction_ && !command->info.flags.unqueued) {
    Queue(*command, arguments);
  } else if (relay_) {
    RunThroughRelay(*command, arguments);
  } else {
    return !command->may_read_events || HasEventsAtHand(*command, arguments);
  }
  return false;
}

void Session::Run(const Command& command, Arguments arguments) {
  const uint64_t errors_before = reply_.errors();
  ++command.stats->calls;
  work_done_ += command.work;
  if (command.of_limiter != nullptr) {
    Persistence& persistence = service_.persistence;
    command.of_limiter->run(
        {arguments, persistence.registry(), persistence.OperationAt(now_), reply_, service_.config.file, this, &cold_});
  } else {
    command.of_server->run(*this, arguments);
  }
  if (reply_.errors() != errors_before) {
    ++command.stats->failed;
    RecordRefusals(command, arguments);
  } else if (MustSync(service_, command.need)) {
    must_hold_ = true;
  }
}

void Session::RunOrTakeReply(const Command& command, Arguments arguments) {
  if (!execution_ || command.of_limiter == nullptr) return Run(command, arguments);
  const uint64_t errors_before = reply_.errors();
  execution_->WriteReply(reply_);
  ++command.stats->calls;
  if (reply_.errors() == errors_before) return;
  ++command.stats->failed;
  RecordRefusals(command, arguments);
}

bool Session::AwaitsRelay(const Command* command, Arguments arguments) {
  if (execution_ && command != nullptr) {
    EndExecution(*command, arguments);
    return true;
  }
  relay_->Collect();
  // A refusal is written at once, so it has to wait for the replies before it.
  const bool follows = command != nullptr && command->of_limiter != nullptr && command->info.Takes(arguments.size()) &&
                       IsPermitted(*command, arguments) && relay_->CanForward(*command->of_limiter, arguments, role());
  if (follows || !relay_->owes_replies()) return false;
  answers_.Pause();
  return true;
}

void Session::RunThroughRelay(const Command& command, Arguments arguments) {
  if (command.of_limiter != nullptr && relay_->CanForward(*command.of_limiter, arguments, role())) {
    ++command.stats->calls;
    return relay_->Forward(*command.of_limiter, arguments, *command.stats);
  }
  const bool is_exec = transaction_ && command.info.name == "exec" && transaction_->WhyNotRun(*this).empty();
  if (!is_exec && command.of_limiter == nullptr && !(command.info.flags.reads_figures && service_.loaded())) {
    return Run(command, arguments);
  }
  execution_ = relay_->NewExecution({facts_.user, link_.peer().address, role(), scope_});
  const auto add = [this](const Command& one, Arguments its_arguments) {
    if (one.of_limiter != nullptr) execution_->Add(*one.of_limiter, its_arguments);
  };
  if (is_exec) {
    transaction_->ForEach(add);
    execution_->StartTransaction();
  } else {
    add(command, arguments);
    execution_->Start();
  }
  EndExecution(command, arguments);
}

void Session::EndExecution(const Command& command, Arguments arguments) {
  if (!execution_->done()) return answers_.Pause();
  const std::string failure = transaction_ ? execution_->FindFailure() : "";
  if (failure.empty()) {
    RunOrTakeReply(command, arguments);
  } else {
    Fail(command, arguments, failure);
  }
  execution_.reset();
}

void Session::Queue(const Command& command, Arguments arguments) {
  if (command.info.flags.no_multi) return Reject(&command, "ERR Command not allowed inside a transaction");
  if (transaction_->Add(command, arguments)) return reply_.Status("QUEUED");
  Reject(&command, "ERR transaction too large (max 8 MiB and 65536 checks, or fewer of the slower commands)");
}

void Session::RejectBytes(const std::string& error) {
  if (relay_ && AwaitsRelay(nullptr, {})) return;
  Log(Severity::kDebug, "client " + link_.peer().address + " broke the protocol: " + error);
  reply_.Error("ERR Protocol error: " + error);
  Finish();
}

void Session::RejectKnown(const Command& command, Arguments arguments) {
  if (!HasFittingShape(command, arguments)) return Reject(&command, ExplainBadShape(command, arguments));
  Reject(&command, RoleAllows(command) ? WhyNotInScope(command, arguments) : ExplainPermission(command));
}

void Session::RejectFor(Obstacle obstacle, const Command& command, Arguments arguments) {
  if (!answers_.postponed()) Fail(command, arguments, Explain(obstacle));
}

void Session::Fail(const Command& command, Arguments arguments, std::string_view error) {
  const bool is_exec = transaction_ && command.info.name == "exec";
  const std::optional<Transaction> ended = is_exec ? std::exchange(transaction_, std::nullopt) : std::nullopt;
  Reject(&command, error);
  if (!ended) return RecordRefusals(command, arguments);
  ended->ForEach([this](const Command& one, Arguments words) { RecordRefusals(one, words); });
}

void Session::RecordRefusals(const Command& command, Arguments arguments) {
  if (command.of_limiter != nullptr && IsPermitted(command, arguments))
    RecordFailure(service_, *command.of_limiter, arguments, reply_.last_error());
}

void Session::RejectUnknown(Arguments arguments) {
  // A web page can make a browser send a request here, with commands in its body.
  if (EqualsIgnoringCase(arguments[0], "POST") || EqualsIgnoringCase(arguments[0], "Host:")) {
    group_.WarnOfClient(link_.peer(), "sent HTTP to the RESP port, and was disconnected");
    return Finish();
  }
  Reject(nullptr, "ERR unknown command " + Quoted(arguments[0]));
}

void Session::Reject(const Command* command, std::string_view error) {
  if (command != nullptr) ++command->stats->rejected;
  if (transaction_) transaction_->Spoil();
  reply_.Error(error);
}

std::string Session::WhyNot(const Command& command) const {
  if (!RoleAllows(command)) return ExplainPermission(command);
  const Obstacle obstacle = FindRefusal(service_, command.need);
  return obstacle == Obstacle::kNone ? "" : Explain(obstacle);
}

bool Session::IsPermittedInScope(const Command& command, Arguments arguments) const {
  return RoleAllows(command) && WhyNotInScope(command, arguments).empty();
}

std::string Session::WhyNotInScope(const Command& command, Arguments arguments) const {
  if (command.of_limiter != nullptr) return WhyOutOfScope(facts_.user, scope_, *command.of_limiter, arguments);
  return command.info.role == Role::kAdmin ? WhyNotWhole(facts_.user, scope_, command.info.name) : "";
}

std::string Session::ExplainPermission(const Command& command) const {
  if (!logged_in()) return "NOAUTH Authentication required.";
  return fmt::format("NOPERM User {} has no permissions to run the '{}' command", facts_.user, command.info.name);
}

std::string Session::Explain(Obstacle obstacle) const {
  if (obstacle != Obstacle::kCannotSave) return std::string(ErrorFor(obstacle));
  return "MISCONF the command was not applied, because the store cannot be written: " +
         service_.persistence.health().trouble();
}

Protocol::State Session::state() const {
  if (finished_) return State::kFinished;
  return answers_.wants_input() && !IsStopped() ? State::kListening : State::kPaused;
}

size_t Session::max_unsent_bytes() const { return logged_in() ? Protocol::max_unsent_bytes() : kStrangerReplyBytes; }

size_t Session::buffered_bytes() const {
  return answers_.memory_bytes() + cold_.memory_bytes() + (transaction_ ? transaction_->memory_bytes() : 0) +
         (relay_ ? relay_->memory_bytes() : 0);
}

void Session::Tick(int64_t idle_ms) {
  answers_.Tick();
  if (answers_.waiting() || OwesRelayedReplies()) return;
  const int64_t timeout_ms = service_.config.settings.idle_timeout_seconds * 1000;
  // Without the second rule, strangers could keep every place taken.
  if ((timeout_ms > 0 && idle_ms > timeout_ms) ||
      (!logged_in() && service_.clock.BootTimeUs() - logged_out_us_ > kLoginPatienceUs)) {
    link_.Abort();
  }
}

Logins::Outcome Session::LogIn(std::string_view user, std::string_view password) {
  using enum Logins::Outcome;
  if (service_.users.empty()) return user == kDefaultUser ? kRight : kWrong;
  const auto [outcome, found] = service_.logins.Try(
      service_.users, {user, password, IpAddress::OfPeer(link_.peer().ip)}, last_login_, service_.clock.BootTimeUs());
  if (outcome == kRight) {
    ActAs(found.get());
    facts_.user = user;
  } else {
    group_.WarnOfClient(link_.peer(), DescribeFailedLogin(outcome));
  }
  return outcome;
}

void Session::Reset() {
  transaction_.reset();
  reply_.set_protocol(2);
  facts_.name.clear();
  facts_.user.clear();
  ReviewAccess();
}

void Session::ReviewAccess() {
  const User anyone;
  if (owns_store_) {
    facts_.user = "(hotkv-admin)";
    return ActAs(&anyone);
  }
  const Users& users = service_.users;
  const bool was_logged_in = logged_in();
  ActAs(users.empty() ? &anyone : users.Find(facts_.user));
  if (was_logged_in && !logged_in()) logged_out_us_ = service_.clock.BootTimeUs();
  const bool user_removed = !facts_.user.empty() && users.Find(facts_.user) == nullptr;
  if (user_removed || !service_.Serves(link_.peer().same_host)) Finish();
}

void Session::ActAs(const User* user) {
  role_ = user != nullptr ? std::optional(user->role) : std::nullopt;
  scope_ = user != nullptr ? user->scope : Scope();
  whole_role_ = scope_.is_whole() ? role_ : std::nullopt;
}

void Session::Finish() {
  finished_ = true;
  link_.Wake();
}

void Session::CountingWriter::Error(std::string_view text) {
  ++errors_;
  last_error_ = KindOf(text);
  stats_.CountError(text);
  ReplyWriter::Error(text);
}

}  // namespace hotkv
