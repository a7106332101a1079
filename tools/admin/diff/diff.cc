// hotkv-admin diff
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <functional>
#include <optional>

#include "daemon/config/config_file.h"
#include "daemon/net/tls.h"
#include "limiter/base/status_macros.h"
#include "tools/admin/commands.h"
#include "tools/admin/diff/limiter_trial.h"
#include "tools/admin/diff/running_config.h"

namespace hotkv::admin {
namespace {

bool KeepsLimitersElsewhere(const Settings& running, const Settings& wanted) {
  if (running.has_cluster() != wanted.has_cluster()) return true;
  return running.has_cluster() ? running.cluster_prefix != wanted.cluster_prefix : running.data_dir != wanted.data_dir;
}

class Comparison {
 public:
  Comparison(CommonOptions common, std::string file) : common_(std::move(common)), file_(std::move(file)) {}

  absl::Status Run() {
    // A file that is not there is no verdict on a config. It is not read here, since a pipe can be read only once.
    if (access(file_.c_str(), R_OK) != 0) return FileError(errno, "open", file_);
    if (std::filesystem::is_directory(file_)) return FileError(EISDIR, "read", file_);
    RETURN_IF_ERROR(Connect());
    std::optional<Config> config = Load();
    if (!config) return absl::OkStatus();
    if (running_) return CompareWithReload(*config);
    findings_.unchecked.emplace_back("settings, users and gates, which only a running hotkvd knows");
    return CompareWithStart(*config);
  }

  absl::StatusOr<Verdict> Report() {
    progress_.Clear();
    std::string text;
    const auto add = [&text](std::string_view heading, const auto& items) {
      if (!items.empty()) text += fmt::format("{}\n  {}\n\n", heading, fmt::join(items, "\n  "));
    };
    add("Refused", findings_.refused);
    add("Changes", findings_.changes);
    add("Needs a restart", findings_.restart);
    add("Left behind", findings_.left_behind);
    add("Warnings", findings_.warnings);
    add("Not checked", findings_.unchecked);
    const size_t changes = findings_.changes.size() + findings_.restart.size();
    if (!findings_.refused.empty()) {
      RETURN_IF_ERROR(
          Print(fmt::format("{}A {} would refuse {}.\n", text, running_ ? "reload" : "start",
                            refuses_all_ ? "the whole file" : "that part of the file, and apply the rest")));
      return Verdict::kRefusal;
    }
    RETURN_IF_ERROR(Print(text + (changes > 0 ? ShowCount(changes, "change") : "No change") + ".\n"));
    return changes > 0 ? Verdict::kChange : Verdict::kNoChange;
  }

 private:
  bool is_remote() const { return !common_.server.url.empty(); }

  absl::Status Connect() {
    absl::StatusOr<std::unique_ptr<ServerLink>> link = ServerLink::Open(common_);
    if (!is_remote() && absl::IsFailedPrecondition(link.status())) {
      ASSIGN_OR_RETURN(snapshot_, Snapshot::Open(common_.data_dir));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(link_, std::move(link));
    if (link_->is_daemon()) {
      ASSIGN_OR_RETURN(running_, RunningConfig::Ask(*link_));
    }
    return absl::OkStatus();
  }

  // A file may exist only on the daemon's host, and a variable only in its environment, where it is asked for.
  bool Excuses(Missing what, const std::string& error) {
    if (what == Missing::kFile && !is_remote()) return false;
    if (what == Missing::kFile || !running_) findings_.unchecked.push_back(error);
    return true;
  }

  void RefuseAll(const absl::Status& refusal) {
    if (refusal.ok()) return;
    findings_.refused.emplace(refusal.message());
    refuses_all_ = true;
  }

  std::optional<Config> Load() {
    CommandLine line = {.config_file = file_, .excuse = std::bind_front(&Comparison::Excuses, this)};
    if (running_) line.flags = running_->flags();
    absl::StatusOr<Config> config = LoadConfig(line);
    RefuseAll(config.status());
    if (!config.ok()) return std::nullopt;
    const Settings& settings = config->settings;
    bool has_certificate = !settings.tls_cert_file.empty();
    for (const std::string& path : {settings.tls_cert_file, settings.tls_key_file, settings.tls_client_ca_file}) {
      const absl::Status read = path.empty() ? absl::OkStatus() : ReadSmallFile(path).status();
      if (!read.ok() && Excuses(Missing::kFile, "tls: " + std::string(read.message()))) has_certificate = false;
    }
    if (has_certificate)
      RefuseAll(TlsContext::Load(settings.tls_cert_file, settings.tls_key_file, settings.tls_client_ca_file).status());
    return *std::move(config);
  }

  absl::Status CompareWithReload(Config& config) {
    if (running_->file().empty()) {
      RefuseAll(absl::FailedPreconditionError("hotkvd was started without --config, so only a restart reads a file"));
    }
    running_->Install(config);
    const Settings wanted = config.settings;
    LimiterSource source(*link_, progress_);
    LimiterTrial trial(source);
    RETURN_IF_ERROR(trial.ReadDefinitions(config));
    // A daemon in front of a cluster reloads without a look at the keys, and its servers may then refuse a limiter.
    const bool has_cluster = running_->settings().has_cluster();
    if (!has_cluster) RETURN_IF_ERROR(trial.CountKeys(config));
    const ReloadPlan plan =
        PlanReload(running_->settings(), running_->has_users(), config, trial.registry(), trial.operation());
    RefuseAll(plan.refusal);
    if (has_cluster) RETURN_IF_ERROR(trial.CountKeys(config));
    RETURN_IF_ERROR(trial.Apply(config, running_->FindStrays(config), findings_));
    if (KeepsLimitersElsewhere(running_->settings(), wanted))
      findings_.left_behind.emplace_back(
          "every limiter and key, since after a restart hotkvd looks for them elsewhere");
    return running_->Compare(config, wanted, plan, findings_);
  }

  absl::Status CompareWithStart(const Config& config) {
    const Settings& settings = config.settings;
    if (settings.has_cluster() != is_remote()) {
      return absl::InvalidArgumentError(
          file_ + (is_remote() ? " has no cluster.url, but --url is a server's, and not a hotkvd's"
                               : " has a cluster.url, so its hotkvd uses no store: give --url"));
    }
    if (is_remote()) {
      common_.server.prefix = settings.cluster_prefix;
      common_.server.partitions = static_cast<size_t>(settings.cluster_partitions);
      ASSIGN_OR_RETURN(link_, ServerLink::Open(common_));
    }
    LimiterSource source =
        link_ ? LimiterSource(*link_, progress_) : LimiterSource(*snapshot_, common_.memory_bytes, progress_);
    LimiterTrial trial(source);
    RETURN_IF_ERROR(trial.ReadDefinitions(config));
    RETURN_IF_ERROR(trial.CountKeys(config));
    RefuseAll(trial.CheckOldKeys(config));
    return trial.Apply(config, {}, findings_);
  }

  CommonOptions common_;
  std::string file_;
  Progress progress_;
  // There is one of the two.
  std::unique_ptr<ServerLink> link_;
  std::optional<Snapshot> snapshot_;
  // Only if the link is to a daemon.
  std::optional<RunningConfig> running_;
  Findings findings_;
  bool refuses_all_ = false;
};

}  // namespace

absl::StatusOr<Verdict> Diff(const CommonOptions& common, const std::string& file) {
  Comparison comparison(common, file == "-" ? "/dev/stdin" : file);
  RETURN_IF_ERROR(comparison.Run());
  return comparison.Report();
}

}  // namespace hotkv::admin
