#include "daemon/rules/accounts.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>

#include "daemon/rules/keys.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/policy/policy.h"
#include "limiter/requests/request.h"

namespace hotkv::rules {
namespace {

bool IsHexDigest(std::string_view text) { return text.size() == 64 && std::ranges::all_of(text, absl::ascii_isxdigit); }

}  // namespace

absl::StatusOr<std::shared_ptr<const Accounts>> Accounts::Read(const std::string& path) {
  const std::array<SpreadsheetColumn, 3> columns = {
      {{{"key", "apikey"}}, {{"account", "accountid"}}, {{"plan"}, /*required=*/false}}};
  auto accounts = std::make_shared<Accounts>();
  RETURN_IF_ERROR(ReadSpreadsheet(path, columns,
                                  [&accounts](SpreadsheetRow row, size_t /*line*/) { return accounts->AddRow(row); }));
  if (accounts->has_plans_) accounts->FillBlankPlans();
  return accounts;
}

std::optional<Accounts::Row> Accounts::Find(std::string_view key) const {
  Digest digest;
  std::copy_n(Sha256(key).begin(), digest.size(), digest.begin());
  const auto found = places_.find(digest);
  if (found == places_.end()) return std::nullopt;
  Row row = RowAt(found->second);
  if (has_plans_ && row.plan.empty()) row.plan = kNoPlan;
  return row;
}

absl::Status Accounts::AddRow(SpreadsheetRow cells) {
  const std::string_view key = cells[0].value();
  const std::string_view account = cells[1].value();
  if (key.empty()) return absl::InvalidArgumentError("the row has no key");
  if (std::ranges::any_of(key, absl::ascii_iscntrl))
    return absl::InvalidArgumentError("the key has a control character, so no request could bring it");
  if (account.empty() || account.size() > kMaxKeyBytes)
    return absl::InvalidArgumentError("the row needs an account of 1 to 4096 bytes");
  if (IsRoundedNumber(key) || IsRoundedNumber(account))
    return absl::InvalidArgumentError("a spreadsheet has rounded a number in this row: format its column as text");
  has_plans_ = cells[2].has_value();
  const auto place = static_cast<uint32_t>(rows_.size());
  rows_.AppendSized(account);
  rows_.AppendSized(cells[2].value_or(""));

  const bool is_marked = EqualsIgnoringCase(key.substr(0, kDigestMark.size()), kDigestMark);
  const std::string_view digits = key.substr(is_marked ? kDigestMark.size() : 0);
  // Without the mark, 64 hex digits may be a digest or a key.
  if (IsHexDigest(digits)) {
    RETURN_IF_ERROR(AddDigest(boost::algorithm::unhex(std::string(digits)), place));
  } else if (is_marked) {
    return absl::InvalidArgumentError("a digest has 64 hex digits after sha256:");
  }
  const auto digest = Sha256(key);
  return is_marked ? absl::OkStatus() : AddDigest({digest.data(), digest.size()}, place);
}

absl::Status Accounts::AddDigest(std::string_view digest, uint32_t place) {
  Digest half;
  std::copy_n(digest.begin(), half.size(), half.begin());
  const Row earlier = RowAt(places_.try_emplace(half, place).first->second);
  const Row row = RowAt(place);
  fingerprint_ += HashKey(row.plan, HashKey(row.account, HashKey(digest, 0).hash).hash).hash;
  if (earlier.account == row.account && earlier.plan == row.plan) return absl::OkStatus();
  return absl::InvalidArgumentError("an earlier row has this key too, with another account or plan. Its account is " +
                                    Quoted(earlier.account));
}

void Accounts::FillBlankPlans() {
  absl::flat_hash_map<std::string_view, std::optional<uint32_t>> with_plan;
  for (const auto& [digest, place] : places_) {
    if (const Row row = RowAt(place); row.plan.empty()) with_plan[row.account];
  }
  for (const auto& [digest, place] : places_) {
    const Row row = RowAt(place);
    const auto found = row.plan.empty() ? with_plan.end() : with_plan.find(row.account);
    if (found != with_plan.end()) found->second = std::max(found->second.value_or(0), place);
  }
  for (auto& [digest, place] : places_) {
    if (const Row row = RowAt(place); row.plan.empty()) place = with_plan[row.account].value_or(place);
  }
}

Accounts::Row Accounts::RowAt(uint32_t place) const {
  ByteReader in(rows_.view().substr(place));
  return {.account = in.Sized(), .plan = in.Sized()};
}

}  // namespace hotkv::rules
