// Forwards a RESP client's commands to the cluster, and hands their replies back unread.
#include <deque>

#include "daemon/cluster/cluster_execution.h"

namespace hotkv::cluster {
namespace {

constexpr size_t kMostForwarded = 1024;
constexpr size_t kMostForwardedBytes = size_t{1} << 20;
// With this many commands under way, each client gets one at a time. A server's queue then stays well within the
// timeout.
constexpr size_t kCrowdedCommands = 8192;

class ClusterRelay final : public Relay {
 public:
  ClusterRelay(Front& front, AnswerQueue& answers, Reply& reply) : front_(front), answers_(answers), reply_(reply) {}

  bool CanForward(const LimiterCommand& command, Arguments arguments, Role role) const override {
    const bool has_room = forwarded_.size() < kMostForwarded && forwarded_bytes_ < kMostForwardedBytes &&
                          front_.batcher().outstanding() < kCrowdedCommands;
    return IsPassedThrough(command, arguments, role, front_.service().registry()) && (has_room || !owes_replies());
  }

  void Forward(const LimiterCommand& command, Arguments arguments, Stats::OfCommand& stats) override {
    forwarded_.push_back({front_.batcher().Add(command, arguments, waker_), &stats});
    forwarded_bytes_ += forwarded_.back().ticket.request_bytes;
  }

  void Collect() override {
    for (; owes_replies(); forwarded_.pop_front()) {
      const auto& [ticket, stats] = forwarded_.front();
      const std::string_view reply = ticket.reply();
      if (reply.empty()) return;
      forwarded_bytes_ -= ticket.request_bytes;
      if (reply.starts_with('-')) {
        ++stats->failed;
        reply_.Error(front_.partitions().WithoutPrefix(ticket.batch->partition, reply.substr(1, reply.size() - 3)));
      } else {
        answers_.buffer().Append(reply);
      }
    }
  }

  bool owes_replies() const override { return !forwarded_.empty(); }
  size_t memory_bytes() const override { return forwarded_bytes_ + (forwarded_.size() * sizeof(Forwarded)); }

  std::unique_ptr<Execution> NewExecution(Caller caller) override {
    return std::make_unique<ClusterExecution>(front_, std::move(caller), *waker_);
  }

 private:
  struct Forwarded {
    Batcher::Ticket ticket;
    Stats::OfCommand* stats;
  };

  Front& front_;
  AnswerQueue& answers_;
  Reply& reply_;
  Batcher::SharedWaker waker_ = std::make_shared<std::function<void()>>([this] { answers_.Resume(); });
  std::deque<Forwarded> forwarded_;
  size_t forwarded_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Relay> Front::OpenRelay(AnswerQueue& answers, Reply& reply) {
  return std::make_unique<ClusterRelay>(*this, answers, reply);
}

}  // namespace hotkv::cluster
