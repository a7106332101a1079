#include "storage/cold/cold_readers.h"

#include <pthread.h>

#include <algorithm>

#include "storage/cold/background.h"

namespace hotkv {

ColdReaders::~ColdReaders() {
  for (Reader& reader : readers_) {
    reader.state = State::kStopped;
    reader.state.notify_one();
  }
}

void ColdReaders::Dispatch() {
  for (; !queue_.empty(); queue_.pop_front()) {
    const auto idle = std::ranges::find_if(readers_, [](const Reader& one) { return one.state == State::kIdle; });
    if (idle == readers_.end() && readers_.size() == kMostThreads) return;
    Reader& reader = idle != readers_.end() ? *idle : readers_.emplace_back();
    if (!reader.thread.joinable()) reader.thread = std::jthread([this, &reader] { Run(reader); });
    reader.read = std::move(queue_.front());
    reader.state = State::kReading;
    reader.state.notify_one();
  }
}

void ColdReaders::Run(Reader& reader) {
  pthread_setname_np(pthread_self(), "cold-reader");
  YieldToHotKeys(ColdWork::kReading);
  for (reader.state.wait(State::kIdle); reader.state == State::kReading; reader.state.wait(State::kIdle)) {
    storage_.Read(std::exchange(reader.read, nullptr));
    State unless_stopped = State::kReading;
    reader.state.compare_exchange_strong(unless_stopped, State::kIdle);
    notify_();
  }
}

}  // namespace hotkv
