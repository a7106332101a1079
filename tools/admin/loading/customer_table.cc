#include "tools/admin/loading/customer_table.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "daemon/commands/loading/load_messages.h"
#include "daemon/rules/keys.h"
#include "daemon/rules/meant_key.h"
#include "daemon/spreadsheet/spreadsheet.h"
#include "limiter/base/random_seed.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/time/moment.h"
#include "tools/admin/console.h"

namespace hotkv::admin {
namespace {

absl::Status BadRow(const std::string& cause) { return absl::InvalidArgumentError(cause); }
bool IsDefault(std::string_view cell) { return EqualsIgnoringCase(cell, "default"); }

// A whole number as a spreadsheet shows it: 50,000, 50.000, 50 000 or 50'000, and perhaps with .0 or ,00 behind it.
std::optional<int64_t> ParseShownLimit(std::string_view cell) {
  std::string text = absl::StrReplaceAll(std::string(cell), {{"\u00A0", " "}, {"\u202F", " "}, {"\u2019", "'"}});
  for (const std::string_view zeroes : {".0", ",0", ".00", ",00"}) {
    if (text.ends_with(zeroes)) text.resize(text.size() - zeroes.size());
  }
  const size_t mark = text.find_first_of(",.' ");
  if (mark == std::string::npos) return ParseOwnLimit(text);
  const std::vector<std::string> groups = absl::StrSplit(text, text[mark]);
  const auto has_three = [](const std::string& group) { return group.size() == 3; };
  if (mark == 0 || mark > 3 || !std::all_of(groups.begin() + 1, groups.end(), has_three)) return std::nullopt;
  std::erase(text, char{text[mark]});
  return ParseOwnLimit(text);
}

// Also 2031/01/17, and a blank before the time. With the year last, a day and a month cannot be told apart.
Moment ParseShownMoment(std::string_view cell) {
  std::string text(cell);
  if (text.size() > 4 && text[4] == '/') std::ranges::replace(text, '/', '-');
  if (const size_t blank = text.find(' '); blank != std::string::npos) text[blank] = 'T';
  return ParseMoment(text);
}

class CustomerReader {
 public:
  CustomerReader(std::span<const ImportTarget> targets, std::optional<bool> hashes_keys)
      : targets_(targets), hashes_keys_(hashes_keys) {}

  absl::Status AddRow(SpreadsheetRow cells, size_t line) {
    is_usage_report_ = cells[2] && cells[4] && cells[5];
    ASSIGN_OR_RETURN(const std::string_view key, ReadKey(cells[0].value()));
    ImportedKey row;
    if (const std::string_view cell = cells[1].value_or(""); !cell.empty()) RETURN_IF_ERROR(ReadPlan(cell, row));
    if (const std::string_view cell = cells[2].value_or(""); !cell.empty()) RETURN_IF_ERROR(ReadLimit(cell, row));
    if (const std::string_view cell = cells[3].value_or(""); !cell.empty()) RETURN_IF_ERROR(ReadAnchor(cell, row));
    if (!row.plan && !row.limit && !row.anchor_ms) return absl::OkStatus();
    if (LooksLikeTotal(cells[0].value(), row)) return PassTotal(row.limit.value_or(0));
    sum_of_limits_ = SaturatingAdd(sum_of_limits_, std::max<int64_t>(0, row.limit.value_or(0)));
    const std::string record = Pack(row);
    const auto [first, is_new] = seen_.try_emplace(HashKey(key, seed_).hash, Seen{table_.rows.size(), line});
    if (ByteReader in(table_.rows.view().substr(first->second.place)); !is_new && in.Sized() == key) {
      if (in.Sized() == record) return absl::OkStatus();
      return BadRow(fmt::format("line {} has this key too, with other values", first->second.line));
    }
    table_.rows.AppendSized(key);
    table_.rows.AppendSized(record);
    ++table_.count;
    table_.plans += row.plan ? 1 : 0;
    table_.limits += row.limit ? 1 : 0;
    table_.anchors += row.anchor_ms ? 1 : 0;
    table_.plain_keys += IsDigestKey(key) ? 0 : 1;
    table_.gate_keys += is_gate_key_ ? 1 : 0;
    return absl::OkStatus();
  }

  bool is_usage_report() const { return is_usage_report_; }
  CustomerTable& table() { return table_; }

 private:
  struct Seen {
    size_t place;
    size_t line;
  };

  // The row that a spreadsheet adds up a column in.
  bool LooksLikeTotal(std::string_view key, const ImportedKey& row) const {
    constexpr std::array kLabels = {"total", "totals", "subtotal", "grand total", "sum", "summe"};
    if (key.ends_with(':')) key.remove_suffix(1);
    return !row.plan && !row.anchor_ms && table_.limits > 0 &&
           std::ranges::any_of(kLabels, [key](const char* label) { return EqualsIgnoringCase(key, label); });
  }

  absl::Status PassTotal(int64_t total) {
    const int64_t subtotal = sum_of_limits_ - std::exchange(sum_at_last_total_, sum_of_limits_);
    if (total == sum_of_limits_ || total == subtotal) return absl::OkStatus();
    return BadRow(fmt::format(
        "this looks like a row of totals, but the limits above it add up to {}: delete it, or if it is a customer, "
        "make it the first row",
        sum_of_limits_));
  }

  // No error shows it, since it may be a secret.
  absl::StatusOr<std::string_view> ReadKey(std::string_view key) {
    // As hotkv-admin usage marks a key that could pass for a formula.
    if (key.size() > 1 && key[0] == '\'' && std::string_view("=+-@'").find(key[1]) != std::string_view::npos)
      key.remove_prefix(1);
    if (key.empty()) return BadRow("the row has no key");
    if (IsRoundedNumber(key)) return BadRow("a spreadsheet has rounded the key to a number: format its column as text");
    if (std::ranges::any_of(key, absl::ascii_iscntrl)) return BadRow("the key has a line break or a control character");
    is_gate_key_ = false;
    ASSIGN_OR_RETURN(key_, KeyIn(targets_.front(), key));
    for (const ImportTarget& other : targets_.subspan(1)) {
      ASSIGN_OR_RETURN(const std::string other_key, KeyIn(other, key));
      if (other_key == key_) continue;
      return BadRow(fmt::format("limiters {} and {} write the key in different ways: import into one at a time",
                                Quoted(targets_.front().limiter->name()), Quoted(other.limiter->name())));
    }
    if (key_.size() > kMaxKeyBytes) return BadRow("the key is too long (max 4096 bytes)");
    return key_;
  }

  absl::StatusOr<std::string> KeyIn(const ImportTarget& target, std::string_view typed) {
    if (hashes_keys_ == false || IsDigestKey(typed)) return std::string(typed);
    std::optional<rules::MeantKey> meant = rules::FindMeantKey(target.gates, target.limiter->name(), typed);
    if (!meant) return std::string(hashes_keys_ == true ? rules::DigestKey(typed, room_) : typed);
    if (meant->key.empty()) return BadRow(meant->advice);
    is_gate_key_ = true;
    return std::move(meant->key);
  }

  absl::Status ReadPlan(std::string_view cell, ImportedKey& row) const {
    row.plan = IsDefault(cell) ? "" : cell;
    for (const ImportTarget& target : targets_) {
      const Limiter* limiter = target.limiter;
      const std::vector<Plan>& plans = limiter->policy().plans;
      // A spreadsheet capitalises what is typed.
      const auto is_meant = [cell](const Plan& plan) { return EqualsIgnoringCase(plan.name, cell); };
      if (limiter == targets_.front().limiter && std::ranges::count_if(plans, is_meant) == 1)
        row.plan = std::ranges::find_if(plans, is_meant)->name;
      if (!row.plan->empty() && limiter->policy().FindPlan(*row.plan) == nullptr)
        return BadRow(fmt::format("limiter {} has no plan {}", Quoted(limiter->name()), Quoted(cell)));
    }
    return absl::OkStatus();
  }

  static absl::Status ReadLimit(std::string_view cell, ImportedKey& row) {
    row.limit = IsDefault(cell) ? ImportedKey::kDefault : ParseShownLimit(cell);
    if (row.limit) return absl::OkStatus();
    if (IsRoundedNumber(cell))
      return BadRow(fmt::format("the limit {} may have been rounded: format its column as a number", Quoted(cell)));
    return BadRow(fmt::format("the limit {} is not a whole number from 0 up, unlimited or default", Quoted(cell)));
  }

  absl::Status ReadAnchor(std::string_view cell, ImportedKey& row) const {
    const Moment moment = IsDefault(cell) ? Moment{ImportedKey::kDefault} : ParseShownMoment(cell);
    if (!moment.fault.empty()) return BadRow(fmt::format("the anchor {} {}", Quoted(cell), moment.fault));
    if (std::ranges::none_of(targets_, [](const ImportTarget& target) { return target.limiter->facts().has_periods; }))
      return BadRow("an anchor needs a fixed_window among the limiters");
    row.anchor_ms = moment.ms;
    row.anchor_is_date = moment.is_date;
    return absl::OkStatus();
  }

  std::span<const ImportTarget> targets_;
  std::optional<bool> hashes_keys_;
  int64_t sum_of_limits_ = 0;
  int64_t sum_at_last_total_ = 0;
  bool is_usage_report_ = false;
  rules::KeyRoom room_;
  // Of the current row.
  std::string key_;
  bool is_gate_key_ = false;
  uint64_t seed_ = RandomSeed();
  absl::flat_hash_map<uint64_t, Seen> seen_;
  CustomerTable table_;
};

}  // namespace

bool IsDigestKey(std::string_view key) {
  constexpr size_t kDigits = 64;
  return key.starts_with(rules::kDigestMark) && key.size() == rules::kDigestMark.size() + kDigits &&
         key.find_first_not_of("0123456789abcdef", rules::kDigestMark.size()) == std::string_view::npos;
}

absl::StatusOr<CustomerTable> ReadCustomerTable(const std::string& path, std::span<const ImportTarget> targets,
                                                std::optional<bool> hashes_keys) {
  constexpr uint64_t kMostNamedRows = 50;
  constexpr size_t kLinesPerReport = 32768;
  // The last two only tell a report of usage.
  std::vector<SpreadsheetColumn> columns = {{{"key", "apikey"}}};
  for (const std::string_view heading : {"plan", "limit", "anchor", "used", "periodend"})
    columns.push_back({.headings = {heading}, .required = false});
  CustomerReader reader(targets, hashes_keys);
  Progress progress;
  uint64_t bad_rows = 0;
  const auto take_row = [&](SpreadsheetRow cells, size_t line) {
    if (line % kLinesPerReport == 0) progress.Show("Checking the table: " + ShowCount(line, "line"));
    return reader.AddRow(cells, line);
  };
  const auto take_fault = [&](const absl::Status& fault) {
    progress.Clear();
    if (++bad_rows <= kMostNamedRows) Warn(std::string(fault.message()));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReadSpreadsheet(path, columns, take_row, take_fault));
  if (reader.is_usage_report()) {
    return absl::DataLossError(
        path +
        " is a report of usage, whose limits would all become overrides and outlast any change of "
        "plan: delete its column limit, or its column used if that is meant");
  }
  if (bad_rows > 0) {
    return absl::DataLossError(
        fmt::format("{} has {}{}, so nothing was imported", path, ShowCount(bad_rows, "bad row"),
                    bad_rows > kMostNamedRows ? fmt::format(", of which these are the first {}", kMostNamedRows) : ""));
  }
  if (reader.table().count == 0)
    return absl::DataLossError(path + " has no row with a value under the heading plan, limit or anchor");
  return std::move(reader.table());
}

}  // namespace hotkv::admin
