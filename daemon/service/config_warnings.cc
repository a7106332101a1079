#include "daemon/service/config_warnings.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "limiter/text.h"

namespace hotkv {
namespace {

using LimiterNames = std::set<std::string_view>;

// How many bytes have to be added, removed or replaced to turn one name into the other, apart from letter case.
// It gives up at `enough`.
size_t EditDistance(std::string_view from, std::string_view to, size_t enough) {
  const auto lower = [](char c) { return absl::ascii_tolower(static_cast<unsigned char>(c)); };
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (lower(c) == lower(to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
    if (std::ranges::min(row) >= enough) return enough;
  }
  return row.back();
}

std::string_view NearestName(std::string_view name, const LimiterNames& known) {
  std::string_view nearest;
  size_t least = kMaxNameBytes + 1;
  for (const std::string_view candidate : known) {
    const size_t distance = EditDistance(name, candidate, least);
    if (distance >= least) continue;
    least = distance;
    nearest = candidate;
  }
  return nearest;
}

std::string DescribeUnknownLimiter(const DeclaredGate& gate, const std::string& name, const LimiterNames& known,
                                   bool store_was_read) {
  return fmt::format("{}: gate.limiters: {} {}, gate {} {}{}", gate.place, Quoted(name),
                     store_was_read ? "is neither declared nor in the store; until it is created"
                                    : "is not declared, and this check does not read the store; unless it exists there",
                     Quoted(gate.name), gate.allow_on_error ? "limits nobody" : "denies every request",
                     known.empty() ? "" : "; the nearest name is " + Quoted(NearestName(name, known)));
}

}  // namespace

std::vector<std::string> FindConfigWarnings(const Config& config, const Registry* registry) {
  std::vector<std::string> warnings = config.warnings;
  if (config.gates.empty()) return warnings;
  if (!config.settings.serves_http()) {
    warnings.emplace_back("the config has a [[gate]], which no proxy can reach without http.port (--http-port)");
  }
  LimiterNames known;
  for (const DeclaredLimiter& limiter : config.limiters) known.insert(limiter.name);
  if (registry != nullptr) {
    for (const auto& [id, limiter] : registry->limiters()) known.insert(limiter->name());
  }
  for (const DeclaredGate& gate : config.gates) {
    for (const std::string& name : gate.limiters) {
      if (!known.contains(name)) warnings.push_back(DescribeUnknownLimiter(gate, name, known, registry != nullptr));
    }
  }
  return warnings;
}

}  // namespace hotkv
