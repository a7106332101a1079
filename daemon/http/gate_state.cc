#include "daemon/http/gate_state.h"

#include <algorithm>

#include "daemon/http/escapes.h"

namespace hotkv::http {
namespace {

constexpr int64_t kWarningPauseUs = 60'000'000;

}  // namespace

void GateWarning::Raise(int64_t now_us, absl::FunctionRef<std::string()> describe) {
  if (!text_.empty() && now_us - logged_us_ < kWarningPauseUs) return;
  text_ = describe();
  logged_us_ = now_us;
  Log(Severity::kWarning, text_);
}

void GateWarning::AddTo(std::vector<Trouble>& troubles, int64_t now_us) const {
  if (!text_.empty() && now_us - logged_us_ < 5 * kWarningPauseUs) troubles.push_back({Trouble::Kind::kGate, text_});
}

Gate::Gate(const DeclaredGate& gate) : check(gate), rule_counts(gate.rules.size()) {
  for (const std::string& name : check.limiter_names()) labels.push_back('"' + PercentEncoded(name) + '"');
}

void Gate::KeepCountsOf(const Gate& old) {
  counts = old.counts;
  const std::vector<DeclaredRule>& before = old.declared().rules;
  for (size_t i = 0; i < rule_counts.size(); ++i) {
    const auto same = std::ranges::find(before, declared().rules[i].name, &DeclaredRule::name);
    if (same != before.end()) rule_counts[i] = old.rule_counts[static_cast<size_t>(same - before.begin())];
  }
}

}  // namespace hotkv::http
