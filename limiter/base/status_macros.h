// Each passes a failure on to the caller. Abseil's own macros for this are newer than Debian's Abseil.
#pragma once

#include <absl/status/statusor.h>

#include <boost/preprocessor/cat.hpp>
#include <utility>

// Takes an absl::Status.
#define RETURN_IF_ERROR(...) HOTKV_RETURN_IF_ERROR(BOOST_PP_CAT(status_of_line_, __LINE__), __VA_ARGS__)
// Takes a declaration or a variable, and an absl::StatusOr. It is several statements.
#define ASSIGN_OR_RETURN(to, ...) HOTKV_ASSIGN_OR_RETURN(BOOST_PP_CAT(result_of_line_, __LINE__), to, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define HOTKV_RETURN_IF_ERROR(status, ...)                                \
  do {                                                                    \
    if (absl::Status status = (__VA_ARGS__); !status.ok()) return status; \
  } while (false)
#define HOTKV_ASSIGN_OR_RETURN(result, to, ...) \
  auto result = (__VA_ARGS__);                  \
  if (!result.ok()) return result.status();     \
  to = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
