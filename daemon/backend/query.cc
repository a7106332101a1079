#include "daemon/backend/query.h"

#include <algorithm>

#include "daemon/commands/checks.h"
#include "limiter/base/text.h"

namespace hotkv {

void Query::Rewind() {
  waiting_ = false;
  error_.clear();
  obstacle_ = {};
}

void Query::Clear() {
  if (!ledger_.empty()) ledger_ = {};
  copies_.reset();
}

std::optional<RequestResult> Query::Run(const UsageRequest& request, std::span<RequestPart> parts,
                                        const Operation& operation) {
  const std::optional<RequestResult> result = AskRequest(request, parts, operation);
  if (!result || result->failure == Failure::kNone) return result;
  Fail(ExplainFailure(*result->failed_limiter, result->failure));
  return std::nullopt;
}

std::optional<ReplyValue> Query::RunCommand(Arguments words, const Caller& caller, const Operation& operation) {
  std::optional<ReplyValue> reply = AskCommand(words, caller, operation);
  return Accept(reply) ? std::move(reply) : std::nullopt;
}

std::vector<DeniedKey> Query::Top(Limiter& limiter, size_t count, const Operation& operation) {
  if (!service_.FiguresOf(limiter).has_denied_keys) return {};
  const std::string most = std::to_string(count);
  const std::optional<ReplyValue> reply = AskCommand({{"ratelimit.top", limiter.name(), "COUNT", most}}, {}, operation);
  std::vector<DeniedKey> top;
  for (size_t at = 1; reply && at < reply->items.size(); at += 2)
    top.push_back({(*reply)[at - 1].text, (*reply)[at].number});
  return top;
}

Query::Copies& Query::copies() {
  if (!copies_) copies_ = std::make_unique<Copies>();
  return *copies_;
}

Limiter* Query::CopyOf(const std::string& name, const Policy& policy, Now now) {
  Limiter* copy = copies().registry.Find(name);
  return copy != nullptr ? copy : copies_->registry.Create({.name = name, .policy = policy}, Operation::Unsaved(now));
}

Limiter* Query::FindDeclared(std::string_view name, Now now) {
  const auto declared = std::ranges::find(service_.config.limiters, name, &DeclaredLimiter::name);
  return declared != service_.config.limiters.end() ? CopyOf(declared->name, declared->policy, now) : nullptr;
}

Limiter* Query::FindOrCreate(const std::string& name, const Policy& policy, const Operation& operation) {
  Limiter* limiter = FindKnown(name, operation.now);
  if (!obstacle_.empty()) return limiter != nullptr ? limiter : CopyOf(name, policy, operation.now);
  const std::optional<std::string> error = Create(name, policy, operation, limiter);
  if (!error) return nullptr;
  if (limiter != nullptr) return limiter;
  copies().fault = error->empty() ? rules::Fault::kFull : rules::Fault::kUnavailable;
  copies_->error = error->empty() ? "ERR max_limiters reached, so there is no limiter " + Quoted(name) : *error;
  return CopyOf(name, policy, operation.now);
}

std::optional<RequestResult> Query::Decide(const UsageRequest& request, rules::OnError on_error,
                                           std::span<RequestPart> parts, const Operation& operation,
                                           std::vector<rules::PartFault>& faults) {
  if (waiting_) return std::nullopt;
  ledger_.Begin(request, on_error, parts);
  if (!FailUnreachableParts(operation)) return std::nullopt;
  while (true) {
    waiting_ = !TakeAnswers();
    ledger_.Review(service_.stand_in, operation.now);
    const Ledger::Entries open = ledger_.FindOpen();
    if (open.empty() || (waiting_ && ledger_.is_all_or_nothing())) break;
    Ask(open, operation);
  }
  if (waiting_) return std::nullopt;
  const RequestResult result = ledger_.Finish(service_.stand_in, operation.now, faults);
  for (const rules::PartFault& failed : faults) {
    const RequestPart& part = parts[failed.part];
    if (!failed.approximated || part.decision.allowed || request.only_weigh) continue;
    // The stand-in's figures are not the key's.
    const Refusal refusal = {.cause = rules::CauseOf(failed.fault), .cost = part.units, .origin = part.origin};
    service_.persistence.events().Refuse(part.limiter->name(), part.key.bytes, refusal, operation.now);
  }
  return result;
}

bool Query::FailUnreachableParts(const Operation& operation) {
  for (const size_t entry : ledger_.FindOpen()) {
    const RequestPart& part = ledger_.part(entry);
    const bool is_copy = copies_ && copies_->registry.Find(part.limiter->name()) == part.limiter;
    if (!obstacle_.empty()) {
      ledger_.Fail(entry, rules::Fault::kUnavailable, obstacle_,
                   is_copy ? std::nullopt : FindOwnLimit(part, operation));
    } else if (is_copy) {
      ledger_.Fail(entry, copies_->fault, copies_->error);
    } else if (!Prepare(entry)) {
      return false;
    }
  }
  return true;
}

}  // namespace hotkv
