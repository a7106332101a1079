// What the tool shows to a person.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/file.h"
#include "tools/admin/format/records.h"

namespace hotkv::admin {

// Such as "512 B" or "12.3 MiB".
std::string ShowBytes(uint64_t bytes);
// Such as "1 key" or "2 keys".
std::string ShowCount(uint64_t count, std::string_view noun);
// Such as "1 hold" and "2 receipts". It leaves out the kinds of which there are none.
std::vector<std::string> ShowSideCounts(const SideCounts& counts);
// Such as "2 limiters, 0 overrides and 1 key", or "1 limiter, 0 overrides, 0 keys and 3 holds".
std::string ShowCounts(const RecordCounts& counts);
// Such as "limiter 'a'" or "limiters 'a', 'b'".
std::string ShowLimiters(const std::vector<std::string>& names);
// Such as "2026-03-01 12:00:00 UTC".
std::string ShowTime(int64_t unix_ms);
// The first row is the heading. The first `text_columns` are aligned left, and the rest right.
std::string ShowTable(const std::vector<std::vector<std::string>>& rows, size_t text_columns);

// "-" is standard input.
absl::StatusOr<File> OpenInput(const std::string& path);
// To standard output.
absl::Status Print(std::string_view text);
// One line, to standard error.
void Warn(std::string_view text);

// A line on standard error that is redrawn as work goes on, and wiped at the end. It shows only on a terminal.
class Progress {
 public:
  explicit Progress(bool wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Clear(); }

  void Show(std::string_view text);
  // `done` is from 0 to 1.
  void Show(std::string_view step, double done);
  void Clear();
  // Leaves this line in its place.
  void Finish(std::string_view text);

 private:
  bool enabled_;
  std::string shown_;
};

}  // namespace hotkv::admin
