// An error is a text that starts with a word for its kind, as RESP has it, and as a cluster's servers send it.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotkv {

inline constexpr std::string_view kLimiterNotFound = "ERR limiter not found";
// The kind of every error that stands in for a cluster's reply. Each starts with one of the two, and then has the
// cause.
inline constexpr std::string_view kNoAnswer = "CLUSTERDOWN";
inline constexpr std::string_view kNotApplied = "CLUSTERDOWN nothing was applied: ";
inline constexpr std::string_view kMaybeApplied = "CLUSTERDOWN the command may have been applied: ";

// What an error means for whoever has asked. Each way in takes its status from this.
enum class ErrorKind : uint8_t { kInvalid, kNotFound, kIdInUse, kFull, kUnavailable, kInDoubt };

inline ErrorKind KindOf(std::string_view error) {
  if (error.starts_with(kLimiterNotFound)) return ErrorKind::kNotFound;
  if (error.starts_with("ERR id ")) return ErrorKind::kIdInUse;
  if (error.starts_with("ERR") || error.starts_with("CROSSSLOT")) return ErrorKind::kInvalid;
  if (error.starts_with("OOM")) return ErrorKind::kFull;
  return error.starts_with(kMaybeApplied) ? ErrorKind::kInDoubt : ErrorKind::kUnavailable;
}

}  // namespace hotkv
