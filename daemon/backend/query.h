#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/backend/caller.h"
#include "daemon/backend/ledger.h"
#include "daemon/commands/errors.h"
#include "daemon/resp/reply_reader.h"
#include "daemon/service/service.h"
#include "limiter/reports/key_search.h"

namespace hotkv {

// How one HTTP request or gRPC call asks the limiters.
//
// A question may have no answer yet, as when a key is cold or a server has to reply. The handler then writes nothing,
// and is run again from its start once it has been woken. The same question then gets its answer, and is not sent
// twice. So a question without an answer means waiting(), or else error().
class Query {
 public:
  // In the units of KeySearch::kMostWork, by which a request that visits many limiters knows when to stop.
  struct Work {
    size_t of_look_up;
    size_t of_wait;
  };

  explicit Query(Service& service) : service_(service) {}
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  virtual ~Query() = default;

  // Before each run of the handler.
  virtual void Rewind();
  // For the next request.
  virtual void Clear();
  // For all of its questions together. The request arrived at that time of Clock::BootTimeUs.
  virtual void LimitPatience(int64_t ms, int64_t arrival_us) = 0;
  // In this run Decide may ask no limiter, and fails every part with this error, which outlasts the run.
  void set_obstacle(std::string_view error) { obstacle_ = error; }

  // It has sent something, so it is too late to refuse the request.
  virtual bool begun() const { return false; }
  bool waiting() const { return waiting_; }
  // With its kind. It is the first of this run.
  const std::string& error() const { return error_; }
  virtual Work work() const = 0;

  // The limiters and figures in the service are as of this request, as far as the backend answers.
  virtual bool Refresh() { return true; }
  // Null also if there is none.
  virtual Limiter* Find(std::string_view name, std::string_view key) = 0;
  // Its keys have to lie in one partition. A failure is an error.
  std::optional<RequestResult> Run(const UsageRequest& request, std::span<RequestPart> parts,
                                   const Operation& operation);
  // Any RATELIMIT command, by its name in lower case, with a fitting number of arguments. One that changes something
  // has to be the request's last question.
  std::optional<ReplyValue> RunCommand(Arguments words, const Caller& caller, const Operation& operation);
  std::vector<DeniedKey> Top(Limiter& limiter, size_t count, const Operation& operation);
  virtual std::optional<Diagnosis> Diagnose(Limiter& limiter, std::string_view key, const Probe& probe,
                                            const Operation& operation) = 0;
  virtual int64_t BannedMs(Limiter& limiter, std::string_view key, const Operation& operation) = 0;
  // The filter has no pattern, plan or period.
  virtual std::optional<KeyPage> ListKeys(Limiter& limiter, const KeyFilter& filter, uint64_t cursor,
                                          const Operation& operation) = 0;

  // For gates and Envoy, which need an answer whatever fails. These work while the store loads.

  // Null if it is missing. While the store loads, only those of the config are known.
  Limiter* FindKnown(std::string_view name, Now now) {
    return service_.loaded() ? service_.registry().Find(name) : FindDeclared(name, now);
  }
  // Null while it waits. If the limiter cannot be made, it gives one on whose parts Decide fails.
  Limiter* FindOrCreate(const std::string& name, const Policy& policy, const Operation& operation);
  // Runs the parts, of which one that its limiter cannot decide follows on_error alone, and is added to `faults`. So
  // the result has no failure, and is empty only while it waits. In a cluster it goes through the partitions in turn,
  // and a refusal leaves those before it charged.
  virtual std::optional<RequestResult> Decide(const UsageRequest& request, rules::OnError on_error,
                                              std::span<RequestPart> parts, const Operation& operation,
                                              std::vector<rules::PartFault>& faults);

 protected:
  virtual std::optional<RequestResult> AskRequest(const UsageRequest& request, std::span<RequestPart> parts,
                                                  const Operation& operation) = 0;
  // The command's own error is a reply.
  virtual std::optional<ReplyValue> AskCommand(Arguments words, const Caller& caller, const Operation& operation) = 0;
  // Sees that the limiter exists, and sets `limiter` if it is null and can be had. Empty while it waits. Otherwise an
  // error if the backend gave no answer, and no text if it did.
  virtual std::optional<std::string> Create(const std::string& name, const Policy& policy, const Operation& operation,
                                            Limiter*& limiter) = 0;
  // Empty unless it can be told at once.
  virtual std::optional<int64_t> FindOwnLimit(const RequestPart& part, const Operation& operation) = 0;
  // Gets an open entry ready to be asked, or fails it. False while it waits.
  virtual bool Prepare(size_t entry) = 0;
  // Asks one or more of these, and notes that in the ledger.
  virtual void Ask(const Ledger::Entries& open, const Operation& operation) = 0;
  // Puts the answers that have come since into the ledger. False if some have not.
  virtual bool TakeAnswers() = 0;

  void FailEntry(size_t entry, std::string_view error) {
    ledger_.Fail(entry, KindOf(error) == ErrorKind::kFull ? rules::Fault::kFull : rules::Fault::kUnavailable, error);
  }
  // False if there is none or it is an error, which is then the query's.
  bool Accept(const std::optional<ReplyValue>& reply) {
    if (reply && reply->is_error()) Fail(reply->text);
    return reply && !reply->is_error();
  }
  void Fail(std::string_view error) {
    if (error_.empty()) error_ = error;
  }
  void set_waiting(bool waiting) { waiting_ = waiting; }
  // Nothing has failed or been asked.
  bool is_plain() const { return obstacle_.empty() && !copies_ && ledger_.empty(); }
  Service& service() const { return service_; }
  Ledger& ledger() { return ledger_; }

 private:
  // Limiters that have only a policy, in the place of those that are not loaded or cannot be made.
  struct Copies {
    Registry registry{/*seed=*/0};
    rules::Fault fault = rules::Fault::kNone;
    std::string error;
  };

  Copies& copies();
  Limiter* FindDeclared(std::string_view name, Now now);
  Limiter* CopyOf(const std::string& name, const Policy& policy, Now now);
  // False while it waits.
  bool FailUnreachableParts(const Operation& operation);

  Service& service_;
  Ledger ledger_;
  std::unique_ptr<Copies> copies_;
  std::string_view obstacle_;
  bool waiting_ = false;
  std::string error_;
};

}  // namespace hotkv
