#include "daemon/net/loop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <list>
#include <stdexcept>
#include <string>
#include <utility>

#include "daemon/net/handle.h"
#include "daemon/net/serial_lock.h"

namespace hotkv {
namespace {

void ThrowOnError(int result) {
  if (result < 0) throw std::runtime_error(std::string("cannot set up the event loop: ") + uv_strerror(result));
}

template <typename Uv, typename Init>
Handle<Uv> MakeHandle(void* owner, Init init) {
  auto handle = std::make_unique<Uv>();
  ThrowOnError(init(handle.get()));
  handle->data = owner;
  return Handle<Uv>(handle.release());
}

}  // namespace

// Not uv_async_t: with libuv 1.44 the loop spins until the thread that has woken it runs again, and one of low priority
// has just lost its core to the loop.
class LoopWaker {
 public:
  explicit LoopWaker(uv_loop_t* loop) : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (descriptor_ < 0) ThrowOnError(uv_translate_sys_error(errno));
    poll_ = MakeHandle<uv_poll_t>(this, [&](auto* h) { return uv_poll_init(loop, h, descriptor_); });
    uv_poll_start(poll_.get(), UV_READABLE, [](uv_poll_t* poll, int /*status*/, int /*events*/) {
      eventfd_t wakes = 0;
      eventfd_read(static_cast<LoopWaker*>(poll->data)->descriptor_, &wakes);
    });
  }
  LoopWaker(const LoopWaker&) = delete;
  LoopWaker& operator=(const LoopWaker&) = delete;
  ~LoopWaker() {
    poll_.reset();
    close(descriptor_);
  }

  void Wake() const { eventfd_write(descriptor_, 1); }

 private:
  int descriptor_;
  Handle<uv_poll_t> poll_;
};

class OwnedLoop {
 public:
  OwnedLoop() { ThrowOnError(uv_loop_init(&uv_)); }
  OwnedLoop(const OwnedLoop&) = delete;
  OwnedLoop& operator=(const OwnedLoop&) = delete;
  ~OwnedLoop() {
    uv_run(&uv_, UV_RUN_DEFAULT);  // Only closing handles are left.
    uv_loop_close(&uv_);
  }

  uv_loop_t* get() { return &uv_; }

 private:
  uv_loop_t uv_{};
};

struct Loop::Parts {
  struct Signal {
    std::function<void()> handler;
    Handle<uv_signal_t> handle;
  };

  OwnedLoop loop;
  LoopWaker waker{loop.get()};
  Handle<uv_timer_t> alarm = MakeHandle<uv_timer_t>(this, [this](auto* h) { return uv_timer_init(loop.get(), h); });
  Handle<uv_prepare_t> prepare =
      MakeHandle<uv_prepare_t>(this, [this](auto* h) { return uv_prepare_init(loop.get(), h); });
  std::list<Signal> signals;
  std::function<uint64_t()> before_sleep;
  SerialLock* lock = nullptr;

  void SetAlarm(uint64_t ms) const {
    uv_timer_start(alarm.get(), [](uv_timer_t* /*alarm*/) {}, ms, 0);
  }

  // libuv runs its callbacks straight after its own sleep. So this sleeps in its place, and leaves it only to look.
  void SleepUnlocked() {
    const int timeout_ms = uv_backend_timeout(loop.get());
    pollfd events = {.fd = uv_backend_fd(loop.get()), .events = POLLIN};
    lock->AssertHeld();
    timeout_ms == 0 ? lock->Yield() : lock->RunUnlocked([&] { poll(&events, 1, timeout_ms); });
    SetAlarm(0);
  }
};

Loop::Loop() : parts_(std::make_unique<Parts>()) {}

Loop::~Loop() = default;

void Loop::Run(std::function<uint64_t()> before_sleep) {
  parts_->before_sleep = std::move(before_sleep);
  uv_prepare_start(parts_->prepare.get(), [](uv_prepare_t* prepare) {
    Parts& parts = *static_cast<Parts*>(prepare->data);
    parts.SetAlarm(parts.before_sleep());
    if (parts.lock != nullptr) parts.SleepUnlocked();
  });
  uv_run(uv(), UV_RUN_DEFAULT);
  uv_prepare_stop(parts_->prepare.get());
}

void Loop::Stop() { uv_stop(uv()); }

void Loop::SleepWithout(SerialLock* lock) { parts_->lock = lock; }

void Loop::Wake() { parts_->waker.Wake(); }

void Loop::OnSignal(int signal_number, std::function<void()> handler) {
  Parts::Signal& signal = parts_->signals.emplace_back();
  signal.handler = std::move(handler);
  signal.handle = MakeHandle<uv_signal_t>(&signal, [this](auto* h) { return uv_signal_init(uv(), h); });
  const auto on_signal = [](uv_signal_t* handle, int /*number*/) {
    static_cast<Parts::Signal*>(handle->data)->handler();
  };
  ThrowOnError(uv_signal_start(signal.handle.get(), on_signal, signal_number));
}

uint64_t Loop::NowMs() const {
  // Another thread may be asking, in the middle of a long sleep.
  if (parts_->lock != nullptr) uv_update_time(uv());
  return uv_now(uv());
}

void Loop::UpdateClock() { uv_update_time(uv()); }

uv_loop_s* Loop::uv() const { return parts_->loop.get(); }

}  // namespace hotkv
