// What a store's directory says of itself, before and beside RocksDB.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>

#include "storage/file.h"

namespace hotkv {

inline constexpr std::string_view kFormatFile = "FORMAT";

// Reads a store's format without touching it, as opening it would. Unimplemented if it is newer than this program.
absl::StatusOr<int> CheckStoreFormat(const std::filesystem::path& store_path);
// Marks the store as whole, and as having this program's format, in one step that a crash cannot cut.
absl::Status WriteStoreFormat(const std::filesystem::path& store_path);

// DataLoss if the path at which a directory was opened no longer leads to it.
absl::Status CheckInPlace(const File& directory);
// Whether a failure came from CheckInPlace, and not from damage within the directory.
bool IsDisplaced(const absl::Status& status);

absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to);
// Two directories trade places, in one step where the file system has one.
absl::Status ExchangeDirectories(const std::filesystem::path& fresh, const std::filesystem::path& current);

}  // namespace hotkv
