#pragma once

#include <cstddef>
#include <limits>

namespace hotkv {

// Counts the heap bytes of limiter state. A limiter's meter also reports to the one that holds the cap for all.
class MemoryMeter {
 public:
  explicit MemoryMeter(MemoryMeter* total = nullptr) : total_(total) {}
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;
  ~MemoryMeter() { Replace(bytes_, 0); }

  void Replace(size_t before, size_t after) {
    bytes_ += after - before;
    if (total_ != nullptr) total_->bytes_ += after - before;
  }

  size_t bytes() const { return bytes_; }
  size_t cap() const { return cap_; }
  void set_cap(size_t cap) { cap_ = cap; }
  bool full() const { return bytes_ >= cap_ || (total_ != nullptr && total_->bytes_ >= total_->cap_); }

 private:
  MemoryMeter* total_;
  size_t bytes_ = 0;
  size_t cap_ = std::numeric_limits<size_t>::max();
};

}  // namespace hotkv
