// The environment variables that stand for flags. hotkv-admin reads some of them too.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace hotkv {

// HOTKV_MAX_MEMORY for --max-memory.
inline std::string VariableOfFlag(std::string_view flag) {
  return "HOTKV_" + absl::AsciiStrToUpper(absl::StrReplaceAll(std::string(flag.substr(2)), {{"-", "_"}}));
}

// Kubernetes sets the likes of HOTKV_PORT=tcp://10.0.0.5:6379 in every pod, for each Service that is named hotkv.
inline bool IsSetByKubernetes(std::string_view value) { return value.starts_with("tcp://"); }

// An empty variable counts as unset.
inline std::optional<std::string> ReadFlagVariable(std::string_view flag) {
  const char* value = std::getenv(VariableOfFlag(flag).c_str());
  if (value == nullptr || *value == '\0' || IsSetByKubernetes(value)) return std::nullopt;
  return value;
}

}  // namespace hotkv
