#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/backend/query.h"
#include "daemon/cluster/cluster_execution.h"

namespace hotkv::cluster {

// Sends each of a request's questions to the cluster once, and keeps the reply for the handler's later runs.
class ClusterQuery final : public Query {
 public:
  ClusterQuery(Front& front, Waker waker) : Query(front.service()), front_(front), waker_(std::move(waker)) {}

  void Clear() override;
  void LimitPatience(int64_t ms, int64_t arrival_us) override;
  bool begun() const override { return !requests_.empty() || !commands_.empty() || !sent_.empty(); }
  Work work() const override { return {.of_look_up = 50, .of_wait = KeySearch::kMostWork}; }

  bool Refresh() override;
  Limiter* Find(std::string_view name, std::string_view key) override;
  std::optional<Diagnosis> Diagnose(Limiter& limiter, std::string_view key, const Probe& probe,
                                    const Operation& operation) override;
  int64_t BannedMs(Limiter& limiter, std::string_view key, const Operation& operation) override;
  std::optional<KeyPage> ListKeys(Limiter& limiter, const KeyFilter& filter, uint64_t cursor,
                                  const Operation& operation) override;

 protected:
  std::optional<RequestResult> AskRequest(const UsageRequest& request, std::span<RequestPart> parts,
                                          const Operation& operation) override;
  std::optional<ReplyValue> AskCommand(Arguments words, const Caller& caller, const Operation& operation) override;
  std::optional<std::string> Create(const std::string& name, const Policy& policy, const Operation& operation,
                                    Limiter*& limiter) override;
  std::optional<int64_t> FindOwnLimit(const RequestPart& /*part*/, const Operation& /*operation*/) override {
    return std::nullopt;
  }
  bool Prepare(size_t /*entry*/) override { return true; }
  void Ask(const Ledger::Entries& open, const Operation& operation) override;
  bool TakeAnswers() override;

 private:
  struct AskedCommand {
    std::vector<std::string> words;
    ClusterExecution execution;
    std::optional<ReplyValue> reply{};
  };
  // Those of a request's parts that can go to a server together, by their places.
  struct Group {
    size_t partition;
    uint16_t slot;
    std::vector<size_t> parts{};
  };
  struct Sent {
    Awaited request;
    size_t partition;
    // Empty once its reply is in the ledger.
    Ledger::Entries entries;
  };

  // Empty while it is on its way.
  std::optional<ReplyValue> ReplyTo(const Request& request, size_t partition) const;
  // It may take one in so many shares of the patience that is left.
  Awaited Send(Request request, uint64_t shares = 1);
  // Empty while it waits.
  std::optional<ReplyValue> AskOnce(Request request, size_t partition);

  Group FirstGroupOf(std::span<const RequestPart> parts) const;
  Request RequestFor(const UsageRequest& usage, std::span<const RequestPart> parts, const Group& group) const;
  bool AwaitsAbsentShard(const std::string& name) const;

  Front& front_;
  Waker waker_;
  std::vector<Awaited> requests_;
  std::list<AskedCommand> commands_;
  std::vector<Sent> sent_;
  std::optional<uint64_t> deadline_ms_;
};

}  // namespace hotkv::cluster
