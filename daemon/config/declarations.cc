#include "daemon/config/declarations.h"

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/commands/policy_words.h"
#include "daemon/config/password.h"
#include "limiter/duration.h"

namespace hotkv {
namespace {

constexpr Choices kAlgorithms(
    "sliding_window sliding sliding_log sliding_window_log rolling_window|token_bucket token|"
    "leaky_bucket leaky|fixed_window fixed");
constexpr Choices kCalendarWindows("day daily|week weekly|month monthly");
constexpr Choices kRoles("read reader read_only|app application|admin administrator");

// A key of the table, and the option of DEFINE that it stands for.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kDefineOptions = {
    {{"algo", "ALGO"}, {"refill", "REFILL"}, {"drain", "DRAIN"}, {"tz", "TZ"}, {"max_keys", "MAXKEYS"}}};

std::string ReadDeclaredName(const TableReader& table) {
  std::string name = table.Text("name").value();
  if (name.empty() || name.size() > kMaxNameBytes) table.Fail("name", "must have 1 to 256 bytes");
  return name;
}

// As DEFINE spells it. What is none of the choices is left for DEFINE to read or refuse.
std::string ReadDefineWord(const TableReader& table, std::string_view key) {
  std::string word = table.Word(key).value();
  if (key == "algo") return kAlgorithms.Find(word).value_or(word);
  if (key == "window") return kCalendarWindows.Find(word).value_or(word);
  return word;
}

std::string DescribePolicyError(const PolicyError& error) {
  if (error.cause.empty()) return error.message;
  // A reply keeps its "(must be > 0)" for the programs that match it. Here it would only hide the cause.
  return error.message.substr(0, error.message.find(" (")) + ": " + error.cause;
}

Role ReadRole(const TableReader& table) {
  const std::string role = table.Choice("role", kRoles).value();
  if (role == "admin") return Role::kAdmin;
  return role == "app" ? Role::kApp : Role::kRead;
}

}  // namespace

DeclaredLimiter ReadLimiterTable(const TableReader& table) {
  table.AllowOnly({"name", "limit", "window", "algo", "refill", "drain", "tz", "max_keys", "shadow"});
  table.Require({"name", "limit", "window"});
  // The table is read as the DEFINE that it stands for, with the key that each word came from.
  std::vector<std::string> words = {ReadDefineWord(table, "limit"), ReadDefineWord(table, "window")};
  std::vector<std::string_view> keys = {"limit", "window"};
  for (const auto& [key, option] : kDefineOptions) {
    if (table.Has(key)) {
      words.insert(words.end(), {std::string(option), ReadDefineWord(table, key)});
      keys.insert(keys.end(), {key, key});
    }
  }
  if (table.Boolean("shadow").value_or(false)) words.emplace_back("SHADOW");

  const std::vector<std::string_view> arguments(words.begin(), words.end());
  const std::variant<Policy, PolicyError> policy = ReadPolicy(arguments, Dialect::kDefine);
  if (const auto* error = std::get_if<PolicyError>(&policy))
    table.Fail(keys.at(error->word), DescribePolicyError(*error));
  table.Warn("window", DoubtMilliseconds(words[1], /*least_likely_ms=*/kSecondMs));
  return {ReadDeclaredName(table), std::get<Policy>(policy), table.Place("name")};
}

DeclaredUser ReadUserTable(const TableReader& table) {
  table.AllowOnly({"name", "password", "password_file", "password_env", "role"});
  table.Require({"name", "role"});
  std::string name = ReadDeclaredName(table);
  // CLIENT LIST parts its fields with blanks, and HTTP's Basic scheme ends the name at a colon.
  if (std::ranges::any_of(name, [](unsigned char c) { return c <= ' ' || c == ':' || c == 0x7F; })) {
    table.Fail("name", "must not have blanks, colons or control characters");
  }
  const Role role = ReadRole(table);
  return {std::move(name), ReadPassword(table), role};
}

}  // namespace hotkv
