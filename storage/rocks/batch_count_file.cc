#include "storage/rocks/batch_count_file.h"

#include "limiter/base/status_macros.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string>
#include <tuple>

namespace hotkv {
namespace {

constexpr std::string_view kCountFileName = "WRITES";

// The count and its complement, so that damage does not pass for a count.
using CountWords = std::array<uint64_t, 2>;

}  // namespace

absl::StatusOr<BatchCountFile> BatchCountFile::Open(const std::filesystem::path& store_path) {
  ASSIGN_OR_RETURN(File file, File::Open(store_path / kCountFileName, O_WRONLY | O_CREAT));
  return BatchCountFile(std::move(file));
}

absl::Status BatchCountFile::Check(const std::filesystem::path& store_path, uint64_t batches) {
  const std::filesystem::path path = store_path / kCountFileName;
  const absl::StatusOr<std::string> bytes = ReadSmallFile(path);
  if (!bytes.ok()) return absl::IsNotFound(bytes.status()) ? absl::OkStatus() : bytes.status();
  CountWords words{};
  if (bytes->size() >= sizeof words) std::memcpy(words.data(), bytes->data(), sizeof words);
  if (words[0] != ~words[1] || words[0] <= batches) return absl::OkStatus();
  return absl::DataLossError(
      fmt::format("only {} of the {} batches that were saved are left: a write-ahead log (*.log) or the MANIFEST is "
                  "missing or has lost its end (to go on without the rest, delete {})",
                  batches, words[0], path.string()));
}

void BatchCountFile::Record(uint64_t batches) const {
  const CountWords words = {batches, ~batches};
  // The batch is saved whatever happens here, and the count before it is still true.
  std::ignore = pwrite(file_.descriptor(), words.data(), sizeof words, 0);
}

}  // namespace hotkv
