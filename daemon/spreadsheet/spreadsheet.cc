#include "daemon/spreadsheet/spreadsheet.h"

#include <absl/strings/ascii.h>
#include <csv.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "storage/file.h"

namespace hotkv {
namespace {

constexpr size_t kMostTitleLines = 20;

// Gives libcsv a line at a time, so that each row knows its line.
class RowReader {
 public:
  RowReader(std::string_view text, char separator) : rest_(text) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser_, static_cast<unsigned char>(separator));
  }
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  ~RowReader() { csv_free(&parser_); }

  // Passes over blank rows. False at the end, and at a quote that is out of place.
  bool Next() {
    cells_.clear();
    while (cells_.empty() && !rest_.empty() && ok_) {
      first_line_ = lines_ + 1;
      ReadRow();
      while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    }
    return ok_ && !cells_.empty();
  }
  bool ok() const { return ok_; }
  size_t line() const { return first_line_; }
  // The last is not empty.
  const std::vector<std::string>& cells() const { return cells_; }

 private:
  static void OnCell(void* bytes, size_t size, void* reader) {
    static_cast<RowReader*>(reader)->cells_.emplace_back(WithoutPastedBlanks({static_cast<char*>(bytes), size}));
  }
  static void OnRow(int /*last*/, void* reader) { static_cast<RowReader*>(reader)->in_row_ = false; }

  void ReadRow() {
    in_row_ = false;
    do {
      const auto* const end = std::ranges::find_if(rest_, [](char c) { return c == '\r' || c == '\n'; });
      const auto size = static_cast<size_t>(end - rest_.begin());
      const std::string_view line = rest_.substr(0, size + (rest_.substr(size).starts_with("\r\n") ? 2 : 1));
      rest_.remove_prefix(line.size());
      ++lines_;
      in_row_ = in_row_ || !Trimmed(line).empty();
      ok_ = csv_parse(&parser_, line.data(), line.size(), OnCell, OnRow, this) == line.size();
    } while (in_row_ && ok_ && !rest_.empty());
    if (ok_ && in_row_) ok_ = csv_fini(&parser_, OnCell, OnRow, this) == 0;
  }

  csv_parser parser_{};
  std::string_view rest_;
  std::vector<std::string> cells_;
  size_t lines_ = 0;
  size_t first_line_ = 0;
  bool in_row_ = false;
  bool ok_ = true;
};

absl::StatusOr<std::string> ReadAsUtf8(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  std::string text;
  std::array<char, size_t{1} << 16> room{};
  for (size_t size = 1; size > 0;) {
    ASSIGN_OR_RETURN(size, file.ReadSome(room));
    if (text.size() + size > kMaxSpreadsheetBytes) return absl::InvalidArgumentError(path + " has more than 1 GiB");
    text.append(room.data(), size);
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    const size_t high = text.front() == '\xFF' ? 1 : 0;
    std::u16string wide;
    for (size_t at = 0; at + 1 < text.size(); at += 2) {
      wide += static_cast<char16_t>(static_cast<uint8_t>(text[at + high]) << 8U |
                                    static_cast<uint8_t>(text[at + 1 - high]));
    }
    text = boost::locale::conv::utf_to_utf<char>(wide);
  }
  text.erase(0, text.size() - WithoutByteOrderMark(text).size());
  return text;
}

bool IsUtf8(std::string_view text) {
  for (const char* at = text.begin(); at != text.end();) {
    if (!boost::locale::utf::is_valid_codepoint(boost::locale::utf::utf_traits<char>::decode(at, text.end())))
      return false;
  }
  return true;
}

// For each column that is asked for, the places of the cells that have its heading.
using Places = std::vector<std::vector<size_t>>;

// Empty unless the row has all the required headings.
std::optional<Places> FindHeadings(std::vector<std::string> cells, std::span<const SpreadsheetColumn> columns) {
  for (std::string& cell : cells) {
    std::erase_if(cell, [](unsigned char c) { return !absl::ascii_isalnum(c); });
    absl::AsciiStrToLower(&cell);
  }
  Places places;
  for (const SpreadsheetColumn& column : columns) {
    std::vector<size_t>& found = places.emplace_back();
    const auto heading = std::ranges::find_first_of(column.headings, cells);
    for (size_t i = 0; i < cells.size() && heading != column.headings.end(); ++i) {
      if (cells[i] == *heading) found.push_back(i);
    }
    if (found.empty() && column.required) return std::nullopt;
  }
  return places;
}

// `width` is that of the headings.
absl::Status PickCells(const std::vector<std::string>& cells, size_t width, const Places& places,
                       std::span<std::optional<std::string_view>> row) {
  if (cells.size() > width)
    return absl::InvalidArgumentError("the row has more cells than there are headings: does one need quotes?");
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i].empty()) continue;
    row[i] = places[i].front() < cells.size() ? cells[places[i].front()] : std::string_view();
    if (!IsUtf8(row[i].value()))
      return absl::InvalidArgumentError("the row is not in UTF-8: save the table as CSV UTF-8");
  }
  return absl::OkStatus();
}

// The reader stands at the headings.
absl::Status ReadRows(const std::string& path, RowReader& reader, const Places& places,
                      absl::FunctionRef<absl::Status(SpreadsheetRow, size_t line)> take_row,
                      absl::FunctionRef<absl::Status(const absl::Status&)> take_fault) {
  const auto fault = [&](const std::string& cause) {
    return absl::InvalidArgumentError(fmt::format("{}:{}: {}", path, reader.line(), cause));
  };
  const size_t width = reader.cells().size();
  for (const std::vector<size_t>& found : places) {
    if (found.size() > 1) return fault("two columns are headed " + Quoted(reader.cells()[found[0]]));
  }
  std::vector<std::optional<std::string_view>> row(places.size());
  while (reader.Next()) {
    absl::Status status = PickCells(reader.cells(), width, places, row);
    if (status.ok()) status = take_row(row, reader.line());
    if (!status.ok()) RETURN_IF_ERROR(take_fault(fault(std::string(status.message()))));
  }
  return reader.ok() ? absl::OkStatus() : fault("a quote is not closed, or stands inside a cell");
}

}  // namespace

bool IsRoundedNumber(std::string_view text) {
  return text.size() > 5 && (text[1] == '.' || text[1] == ',') && text.find("E+") != std::string_view::npos &&
         text.find_first_not_of("0123456789.,E+") == std::string_view::npos;
}

absl::Status ReadSpreadsheet(const std::string& path, std::span<const SpreadsheetColumn> columns,
                             absl::FunctionRef<absl::Status(SpreadsheetRow, size_t line)> take_row,
                             absl::FunctionRef<absl::Status(const absl::Status&)> take_fault) {
  ASSIGN_OR_RETURN(const std::string text, ReadAsUtf8(path));
  for (const char separator : {',', ';', '\t', '|'}) {
    RowReader reader(text, separator);
    while (reader.Next() && reader.line() <= kMostTitleLines + 1) {
      const std::optional<Places> places = FindHeadings(reader.cells(), columns);
      if (places) return ReadRows(path, reader, *places, take_row, take_fault);
    }
  }
  std::vector<std::string_view> required;
  for (const SpreadsheetColumn& column : columns) {
    if (column.required) required.push_back(column.headings.front());
  }
  return absl::InvalidArgumentError(
      fmt::format("{} must be a CSV file that begins with the headings {}", path, fmt::join(required, " and ")));
}

}  // namespace hotkv
