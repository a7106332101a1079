// The backend of a daemon that keeps the limiters itself. It answers at once, unless a key is cold.
#include <algorithm>
#include <utility>

#include "daemon/backend/backend.h"
#include "daemon/resp/reply_writer.h"
#include "daemon/service/store/cold_claim.h"
#include "limiter/requests/account.h"

namespace hotkv {
namespace {

class LocalQuery final : public Query {
 public:
  LocalQuery(Service& service, std::function<void()> wake) : Query(service), cold_(service, std::move(wake)) {}

  void Rewind() override {
    Query::Rewind();
    cold_.Rewind();
  }
  void Clear() override {
    Query::Clear();
    cold_.Release();
  }
  void LimitPatience(int64_t ms, int64_t arrival_us) override { cold_.set_deadline_us(arrival_us + (ms * 1000)); }
  // One wait for the disk serves the cold keys of several limiters.
  Work work() const override { return {.of_look_up = 6, .of_wait = KeySearch::kMostWork / 16}; }

  Limiter* Find(std::string_view name, std::string_view /*key*/) override { return service().registry().Find(name); }

  std::optional<Diagnosis> Diagnose(Limiter& limiter, std::string_view key, const Probe& probe,
                                    const Operation& operation) override {
    if (!HasKeyAtHand(limiter, key)) return std::nullopt;
    return hotkv::Diagnose(limiter, limiter.Hash(key), probe, operation);
  }

  // A banned key is never cold.
  int64_t BannedMs(Limiter& limiter, std::string_view key, const Operation& operation) override {
    return Account(limiter, limiter.Hash(key), operation).BannedMs();
  }

  std::optional<KeyPage> ListKeys(Limiter& limiter, const KeyFilter& filter, uint64_t cursor,
                                  const Operation& operation) override {
    if (!filter.banned && !FollowClaim(cold_.UseRange(limiter, cursor))) return std::nullopt;
    return KeySearch(limiter, filter, operation)
        .NextPage(cursor, KeySearch::kMostWork, cold_.RangeFrom(limiter, cursor));
  }

  std::optional<RequestResult> Decide(const UsageRequest& request, rules::OnError on_error,
                                      std::span<RequestPart> parts, const Operation& operation,
                                      std::vector<rules::PartFault>& faults) override {
    // Nearly every request ends here, without a ledger.
    if (is_plain() && HasKeysAtHand(parts)) {
      const RequestResult result = Execute(request, parts, operation);
      if (std::ranges::all_of(parts, [](const RequestPart& part) { return part.failure == Failure::kNone; }))
        return result;
      ledger().Begin(request, on_error, parts);
      Note(ledger().FindOpen(), RequestAnswer::Of(result, parts));
    }
    return Query::Decide(request, on_error, parts, operation, faults);
  }

 protected:
  std::optional<RequestResult> AskRequest(const UsageRequest& request, std::span<RequestPart> parts,
                                          const Operation& operation) override {
    return HasKeysAtHand(parts) ? std::optional(Execute(request, parts, operation)) : std::nullopt;
  }

  std::optional<ReplyValue> AskCommand(Arguments words, const Caller& caller, const Operation& operation) override {
    const LimiterCommand& command = *FindLimiterCommand(words[0]);
    if (!FollowClaim(cold_.UseKeysOf(command, words, caller.scope))) return std::nullopt;
    ByteBuffer bytes;
    ReplyWriter reply(bytes);
    CallerAuditor auditor(service(), caller);
    command.run({words, service().registry(), operation, reply, service().config.file, &auditor, &cold_});
    return ReplyValue::Of(bytes.view());
  }

  std::optional<std::string> Create(const std::string& name, const Policy& policy, const Operation& operation,
                                    Limiter*& limiter) override {
    if (limiter == nullptr) limiter = service().registry().Create({.name = name, .policy = policy}, operation);
    return "";
  }

  std::optional<int64_t> FindOwnLimit(const RequestPart& part, const Operation& operation) override {
    // Its plan may be on the disk.
    if (part.limiter->has_cold_rows() && !KeyMover(*part.limiter).IsInMemory(part.key)) return std::nullopt;
    Account account(*part.limiter, part.key, operation);
    if (part.limit) account.UseLimit(*part.limit);
    if (const Plan* named = part.limiter->policy().FindPlan(part.plan)) account.UseLimit(named->limit);
    return account.limit();
  }

  bool Prepare(size_t entry) override {
    if (!service().persistence.has_cold_keys()) return true;
    // One key's error must not hide that the next one is still being read.
    Rewind();
    const RequestPart& part = ledger().part(entry);
    if (!HasKeyAtHand(*part.limiter, part.key.bytes) && !waiting()) FailEntry(entry, error());
    return !waiting();
  }

  void Ask(const Ledger::Entries& open, const Operation& operation) override {
    std::vector<RequestPart> parts = ledger().PartsToAsk(open);
    ledger().MarkSent(open);
    const RequestResult result = Execute(ledger().RequestToAsk(open), parts, operation);
    Note(open, RequestAnswer::Of(result, parts));
  }

  bool TakeAnswers() override { return true; }

 private:
  void Note(const Ledger::Entries& entries, const RequestAnswer& answer) {
    const bool is_taken = ledger().Take(entries, answer);
    HOTKV_ASSERT(is_taken);
  }

  bool HasKeysAtHand(std::span<const RequestPart> parts) {
    if (!service().persistence.has_cold_keys()) return true;
    bool at_hand = true;
    for (const RequestPart& part : parts) at_hand &= cold_.Use(*part.limiter, part.key);
    return FollowClaim(at_hand);
  }

  bool HasKeyAtHand(Limiter& limiter, std::string_view key) {
    return !service().persistence.has_cold_keys() || FollowClaim(cold_.Use(limiter, limiter.Hash(key)));
  }

  // Takes over what the claim has come to, and passes `at_hand` on.
  bool FollowClaim(bool at_hand) {
    set_waiting(cold_.waiting());
    Fail(cold_.error());
    return at_hand;
  }

  ColdClaim cold_;
};

class LocalBackend final : public Backend {
 public:
  std::unique_ptr<Relay> OpenRelay(AnswerQueue& /*answers*/, Reply& /*reply*/) override { return nullptr; }
  std::unique_ptr<Query> OpenQuery(Service& service, std::function<void()> wake) override {
    return std::make_unique<LocalQuery>(service, std::move(wake));
  }
};

}  // namespace

Backend& BackendOf(const Service& service) {
  static LocalBackend local;
  return service.backend != nullptr ? *service.backend : local;
}

}  // namespace hotkv
