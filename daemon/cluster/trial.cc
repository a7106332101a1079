#include "daemon/cluster/trial.h"

#include <memory>
#include <utility>

namespace hotkv::cluster {

std::vector<RequestPtr> TryPolicy(Client& client, const Mirror& mirror, const Partitions& partitions,
                                  std::string_view name, const Trial& trial,
                                  std::function<void(const std::string& error)> then) {
  struct Poll {
    void CountOff() {
      if (--under_way == 0) then(error);
    }

    std::function<void(const std::string& error)> then;
    // A request may be done as soon as it is sent.
    size_t under_way = 1;
    std::string error{};
  };
  const auto poll = std::make_shared<Poll>(Poll{std::move(then)});
  const std::string message = Pack(trial);
  std::vector<RequestPtr> requests;
  for (size_t partition = 0; partition < partitions.count(); ++partition) {
    if (!mirror.CanReach(name, partition)) continue;
    Request request = mirror.RequestAbout(kTryCommand, name, partition, {message});
    request.on_done = [poll, &partitions, partition](const Request& done) {
      const std::string conflict = MessageIn<std::string>(ReplyValue::Of(done.reply)).value_or("");
      if (!conflict.empty()) poll->error = "ERR " + partitions.WithoutPrefix(partition, conflict);
      poll->CountOff();
    };
    ++poll->under_way;
    requests.push_back(client.Send(std::move(request)));
  }
  poll->CountOff();
  return requests;
}

}  // namespace hotkv::cluster
