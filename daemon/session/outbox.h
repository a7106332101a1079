#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "limiter/bytes.h"
#include "storage/write_behind.h"

namespace hotkv {

// One client's replies, in order. A reply can be held until its change is saved, and then so is all that follows it.
class Outbox {
 public:
  // Replies are appended here.
  ByteBuffer& buffer() { return buffer_; }
  size_t size() const { return buffer_.size(); }
  size_t memory_bytes() const { return buffer_.capacity() + (holds_.capacity() * sizeof(Held)); }

  // Holds the one reply that starts at `begin` and ends the buffer. Neither tickets nor deadlines go down.
  void Hold(size_t begin, Ticket ticket, int64_t deadline_us);
  void Release(Ticket saved);
  // Puts `replacement` in place of each reply that is held past its deadline, and returns how many they were.
  size_t Expire(int64_t now_us, std::string_view replacement);
  bool holding() const { return !holds_.empty(); }

  std::string_view Sendable() const { return buffer_.view().substr(0, holding() ? holds_.front().begin : size()); }
  void Sent(size_t bytes);

 private:
  // Replies that follow each other and wait for the same ticket.
  struct Held {
    size_t begin;
    size_t end;
    size_t count;
    Ticket ticket;
    int64_t deadline_us;
  };

  ByteBuffer buffer_;
  std::vector<Held> holds_;
};

}  // namespace hotkv
