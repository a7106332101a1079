#include "daemon/session/relay.h"

#include <memory>

namespace hotkv {
namespace {

constexpr size_t kMostPassed = 1024;
constexpr size_t kMostPassedBytes = size_t{1} << 20;
// With this many errands under way, each client gets one at a time. A server's queue then stays well within the
// timeout.
constexpr size_t kCrowdedErrands = 8192;

}  // namespace

void Relay::Pass(const Command& command, Arguments arguments) {
  const LimiterCommand& of_limiter = *command.of_limiter;
  const Partitions& partitions = front_.partitions();
  const auto errand = std::make_shared<cluster::Errand>();
  const std::optional<size_t> partition = cluster::PartitionOfKeys(of_limiter, arguments, partitions);
  if (partition) {
    constexpr size_t kUsualRequestBytes = 127;
    errand->request.reserve(kUsualRequestBytes);
    cluster::AppendWithPrefix(of_limiter, arguments, partitions.PrefixOf(*partition), errand->request);
    errand->slot = partitions.SlotIn(*partition, cluster::FirstNameIn(of_limiter, arguments));
    errand->repeatable = cluster::IsRepeatable(of_limiter, arguments);
    front_.client().Send(errand);
  } else {
    errand->reply = "-" + std::string(cluster::kCrossPartition) + "\r\n";
    errand->done = true;
  }
  ++command.stats->calls;
  passed_bytes_ += errand->request.size();
  passed_.push_back({{errand, bell_}, command.stats, partition.value_or(0)});
}

bool Relay::HasRoomToPass() const {
  return passed_.size() < kMostPassed && passed_bytes_ < kMostPassedBytes &&
         front_.client().outstanding() < kCrowdedErrands;
}

void Relay::Collect() {
  for (; owes_replies() && passed_.front().errand->done; passed_.pop_front()) {
    const auto& [errand, stats, partition] = passed_.front();
    passed_bytes_ -= errand->request.size();
    if (errand->error().empty()) {
      // It is a status or integers, which RESP2 and RESP3 write alike.
      answers_.buffer().Append(errand->reply);
    } else {
      ++stats->failed;
      reply_.Error(front_.partitions().WithoutPrefix(partition, errand->error()));
    }
  }
}

}  // namespace hotkv
