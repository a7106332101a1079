#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <filesystem>
#include <memory>

#include "storage/store.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Env;
}  // namespace rocksdb

namespace hotkv {

// A Store in RocksDB. The caller holds the data directory's lock, unless the path is a checkpoint of its own.
class RocksStore final : public Store {
 public:
  enum class Mode : uint8_t { kCreate, kReadWrite, kReadOnly };

  // The most files that it holds open, sockets aside.
  static constexpr int kMaxOpenFiles = 96;

  // Damage is a DataLoss status. `env` is for tests that bring their own file system.
  static absl::StatusOr<std::unique_ptr<RocksStore>> Open(const std::filesystem::path& path, Mode mode,
                                                          rocksdb::Env* env = nullptr);
  RocksStore(const RocksStore&) = delete;
  RocksStore& operator=(const RocksStore&) = delete;
  ~RocksStore() override;

  absl::Status Write(const Batch& batch) override;
  absl::Status Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) override;

 private:
  RocksStore();

  rocksdb::ColumnFamilyHandle* handle(Family family) const { return handles_.at(static_cast<size_t>(family)); }

  std::unique_ptr<rocksdb::DB> db_;
  std::array<rocksdb::ColumnFamilyHandle*, kFamilyCount> handles_{};
};

}  // namespace hotkv
