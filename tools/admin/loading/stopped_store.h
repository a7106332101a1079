#pragma once

#include <filesystem>
#include <memory>

#include "storage/recovery.h"
#include "storage/rocks/rocks_store.h"
#include "storage/write_behind.h"
#include "tools/admin/loading/load_target.h"

namespace hotkv::admin {

// Takes a restore as its daemon would, by adding to the journal. It loads none of the store's keys, and forgets each of
// the draft's once that is logged.
class StoppedStore final : public LoadTarget {
 public:
  // The caller holds the directory's lock. With `cold`, each key that may be cold becomes so.
  static absl::StatusOr<std::unique_ptr<StoppedStore>> Open(const std::filesystem::path& data_dir, bool cold);
  StoppedStore(std::unique_ptr<RocksStore> store, Recovered loaded, bool cold);

 private:
  absl::StatusOr<ReplyValue> Send(const std::string& name, size_t partition, const LoadMessage& message,
                                  std::string_view slice) override;
  void Unload(Limiter& draft, const Key& key);

  std::unique_ptr<RocksStore> store_;
  Recovered loaded_;
  Now now_;
  WriteBehind writer_;
  bool cold_;
};

}  // namespace hotkv::admin
