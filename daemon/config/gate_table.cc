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
  constexpr std::string_view kPrefix = "header:";
  const std::string key = table.Text("key").value_or("client_ip");
  if (key == "client_ip") return {};
  if (!key.starts_with(kPrefix) || !IsWordWith("!#$%&'*+-.^_`|~", key.substr(kPrefix.size()))) {
    table.Fail("key", R"(must be "client_ip" or a header such as "header:X-Api-Key", not )" + Quoted(key));
  }
  return key.substr(kPrefix.size());
}

int64_t ReadDeadlineMs(const TableReader& table, int64_t default_ms) {
  const std::optional<std::string> word = table.Word("deadline");
  if (!word) return default_ms;
  const Duration deadline = ParseDuration(*word);
  if (!deadline.fault.empty()) table.Fail("deadline", fmt::format("cannot be {}: {}", Quoted(*word), deadline.fault));
  if (deadline.ms < 1 || deadline.ms > kMinuteMs)
    table.Fail("deadline", "must be from 1ms to 1m, not " + Quoted(*word));
  return deadline.ms;
}

}  // namespace

DeclaredGate ReadGateTable(const TableReader& table) {
  table.AllowOnly({"name", "limiters", "key", "cost", "deny_status", "on_error", "deadline"});
  table.Require({"name", "limiters"});
  DeclaredGate gate = {
      .name = ReadGateName(table), .limiters = ReadGateLimiters(table), .key_header = ReadKeyHeader(table)};

  gate.cost = table.Integer("cost").value_or(gate.cost);
  if (gate.cost < 0) table.Fail("cost", "must be 0 or more");
  const int64_t status = table.Integer("deny_status").value_or(gate.deny_status);
  if (status < 400 || status > 599) table.Fail("deny_status", "must be an HTTP status from 400 to 599");
  gate.deny_status = static_cast<int>(status);
  const std::string on_error = table.Text("on_error").value_or("allow");
  if (on_error != "allow" && on_error != "deny") {
    table.Fail("on_error", "must be one of allow, deny, not " + Quoted(on_error));
  }
  gate.allow_on_error = on_error == "allow";
  gate.deadline_ms = ReadDeadlineMs(table, gate.deadline_ms);
  return gate;
}

}  // namespace hotkv
