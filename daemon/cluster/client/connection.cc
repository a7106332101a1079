#include "daemon/cluster/client/connection.h"

#include <algorithm>
#include <utility>

#include "daemon/cluster/client/node.h"
#include "daemon/resp/reply_reader.h"

namespace hotkv::cluster {
namespace {

constexpr uint64_t kRedialMs = 100;
// Looking a name up, TLS and the greeting take several round trips. A dial that runs out of time has twice as much the
// next time.
constexpr uint64_t kLeastDialPatienceMs = 2000;
constexpr uint64_t kMostDialPatienceMs = 16'000;
constexpr std::string_view kReplicaPatienceMs = "1000";
constexpr size_t kLeastWindowBytes = size_t{2} << 10;
constexpr size_t kFirstWindowBytes = size_t{16} << 10;

uint64_t DialPatienceMs(uint64_t wanted_ms) { return std::clamp(wanted_ms, kLeastDialPatienceMs, kMostDialPatienceMs); }

}  // namespace

Connection::Connection(const Context& context, Node& node, uint64_t patience_ms)
    : context_(context),
      node_(node),
      greeting_(context.access, node.address),
      patience_ms_(patience_ms),
      dial_patience_ms_(DialPatienceMs(patience_ms)) {}

void Connection::Send(RequestPtr request, bool asking) {
  // Questions about the server itself matter most when it is overloaded.
  const bool is_urgent = request->direct && request->pace == Request::Pace::kQuick;
  const uint32_t commands = request->commands;
  Entry entry = {std::move(request), asking, commands};
  if (unsent_.empty() && HasRoom()) return Write(std::move(entry), NowMs());
  unsent_.insert(is_urgent ? unsent_.begin() : unsent_.end(), std::move(entry));
}

void Connection::Upkeep() {
  const uint64_t now_ms = NowMs();
  const bool is_greeting = state_ == State::kGreeting;
  const uint64_t patience_ms = is_greeting ? dial_patience_ms_ : patience_ms_;
  if ((is_greeting || !sent_.empty()) && now_ms - heard_ms_ > patience_ms) {
    if (is_greeting) dial_patience_ms_ = DialPatienceMs(2 * patience_ms);
    Close(About("has not answered for " + std::to_string(patience_ms) + " ms"));
  }
  if (state_ == State::kClosed && !idle() && now_ms >= dial_ms_) {
    state_ = State::kGreeting;
    greeting_replies_ = 0;
    heard_ms_ = dial_ms_ = now_ms;
    socket_ = context_.transport.Connect(node_.address, node_.hostname, *this);
    socket_->Write(greeting_.request());
  }
  WriteUnsent();
}

void Connection::Close(std::string cause) {
  socket_.reset();
  if (std::exchange(state_, State::kClosed) == State::kGreeting) dial_ms_ = NowMs() + kRedialMs;
  failure_ = std::move(cause);
  answered_ = unanswered_bytes_ = 0;
  for (const std::deque<Entry>& entries : {std::exchange(sent_, {}), std::exchange(unsent_, {})}) {
    for (const Entry& entry : entries) {
      if (!entry.request->done) context_.owner.OnLost(entry.request, failure_);
    }
  }
}

void Connection::Sweep(absl::FunctionRef<bool(const RequestPtr&)> takes) {
  for (const Entry& entry : sent_) {
    if (!entry.request->done) takes(entry.request);
  }
  std::erase_if(unsent_, [takes](const Entry& entry) { return takes(entry.request); });
}

size_t Connection::OnInput(std::string_view input) {
  heard_ms_ = NowMs();
  size_t taken = 0;
  while (state_ != State::kClosed) {
    const std::optional<size_t> size = MeasureReply(input.substr(taken));
    if (!size) Refuse(About("does not answer as Redis or Valkey would"));
    if (size.value_or(0) == 0) break;
    const std::string_view reply = input.substr(std::exchange(taken, taken + *size), *size);
    if (state_ == State::kGreeting) {
      TakeGreeting(reply);
    } else if (answered_ < sent_.size()) {
      TakeReply(reply);
    } else {
      state_ == State::kWaiting ? TakeWait(reply) : Close(About("has sent a reply to no command"));
    }
  }
  WriteUnsent();
  return taken;
}

void Connection::Refuse(std::string cause) {
  context_.owner.OnRefused(cause);
  Close(std::move(cause));
}

bool Connection::HasRoom() const {
  return (state_ == State::kOpen || state_ == State::kOwingWait) && unanswered_bytes_ < window_bytes_;
}

void Connection::WriteUnsent() {
  while (!unsent_.empty() && HasRoom()) {
    Entry entry = std::move(unsent_.front());
    unsent_.pop_front();
    // Under overload the oldest would each be sent just in time to be charged, and too late to be answered.
    Request& request = *entry.request;
    const uint64_t now_ms = NowMs();
    if (now_ms + std::min(4 * latency_ms_, request.patience_ms / 2) >= request.deadline_ms) {
      context_.owner.GiveUp(request, About("is too slow for all that it is asked"));
    } else {
      Write(std::move(entry), now_ms);
    }
  }
  if (state_ != State::kOwingWait) return;
  state_ = State::kWaiting;
  awaited_replicas_ = node_.CountReplicasToAwait();
  socket_->Write(EncodeCommand({"WAIT", std::to_string(awaited_replicas_), kReplicaPatienceMs}));
}

void Connection::Write(Entry entry, uint64_t now_ms) {
  Request& request = *entry.request;
  if (entry.asking) socket_->Write(EncodeCommand({"ASKING"}));
  socket_->Write(request.text);
  ++request.unanswered;
  entry.needs_wait = request.pace == Request::Pace::kReplicated && node_.CountReplicasToAwait() > 0;
  if (entry.needs_wait) state_ = State::kOwingWait;
  entry.written_ms = now_ms;
  entry.bytes = request.text.size();
  unanswered_bytes_ += entry.bytes;
  if (sent_.empty()) heard_ms_ = now_ms;
  sent_.push_back(std::move(entry));
}

void Connection::TakeGreeting(std::string_view reply) {
  const std::string objection = greeting_.FindObjection(greeting_replies_, reply);
  if (!objection.empty()) return Refuse(About(objection));
  if (!greeting_.IsLastReply(greeting_replies_++, reply)) return;
  state_ = State::kOpen;
  failure_.clear();
  window_bytes_ = kFirstWindowBytes;
  least_latency_ms_ = heard_ms_ - dial_ms_;
  latency_ms_ = 0;
  dial_patience_ms_ = DialPatienceMs(std::max(patience_ms_, 2 * least_latency_ms_));
}

void Connection::TakeReply(std::string_view reply) {
  Entry& entry = sent_[answered_];
  if (std::exchange(entry.asking, false)) return;
  if (!entry.request->done && !entry.has_error) entry.request->reply = reply;
  entry.has_error |= reply.starts_with('-');
  if (--entry.commands > 0) return;
  ResizeWindow(entry);
  // Replies are handed on in the order in which they came.
  if (entry.needs_wait || answered_ > 0) {
    ++answered_;
  } else {
    DeliverFirst();
  }
}

void Connection::TakeWait(std::string_view reply) {
  // A replica that has turned out to be gone need not confirm.
  const ReplyValue count = ReplyValue::Of(reply);
  const bool confirmed = !count.is_error() && count.number >= std::min(awaited_replicas_, node_.CountReplicasToAwait());
  state_ = State::kOpen;
  while (answered_ > 0) {
    --answered_;
    const Entry& entry = sent_.front();
    if (!entry.request->done) entry.request->unconfirmed = entry.needs_wait && !confirmed;
    DeliverFirst();
  }
}

// A reply may be delayed by an eighth of the patience. While they are in time, a window that is full doubles with each
// round trip. Otherwise it shrinks, within one round trip, to what the server can answer in that time.
void Connection::ResizeWindow(const Entry& answered) {
  unanswered_bytes_ -= answered.bytes;
  latency_ms_ = heard_ms_ - answered.written_ms;
  least_latency_ms_ = std::min(least_latency_ms_, latency_ms_);
  const uint64_t delay_ms = latency_ms_ - least_latency_ms_;
  if (delay_ms > patience_ms_ / 8) {
    const size_t excess_bytes = answered.bytes - (answered.bytes * (patience_ms_ / 8) / delay_ms);
    window_bytes_ -= std::min(excess_bytes, window_bytes_ - kLeastWindowBytes);
  } else if (!unsent_.empty()) {
    window_bytes_ = std::min(window_bytes_ + answered.bytes, kMostWindowBytes);
  }
}

void Connection::DeliverFirst() {
  const RequestPtr request = std::move(sent_.front().request);
  sent_.pop_front();
  if (request->done) return;
  --request->unanswered;
  context_.owner.OnReply(node_, request);
}

std::string Connection::About(std::string_view rest) const { return node_.address.Show() + " " + std::string(rest); }

}  // namespace hotkv::cluster
