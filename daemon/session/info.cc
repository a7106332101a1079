#include "daemon/session/info.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <type_traits>
#include <variant>

#include "daemon/service/health/figure_table.h"
#include "daemon/service/machine.h"
#include "daemon/session/session.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

class InfoWriter {
 public:
  InfoWriter(SessionGroup& group, const Scope& scope) : group_(group), service_(group.service()), scope_(scope) {}

  std::string Write(Arguments wanted) && {
    const auto wants = [&](std::string_view name) {
      return std::ranges::any_of(wanted, [&](std::string_view word) { return EqualsIgnoringCase(word, name); });
    };
    const bool all = wants("all") || wants("everything");
    const bool usual = wanted.empty() || wants("default");
    for (const Section& section : kSections) {
      if (!all && !(usual && section.usual) && !wants(section.name)) continue;
      text_ += fmt::format("{}# {}\r\n", text_.empty() ? "" : "\r\n", section.name);
      if (section.write != nullptr) (this->*section.write)();
      for (const auto& [name, figures] : figures_) {
        if (name == section.name) std::ranges::for_each(figures, [this](const Figure& figure) { AddFigure(figure); });
      }
    }
    return std::move(text_);
  }

 private:
  struct Section {
    std::string_view name;
    // What it has beside the table of figures, mostly because clients of Redis look for it.
    void (InfoWriter::*write)() = nullptr;
    bool usual = true;
  };
  static const std::array<Section, 13> kSections;

  template <typename Value>
  void Add(std::string_view name, const Value& value) {
    const size_t begin = text_.size();
    fmt::format_to(std::back_inserter(text_), "{}:{}", name, value);
    // A path, or an error that names one, may hold a line break.
    std::replace_if(
        text_.begin() + static_cast<ptrdiff_t>(begin), text_.end(), [](char c) { return c == '\r' || c == '\n'; }, ' ');
    text_ += "\r\n";
  }
  void AddBytes(const std::string& name, size_t bytes) {
    Add(name, bytes);
    Add(name + "_human", fmt::format("{:.2f}M", static_cast<double>(bytes) / (1 << 20)));
  }
  void AddText(std::string_view name, std::string text) {
    // Clients take a value with both for a list of pairs.
    if (text.find('=') != std::string::npos) std::ranges::replace(text, ',', ';');
    Add(name, text);
  }
  void AddFigure(const Figure& figure) {
    const auto add = [&]<typename Value>(const Value& value) {
      if constexpr (std::is_same_v<Value, bool>) {
        Add(figure.name, value ? "ok" : "err");
      } else if constexpr (std::is_same_v<Value, double>) {
        Add(figure.name, fmt::format("{:.{}f}", value, figure.name.ends_with("_seconds") ? 6 : 4));
      } else {
        AddText(figure.name, fmt::to_string(value));
      }
    };
    std::visit(add, figure.value);
  }

  void Server() {
    // Clients choose features by this. It is the version whose HELLO, COMMAND and CLIENT are followed here.
    Add("redis_version", "7.0.0");
    Add("redis_mode", "standalone");
    Add("arch_bits", 8 * sizeof(void*));
    Add("process_id", getpid());
    Add("tcp_port", settings_.port != 0 ? settings_.port : settings_.tls_port);
    Add("server_time_usec", now_.wall_us);
    Add("config_file", service_.config.file);
  }

  void Health() {
    for (const Trouble& trouble : troubles_) {
      const bool is_first = &*std::ranges::find(troubles_, trouble.kind, &Trouble::kind) == &trouble;
      if (is_first) AddText(fmt::format("trouble_{}", trouble.kind_name()), trouble.text);
    }
  }

  void Clients() {
    const auto& sessions = group_.sessions();
    Add("connected_clients", sessions.size());
    Add("maxclients", settings_.max_clients);
    Add("blocked_clients",
        std::ranges::count_if(sessions, [](const auto& one) { return one.second->waits_for_disk(); }));
  }

  void Memory() {
    const size_t limiters = persistence_.loaded() ? persistence_.registry().memory().bytes() : 0;
    const size_t backlog = persistence_.loaded() ? persistence_.write_behind().backlog_bytes() : 0;
    AddBytes("used_memory", limiters + backlog + network_.buffered_bytes);
    AddBytes("used_memory_rss", ResidentBytes());
    Add("used_memory_dataset", limiters);
    Add("mem_clients_normal", network_.buffered_bytes);
    AddBytes("maxmemory", static_cast<size_t>(settings_.max_memory));
    Add("maxmemory_policy", "noeviction");
  }

  void Store() {
    Add("loading", loaded_ ? 0 : 1);
    Add("aof_enabled", 0);
  }

  void Counts() {
    uint64_t errors = 0;
    for (const auto& [kind, count] : stats_.errors) errors += count;
    Add("total_connections_received", stats_.connections_received);
    Add("total_commands_processed", stats_.CountCalls());
    Add("total_net_input_bytes", network_.bytes_in);
    Add("total_net_output_bytes", network_.bytes_out);
    Add("rejected_connections", stats_.connections_rejected + network_.dropped);
    Add("evicted_clients", network_.evicted);
    Add("total_error_replies", errors);
  }

  void Replication() {
    Add("role", "master");
    Add("connected_slaves", 0);
  }

  void Cpu() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    Add("used_cpu_sys", fmt::format("{}.{:06}", usage.ru_stime.tv_sec, usage.ru_stime.tv_usec));
    Add("used_cpu_user", fmt::format("{}.{:06}", usage.ru_utime.tv_sec, usage.ru_utime.tv_usec));
  }

  void CommandStats() {
    for (const auto& [name, of] : stats_.commands) {
      if (of.calls + of.rejected == 0) continue;
      Add("cmdstat_" + name,
          fmt::format("calls={},rejected_calls={},failed_calls={}", of.calls, of.rejected, of.failed));
    }
  }

  void ErrorStats() {
    for (const auto& [kind, count] : stats_.errors) Add("errorstat_" + kind, fmt::format("count={}", count));
  }

  // To its clients the daemon is one server, whatever is behind it.
  void Cluster() { Add("cluster_enabled", 0); }

  void Keyspace() {
    const int64_t keys = loaded_ ? service_.SummarizeLimiters(scope_).sum.keys : 0;
    if (keys > 0) Add("db0", fmt::format("keys={0},expires={0},avg_ttl=0", keys));
  }

  SessionGroup& group_;
  Service& service_;
  const Scope& scope_;
  const Settings& settings_ = service_.config.settings;
  const Stats& stats_ = service_.stats;
  Persistence& persistence_ = service_.persistence;
  bool loaded_ = service_.loaded();
  Now now_ = service_.clock.Read();
  NetworkUsage network_ = group_.network_usage();
  std::vector<Trouble> troubles_ = FindTroubles(service_, scope_);
  std::vector<FigureSection> figures_ = ReadFigures(service_, scope_, troubles_, now_);
  std::string text_;
};

const std::array<InfoWriter::Section, 13> InfoWriter::kSections = {{
    {"Server", &InfoWriter::Server},
    {"Health", &InfoWriter::Health},
    {"Clients", &InfoWriter::Clients},
    {"Memory", &InfoWriter::Memory},
    {"Persistence", &InfoWriter::Store},
    {"Stats", &InfoWriter::Counts},
    {"Replication", &InfoWriter::Replication},
    {"CPU", &InfoWriter::Cpu},
    {"Commandstats", &InfoWriter::CommandStats, false},
    {"Errorstats", &InfoWriter::ErrorStats},
    {"Cluster", &InfoWriter::Cluster},
    {"Ratelimit"},
    {"Keyspace", &InfoWriter::Keyspace},
}};

}  // namespace

std::string InfoText(SessionGroup& group, const Scope& scope, Arguments sections) {
  return InfoWriter(group, scope).Write(sections);
}

}  // namespace hotkv
