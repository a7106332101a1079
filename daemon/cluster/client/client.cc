#include "daemon/cluster/client/client.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "limiter/partition.h"

namespace hotkv::cluster {
namespace {

constexpr uint64_t kRetryPauseMs = 20;
// With these a server says that it has run nothing, and that it or another may soon do better.
constexpr auto kPassingErrors = std::to_array<std::string_view>(
    {"MOVED ", "ASK ", "TRYAGAIN ", "CLUSTERDOWN ", "LOADING ", "READONLY ", "MASTERDOWN ", "BUSY "});

uint16_t QueueNumberOf(size_t slot, const Request& request) {
  return static_cast<uint16_t>((2 * slot) + (request.pace == Request::Pace::kQuick ? 0 : 1));
}

}  // namespace

Client::Client(std::unique_ptr<Transport> transport, Access access)
    : transport_(std::move(transport)),
      access_(std::move(access)),
      topology_({*this, *transport_, access_},
                [this](Node& node, const RequestPtr& request) { SendTo(node, request); }) {}

void Client::Send(const RequestPtr& request) {
  Queue* queue = Admit(*request, QueueNumberOf(topology_.clustered() ? request->slot : 0, *request));
  if (queue != nullptr && (!queue->parked.empty() || !TryDispatch(*queue, request))) Park(request, 0);
}

RequestPtr Client::Send(Request request) {
  RequestPtr shared = std::make_shared<Request>(std::move(request));
  Send(shared);
  return shared;
}

void Client::SendTo(Node& node, const RequestPtr& request) {
  request->direct = true;
  if (Queue* queue = Admit(*request, QueueNumberOf(kSlots, *request))) Dispatch(*queue, node, request);
}

uint64_t Client::Upkeep() {
  const uint64_t now_ms = NowMs();
  if (now_ms >= next_expiry_ms_) Expire();
  topology_.Upkeep(now_ms, /*may_forget=*/stalled_.empty());
  ResumeParked();
  const uint64_t admitted = next_number_;
  for (const auto& [address, node] : topology_.nodes()) {
    node->quick.Upkeep();
    node->slow.Upkeep();
  }
  // A request that was done meanwhile may have sent another.
  if (transport_->Flush() || next_number_ != admitted) return 0;
  const uint64_t until_expiry_ms = std::max(next_expiry_ms_, now_ms) - now_ms;
  return std::min(until_expiry_ms, stalled_.empty() ? 100 : kRetryPauseMs / 4);
}

void Client::OnReply(Node& from, const RequestPtr& request) {
  Queue& queue = queues_[request->queue];
  --queue.dispatched;
  if (!request->direct && request->reply.starts_with('-') && Reroute(from, request)) return;
  if (request->number >= queue.refused) queue.refused.reset();
  if (!queue.parked.empty()) FailOvertaken(queue, *request);
  request->unanswered = 0;
  Finish(queue, *request);
}

void Client::OnLost(const RequestPtr& request, const std::string& cause) {
  if (request->direct || (request->in_doubt() && !request->repeatable)) return GiveUp(*request, cause);
  Queue& queue = queues_[request->queue];
  --queue.dispatched;
  queue.cause = cause;
  Park(request, 0);
}

void Client::GiveUp(Request& request, std::string_view cause) {
  --queues_[request.queue].dispatched;
  Fail(request, cause);
}

void Client::OnRefused(const std::string& cause) {
  if (refusal_.empty()) refusal_ = cause;
}

// Null if there is no room, and the request has failed.
Client::Queue* Client::Admit(Request& request, uint16_t queue_number) {
  const uint64_t usual_ms = request.pace == Request::Pace::kQuick ? access_.timeout_ms : access_.slow_timeout_ms();
  request.patience_ms = request.patience_ms > 0 ? std::min(request.patience_ms, usual_ms) : usual_ms;
  request.deadline_ms = NowMs() + request.patience_ms;
  request.number = next_number_++;
  request.queue = queue_number;
  request.bytes = sizeof request + request.text.size();
  next_expiry_ms_ = std::min(next_expiry_ms_, request.deadline_ms);
  Queue& queue = queues_[queue_number];
  const bool has_room = queue.bytes + queued_bytes_ < kMostQueuedBytes;
  ++outstanding_;
  queue.bytes += request.bytes;
  queued_bytes_ += request.bytes;
  if (has_room) return &queue;
  Fail(request, "too many commands are waiting for this shard");
  return nullptr;
}

bool Client::TryDispatch(Queue& queue, const RequestPtr& request) {
  Node* node = request->asked != nullptr ? request->asked : topology_.OwnerOf(request->slot);
  if (node == nullptr) {
    queue.cause = topology_.FindTrouble();
    if (queue.cause.empty()) queue.cause = "no server has slot " + std::to_string(request->slot);
    return false;
  }
  if (queue.dispatched > 0 && (queue.refused || queue.node != node)) return false;
  Dispatch(queue, *node, request);
  return true;
}

void Client::Dispatch(Queue& queue, Node& node, const RequestPtr& request) {
  queue.node = &node;
  ++queue.dispatched;
  Connection& connection = request->pace == Request::Pace::kQuick ? node.quick : node.slow;
  connection.Send(request, /*asking=*/std::exchange(request->asked, nullptr) != nullptr);
}

// False if the error is the request's own.
bool Client::Reroute(Node& from, const RequestPtr& request) {
  const std::string_view error = request->error();
  if (std::ranges::none_of(kPassingErrors, [error](std::string_view kind) { return error.starts_with(kind); })) {
    return false;
  }
  Node* next = topology_.FollowRefusal(from, request->slot, error);
  if (error.starts_with("ASK ")) request->asked = next;
  Queue& queue = queues_[request->queue];
  queue.cause = from.address.Show() + " says: " + std::string(error);
  if (next == nullptr && !queue.refused) queue.refused = request->number;
  Park(request, next != nullptr ? 0 : kRetryPauseMs);
  return true;
}

// What a server has refused must not run after a later request that it has taken, such as a HOLD after its SETTLE. ASK
// is the exception: it says that the server has none of the request's limiters, so the later one was about others,
// unless they have moved back within the request's few seconds.
void Client::FailOvertaken(Queue& queue, const Request& answered) {
  for (auto at = queue.parked.begin(); at != queue.parked.end() && at->first < answered.number;) {
    const RequestPtr request = (at++)->second;
    if (request->asked != nullptr) continue;
    queue.parked.erase(request->number);
    Fail(*request, queue.cause);
  }
}

void Client::Park(const RequestPtr& request, uint64_t pause_ms) {
  Queue& queue = queues_[request->queue];
  queue.parked.emplace(request->number, request);
  queue.resume_ms = std::max(queue.resume_ms, NowMs() + pause_ms);
  stalled_.insert(request->queue);
}

void Client::ResumeParked() {
  std::erase_if(stalled_, [this](uint16_t number) {
    Queue& queue = queues_[number];
    // An earlier one that is dispatched may yet come back.
    if (queue.dispatched > 0 || NowMs() < queue.resume_ms) return queue.parked.empty();
    while (!queue.parked.empty() && TryDispatch(queue, queue.parked.begin()->second)) {
      queue.parked.erase(queue.parked.begin());
    }
    return queue.parked.empty();
  });
}

void Client::Expire() {
  const uint64_t now_ms = NowMs();
  next_expiry_ms_ = UINT64_MAX;
  // Collected first, since a request that is done may send another.
  std::vector<std::pair<RequestPtr, std::string>> overdue;
  const auto collect = [&](const RequestPtr& request, const std::string& cause, std::string_view who) {
    if (request->deadline_ms > now_ms) {
      next_expiry_ms_ = std::min(next_expiry_ms_, request->deadline_ms);
      return false;
    }
    overdue.emplace_back(request, cause.empty() ? std::string(who) + " has not answered in time" : cause);
    return true;
  };
  for (const auto& [address, node] : topology_.nodes()) {
    const std::string who = address.Show();
    for (Connection* connection : {&node->quick, &node->slow}) {
      connection->Sweep([&](const RequestPtr& request) { return collect(request, connection->failure(), who); });
    }
  }
  for (const auto& [request, cause] : overdue) --queues_[request->queue].dispatched;
  for (const uint16_t number : stalled_) {
    Queue& queue = queues_[number];
    std::erase_if(queue.parked, [&](const auto& entry) { return collect(entry.second, queue.cause, "the shard"); });
  }
  for (const auto& [request, cause] : overdue) Fail(*request, cause);
}

void Client::Fail(Request& request, std::string_view cause) {
  if (!request.direct) ++failures_;
  request.unconfirmed = false;
  request.reply = "-" + std::string(request.in_doubt() ? kMaybeApplied : kNotApplied) + std::string(cause) + "\r\n";
  Finish(queues_[request.queue], request);
}

void Client::Finish(Queue& queue, Request& request) {
  request.done = true;
  --outstanding_;
  queue.bytes -= request.bytes;
  queued_bytes_ -= request.bytes;
  if (request.on_done) std::exchange(request.on_done, nullptr)(request);
  if (request.waker != nullptr) (*request.waker)();
}

}  // namespace hotkv::cluster
