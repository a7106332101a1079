// /metrics, in Prometheus' text format. docs/monitoring.md lists them.
#include <absl/strings/str_replace.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <type_traits>
#include <variant>
#include <vector>

#include "daemon/http/escapes.h"
#include "daemon/http/handlers.h"
#include "daemon/service/health/figure_table.h"
#include "daemon/service/machine.h"

namespace hotkv::http {
namespace {

class Exposition {
 public:
  // Starts a family, whose samples follow. A name that ends in _total is a counter's.
  void Family(std::string_view name, std::string_view help, std::string_view type = {}) {
    name_ = name;
    if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
    fmt::format_to(fmt::appender(text_), "# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }
  template <typename Number>
  void Sample(std::string_view labels, Number value, std::string_view suffix = {}) {
    fmt::format_to(fmt::appender(text_), FMT_COMPILE("{}{}{{{}}} {}\n"), name_, suffix, labels, value);
  }
  // The name may end in labels. Without help, it goes on with the family before it.
  template <typename Number>
  void Single(std::string_view name, Number value, std::string_view help) {
    if (!help.empty()) Family(name.substr(0, name.find('{')), help);
    fmt::format_to(fmt::appender(text_), "{} {}\n", name, value);
  }

  std::string_view text() const { return {text_.data(), text_.size()}; }

 private:
  fmt::memory_buffer text_;
  std::string_view name_;
};

std::string Label(std::string_view name, std::string_view value) {
  return std::string(name) + "=\"" + absl::StrReplaceAll(Readable(value), {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
}

double InSeconds(int64_t us) { return static_cast<double>(us) / 1e6; }

void ExposeLatency(Exposition& out, const std::string& label, const LatencyHistogram& latency) {
  const auto& bounds = LatencyHistogram::kBoundsUs;
  uint64_t count = 0;
  for (size_t i = 0; i <= bounds.size(); ++i) {
    count += latency.counts().at(i);
    const std::string bound = i < bounds.size() ? fmt::format("{}", InSeconds(bounds.at(i))) : "+Inf";
    out.Sample(label + (label.empty() ? "" : ",") + Label("le", bound), count, "_bucket");
  }
  out.Sample(label, InSeconds(latency.sum_us()), "_sum");
  out.Sample(label, count, "_count");
}

void ExposeFigure(Exposition& out, const Figure& figure) {
  const auto expose = [&]<typename Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      out.Single(figure.metric, int{value}, figure.help);
    } else if constexpr (std::is_arithmetic_v<Value>) {
      figure.name.ends_with("_ms") ? out.Single(figure.metric, static_cast<double>(value) / 1000, figure.help)
                                   : out.Single(figure.metric, value, figure.help);
    }
  };
  if (!figure.metric.empty()) std::visit(expose, figure.value);
}

void ExposeDaemon(Exposition& out, Service& service, const Scope& scope, Now now) {
  out.Family("hotkv_build_info", "Always 1, with the version as a label.");
  out.Sample(Label("version", HOTKV_VERSION), 1);
  out.Single("process_resident_memory_bytes", ResidentBytes(), "Resident memory of the whole process.");
  const std::vector<Trouble> troubles = FindTroubles(service, scope);
  out.Family("hotkv_troubles", "Current troubles. INFO and the status page say what they are.");
  for (const std::string_view kind : Trouble::kKindNames)
    out.Sample(Label("kind", kind), std::ranges::count(troubles, kind, &Trouble::kind_name));
  for (const FigureSection& section : ReadFigures(service, scope, troubles, now)) {
    for (const Figure& figure : section.figures) ExposeFigure(out, figure);
  }
  if (!service.persistence.has_cold_keys()) return;
  out.Family("hotkv_cold_read_duration_seconds", "Time that a key waited for the disk.", "histogram");
  ExposeLatency(out, "", service.persistence.cold_stats().read_latency);
}

void ExposeLimiters(Exposition& out, const Service& service, const Scope& scope) {
  struct Shown {
    std::string label;
    const Policy& policy;
    Figures figures;
  };
  std::vector<Shown> all;
  all.reserve(service.registry().limiters().size());
  for (const auto& [id, limiter] : service.registry().limiters()) {
    if (!scope.Has(limiter->name())) continue;
    all.push_back({Label("limiter", limiter->name()), limiter->policy(), service.FiguresOf(*limiter)});
  }
  using Value = std::optional<int64_t>;
  const auto family = [&](std::string_view name, std::string_view help, Value (*value_of)(const Shown&)) {
    out.Family(name, help);
    for (const Shown& shown : all) {
      if (const Value value = value_of(shown)) out.Sample(shown.label, *value);
    }
  };
  family("hotkv_limiter_allowed_units_total", "Sum of the costs that fitted.",
         [](const Shown& of) { return Value(of.figures.totals.allowed); });
  family("hotkv_limiter_denied_units_total", "Sum of the costs that an enforcing limiter denied.",
         [](const Shown& of) { return of.policy.shadow ? Value() : of.figures.totals.denied; });
  family("hotkv_limiter_shadow_denied_units_total", "Sum of the costs that a shadow limiter would have denied.",
         [](const Shown& of) { return of.policy.shadow ? of.figures.totals.denied : Value(); });
  family("hotkv_limiter_keys", "Keys with units in use.", [](const Shown& of) { return Value(of.figures.keys); });
  family("hotkv_limiter_keys_max", "The cap on keys, where there is one.",
         [](const Shown& of) { return of.policy.max_keys > 0 ? of.policy.max_keys : Value(); });
  family("hotkv_limiter_holds", "Holds that are kept.", [](const Shown& of) { return Value(of.figures.holds); });
  family("hotkv_limiter_receipts", "Receipts of requests with an id that are kept.",
         [](const Shown& of) { return Value(of.figures.receipts); });
}

using ShownGates = std::vector<std::pair<std::string_view, const Gate&>>;

void ExposeGates(Exposition& out, const ShownGates& gates) {
  out.Family("hotkv_gate_requests_total", "Requests to a gate. An error is one that was left to on_error.");
  for (const auto& [name, gate] : gates) {
    const std::string start = Label("gate", name) + ",";
    out.Sample(start + Label("outcome", "allowed"), gate.counts.allowed);
    out.Sample(start + Label("outcome", "denied"), gate.counts.denied);
    out.Sample(start + Label("outcome", "error"), gate.counts.errors);
  }
  out.Family("hotkv_gate_unreadable_addresses_total", "Requests in which the visitor's address could not be read.");
  for (const auto& [name, gate] : gates) out.Sample(Label("gate", name), gate.counts.unreadable_addresses);
}

void ExposeTokens(Exposition& out, const ShownGates& gates) {
  out.Family("hotkv_gate_tokens_total", "Requests to a gate that reads tokens, by the verdict on theirs.");
  for (const auto& [name, gate] : gates) {
    for (size_t i = 0; i < gate.counts.tokens.size() && gate.verifier; ++i)
      out.Sample(Label("gate", name) + "," + Label("verdict", tokens::kVerdictNames.at(i)), gate.counts.tokens.at(i));
  }
}

void ExposeTickets(Exposition& out, const ShownGates& gates, const Reports& reports) {
  out.Family("hotkv_gate_tickets_total", "Requests that a gate has let through with a ticket.");
  for (const auto& [name, gate] : gates) out.Sample(Label("gate", name), gate.counts.tickets);
  out.Family("hotkv_gate_reports_total", "Reports of how a request with a ticket ended.");
  const auto expose = [&out](std::string_view gate, const ReportCounts& counts) {
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts.at(i) > 0)
        out.Sample(Label("gate", gate) + "," + Label("outcome", kReportOutcomeNames.at(i)), counts.at(i));
    }
  };
  for (const auto& [name, gate] : gates) expose(name, gate.counts.reports);
  expose("", reports.stray_counts());
}

// A gate's own limiters count as a rule with an empty name.
void ExposeRules(Exposition& out, const ShownGates& gates) {
  std::vector<std::pair<const Gate::RuleCounts*, std::string>> labelled;
  for (const auto& [name, gate] : gates) {
    for (size_t i = 0; i < gate.rule_counts.size(); ++i) {
      labelled.emplace_back(&gate.rule_counts[i],
                            Label("gate", name) + "," + Label("rule", gate.declared().rules[i].name));
    }
  }
  out.Family("hotkv_gate_rule_matches_total", "Requests that met a rule's conditions.");
  for (const auto& [counts, label] : labelled) out.Sample(label, counts->matches);
  out.Family("hotkv_gate_rule_denials_total", "Requests that a rule's action or one of its limiters denied.");
  for (const auto& [counts, label] : labelled) out.Sample(label, counts->denials);
  out.Family("hotkv_gate_rule_errors_total", "Requests for which a rule or one of its limiters was left to on_error.");
  for (const auto& [counts, label] : labelled) {
    for (size_t i = 0; i < kFaultNames.size(); ++i) {
      if (counts->faults.at(i) > 0) out.Sample(label + "," + Label("cause", kFaultNames.at(i)), counts->faults.at(i));
    }
  }
}

void ExposeEnvoy(Exposition& out, const EnvoyCounts& counts) {
  out.Family("hotkv_envoy_calls_total", "Calls from Envoy that got an answer, exact or approximate.");
  out.Sample(Label("outcome", "allowed"), counts.allowed);
  out.Sample(Label("outcome", "denied"), counts.denied);
  out.Sample(Label("outcome", "unknown_domain"), counts.unknown_domain);
  out.Single("hotkv_envoy_cancelled_calls_total", counts.cancelled, "Calls that Envoy gave up on before their answer.");
  out.Single("hotkv_envoy_descriptors_without_limit_total", counts.descriptors_without_limit,
             "Descriptors that matched no limit of their domain.");
}

void ExposeStandIn(Exposition& out, StandIn& stand_in) {
  out.Family("hotkv_stand_in_decisions_total", "Decisions that a stand-in made in the place of a limiter.");
  out.Sample(Label("outcome", "allowed"), stand_in.counts().allowed);
  out.Sample(Label("outcome", "denied"), stand_in.counts().denied);
  out.Single("hotkv_stand_in_memory_bytes", stand_in.memory_bytes(), "What all stand-ins take, beside max_memory.");
}

struct WayIn {
  std::string label;
  const Stats& stats;
  ClientLoad load;
  int64_t max_clients;
};

void ExposeErrors(Exposition& out, const WayIn& way) {
  // A counter that first appears at 1 shows no increase, so those that alerts watch start at 0.
  auto errors = way.stats.errors;
  for (const char* kind : {"ERR", "MISCONF", "OOM", "WRONGPASS"}) errors.try_emplace(kind);
  for (const auto& [kind, count] : errors) out.Sample(way.label + "," + Label("kind", kind), count);
}

void ExposeClients(Exposition& out, Site& site) {
  const Service& service = site.service();
  const ClientLoads loads = site.loads();
  std::vector<WayIn> ways = {
      {Label("protocol", "resp"), service.stats, loads.resp, service.config.settings.max_clients},
      {Label("protocol", "http"), site.stats(), loads.http, service.config.settings.http_max_clients}};
  if (const Settings& settings = service.config.settings; settings.serves_envoy()) {
    ways.push_back({Label("protocol", "grpc"), service.grpc_stats, loads.grpc, settings.envoy_max_clients});
  }
  const auto family = [&](std::string_view name, std::string_view help, auto value_of) {
    out.Family(name, help);
    for (const WayIn& way : ways) out.Sample(way.label, value_of(way));
  };
  family("hotkv_clients", "Open connections.", [](const WayIn& of) { return of.load.connected; });
  family("hotkv_clients_max", "The max_clients in force.", [](const WayIn& of) { return of.max_clients; });
  family("hotkv_client_buffer_bytes", "Memory held for requests and replies.",
         [](const WayIn& of) { return of.load.buffered_bytes; });
  family("hotkv_connections_total", "Connections that arrived.",
         [](const WayIn& of) { return of.stats.connections_received + of.load.dropped; });
  family("hotkv_connections_rejected_total", "Connections refused by max_clients or protected mode.",
         [](const WayIn& of) { return of.stats.connections_rejected + of.load.dropped; });
  family("hotkv_connections_evicted_total", "Connections closed for holding too much memory.",
         [](const WayIn& of) { return of.load.evicted; });

  out.Family("hotkv_errors_total", "Errors, by their first word.");
  for (const WayIn& way : ways) ExposeErrors(out, way);
  out.Family("hotkv_command_duration_seconds", "Time to run a command or request, without network and disk.",
             "histogram");
  for (const WayIn& way : ways) ExposeLatency(out, way.label, way.stats.latency);
  out.Family("hotkv_commands_total", "RESP commands that were run.");
  for (const auto& [name, command] : service.stats.commands) {
    if (command.calls > 0) out.Sample(Label("command", name), command.calls);
  }
}

}  // namespace

void ServeMetrics(Exchange& exchange) {
  Service& service = exchange.site.service();
  if (!exchange.query.Refresh()) return;
  Exposition out;
  const Scope& scope = exchange.scope();
  ShownGates gates;
  for (const auto& [name, gate] : exchange.site.gates()) {
    if (scope.HasGate(name)) gates.emplace_back(name, gate);
  }
  ExposeDaemon(out, service, scope, exchange.now);
  ExposeClients(out, exchange.site);
  ExposeGates(out, gates);
  ExposeRules(out, gates);
  ExposeTokens(out, gates);
  ExposeTickets(out, gates, exchange.site.reports());
  ExposeEnvoy(out, service.envoy_counts);
  ExposeStandIn(out, service.stand_in);
  if (service.loaded()) ExposeLimiters(out, service, scope);
  exchange.Reply("text/plain; version=0.0.4; charset=utf-8", out.text());
}

}  // namespace hotkv::http
