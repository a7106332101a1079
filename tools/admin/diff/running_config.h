#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <vector>

#include "daemon/config/command_line.h"
#include "daemon/service/declared/config_changes.h"
#include "tools/admin/diff/findings.h"
#include "tools/admin/remote/server_link.h"

namespace hotkv::admin {

// A daemon's config, as CONFIG DESCRIBE tells it.
class RunningConfig {
 public:
  static absl::StatusOr<RunningConfig> Ask(ServerLink& link);

  // Those of its flags and its environment, which win over any file.
  std::vector<CommandLine::Flag> flags() const;
  const Settings& settings() const { return settings_; }
  bool has_users() const { return !texts_.at(kAccountKind).empty(); }
  // Empty if it was started without one.
  const std::string& file() const { return texts_.at(kSourceKind).begin()->first; }

  // Gives the config the paths that it would have in the place of the daemon's file.
  void Install(Config& next) const;
  // All but the limiters. `wanted` has the settings from before PlanReload.
  absl::Status Compare(const Config& next, const Settings& wanted, const ReloadPlan& plan, Findings& findings) const;
  // The limiters whose keys a gate or Envoy would no longer reach, each with the reason.
  std::map<std::string, std::string> FindStrays(const Config& next) const;

 private:
  RunningConfig(ServerLink& link, ConfigTexts texts);
  absl::Status MarkNewPasswords(const Config& next, TextByName& accounts, Findings& findings) const;

  ServerLink* link_;
  // It has every kind of DescribeConfig.
  ConfigTexts texts_;
  Settings settings_;
};

}  // namespace hotkv::admin
