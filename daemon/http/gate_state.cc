#include "daemon/http/gate_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/http/callers/verifier.h"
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

void Gate::AddTroubles(std::vector<Trouble>& troubles, int64_t now_us) {
  no_address.AddTo(troubles, now_us);
  unknown_plan.AddTo(troubles, now_us);
  if (const KeyFetcher* fetcher = verifier ? verifier->fetcher().get() : nullptr;
      fetcher != nullptr && !fetcher->keys()) {
    troubles.push_back({Trouble::Kind::kTokenKeys,
                        fmt::format("Gate '{}' has no keys from {}, so it counts every caller by address: {}.",
                                    declared().name, verifier->jwt().keys,
                                    fetcher->failure().empty() ? "no answer has come yet" : fetcher->failure())});
  } else if (fetcher != nullptr && !fetcher->failure().empty()) {
    troubles.push_back({Trouble::Kind::kGate, fmt::format("Gate '{}' goes on with the last keys from {}: {}.",
                                                          declared().name, verifier->jwt().keys, fetcher->failure())});
  }
  // A few requests may all be long streams.
  const int64_t patience_us = counts.unreported >= 10 ? kWarningPauseUs : declared().ticket_ms * 1000;
  if (counts.unreported == 0 || now_us - counts.unreported_since_us < patience_us) return;
  no_reports.Raise(now_us, [this] {
    return fmt::format(
        "Gate '{}' has given {} tickets, and no report has come, so nothing is refunded or freed. Does the proxy log "
        "to "
        "http.report_port, or the site call /v1/finish?",
        declared().name, counts.unreported);
  });
  no_reports.AddTo(troubles, now_us);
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
