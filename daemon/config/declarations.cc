#include "daemon/config/declarations.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "daemon/commands/policy_words.h"
#include "daemon/config/password.h"
#include "limiter/base/duration.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

constexpr Choices kCalendarWindows("day daily|week weekly|month monthly|year yearly annual");
constexpr Choices kRoles("read reader read_only|app application|support|admin administrator");

// In the form that Choices takes.
std::string ListAlgorithms() {
  std::string list;
  for (const AlgorithmFacts& facts : AllAlgorithms()) {
    list.append(list.empty() ? "" : "|").append(facts.name);
    if (!facts.synonyms.empty()) list.append(" ").append(facts.synonyms);
  }
  return list;
}

void AllowOnlyLimiterKeys(const TableReader& table, const std::vector<PolicyOption>& options) {
  NameList keys = {"name", "limit", "window"};
  NameList aliases;
  for (const PolicyOption& option : options) {
    keys.emplace_back(option.spellings.front());
    aliases.insert(aliases.end(), option.spellings.begin() + 1, option.spellings.end());
  }
  table.AllowOnly(keys, aliases);
}

// The spelling by which the table has the option, if it does.
std::optional<std::string_view> FindKeyOf(const TableReader& table, const PolicyOption& option) {
  std::optional<std::string_view> key;
  for (const std::string& spelling : option.spellings) {
    if (!table.Has(spelling)) continue;
    if (key) table.Fail(spelling, "is another name for " + std::string(*key) + ": give only one of them");
    key = spelling;
  }
  return key;
}

std::string ReadDeclaredName(const TableReader& table) {
  std::string name = table.Text("name").value();
  if (name.empty() || name.size() > kMaxNameBytes) table.Fail("name", "must have 1 to 256 bytes");
  return name;
}

// As DEFINE spells it. What is none of the choices is left for DEFINE to read or refuse.
std::string ReadDefineWord(const TableReader& table, std::string_view key) {
  std::string word = table.Word(key).value();
  if (key == "algo") return Choices(ListAlgorithms()).Find(word).value_or(word);
  if (key == "window") return kCalendarWindows.Find(word).value_or(word);
  return word;
}

void AppendPlanWords(const TableReader& table, std::string_view key, std::vector<std::string>& words) {
  if (!table.IsTable(key))
    table.Fail(key, "must give each plan its limit, as in plans = { pro = 1000, staff = \"unlimited\" }");
  const TableReader plans = table.Table(key).value();
  for (const std::string_view name : plans.Keys()) {
    if (plans.IsTable(name)) plans.Fail(name, "must be a limit; a plan's name with a dot in it needs quotes");
    words.insert(words.end(), {"PLAN", std::string(name), plans.Word(name).value()});
  }
}

void AppendOptionWords(const TableReader& table, std::string_view key, const PolicyOption& option,
                       std::vector<std::string>& words) {
  using enum PolicyField::Type;
  const PolicyField::Type type = option.field->type;
  if (type == kPlans) return AppendPlanWords(table, key, words);
  if (type == kFlag) {
    if (table.Boolean(key).value()) words.emplace_back(option.word);
    return;
  }
  const std::vector<std::string> values =
      type == kTimes || type == kPercents ? table.Words(key) : std::vector{ReadDefineWord(table, key)};
  words.insert(words.end(), {std::string(option.word), absl::StrJoin(values, ",")});
  // A name that ends in its unit leaves no doubt.
  if ((type != kTime && type != kTimes) || key.ends_with("_ms")) return;
  for (const std::string_view time : SplitAtCommas(words.back()))
    table.Warn(key, DoubtMilliseconds(time, /*least_likely_ms=*/kSecondMs));
}

std::string DescribePolicyError(const PolicyError& error) {
  if (error.cause.empty()) return error.message;
  // A reply keeps its "(must be > 0)" for the programs that match it. Here it would only hide the cause.
  return error.message.substr(0, error.message.find(" (")) + ": " + error.cause;
}

Role ReadRole(const TableReader& table) {
  const std::string role = table.Choice("role", kRoles).value();
  if (role == "admin") return Role::kAdmin;
  if (role == "support") return Role::kSupport;
  return role == "app" ? Role::kApp : Role::kRead;
}

Scope ReadScope(const TableReader& table) {
  Scope scope;
  for (const std::string& text : table.List("limiters").value_or(std::vector<std::string>())) {
    if (text.empty() || text.size() > kMaxNameBytes) table.Fail("limiters", "must have 1 to 256 bytes in each name");
    if (text.find_first_of(",?[^$\\|") != std::string::npos || Trimmed(text) != text) {
      table.Warn("limiters", Quoted(text) + R"( is read as one name, in which only * stands for any text; )"
                                            R"(a list looks like ["search.*", "api"])");
    }
    scope.limiters.emplace_back(text);
  }
  if (table.Has("limiters") && scope.is_whole())
    table.Fail("limiters", "must not be empty: name a limiter, or leave the list out to give the user all of them");
  return scope;
}

}  // namespace

DeclaredLimiter ReadLimiterTable(const TableReader& table) {
  const std::vector<PolicyOption> options = PolicyOptions(Dialect::kDefine);
  AllowOnlyLimiterKeys(table, options);
  table.Require({"name", "limit", "window"});
  // The table is read as the DEFINE that it stands for, with the key that each word came from.
  std::vector<std::string> words = {ReadDefineWord(table, "limit"), ReadDefineWord(table, "window")};
  std::vector<std::string_view> keys = {"limit", "window"};
  for (const PolicyOption& option : options) {
    const std::optional<std::string_view> key = FindKeyOf(table, option);
    if (!key) continue;
    AppendOptionWords(table, *key, option, words);
    keys.resize(words.size(), *key);
  }

  const std::vector<std::string_view> arguments(words.begin(), words.end());
  const std::variant<Policy, PolicyError> policy = ReadPolicy(arguments, Dialect::kDefine);
  if (const auto* error = std::get_if<PolicyError>(&policy))
    table.Fail(keys.at(error->word), DescribePolicyError(*error));
  table.Warn("window", DoubtMilliseconds(words[1], /*least_likely_ms=*/kSecondMs));
  return {ReadDeclaredName(table), std::get<Policy>(policy), table.Place("name")};
}

DeclaredUser ReadUserTable(const TableReader& table) {
  table.AllowOnly({"name", "password", "password_file", "password_env", "role", "limiters"});
  table.Require({"name", "role"});
  std::string name = ReadDeclaredName(table);
  // CLIENT LIST parts its fields with blanks, and HTTP's Basic scheme ends the name at a colon.
  if (std::ranges::any_of(name, [](unsigned char c) { return c <= ' ' || c == ':' || c == 0x7F; })) {
    table.Fail("name", "must not have blanks, colons or control characters");
  }
  const Role role = ReadRole(table);
  return {std::move(name), ReadPassword(table), role, ReadScope(table)};
}

}  // namespace hotkv
