#include "storage/checkpoint.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace hotkv {

absl::Status Checkpoint::Hold(const std::filesystem::path& file, uint64_t bytes, bool growing) {
  // No link can be made to a store that has a volume of its own.
  if (!growing && link(file.c_str(), (path_ / file.filename()).c_str()) == 0) return absl::OkStatus();
  absl::StatusOr<File> opened = File::Open(file, O_RDONLY);
  if (!opened.ok()) return opened.status();
  to_copy_.push_back({.file = *std::move(opened), .bytes = bytes});
  return absl::OkStatus();
}

absl::Status Checkpoint::Finish() {
  for (const Held& held : std::exchange(to_copy_, {})) {
    if (absl::Status status = Copy(held); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status Checkpoint::Copy(const Held& held) const {
  const absl::StatusOr<File> copy = File::Open(path_ / held.file.path().filename(), O_WRONLY | O_CREAT | O_EXCL);
  absl::Status status = copy.status();
  std::vector<char> buffer(size_t{256} << 10);
  for (uint64_t offset = 0; status.ok() && offset < held.bytes; offset += buffer.size()) {
    const std::span<char> block = std::span(buffer).first(std::min<uint64_t>(buffer.size(), held.bytes - offset));
    status = held.file.ReadAt(offset, block);
    if (status.ok()) status = copy->Write({block.data(), block.size()});
  }
  return status;
}

}  // namespace hotkv
