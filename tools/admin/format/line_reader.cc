#include "tools/admin/format/line_reader.h"

#include "limiter/base/text.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace hotkv::admin {

absl::StatusOr<std::optional<std::string_view>> LineReader::Next() {
  while (true) {
    const size_t end = unread_.find('\n');
    if (end == std::string_view::npos && !ended_) {
      if (absl::Status status = Fill(); !status.ok()) return status;
      continue;
    }
    if (unread_.empty()) return std::nullopt;
    ++number_;
    unterminated_ = end == std::string_view::npos;
    std::string_view line = unread_.substr(0, end);
    unread_.remove_prefix(unterminated_ ? line.size() : line.size() + 1);
    line = WithoutByteOrderMark(line);
    if (line.find_first_not_of(" \t\r") != std::string_view::npos) return line;
  }
}

absl::Status LineReader::Fill() {
  const size_t kept = unread_.size();
  if (kept == buffer_.size()) {
    ++number_;
    return absl::DataLossError("it is longer than 1 MiB, which no line of a dump is");
  }
  if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
  const absl::StatusOr<size_t> got = file_.ReadSome(std::span(buffer_).subspan(kept));
  if (!got.ok()) return got.status();
  unread_ = {buffer_.data(), kept + *got};
  bytes_read_ += *got;
  ended_ = *got == 0;
  return absl::OkStatus();
}

}  // namespace hotkv::admin
