#pragma once

#include <atomic>
#include <cstdint>

namespace hotkv {

// A number that one thread changes, as cheaply as a plain one, and that any thread may read.
class Count {
 public:
  void operator+=(uint64_t more) { value_.store(*this + more, std::memory_order_relaxed); }
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for its number.
  operator uint64_t() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

}  // namespace hotkv
