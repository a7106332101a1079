#include "daemon/session/outbox.h"

#include <algorithm>
#include <utility>

namespace hotkv {

void Outbox::Hold(size_t begin, Ticket ticket, int64_t deadline_us) {
  if (holding() && holds_.back().end == begin && holds_.back().ticket == ticket) {
    holds_.back().end = size();
    ++holds_.back().count;
  } else {
    holds_.push_back({begin, size(), 1, ticket, deadline_us});
  }
}

void Outbox::Release(Ticket saved) {
  holds_.erase(holds_.begin(), std::ranges::upper_bound(holds_, saved, {}, &Held::ticket));
}

size_t Outbox::Expire(int64_t now_us, std::string_view replacement) {
  const auto first_kept = std::ranges::upper_bound(holds_, now_us, {}, &Held::deadline_us);
  if (first_kept == holds_.begin()) return 0;
  const ByteBuffer old = std::move(buffer_);
  size_t copied = 0;
  size_t replaced = 0;
  for (auto hold = holds_.begin(); hold != first_kept; ++hold) {
    buffer_.Append(old.view().substr(copied, hold->begin - copied));
    for (size_t i = 0; i < hold->count; ++i) buffer_.Append(replacement);
    copied = hold->end;
    replaced += hold->count;
  }
  holds_.erase(holds_.begin(), first_kept);
  for (Held& hold : holds_) {
    hold.begin = hold.begin - copied + size();
    hold.end = hold.end - copied + size();
  }
  buffer_.Append(old.view().substr(copied));
  return replaced;
}

void Outbox::Sent(size_t bytes) {
  buffer_.DropFront(bytes);
  for (Held& hold : holds_) {
    hold.begin -= bytes;
    hold.end -= bytes;
  }
  // Enough for a usual pipeline, and little enough for ten thousand idle clients.
  constexpr size_t kKeptBytes = size_t{8} << 10;
  if (buffer_.empty() && memory_bytes() > kKeptBytes) {
    buffer_ = ByteBuffer();
    holds_ = std::vector<Held>();
  }
}

}  // namespace hotkv
