#include "daemon/config/declarations.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/commands/policy_words.h"
#include "limiter/text.h"
#include "storage/file.h"

namespace hotkv {
namespace {

constexpr size_t kMaxPasswordBytes = 1024;

// A key of the table, and the option of DEFINE that it stands for.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kDefineOptions = {
    {{"algo", "ALGO"}, {"refill", "REFILL"}, {"drain", "DRAIN"}, {"tz", "TZ"}, {"max_keys", "MAXKEYS"}}};

std::string ReadDeclaredName(const TableReader& table) {
  std::string name = table.Text("name").value();
  if (name.empty() || name.size() > kMaxNameBytes) table.Fail("name", "must have 1 to 256 bytes");
  return name;
}

std::string ReadPassword(const TableReader& table) {
  const std::optional<std::string> path = table.Path("password_file");
  const std::optional<std::string> written = table.Text("password");
  if (path.has_value() == written.has_value()) table.Fail("password", "give either password or password_file");
  const absl::StatusOr<std::string> text = path ? ReadSmallFile(*path) : *written;
  const std::string_view key = path ? "password_file" : "password";
  if (!text.ok()) table.Fail(key, std::string(text.status().message()));

  std::string_view password = *text;
  if (path) {
    // What an editor adds around the one line is no part of the password.
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (password.starts_with(kByteOrderMark)) password.remove_prefix(kByteOrderMark.size());
    password.remove_prefix(std::min(password.find_first_not_of("\r\n"), password.size()));
    password = password.substr(0, password.find_last_not_of("\r\n") + 1);
    if (password.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) {
      table.Fail(key, *path + " must hold one line of UTF-8 text");
    }
  }
  if (password.empty() || password.size() > kMaxPasswordBytes) {
    table.Fail(key, fmt::format("a password must have 1 to {} bytes", kMaxPasswordBytes));
  }
  return std::string(password);
}

}  // namespace

DeclaredLimiter ReadLimiterTable(const TableReader& table) {
  table.AllowOnly({"name", "limit", "window", "algo", "refill", "drain", "tz", "max_keys", "shadow"});
  table.Require({"name", "limit", "window"});
  // The table is read as the DEFINE that it stands for, with the key that each word came from.
  std::vector<std::string> words = {table.Word("limit").value(), table.Word("window").value()};
  std::vector<std::string_view> keys = {"limit", "window"};
  for (const auto& [key, option] : kDefineOptions) {
    if (const std::optional<std::string> value = table.Word(key)) {
      words.insert(words.end(), {std::string(option), *value});
      keys.insert(keys.end(), {key, key});
    }
  }
  if (table.Boolean("shadow").value_or(false)) words.emplace_back("SHADOW");

  const std::vector<std::string_view> arguments(words.begin(), words.end());
  const std::variant<Policy, PolicyError> policy = ReadPolicy(arguments, Dialect::kDefine);
  if (const auto* error = std::get_if<PolicyError>(&policy)) {
    const bool unknown_word = error->word == 1 && !ParseInteger(words[1]) && !ParseCalendarUnit(words[1]);
    table.Fail(keys.at(error->word),
               unknown_word ? R"(must be milliseconds, or "day", "week" or "month", not )" + Quoted(words[1])
                            : error->message);
  }
  return {ReadDeclaredName(table), std::get<Policy>(policy), table.Place("name")};
}

DeclaredUser ReadUserTable(const TableReader& table) {
  table.AllowOnly({"name", "password", "password_file", "role"});
  table.Require({"name", "role"});
  std::string name = ReadDeclaredName(table);
  // CLIENT LIST parts its fields with blanks, and HTTP's Basic scheme ends the name at a colon.
  if (std::ranges::any_of(name, [](unsigned char c) { return c <= ' ' || c == ':' || c == 0x7F; })) {
    table.Fail("name", "must not have blanks, colons or control characters");
  }
  constexpr std::array<std::string_view, 3> kRoleNames = {"read", "app", "admin"};
  const std::string role = table.Text("role").value();
  const auto* found = std::ranges::find_if(kRoleNames, [&](auto known) { return EqualsIgnoringCase(known, role); });
  if (found == kRoleNames.end()) table.Fail("role", "must be one of read, app, admin, not " + Quoted(role));
  return {std::move(name), ReadPassword(table), static_cast<Role>(found - kRoleNames.begin())};
}

}  // namespace hotkv
