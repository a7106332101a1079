// What a reload changes and refuses. The daemon and `hotkv-admin diff` both ask here, so that they cannot disagree.
#pragma once

#include <absl/status/status.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/config.h"
#include "limiter/registry.h"

namespace hotkv {

struct ReloadPlan {
  // Unless it is OK, nothing of the file is applied.
  absl::Status refusal{};
  // The settings that keep their running values.
  std::vector<std::string> awaiting_restart{};
};

// Gives `next` the running values of what only a restart can change.
ReloadPlan PlanReload(const Settings& running, bool has_users, Config& next, Registry& registry,
                      const Operation& operation);

using TextByName = std::map<std::string, std::string>;
// By the kind of thing. No text holds a secret.
using ConfigTexts = std::map<std::string, TextByName>;

inline constexpr const char* kSettingKind = "setting";
inline constexpr const char* kAccountKind = "account";
inline constexpr const char* kGateKind = "gate";
inline constexpr const char* kDescriptorKind = "descriptor";
inline constexpr std::string_view kNewPassword = ", new password";
// The audit trail leaves the following kinds out. The first two are Config's file_texts and flagged.
inline constexpr const char* kFileKind = "file";
inline constexpr const char* kFlagKind = "flag";
// Each name is a way of making keys, a line break, and a limiter that is charged with such keys.
inline constexpr const char* kChargeKind = "charge";
// Its only name is the config file's.
inline constexpr const char* kSourceKind = "source";
// Of CONFIG DESCRIBE: the users whose passwords would be new, and those whose variable the daemon lacks.
inline constexpr const char* kPasswordKind = "password";
inline constexpr const char* kUnsetKind = "unset";
inline constexpr std::string_view kVariableMark = "$";

ConfigTexts DescribeConfig(const Config& config);

// What has no text on one side has kNothingToAudit there.
void VisitChanges(const TextByName& before, const TextByName& after,
                  const std::function<void(const std::string& name, std::string before, std::string after)>& visit);

}  // namespace hotkv
