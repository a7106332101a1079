#include "storage/store.h"

namespace hotkv {

absl::StatusOr<Checkpoint> Store::StartCheckpoint(const std::filesystem::path& /*path*/) {
  return absl::UnimplementedError("this store has no files to copy");
}

std::future<absl::Status> Store::StartCompaction() {
  std::promise<absl::Status> refusal;
  refusal.set_value(absl::UnimplementedError("this store has no files to compact"));
  return refusal.get_future();
}

}  // namespace hotkv
