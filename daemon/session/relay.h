#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "daemon/cluster/job.h"
#include "daemon/session/command_table.h"

namespace hotkv {

// Takes one RESP client's commands to the cluster. Those on one key are passed through as they come, and their replies
// collected in order. Any other request waits until these are answered, and then runs alone.
class Relay {
 public:
  // `reply` writes to the queue's buffer.
  Relay(cluster::Front& front, AnswerQueue& answers, Reply& reply)
      : front_(front), answers_(answers), reply_(reply), bell_([&answers] { answers.Resume(); }) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() = default;

  // The command passes IsPassedThrough.
  void Pass(const Command& command, Arguments arguments);
  bool HasRoomToPass() const;
  // Moves the replies that have come to the queue of answers.
  void Collect();
  bool owes_replies() const { return !passed_.empty(); }
  size_t memory_bytes() const { return passed_bytes_ + (passed_.size() * sizeof(cluster::Errand)); }

  // Of the request that runs alone. That stays in the input, and is offered again, until its job is done.
  std::optional<cluster::Job>& job() { return job_; }
  cluster::Job& NewJob(cluster::Caller caller) { return job_.emplace(front_, std::move(caller), bell_); }

 private:
  struct Passed {
    cluster::Awaited errand;
    Stats::OfCommand* stats;
    size_t partition;
  };

  cluster::Front& front_;
  AnswerQueue& answers_;
  Reply& reply_;
  cluster::Bell bell_;
  std::deque<Passed> passed_;
  size_t passed_bytes_ = 0;
  std::optional<cluster::Job> job_;
};

}  // namespace hotkv
