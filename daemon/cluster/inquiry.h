#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cluster/job.h"
#include "daemon/service/cold_claim.h"
#include "limiter/hits.h"
#include "limiter/key_search.h"

namespace hotkv::cluster {

// How one HTTP request or gRPC call asks the limiters, whether they are here or in a cluster.
//
// On one machine a question is answered at once, unless a key is cold. Then, or when it is sent to a cluster, it has no
// answer yet: the handler writes nothing, and is run again from its start when the bell has rung. The same question
// then gets its answer, and is not sent twice. So a question without an answer means waiting(), or else error().
class Inquiry {
 public:
  // What is done with a request whose keys lie in several partitions.
  enum class Spread : uint8_t {
    kRefuse,
    // It stops at the first refusal, and leaves the partitions before that charged.
    kInTurn,
    // As WeighRequest.
    kOnlyWeigh,
  };

  Inquiry(Service& service, Bell bell) : service_(service), bell_(std::move(bell)), cold_(service, bell_) {}
  Inquiry(const Inquiry&) = delete;
  Inquiry& operator=(const Inquiry&) = delete;
  ~Inquiry() = default;

  // Before each run of the handler.
  void Rewind() {
    waiting_ = false;
    error_.clear();
    cold_.Rewind();
  }
  // For the next request.
  void Clear() {
    if (begun()) Forget();
    cold_.Release();
  }
  // For all of its questions together. The request arrived at that time of Clock::BootTimeUs.
  void LimitPatience(int64_t ms, int64_t arrival_us);

  bool is_local() const { return service_.front == nullptr; }
  // It has sent something, so it is too late to refuse the request.
  bool begun() const { return !errands_.empty() || !jobs_.empty(); }
  bool waiting() const { return waiting_; }
  // With its kind. It is the first of this run.
  const std::string& error() const { return error_; }

  // The limiters and figures in the service are as of this request, as far as the shards answer.
  bool Refresh();
  // Null also if there is none.
  Limiter* Find(std::string_view name, std::string_view key);
  // Null also if there is no room for it.
  Limiter* FindOrCreate(const std::string& name, const Policy& policy, const Operation& operation);

  std::optional<RequestResult> Run(const UsageRequest& request, std::span<RequestPart> parts,
                                   const Operation& operation, Spread spread) {
    if (!is_local()) return RunInCluster(request, parts, spread);
    if (service_.persistence.has_cold_keys() && !HasKeysAtHand(parts)) return std::nullopt;
    return spread == Spread::kOnlyWeigh ? WeighRequest(request, parts, operation)
                                        : RunRequest(request, parts, operation);
  }
  // False without an answer, which includes a part's lack of room.
  bool CountHits(Charging charging, std::span<const RequestPart> parts, std::span<HitStatus> statuses,
                 const Operation& operation);
  bool Reset(Limiter& limiter, std::string_view key, const Caller& caller, const Operation& operation);
  std::optional<Diagnosis> Diagnose(Limiter& limiter, std::string_view key, const CostsToWeigh& costs,
                                    const Operation& operation);
  std::vector<DeniedKey> Top(Limiter& limiter, size_t count, Now now);
  // The filter has no pattern, plan or period.
  std::optional<KeyPage> ListKeys(Limiter& limiter, const KeyFilter& filter, uint64_t cursor,
                                  const Operation& operation);

 private:
  struct AskedJob {
    std::vector<std::string> words;
    Job job;
    std::optional<ReplyValue> reply{};
  };
  // Those of a request's parts that can go to a server together, by their places.
  struct Group {
    size_t partition;
    uint16_t slot;
    std::vector<size_t> parts{};
  };

  bool HasKeysAtHand(std::span<const RequestPart> parts);
  bool HasKeyAtHand(Limiter& limiter, std::string_view key);
  // Takes over what the claim has come to, and passes `at_hand` on.
  bool FollowClaim(bool at_hand);
  void Forget();
  void Fail(std::string_view error);
  // Each is empty while it waits. An error is a reply.
  std::optional<ReplyValue> Ask(Errand errand, size_t partition);
  const ReplyValue* AskCommand(std::vector<std::string> words, const Caller& caller = {});
  // False if there is none or it is an error, which is then the inquiry's.
  bool Accept(const ReplyValue* reply);
  bool Accept(const std::optional<ReplyValue>& reply) { return Accept(reply ? &*reply : nullptr); }

  std::vector<Group> GroupsOf(std::span<const RequestPart> parts) const;
  std::optional<RequestResult> RunInCluster(const UsageRequest& request, std::span<RequestPart> parts, Spread spread);
  std::optional<RequestResult> RunGroup(const UsageRequest& request, std::span<RequestPart> parts, const Group& group,
                                        bool only_weigh);
  void CountGroup(Charging charging, std::span<const RequestPart> parts, std::span<HitStatus> statuses,
                  const Group& group, bool only_ask);

  Service& service_;
  Bell bell_;
  ColdClaim cold_;
  std::vector<Awaited> errands_;
  std::list<AskedJob> jobs_;
  std::optional<uint64_t> deadline_ms_;
  bool waiting_ = false;
  std::string error_;
};

}  // namespace hotkv::cluster
