#include "daemon/service/declared/stray_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "daemon/service/logs/log.h"
#include "limiter/base/text.h"
#include "limiter/reports/diagnosis.h"

namespace hotkv {
namespace {

constexpr size_t kMaxStrays = 20;
// Of all limiters together.
constexpr size_t kMaxExaminedOverrides = 2000;

std::set<std::string_view> LimitersOfGates(const Config& config) {
  std::set<std::string_view> names;
  for (const DeclaredGate& gate : config.gates) {
    for (const DeclaredRule& rule : gate.rules) names.insert(rule.limiters.begin(), rule.limiters.end());
  }
  return names;
}

}  // namespace

void StrayKeys::Notice(const Config& config, const AuditEntry& change) {
  if ((change.action != "OVERRIDE" && change.action != "ASSIGN") || change.after == "DEFAULT") return;
  const std::optional<rules::MeantKey> meant = rules::FindMeantKey(config.gates, change.name, change.key.value());
  if (!meant) return;
  Log(Severity::kWarning, fmt::format("{} in limiter {} names a key that no gate charges: {}", change.action,
                                      Quoted(change.name), meant->advice));
  std::pair<std::string, std::string> stray(change.name, *change.key);
  std::erase(noticed_, stray);
  noticed_.push_front(std::move(stray));
  if (noticed_.size() > kMaxStrays) noticed_.pop_back();
}

std::vector<StrayKeys::Stray> StrayKeys::List(const Config& config, const Scope& scope, Registry& registry,
                                              const Operation& operation) const {
  std::vector<Stray> strays;
  const auto examine = [&](std::string_view name, std::string_view key) {
    const auto is_same = [&](const Stray& stray) { return stray.limiter == name && stray.key == key; };
    if (strays.size() == kMaxStrays || !scope.Has(name) || std::ranges::any_of(strays, is_same)) return;
    std::optional<rules::MeantKey> meant = rules::FindMeantKey(config.gates, name, key);
    Limiter* limiter = meant ? registry.Find(name) : nullptr;
    if (limiter == nullptr || !HasIdleLimit(*limiter, limiter->Hash(key), operation)) return;
    strays.push_back({std::string(name), std::string(key), *std::move(meant)});
  };
  for (const auto& [name, key] : noticed_) examine(name, key);
  const std::set<std::string_view> names = LimitersOfGates(config);
  for (const std::string_view name : names) {
    const Limiter* limiter = registry.Find(name);
    if (limiter == nullptr) continue;
    size_t left = kMaxExaminedOverrides / names.size();
    for (const auto& [key, record] : limiter->overrides()) {
      if (left-- == 0) break;
      examine(name, key);
    }
  }
  return strays;
}

}  // namespace hotkv
