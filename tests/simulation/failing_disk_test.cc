// Debian's RocksDB keeps its assertions, and aborts the process if it is used after a failed write. These tests make
// each change to the disk fail in turn, so an abort fails them.
#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <memory>
#include <string>

#include "storage/rocks/rocks_store.h"
#include "tests/model/node.h"
#include "tests/model/values.h"
#include "tests/simulation/faulty_disk.h"
#include "tests/storage/watched_thread.h"
#include "tests/support/files.h"

namespace hotkv {
namespace {

class FailingDisk : public testing::TestWithParam<FaultyDisk::Fault> {
 protected:
  FailingDisk() { Initialize(*Open(RocksStore::Mode::kCreate).value()); }

  absl::StatusOr<std::unique_ptr<RocksStore>> Open(RocksStore::Mode mode = RocksStore::Mode::kReadWrite) {
    return RocksStore::Open(directory_.path(), mode, disk_.env());
  }

  // One more charge, and a fold, which makes RocksDB flush every family in the background.
  static Batch ChargeAndFold(Node& node) {
    node.Define("api", Sliding(1000, kDay));
    node.Run(ModelCommand::Verb::kCheck, "api", "k");
    node.writer().RequestFold();
    node.writer().StepFold(node.now());
    return node.writer().NextBatch(node.now(), /*hurry=*/true).value();
  }

  int64_t StoredCharges() {
    Node node(*Open().value(), kTestStart.wall_us);
    return node.registry().Names().empty() ? 0 : node.Used("api", "k");
  }
  int64_t CountFiles() const { return std::distance(std::filesystem::directory_iterator(directory_.path()), {}); }

  test::TempDir directory_;
  FaultyDisk disk_;
};

INSTANTIATE_TEST_SUITE_P(Each, FailingDisk, testing::Values(FaultyDisk::Fault::kFull, FaultyDisk::Fault::kDead),
                         [](const auto& test) { return test.param == FaultyDisk::Fault::kFull ? "Full" : "Dead"; });

TEST_P(FailingDisk, TheStorageThreadSavesEachBatchOnceTheDiskIsBack) {
  Node node(*Open().value(), kTestStart.wall_us);
  int64_t charges = 0;
  {
    WatchedThread thread([this](StorageThread::Access) { return Open(); });
    ASSERT_TRUE(thread.Await().loaded.value().ok());
    for (const int64_t healthy_changes : {0, 1, 2, 3, 5, 8, 13, 21}) {
      disk_.FailAfter(healthy_changes, GetParam());
      for (bool failed = false; !failed; ++charges) {
        thread->Submit(ChargeAndFold(node));
        for (bool saved = false; !saved;) {
          const StorageThread::Events events = thread.Await();
          saved = events.saved;
          if (events.failures == 0) continue;
          EXPECT_FALSE(absl::IsDataLoss(events.failure)) << events.failure;
          failed = true;
          disk_.Mend();
        }
        node.writer().OnSaved();
      }
    }
  }
  EXPECT_EQ(StoredCharges(), charges);
}

TEST_P(FailingDisk, AStoreCanBeSettledAndClosedWhereverTheDiskFails) {
  int64_t charges = 0;
  for (int64_t healthy_changes = 0; healthy_changes < 40; ++healthy_changes) {
    std::unique_ptr<RocksStore> store = Open().value();
    Node node(*store, kTestStart.wall_us);
    const Batch batch = ChargeAndFold(node);
    disk_.FailAfter(healthy_changes, GetParam());
    const bool written = store->Write(batch).ok();
    store->Flush().IgnoreError();
    store.reset();
    disk_.Mend();
    const int64_t stored = StoredCharges();
    EXPECT_TRUE(stored == charges + 1 || (!written && stored == charges)) << healthy_changes;
    charges = stored;
  }
  EXPECT_GT(disk_.failures(), 10);
}

// Every row is deleted, which without a stub would leave the compaction nothing to write but a table's footer.
TEST_P(FailingDisk, ACompactionIsSafeWhereverTheDiskFails) {
  const Family family = GetParam() == FaultyDisk::Fault::kDead ? Family::kLimiters : Family::kJournal;
  Batch fill;
  fill.Put(family, RowKey(1), "value");
  Batch empty;
  empty.DeleteRange(family, RowKey(1), RowKey(2));
  for (int64_t healthy_changes = 0; healthy_changes < 20; ++healthy_changes) {
    const std::unique_ptr<RocksStore> store = Open(RocksStore::Mode::kRewrite).value();
    for (const Batch& batch : {fill, empty}) {
      ThrowIfFailed(store->Write(batch));
      ThrowIfFailed(store->Flush());
    }
    disk_.FailAfter(healthy_changes, GetParam());
    store->StartCompaction().get().IgnoreError();
    disk_.Mend();
  }
  EXPECT_GT(disk_.failures(), 10);
  EXPECT_TRUE(Recover(*Open().value()).ok());
}

TEST_P(FailingDisk, AfterAFailedWriteTheStoreLeavesRocksDbAlone) {
  const std::unique_ptr<RocksStore> store = Open().value();
  Batch batch;
  batch.Put(Family::kJournal, "key", "value");
  disk_.FailAfter(0, GetParam());
  ASSERT_FALSE(store->Write(batch).ok());
  disk_.Mend();
  const int64_t changes = disk_.changes();
  EXPECT_FALSE(store->Write(batch).ok());
  EXPECT_FALSE(store->Flush().ok());
  EXPECT_EQ(disk_.changes(), changes);
}

TEST_P(FailingDisk, OpeningAgainAndAgainPilesUpNoFiles) {
  {
    const std::unique_ptr<RocksStore> store = Open().value();
    Node node(*store, kTestStart.wall_us);
    node.Define("api", Sliding(1000, kDay));
    node.Run(ModelCommand::Verb::kCheck, "api", "k");
    node.Save(*store);
  }
  const int64_t files = CountFiles();
  disk_.FailAfter(0, GetParam());
  for (int attempt = 0; attempt < 30; ++attempt) ASSERT_EQ(Open().status().code(), absl::StatusCode::kInternal);
  EXPECT_LT(CountFiles(), files + 10);
  disk_.Mend();
  EXPECT_EQ(StoredCharges(), 1);
}

}  // namespace
}  // namespace hotkv
