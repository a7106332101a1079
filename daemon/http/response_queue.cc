#include "daemon/http/response_queue.h"

#include <algorithm>
#include <utility>

namespace hotkv::http {

void ResponseQueue::Hold(size_t begin, Ticket ticket, int64_t deadline_us, std::string_view fallback) {
  ByteBuffer& from = buffer();
  std::string response(from.view().substr(begin));
  from.Commit(from.view().data() + begin);
  if (holding()) closed_bytes_ += held_.back().size();
  held_.push_back({ticket, deadline_us, std::move(response), std::string(fallback)});
}

void ResponseQueue::Release(Ticket saved) {
  const auto first_kept = std::ranges::upper_bound(held_, saved, {}, &Held::ticket);
  LetGo(static_cast<size_t>(first_kept - held_.begin()), &Held::response);
}

size_t ResponseQueue::Expire(int64_t now_us) {
  const auto first_kept = std::ranges::upper_bound(held_, now_us, {}, &Held::deadline_us);
  const auto count = static_cast<size_t>(first_kept - held_.begin());
  LetGo(count, &Held::fallback);
  return count;
}

void ResponseQueue::LetGo(size_t count, std::string Held::* text) {
  for (size_t i = 0; i < count; ++i) {
    ready_.Append(held_[i].*text);
    ready_.Append(held_[i].after.view());
    if (i + 1 < held_.size()) closed_bytes_ -= held_[i].size();
  }
  held_.erase(held_.begin(), held_.begin() + static_cast<ptrdiff_t>(count));
  if (held_.empty() && held_.capacity() > 1) held_ = std::vector<Held>();
}

void ResponseQueue::Sent(size_t bytes) {
  constexpr size_t kKeptBytes = size_t{8} << 10;
  ready_.DropFront(bytes);
  if (ready_.empty() && ready_.capacity() > kKeptBytes) ready_ = ByteBuffer();
}

}  // namespace hotkv::http
