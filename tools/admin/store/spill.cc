#include "tools/admin/store/spill.h"

#include "limiter/base/status_macros.h"

namespace hotkv::admin {

absl::Status Spill::Add(uint64_t hash, std::string_view record, size_t weight) {
  constexpr size_t kBlockBytes = size_t{24} << 10;
  Part& part = parts_.at(hash >> (64 - kPartBits));
  part.weight += weight;
  part.open_block.Append(record);
  if (part.open_block.size() < kBlockBytes) return absl::OkStatus();
  if (!part.file) {
    ASSIGN_OR_RETURN(part.file, File::CreateUnnamed(directory_));
  }
  part.block_sizes.push_back(static_cast<uint32_t>(part.open_block.size()));
  absl::Status status = part.file->Write(part.open_block.view());
  part.open_block.Clear();
  return status;
}

absl::Status Spill::Take(size_t part, absl::FunctionRef<absl::Status(std::string_view block)> visit) {
  const Part taken = std::exchange(parts_.at(part), Part());
  std::vector<char> block;
  uint64_t offset = 0;
  for (const uint32_t size : taken.block_sizes) {
    block.resize(size);
    RETURN_IF_ERROR(taken.file->ReadAt(offset, block));
    RETURN_IF_ERROR(visit({block.data(), block.size()}));
    offset += size;
  }
  return visit(taken.open_block.view());
}

}  // namespace hotkv::admin
