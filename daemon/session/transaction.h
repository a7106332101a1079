#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "daemon/session/command_table.h"
#include "limiter/base/bytes.h"

namespace hotkv {

// The commands between MULTI and EXEC.
class Transaction {
 public:
  // In Command::work, since no other client runs meanwhile.
  static constexpr size_t kMaxWork = 65'536;
  static constexpr size_t kMaxBytes = size_t{8} << 20;

  // False if it is full.
  [[nodiscard]] bool Add(const Command& command, Arguments arguments);
  // A command was refused, so EXEC will run none.
  void Spoil();
  // The error for EXEC, or empty if it may run.
  std::string WhyNotRun(const Session& session) const;
  void ForEach(const std::function<void(const Command&, Arguments)>& visit) const;
  // Replies for EXEC.
  void Run(Session& session) const;

  size_t size() const { return commands_.size(); }
  bool reads_events() const { return reads_events_; }
  size_t memory_bytes() const { return (commands_.capacity() * sizeof(void*)) + arguments_.capacity(); }

 private:
  std::vector<const Command*> commands_;
  // For each command, the number of its arguments, and then each with its size.
  ByteBuffer arguments_;
  size_t work_ = 0;
  bool reads_events_ = false;
  bool spoiled_ = false;
};

}  // namespace hotkv
