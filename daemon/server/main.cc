#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <utility>

#include "daemon/config/config_file.h"
#include "daemon/server/daemon.h"
#include "daemon/server/process.h"
#include "daemon/server/resources.h"
#include "daemon/server/upgrade_check.h"
#include "daemon/service/declared/config_warnings.h"
#include "limiter/base/status_macros.h"

namespace hotkv {
namespace {

// The last word goes to standard error, whatever the log's level or place.
[[noreturn]] void Fail(ExitCode code, const absl::Status& status, bool log_is_elsewhere = false) {
  const std::string message(status.message());
  if (log_is_elsewhere) Log(Severity::kError, message);
  StopLog(fmt::format("hotkvd: {}\n", message));
  std::_Exit(code);
}

absl::StatusOr<Daemon::Home> OpenHome(const Config& config, std::optional<cluster::Access> access) {
  const Settings& settings = config.settings;
  if (access) {
    if (std::error_code ignored; std::filesystem::exists(DataDir::StorePath(settings.data_dir), ignored)) {
      Log(Severity::kWarning,
          "the store in " + settings.data_dir +
              " is not used, since there is a cluster: hotkv-admin dump and restore move its limiters there");
    }
    return *std::move(access);
  }
  ASSIGN_OR_RETURN(DataDir data_dir, DataDir::CreateAndLock(settings.data_dir));
  RETURN_IF_ERROR(CheckUpgradeOfLockedStore(config));
  RETURN_IF_ERROR(data_dir.CreateStoreIfMissing(ReadSystemClocks().wall_us));
  return data_dir;
}

void Serve(CommandLine line, Config config, std::optional<cluster::Access> access, std::optional<TlsContext> tls) {
  const auto require = [has_log_file = !config.settings.log_file.empty()](const absl::Status& status) {
    if (!status.ok()) Fail(absl::IsInvalidArgument(status) ? kExitUsage : kExitFailure, status, has_log_file);
  };
  absl::StatusOr<std::vector<InheritedSocket>> inherited = TakeInheritedSockets();
  require(StartLog(config.settings));
  require(inherited.status());
  require(FitToMachine(config.settings));
  absl::StatusOr<Daemon::Home> home = OpenHome(config, std::move(access));
  require(home.status());
  Daemon daemon(std::move(line), *std::move(inherited));
  require(daemon.Run(std::move(config), *std::move(home), std::move(tls)));
  StopLog();
}

void CheckConfig(const Config& config) {
  std::vector<std::string> warnings = FindConfigWarnings(config, /*registry=*/nullptr);
  const absl::Status upgrade = CheckUpgrade(config);
  // Whoever edits the file need not be able to read the store, or to reach the cluster.
  if (absl::IsPermissionDenied(upgrade) || absl::IsDeadlineExceeded(upgrade)) {
    warnings.push_back("limiters of an earlier version were not looked for: " + std::string(upgrade.message()));
  } else if (!upgrade.ok()) {
    Fail(absl::IsInvalidArgument(upgrade) ? kExitUsage : kExitFailure, upgrade);
  }
  for (const std::string& warning : warnings) fmt::print(stderr, "hotkvd: warning: {}\n", warning);
  fmt::print("{} is valid (limiters: {}, users: {})\n", config.file, config.limiters.size(), config.users.size());
}

int Main(int argc, char** argv) {
  PrepareProcess();
  std::variant<CommandLine, ExitCode> parsed = ReadCommandLine(argc, argv);
  if (const auto* code = std::get_if<ExitCode>(&parsed)) return *code;
  auto& line = std::get<CommandLine>(parsed);
  absl::StatusOr<Config> config = LoadConfig(line);
  if (!config.ok()) Fail(kExitUsage, config.status());
  absl::StatusOr<std::optional<TlsContext>> tls = LoadCertificates(config->settings);
  if (!tls.ok()) Fail(kExitUsage, tls.status());
  std::optional<cluster::Access> access;
  if (config->settings.has_cluster()) {
    absl::StatusOr<cluster::Access> found = cluster::AccessOf(*config);
    if (!found.ok()) Fail(kExitUsage, found.status());
    access = *std::move(found);
  }

  if (line.check_config) {
    CheckConfig(*config);
  } else {
    Serve(std::move(line), *std::move(config), std::move(access), *std::move(tls));
  }
  return kExitOk;
}

}  // namespace
}  // namespace hotkv

int main(int argc, char** argv) {
  try {
    return hotkv::Main(argc, argv);
  } catch (const std::exception& error) {
    hotkv::StopLog(fmt::format("hotkvd: {}\n", error.what()));
    return hotkv::kExitFailure;
  }
}
