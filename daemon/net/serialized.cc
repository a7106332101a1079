#include "daemon/net/serialized.h"

namespace hotkv {

template <typename Use>
void Serialized::Enter(Use use) {
  input_bytes_.store(connection_.input_bytes(), std::memory_order_relaxed);
  output_bytes_.store(connection_.output_bytes() + output_.size(), std::memory_order_relaxed);
  const MutexLock<SerialLock> lock(thread_.serial_lock());
  use(protocol_);
  if (const std::string_view output = protocol_->Sendable(); !output.empty()) {
    output_.Append(output);
    protocol_->Sent(output.size());
  }
  state_ = protocol_->state();
  owes_output_ = protocol_->owes_output();
  max_unsent_bytes_ = protocol_->max_unsent_bytes();
  protocol_bytes_ = protocol_->buffered_bytes();
  thread_.BeforeUnlock();
}

Serialized::Serialized(IoThread& thread, Link& connection, const ProtocolFactory& make_protocol)
    : thread_(thread), connection_(connection) {
  Enter([&](auto& protocol) { protocol = make_protocol(*this); });
}

Serialized::~Serialized() {
  {
    const MutexLock<SerialLock> lock(thread_.serial_lock());
    protocol_.reset();
  }
  if (woken_) thread_.Unlist(*this);
}

size_t Serialized::Consume(std::string_view input) {
  size_t taken = 0;
  // Another thread may have paused or finished it since the last notes.
  Enter([&](auto& protocol) { taken = protocol->state() == State::kListening ? protocol->Consume(input) : 0; });
  return taken;
}

std::string_view Serialized::Sendable() {
  input_bytes_.store(connection_.input_bytes(), std::memory_order_relaxed);
  return output_.view();
}

void Serialized::Sent(size_t bytes) {
  constexpr size_t kKeptBytes = size_t{8} << 10;
  output_.DropFront(bytes);
  if (output_.empty() && output_.capacity() > kKeptBytes) output_ = ByteBuffer();
  output_bytes_.store(connection_.output_bytes(), std::memory_order_relaxed);
}

void Serialized::Tick(int64_t idle_ms) {
  Enter([&](auto& protocol) { protocol->Tick(idle_ms); });
  if (!output_.empty()) connection_.Wake();
}

bool Serialized::AgreesToEnd(bool insists) {
  bool agrees = false;
  Enter([&](auto& protocol) { agrees = protocol->AgreesToEnd(insists); });
  if (!output_.empty()) connection_.Wake();
  return agrees;
}

void Serialized::OnTlsFailure(const std::string& cause) {
  Enter([&](auto& protocol) { protocol->OnTlsFailure(cause); });
}

void Serialized::Deliver() {
  woken_ = false;
  if (aborted_) return connection_.Abort();
  Enter([](auto& /*protocol*/) {});
  connection_.Wake();
}

void Serialized::Wake() {
  if (!woken_.exchange(true)) thread_.List(*this);
}

void Serialized::Abort() {
  aborted_ = true;
  Wake();
}

bool Serialized::RunAside(absl::FunctionRef<void()> work) {
  thread_.serial_lock().RunUnlocked(work);
  return true;
}

}  // namespace hotkv
