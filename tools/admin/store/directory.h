// The data directory as a place in the file system.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace hotkv::admin {

// Fails unless this is a data directory with a store that this version reads, and gives the store's format.
absl::StatusOr<int> FindStore(const std::filesystem::path& data_dir);

// Fails for the store inside a data directory, which is easily taken for the directory itself.
absl::Status RefuseStoreAsDataDir(const std::filesystem::path& data_dir);

// Says which store it is, if the failure is damage.
absl::Status BlameStore(const std::filesystem::path& data_dir, const absl::Status& failure);

// What the files in a directory take up; with an extension such as ".log", only those that have it.
uint64_t BytesIn(const std::filesystem::path& directory, std::string_view extension = {});

// Comes before any write. If the process is root's and the directory another user's, the process becomes that user for
// good, so that the daemon can use what it writes. Returns the path that leads to the directory from then on.
absl::StatusOr<std::filesystem::path> BecomeOwner(const std::filesystem::path& data_dir);

}  // namespace hotkv::admin
