// What a RESP session needs of a backend whose answers come later. One that runs a command at once gives it no relay.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "daemon/backend/caller.h"
#include "daemon/commands/limiter_commands.h"
#include "daemon/service/health/stats.h"

namespace hotkv {

// One command, or those of one MULTI, from their start to their replies. They go on if it is destroyed.
class Execution {
 public:
  virtual ~Execution() = default;

  virtual void Add(const LimiterCommand& command, Arguments arguments) = 0;
  // With one command. With none it only brings the limiters' figures up to date.
  virtual void Start() = 0;
  virtual void StartTransaction() = 0;
  virtual bool done() const = 0;

  // Once it is done: why a transaction as a whole has no reply; empty if it has.
  virtual std::string FindFailure() const = 0;
  // Once it is done: one of these for each command in turn.
  virtual void WriteReply(Reply& reply) = 0;
  virtual void SkipReply() = 0;
};

// Takes one client's commands to the limiters, and resumes the client's queue of answers when a reply has come. Most
// commands are forwarded as they arrive. Any other request waits until these are answered, and then runs alone.
class Relay {
 public:
  Relay() = default;
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  virtual ~Relay() = default;

  // Whether the command can follow those that are under way. If there are none, whether it can be forwarded at all.
  virtual bool CanForward(const LimiterCommand& command, Arguments arguments, Role role) const = 0;
  // A failure is counted in `stats`.
  virtual void Forward(const LimiterCommand& command, Arguments arguments, Stats::OfCommand& stats) = 0;
  // Moves the replies that have come to the queue of answers, in order.
  virtual void Collect() = 0;
  virtual bool owes_replies() const = 0;
  virtual size_t memory_bytes() const = 0;

  // For a request that runs alone. It does not outlive the relay.
  virtual std::unique_ptr<Execution> NewExecution(Caller caller) = 0;
};

}  // namespace hotkv
