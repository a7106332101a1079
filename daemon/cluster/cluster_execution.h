#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/backend/caller.h"
#include "daemon/backend/relay.h"
#include "daemon/cluster/cluster_events.h"
#include "daemon/cluster/front.h"
#include "daemon/cluster/routing.h"

namespace hotkv::cluster {

// Runs one RATELIMIT command in the cluster, or those of one MULTI, and gives the replies that one machine would.
class ClusterExecution final : public Execution {
 public:
  // The waker is called when a part of the execution is done, and outlives it.
  ClusterExecution(Front& front, Caller caller, const Waker& waker)
      : front_(front), caller_(std::move(caller)), waker_(waker) {}

  void Add(const LimiterCommand& command, Arguments arguments) override;
  void Start() override;
  void StartTransaction() override;

  bool done() const override;
  std::string FindFailure() const override;
  void WriteReply(Reply& reply) override;
  void SkipReply() override { TakeReply(); }
  // In place of WriteReply.
  ReplyValue TakeReply();

 private:
  struct Step {
    std::vector<std::string_view> arguments() const { return {words.begin(), words.end()}; }
    // It is no part of a transaction, and its handler runs in this daemon.
    bool runs_here() const { return routing == Routing::kMirror || routing == Routing::kEvents; }

    const LimiterCommand* command;
    std::vector<std::string> words;
    Routing routing;
    bool audited;
    PartitionCursor cursor{};
    // Of a DEFINE or an ENSURE, unless it is likely to change nothing or cannot be read.
    std::optional<Policy> policy{};
    // Of an EVENTS whose arguments can be read.
    std::unique_ptr<ClusterEventSearch> events{};
  };
  struct Leg {
    size_t partition;
    Awaited request;
  };
  // A policy for several partitions is tried first, and goes on from there without its execution.
  struct Outcome {
    std::vector<Leg> legs;
    // Why the trial has let no leg start.
    std::string refusal;
  };

  void RunHere(const Step& step, Reply& reply) const;
  std::optional<size_t> PartitionOf(const Step& step) const;
  std::optional<Policy> FindNewPolicy(const LimiterCommand& command, Arguments arguments) const;
  void StartEventSearches();
  void Append(const Step& step, size_t partition, Request& request) const;
  void AddReporter(Request& request) const;
  void Launch(size_t partition, Request request);
  void LaunchAfterTrial(const Step& step);
  ReplyValue ReplyIn(const Step& step, const Leg& leg, ReplyValue reply) const;
  ReplyValue ContinueKeys(const Step& step, ReplyValue reply) const;

  Front& front_;
  Caller caller_;
  const Waker& waker_;
  std::vector<Step> steps_;
  std::vector<Leg> legs_;
  // With it, the legs above are those of the trial.
  std::shared_ptr<Outcome> tried_;
  bool is_transaction_ = false;
  bool crosses_partitions_ = false;
  // Shared by the legs: every partition reports the same change, and the audit trail gets it once.
  std::shared_ptr<bool> audited_ = std::make_shared<bool>(false);
  size_t next_step_ = 0;
  // What is left of the reply to EXEC, the last first.
  std::optional<std::vector<ReplyValue>> transaction_replies_;
};

}  // namespace hotkv::cluster
