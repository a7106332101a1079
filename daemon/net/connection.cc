#include "daemon/net/connection.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <utility>

#include "daemon/net/address.h"
#include "daemon/net/handshake_thread.h"
#include "daemon/net/hub.h"

namespace hotkv {
namespace {

constexpr uint64_t kHandshakeMs = 10'000;
constexpr uint64_t kFlushingMs = 10'000;
constexpr uint64_t kLingeringMs = 2'000;
constexpr unsigned kKeepAliveSeconds = 300;

struct WriteRequest {
  uv_write_t request{};
  ByteBuffer bytes;
};

uv_buf_t BufferOf(std::string_view bytes) { return {.base = const_cast<char*>(bytes.data()), .len = bytes.size()}; }

}  // namespace

Connection::Connection(Hub& hub, Handle<Socket> socket, const TlsContext* tls, const ProtocolFactory& make_protocol)
    : hub_(hub),
      socket_(std::move(socket)),
      peer_(PeerOf(*socket_)),
      opened_ms_(uv_now(socket_->handle.loop)),
      active_ms_(opened_ms_) {
  socket_->handle.data = this;
  if (socket_->handle.type == UV_TCP) {
    uv_tcp_nodelay(&socket_->tcp, 1);
    uv_tcp_keepalive(&socket_->tcp, 1, kKeepAliveSeconds);
  }
  if (tls != nullptr) handshake_ = hub_.handshakes().Begin(*this, *tls);
  peer_.tls = tls != nullptr;
  protocol_ = make_protocol(*this);
  if (tls != nullptr && tls->is_client()) {
    handshake_->stream.Decrypt({}, handshake_->plain);  // This writes the greeting.
    SendTlsOutput(handshake_->stream);
  }
  Wake();
}

Connection::~Connection() {
  phase_ = Phase::kAborted;
  woken_ = true;  // The protocol's destructor must not put this back on the hub's list.
  protocol_.reset();
  if (handshake_) hub_.handshakes().Abandon(*handshake_);
  hub_.CountBuffers(buffered_bytes_, 0);
}

void Connection::Wake() {
  if (!std::exchange(woken_, true)) hub_.Defer(*this);
}

void Connection::Abort() {
  if (aborted()) return;
  SetReading(false);
  phase_ = Phase::kAborted;
  hub_.CountBuffers(std::exchange(buffered_bytes_, 0), 0);
  Wake();
}

bool Connection::HasHungUp() const {
  // A reset or an error is reported without being asked for.
  pollfd watched = {.fd = peer_.descriptor, .events = POLLRDHUP};
  return input_ended_ || poll(&watched, 1, 0) > 0;
}

bool Connection::HasUnreadInput() const { return KernelQueueBytes(SIOCINQ) > 0; }

void Connection::Resume() {
  woken_ = false;
  if (phase_ != Phase::kOpen) return;
  const size_t waiting_bytes = input_.size();
  const bool more_to_consume = Feed({});
  // The time for which a request was kept waiting is not the peer's silence.
  if (input_.size() < waiting_bytes) active_ms_ = uv_now(socket_->handle.loop);
  FlushAndUpdate(more_to_consume);
}

void Connection::Tick(uint64_t now_ms) {
  // One write may be megabytes long, and a peer that is taking it is not idle.
  const size_t undelivered = UndeliveredBytes();
  const bool peer_is_reading = std::exchange(undelivered_at_tick_, undelivered) != undelivered;
  if (peer_is_reading) active_ms_ = now_ms;
  if (IsOverdue(now_ms)) return Abort();
  if (phase_ == Phase::kOpen) protocol_->Tick(static_cast<int64_t>(now_ms - active_ms_));
}

size_t Connection::UndeliveredBytes() const {
  // Most connections keep up, and are spared the system call.
  const bool keeps_up = phase_ == Phase::kOpen && writing_bytes_ == 0;
  return keeps_up ? 0 : uv_stream_get_write_queue_size(&socket_->stream) + KernelQueueBytes(SIOCOUTQ);
}

bool Connection::IsOverdue(uint64_t now_ms) const {
  if (handshake_ && now_ms - opened_ms_ > kHandshakeMs) return true;
  const uint64_t idle_ms = now_ms - active_ms_;
  if (phase_ == Phase::kFlushing) return idle_ms > kFlushingMs;
  return phase_ == Phase::kLingering && idle_ms > kLingeringMs;
}

void Connection::Close() {
  // Not SIOCOUTQ, which also counts a reply that an idle peer has read and not yet acknowledged.
  const bool all_sent = output_bytes() == 0 && KernelQueueBytes(SIOCOUTQNSD) == 0;
  const bool all_consumed = input_.empty() && !HasUnreadInput();
  if (all_sent && all_consumed) return Abort();
  if (phase_ == Phase::kOpen) BeginClosing();
}

bool Connection::Drain(bool insists) {
  if (phase_ != Phase::kOpen) return true;
  if (draining_ || (!insists && (!has_spoken_ || !input_.empty() || HasUnreadInput()))) return false;
  draining_ = protocol_->AgreesToEnd(insists) || insists;
  if (draining_) Wake();
  return false;
}

size_t Connection::KernelQueueBytes(unsigned queue) const {
  int bytes = 0;
  return ioctl(peer_.descriptor, queue, &bytes) == 0 ? static_cast<size_t>(bytes) : 0;
}

void Connection::OnRead(ssize_t count, const char* bytes) {
  if (count == 0) return;
  if (count == UV_EOF) {
    input_ended_ = true;
    SetReading(false);
  }
  const bool failed = count < 0 && count != UV_EOF;
  const bool both_sides_closed = input_ended_ && phase_ == Phase::kLingering;
  if (failed || both_sides_closed) Abort();
  if (phase_ != Phase::kOpen) return;

  std::string_view fresh(bytes, count > 0 ? static_cast<size_t>(count) : 0);
  active_ms_ = uv_now(socket_->handle.loop);
  hub_.CountTraffic(fresh.size(), 0);
  if (handshake_ && !fresh.empty()) return SubmitHandshakeStep(fresh);
  // After a full read libuv would read this socket up to 31 times more before it turned to any other.
  const bool yield = fresh.size() == Hub::kReadBytes;
  if (tls_ && !fresh.empty()) {
    const TlsStream::Result result = tls_->Decrypt(std::exchange(fresh, {}), input_);
    input_ended_ = result == TlsStream::Result::kClosed;
    if (result == TlsStream::Result::kFailed) return FailTls(*tls_);
  }
  FlushAndUpdate(Feed(fresh) || yield);
}

void Connection::SubmitHandshakeStep(std::string_view received) {
  SetReading(false);
  submitted_bytes_ = received.size();
  handshake_->received.Append(received);
  hub_.handshakes().Submit(handshake_);
  CountBuffers();
}

void Connection::AfterHandshakeStep() {
  submitted_bytes_ = 0;
  if (phase_ != Phase::kOpen) return;
  if (handshake_->result == TlsStream::Result::kFailed) return FailTls(handshake_->stream);
  input_ended_ = handshake_->result == TlsStream::Result::kClosed;
  SendTlsOutput(handshake_->stream);
  if (handshake_->stream.handshake_done() || !handshake_->plain.empty()) {
    // The first request may have come with the end of the handshake.
    input_ = std::move(handshake_->plain);
    tls_ = std::move(handshake_->stream);
    handshake_.reset();
  }
  FlushAndUpdate(Feed({}));
}

void Connection::FailTls(TlsStream& stream) {
  protocol_->OnTlsFailure(stream.failure());
  hub_.Warn("TLS with " + peer_.address + " failed: " + stream.failure());
  SendTlsOutput(stream);
  BeginClosing();
}

// Returns whether the protocol may have more to do with what has already arrived.
bool Connection::Feed(std::string_view fresh) {
  // The common case is parsed where it was read, and only an incomplete end is copied.
  const bool in_place = input_.empty();
  if (!in_place) input_.Append(fresh);
  const std::string_view offered = in_place ? fresh : input_.view();
  const bool can_offer = !offered.empty() && CanConsume();
  const size_t taken = can_offer ? protocol_->Consume(offered) : 0;
  has_spoken_ |= can_offer;
  if (in_place) {
    input_.Append(fresh.substr(taken));
  } else {
    input_.DropFront(taken);
  }
  if (input_.empty() && input_.capacity() > 0) input_ = ByteBuffer();
  return taken > 0 && !input_.empty();
}

void Connection::FlushAndUpdate(bool more_to_consume) {
  const bool could_consume = CanConsume();
  SendOutput();
  if (aborted()) return;
  const bool input_was_held_up = !could_consume && !input_.empty();
  more_to_consume = CanConsume() && (more_to_consume || input_was_held_up);
  if (IsConversationOver(more_to_consume) && !protocol_->owes_output()) {
    draining_ ? Close() : BeginClosing();
  } else {
    const bool wants_input = IsHandshaking() ? submitted_bytes_ == 0 : CanConsume();
    // What has already arrived comes first.
    SetReading(wants_input && !input_ended_ && !draining_ && !more_to_consume);
    if (more_to_consume) Wake();
  }
  CountBuffers();
}

inline bool Connection::IsConversationOver(bool more_to_consume) const {
  const bool nothing_follows = (input_ended_ || draining_) && !more_to_consume;
  // A protocol that has finished still needs the handshake to send its last words.
  if (IsHandshaking()) return nothing_follows;
  if (protocol_->state() == Protocol::State::kFinished) return true;
  if (!nothing_follows) return false;
  // Input that a listening protocol has left is part of a request, whose rest will never come.
  const bool requests_wait = !input_.empty() && !CanConsume();
  return !requests_wait;
}

bool Connection::CanConsume() const {
  return phase_ == Phase::kOpen && output_bytes() < protocol_->max_unsent_bytes() &&
         protocol_->state() == Protocol::State::kListening;
}

void Connection::SetReading(bool reading) {
  if (aborted() || std::exchange(reading_, reading) == reading) return;
  if (!reading) {
    uv_read_stop(&socket_->stream);
    return;
  }
  const auto lend_buffer = [](uv_handle_t* handle, size_t /*wanted*/, uv_buf_t* buffer) {
    *buffer = {.base = static_cast<Connection*>(handle->data)->hub_.read_buffer(), .len = Hub::kReadBytes};
  };
  const auto on_read = [](uv_stream_t* stream, ssize_t count, const uv_buf_t* buffer) {
    static_cast<Connection*>(stream->data)->OnRead(count, buffer->base);
  };
  if (uv_read_start(&socket_->stream, lend_buffer, on_read) != 0) Abort();
}

void Connection::SendOutput() {
  if (handshake_) return;
  const std::string_view output = IsHandshaking() ? std::string_view() : protocol_->Sendable();
  if (tls_) {
    if (!output.empty()) tls_->Encrypt(output);
    SendTlsOutput(*tls_);
  } else {
    Write(output);
  }
  if (!output.empty()) protocol_->Sent(output.size());
}

void Connection::SendTlsOutput(TlsStream& stream) {
  ByteBuffer wire;
  stream.TakeOutput(wire);
  Write(wire.view());
}

void Connection::Write(std::string_view bytes) {
  if (bytes.empty() || aborted()) return;
  hub_.CountTraffic(0, bytes.size());
  if (writing_bytes_ == 0) {
    const uv_buf_t buffer = BufferOf(bytes);
    const int written = uv_try_write(&socket_->stream, &buffer, 1);
    if (written < 0 && written != UV_EAGAIN) return Abort();
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
    if (bytes.empty()) return;
  }
  queued_.Append(bytes);
  if (writing_bytes_ == 0) WriteQueued();
}

void Connection::WriteQueued() {
  if (queued_.empty() || aborted()) return;
  auto write = std::make_unique<WriteRequest>();
  write->bytes = std::move(queued_);
  write->request.data = write.get();
  const uv_buf_t buffer = BufferOf(write->bytes.view());
  const auto on_written = [](uv_write_t* request, int status) {
    const std::unique_ptr<WriteRequest> done(static_cast<WriteRequest*>(request->data));
    if (auto* connection = static_cast<Connection*>(request->handle->data)) connection->OnWritten(status);
  };
  if (uv_write(&write->request, &socket_->stream, &buffer, 1, on_written) != 0) return Abort();
  writing_bytes_ = write.release()->bytes.size();
}

void Connection::OnWritten(int status) {
  writing_bytes_ = 0;
  active_ms_ = uv_now(socket_->handle.loop);
  if (status != 0) Abort();
  WriteQueued();
  if (phase_ == Phase::kFlushing) {
    LingerIfFlushed();
  } else {
    Wake();
  }
}

void Connection::BeginClosing() {
  if (aborted()) return;
  if (tls_ && tls_->handshake_done()) {
    tls_->SayGoodbye();
    SendOutput();
  }
  if (aborted()) return;
  phase_ = Phase::kFlushing;
  active_ms_ = uv_now(socket_->handle.loop);
  input_ = ByteBuffer();
  SetReading(!input_ended_);
  LingerIfFlushed();
}

void Connection::LingerIfFlushed() {
  if (aborted() || output_bytes() > 0) return;
  phase_ = Phase::kLingering;
  if (input_ended_ || shutdown(peer_.descriptor, SHUT_WR) != 0) Abort();
}

void Connection::CountBuffers() {
  if (aborted()) return;
  const size_t bytes =
      submitted_bytes_ + input_.capacity() + writing_bytes_ + queued_.capacity() + protocol_->buffered_bytes();
  if (bytes != buffered_bytes_) hub_.CountBuffers(std::exchange(buffered_bytes_, bytes), bytes);
}

}  // namespace hotkv
