#include "daemon/config/caller_settings.h"

#include <algorithm>
#include <array>
#include <boost/url/parse.hpp>
#include <set>

#include "daemon/config/password.h"
#include "daemon/config/rule_table.h"
#include "daemon/rules/accounts.h"
#include "daemon/tokens/key_set.h"
#include "limiter/base/text.h"
#include "storage/file.h"

namespace hotkv {
namespace {

KeyPart ReadCredentialPlace(const TableReader& table, std::string_view key) {
  using enum KeyPart::Source;
  const std::string text = table.Text(key).value_or("bearer");
  const std::optional<KeyPart> part = ParseKeyPart(text);
  if (!part || part->source < kHeader || part->source > kQuery)
    table.Fail(key, MustBe("one of bearer, header:NAME, cookie:NAME and query:NAME", text));
  return *part;
}

std::string ReadKeysUrl(const TableReader& table) {
  std::string text(Trimmed(table.Text("keys_url").value()));
  const auto url = boost::urls::parse_uri(text);
  const bool is_plain = url && url->scheme_id() == boost::urls::scheme::http;
  // It is shown in the log, so it must have no password.
  if (!url || (!is_plain && url->scheme_id() != boost::urls::scheme::https) || url->host().empty() ||
      url->has_userinfo())
    table.Fail("keys_url", "must be an https:// or http:// URL, without a user or password");
  if (is_plain && url->host() != "localhost" && url->host() != "127.0.0.1" && url->host() != "[::1]")
    table.Warn("keys_url", "is not https, so whoever can change that traffic can pass for any caller");
  return text;
}

std::string ReadKeysFile(const TableReader& table, std::string_view key, DeclaredJwt::Source source,
                         DeclaredGate& gate) {
  const std::string& path = gate.files.emplace_back(table.Path(key).value());
  const absl::StatusOr<std::string> file = ReadSmallFile(path);
  if (!file.ok()) {
    table.FailUnlessExcused(Missing::kFile, key, std::string(file.status().message()));
    return "";
  }
  std::string text(SecretIn(*file));
  const auto keys = tokens::KeySet::Read(source, text);
  if (!keys.ok()) table.Fail(key, path + " " + std::string(keys.status().message()));
  if (text.size() < 32) table.Warn(key, "the secret has fewer than 32 bytes, so one token may be enough to guess it");
  if (source == DeclaredJwt::Source::kSecretFile && Trimmed(text) != text)
    table.Warn(key, "the secret has spaces around it, and tokens have to be signed with them too");
  return text;
}

DeclaredJwt ReadJwtTable(const TableReader& table, DeclaredGate& gate) {
  // In the order of DeclaredJwt::Source.
  constexpr auto kSources = std::to_array<std::string_view>({"keys_url", "keys_file", "secret_file"});
  table.AllowOnly({"keys_url", "keys_file", "secret_file", "ca_file", "issuer", "audience", "from"});
  table.Require({"issuer", "audience"});
  const auto is_given = [&table](std::string_view key) { return table.Has(key); };
  if (std::ranges::count_if(kSources, is_given) != 1)
    table.Fail("keys_url", "give either keys_url or keys_file or secret_file, and only one of them");
  const auto* const key = std::ranges::find_if(kSources, is_given);
  DeclaredJwt jwt = {.source = static_cast<DeclaredJwt::Source>(key - kSources.begin()),
                     .ca_file = table.Path("ca_file").value_or(""),
                     .issuer = table.Text("issuer").value(),
                     .audiences = table.List("audience").value(),
                     .from = ReadCredentialPlace(table, "from")};
  jwt.keys = key == kSources.begin() ? ReadKeysUrl(table) : ReadKeysFile(table, *key, jwt.source, gate);
  if (jwt.issuer.empty()) table.Fail("issuer", "must not be empty");
  if (jwt.audiences.empty() || std::ranges::count(jwt.audiences, "") > 0) table.Fail("audience", "must not be empty");
  return jwt;
}

std::set<std::string> NamesInKeys(const DeclaredGate& gate, KeyPart::Source source) {
  std::set<std::string> names;
  for (const DeclaredRule& rule : gate.rules) {
    for (const KeyPart& part : rule.key.parts) {
      if (part.source == source) names.insert(part.name);
    }
  }
  return names;
}

void ReadClaims(const TableReader& table, DeclaredGate& gate) {
  const std::set<std::string> of_keys = NamesInKeys(gate, KeyPart::Source::kClaim);
  std::set<std::string> all = of_keys;
  if (const std::optional<std::string> text = table.Text("plan")) {
    const std::optional<KeyPart> part = ParseKeyPart(*text);
    if (!part || part->source != KeyPart::Source::kClaim)
      table.Fail("plan",
                 MustBe(R"(a claim such as "jwt:plan". The plans in a table of accounts need no setting)", *text));
    all.insert(gate.plan_claim = part->name);
  }
  for (const DeclaredRule& rule : gate.rules) {
    for (const std::vector<HeaderCondition>& item : rule.conditions.claims) {
      for (const HeaderCondition& claim : item) all.insert(claim.name);
    }
  }
  const std::optional<TableReader> jwt = table.Table("jwt");
  if (!jwt && !all.empty()) table.Fail("jwt", "is missing: the claim " + Quoted(*all.begin()) + " needs a [gate.jwt]");
  if (!jwt) return;
  if (all.empty()) table.Warn("jwt", R"(has no effect, since nothing names a claim, as key = "jwt:sub" would)");
  gate.jwt = ReadJwtTable(*jwt, gate);
  gate.jwt->claims = {all.begin(), all.end()};
  gate.jwt->key_claims = {of_keys.begin(), of_keys.end()};
}

void ReadAccounts(const TableReader& table, DeclaredGate& gate) {
  const bool is_used = !NamesInKeys(gate, KeyPart::Source::kAccount).empty();
  if (!table.Has("accounts")) {
    if (is_used || table.Has("account_key"))
      table.Fail("accounts", "is missing: it names the CSV file of keys and accounts");
    return;
  }
  if (!is_used) table.Warn("accounts", R"(no limit is counted by account, since nothing has key = "account")");
  gate.account_key = ReadCredentialPlace(table, "account_key");
  const auto accounts = rules::Accounts::Read(gate.files.emplace_back(table.Path("accounts").value()));
  const std::string error(accounts.status().message());
  if (absl::IsNotFound(accounts.status()) || absl::IsPermissionDenied(accounts.status()))
    return table.FailUnlessExcused(Missing::kFile, "accounts", error);
  if (!accounts.ok()) table.Fail("accounts", error);
  gate.accounts = *accounts;
}

}  // namespace

void ReadCallerSettings(const TableReader& table, DeclaredGate& gate) {
  ReadClaims(table, gate);
  ReadAccounts(table, gate);
}

}  // namespace hotkv
