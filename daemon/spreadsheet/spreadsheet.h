// Reads a table as a spreadsheet saves it: in UTF-8 or UTF-16, with commas, semicolons, tabs or bars, with any line
// ends, and with titles above its headings, blank rows, and columns that nobody has asked for.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv {

inline constexpr size_t kMaxSpreadsheetBytes = size_t{1} << 30;

struct SpreadsheetColumn {
  // Its name, and then any others that count if the table has no column of that name. In a heading only the letters
  // and digits count, in any case, so these have only those, in lower case.
  std::vector<std::string_view> headings;
  bool required = true;
};

// A cell for each column that was asked for, in UTF-8 and without blanks at its ends. Empty if there is no such column.
using SpreadsheetRow = std::span<const std::optional<std::string_view>>;

// `take_row` is also told the row's line. Its errors and the reader's own about a row get "path:line: " before them,
// and go to `take_fault`. The reading goes on if that says OK, but not after a quote that is out of place.
absl::Status ReadSpreadsheet(
    const std::string& path, std::span<const SpreadsheetColumn> columns,
    absl::FunctionRef<absl::Status(SpreadsheetRow, size_t line)> take_row,
    absl::FunctionRef<absl::Status(const absl::Status&)> take_fault = [](const absl::Status& fault) { return fault; });

// Such as 1.23457E+15, which a spreadsheet makes of a long number.
bool IsRoundedNumber(std::string_view text);

}  // namespace hotkv
