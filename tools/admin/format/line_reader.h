#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/file.h"

namespace hotkv::admin {

// Reads a text file's lines in bounded memory, passing over a byte order mark and blank lines.
class LineReader {
 public:
  // Four times the longest line of a dump: a key of 4,096 escaped bytes with 4,000 charges.
  static constexpr size_t kMaxLineBytes = size_t{1} << 20;

  // The file outlives the reader.
  explicit LineReader(const File& file) : file_(file), buffer_(kMaxLineBytes) {}

  // Empty at the end. The view lasts until the next call. A line that is too long is DataLoss.
  absl::StatusOr<std::optional<std::string_view>> Next();

  // Of the line last asked for, from 1.
  uint64_t number() const { return number_; }
  // The file ended without a line break.
  bool unterminated() const { return unterminated_; }
  uint64_t bytes_read() const { return bytes_read_; }

 private:
  absl::Status Fill();

  const File& file_;
  std::vector<char> buffer_;
  std::string_view unread_;
  uint64_t number_ = 0;
  uint64_t bytes_read_ = 0;
  bool ended_ = false;
  bool unterminated_ = false;
};

}  // namespace hotkv::admin
