#include "tools/admin/console.h"

#include <absl/time/time.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "limiter/base/text.h"
#include "limiter/policy/policy_fields.h"

namespace hotkv::admin {

std::string ShowBytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array<std::string_view, 4> kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, kUnits.at(unit));
}

std::string ShowCount(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> ShowSideCounts(const SideCounts& counts) {
  std::vector<std::string> shown;
  for (size_t row = 0; row < counts.size(); ++row) {
    if (counts.at(row) > 0) shown.push_back(ShowCount(counts.at(row), kSideLineTypes.at(row).noun));
  }
  return shown;
}

std::string ShowCounts(const RecordCounts& counts) {
  std::vector<std::string> shown = ShowSideCounts(counts.sides);
  shown.insert(shown.begin(), {ShowCount(counts.limiters, "limiter"), ShowCount(counts.overrides, "override"),
                               ShowCount(counts.keys, "key")});
  return JoinNames(NameList(shown.begin(), shown.end()), ", ", " and ");
}

std::string ShowLimiters(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? " " : ", ") + Quoted(name);
  return (names.size() == 1 ? "limiter" : "limiters") + text;
}

std::string ShowTime(int64_t unix_ms) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::FromUnixMillis(unix_ms), absl::UTCTimeZone());
}

std::string ShowTable(const std::vector<std::vector<std::string>>& rows, size_t text_columns) {
  std::vector<size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      table += i < text_columns ? row[i] + padding : padding + row[i];
      table += i + 1 < row.size() ? "  " : "\n";
    }
  }
  return table;
}

absl::StatusOr<File> OpenInput(const std::string& path) {
  return path == "-" ? File::Duplicate(STDIN_FILENO, "standard input") : File::Open(path, O_RDONLY);
}

absl::Status Print(std::string_view text) {
  const absl::StatusOr<File> out = File::Duplicate(STDOUT_FILENO, "standard output");
  return out.ok() ? out->Write(text) : out.status();
}

void Warn(std::string_view text) { std::fputs(fmt::format("hotkv-admin: {}\n", text).c_str(), stderr); }

Progress::Progress(bool wanted) : enabled_(wanted && isatty(STDERR_FILENO) == 1) {}

void Progress::Show(std::string_view text) {
  if (!enabled_ || text == shown_) return;
  shown_ = text;
  std::fputs(fmt::format("\r{}\x1B[K", text).c_str(), stderr);
}

void Progress::Show(std::string_view step, double done) {
  Show(fmt::format("{}: {}%", step, static_cast<int>(done * 100)));
}

void Progress::Clear() { Show(""); }

void Progress::Finish(std::string_view text) {
  Show(text);
  if (!std::exchange(shown_, {}).empty()) std::fputc('\n', stderr);
}

}  // namespace hotkv::admin
