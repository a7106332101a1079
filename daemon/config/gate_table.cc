#include "daemon/config/gate_table.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "limiter/duration.h"
#include "limiter/text.h"

namespace hotkv {
namespace {

// Keeps the response's headers within 32 KiB, whatever the names: a proxy has one buffer for them.
constexpr size_t kMaxGateLimiters = 16;

constexpr Choices kKeySources("client_ip ip ip_address address client_address remote_addr remote_ip|header");
// Not "open" and "closed" alone: an open circuit breaker lets nothing through, and an open gate everything.
constexpr Choices kErrorAnswers("allow accept pass permit fail_open|deny block refuse reject fail_closed");

bool IsWordWith(std::string_view marks, std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [marks](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || marks.find(c) != std::string_view::npos;
  });
}

std::string ReadGateName(const TableReader& table) {
  std::string name = table.Text("name").value();
  // It is a segment of a path, which no proxy should have a reason to encode or to resolve.
  if (!IsWordWith("-_.", name) || name.starts_with('.') || name.size() > kMaxNameBytes) {
    table.Fail("name", "must be 1 to 256 letters, digits, '-', '_' or '.', with no '.' first, not " + Quoted(name));
  }
  return name;
}

std::vector<std::string> ReadGateLimiters(const TableReader& table) {
  std::vector<std::string> names = table.List("limiters").value();
  if (names.empty() || names.size() > kMaxGateLimiters) {
    table.Fail("limiters", fmt::format("must list 1 to {} limiters", kMaxGateLimiters));
  }
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (name->empty() || name->size() > kMaxNameBytes) table.Fail("limiters", "a name must have 1 to 256 bytes");
    if (std::any_of(names.begin(), name, [&](const auto& earlier) { return EqualsIgnoringCase(earlier, *name); })) {
      table.Fail("limiters", Quoted(*name) + " is listed twice (the RateLimit header ignores letter case)");
    }
  }
  return names;
}

std::string ReadKeyHeader(const TableReader& table) {
  const std::string key = table.Text("key").value_or("client_ip");
  if (kKeySources.Find(key) == "client_ip") return {};
  const size_t colon = key.find(':');
  std::string header(colon == std::string::npos ? "" : Trimmed(std::string_view(key).substr(colon + 1)));
  if (kKeySources.Find(key.substr(0, colon)) != "header" || !IsWordWith("!#$%&'*+-.^_`|~", header)) {
    table.Fail("key", MustBe(R"("client_ip" or a header such as "header:X-Api-Key")", key));
  }
  return header;
}

}  // namespace

DeclaredGate ReadGateTable(const TableReader& table) {
  table.AllowOnly({"name", "limiters", "key", "cost", "deny_status", "on_error", "deadline"});
  table.Require({"name", "limiters"});
  DeclaredGate gate = {
      .name = ReadGateName(table), .limiters = ReadGateLimiters(table), .key_header = ReadKeyHeader(table)};

  gate.cost = table.Integer("cost", 0, kMaxInteger).value_or(gate.cost);
  gate.deny_status = static_cast<int>(table.Integer("deny_status", 400, 599).value_or(gate.deny_status));
  gate.allow_on_error = table.Choice("on_error", kErrorAnswers).value_or("allow") == "allow";
  gate.deadline_ms = table.Time("deadline", {.least_ms = 1, .most_ms = kMinuteMs}).value_or(gate.deadline_ms);
  table.Warn("deadline", DoubtMilliseconds(table.Word("deadline").value_or(""), /*least_likely_ms=*/100));
  gate.place = table.Place("limiters");
  return gate;
}

}  // namespace hotkv
