#include "storage/checkpoint.h"

#include "limiter/base/status_macros.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace hotkv {

absl::Status Checkpoint::Hold(const std::filesystem::path& file, uint64_t bytes, bool growing) {
  // No link can be made to a store that has a volume of its own.
  if (!growing && link(file.c_str(), (path_ / file.filename()).c_str()) == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(File opened, File::Open(file, O_RDONLY));
  to_copy_.push_back({.file = std::move(opened), .bytes = bytes});
  return absl::OkStatus();
}

absl::Status Checkpoint::Finish() {
  for (const Held& held : std::exchange(to_copy_, {})) RETURN_IF_ERROR(Copy(held));
  return absl::OkStatus();
}

absl::Status Checkpoint::Copy(const Held& held) const {
  ASSIGN_OR_RETURN(const File copy, File::Open(path_ / held.file.path().filename(), O_WRONLY | O_CREAT | O_EXCL));
  std::vector<char> buffer(size_t{256} << 10);
  for (uint64_t offset = 0; offset < held.bytes; offset += buffer.size()) {
    const std::span<char> block = std::span(buffer).first(std::min<uint64_t>(buffer.size(), held.bytes - offset));
    RETURN_IF_ERROR(held.file.ReadAt(offset, block));
    RETURN_IF_ERROR(copy.Write({block.data(), block.size()}));
  }
  return absl::OkStatus();
}

}  // namespace hotkv
