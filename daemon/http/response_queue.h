#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/bytes.h"
#include "storage/write_behind.h"

namespace hotkv::http {

// One client's responses, in order. One can be held until its charge is saved, and then so is all that follows it.
class ResponseQueue {
 public:
  // Responses are appended here.
  ByteBuffer& buffer() { return holding() ? held_.back().after : ready_; }
  // Holds the response that starts at `begin` and ends the buffer. Past the deadline `fallback` is sent in its place.
  // Neither tickets nor deadlines go down.
  void Hold(size_t begin, Ticket ticket, int64_t deadline_us, std::string_view fallback);
  void Release(Ticket saved);
  // Returns how many were held past their deadline.
  size_t Expire(int64_t now_us);

  bool holding() const { return !held_.empty(); }
  // What waits here, sendable or not.
  size_t size() const { return ready_.size() + closed_bytes_ + (holding() ? held_.back().size() : 0); }
  size_t memory_bytes() const { return ready_.capacity() + size() - ready_.size(); }
  std::string_view Sendable() const { return ready_.view(); }
  void Sent(size_t bytes);

 private:
  struct Held {
    Ticket ticket;
    int64_t deadline_us;
    std::string response;
    std::string fallback;
    // The responses up to the next held one.
    ByteBuffer after{};

    size_t size() const { return sizeof(Held) + response.size() + fallback.size() + after.size(); }
  };

  // Sends the given text of each of the first `count`.
  void LetGo(size_t count, std::string Held::* text);

  ByteBuffer ready_;
  std::vector<Held> held_;
  // The size of all that are held but the last, which may still grow.
  size_t closed_bytes_ = 0;
};

}  // namespace hotkv::http
