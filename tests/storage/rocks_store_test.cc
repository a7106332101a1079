// The store on real files: round trips, and what a start makes of files that are lost or damaged.
#include "storage/rocks/rocks_store.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/data_dir.h"
#include "tests/simulation/faulty_disk.h"
#include "tests/storage/sample.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hotkv {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<RocksStore> OpenOrThrow(const fs::path& path, RocksStore::Mode mode = RocksStore::Mode::kReadWrite) {
  auto store = RocksStore::Open(path, mode);
  ThrowIfFailed(store.status());
  return *std::move(store);
}

using Files = std::map<std::string, std::string>;

Files ReadFiles(const fs::path& directory) {
  Files files;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    files[entry.path().filename()] = test::ReadFile(entry.path());
  }
  return files;
}

std::string KeysIn(Store& store, Family family, std::string_view begin = {}, std::string_view end = {}) {
  std::string keys;
  ThrowIfFailed(store.Scan(family, begin, end, [&keys](std::string_view key, std::string_view /*value*/) {
    keys += key;
    return absl::OkStatus();
  }));
  return keys;
}

TEST(RocksStore, AppliesABatchInOrderAndScansARange) {
  const test::TempDir directory;
  Batch batch;
  for (const char* key : {"e", "d", "c", "b", "a"}) batch.Put(Family::kKeys, key, "value");
  batch.DeleteRange(Family::kKeys, "b", "d");
  batch.Put(Family::kKeys, "c", "again");
  batch.Delete(Family::kKeys, "e");
  batch.Put(Family::kDefault, "z", "value");
  ThrowIfFailed(OpenOrThrow(directory.path(), RocksStore::Mode::kCreate)->Write(batch));

  const auto store = OpenOrThrow(directory.path());
  EXPECT_EQ(KeysIn(*store, Family::kKeys), "acd");
  ThrowIfFailed(store->Write(batch));
  EXPECT_EQ(KeysIn(*store, Family::kKeys), "acd");
  EXPECT_EQ(KeysIn(*store, Family::kKeys, "b", "d"), "c");
  EXPECT_EQ(KeysIn(*store, Family::kKeys, "c", "c"), "");
  EXPECT_EQ(KeysIn(*store, Family::kDefault), "z");
}

TEST(RocksStore, GivesBackEveryKindOfRowFromItsLogAndFromItsTables) {
  const test::TempDir directory;
  const Sample sample(*OpenOrThrow(directory.path(), RocksStore::Mode::kCreate), 3500);
  const Files killed = ReadFiles(directory.path());
  EXPECT_EQ(sample.Difference(*OpenOrThrow(directory.path(), RocksStore::Mode::kReadOnly)), "");
  EXPECT_TRUE(ReadFiles(directory.path()) == killed);
  ThrowIfFailed(OpenOrThrow(directory.path())->Flush());
  EXPECT_EQ(sample.Difference(*OpenOrThrow(directory.path())), "");
}

TEST(RocksStore, GivesTheSpaceOfIdleKeysBack) {
  const test::TempDir directory;
  const Sample sample(*OpenOrThrow(directory.path(), RocksStore::Mode::kCreate), 3500);
  const auto store = OpenOrThrow(directory.path());
  const auto table_bytes = [&store] {
    uint64_t bytes = 0;
    for (const RocksStore::TableFile& file : store->TableFiles()) bytes += file.bytes;
    return bytes;
  };
  EXPECT_GT(table_bytes(), 300'000);
  Node node(*store, kTestStart.wall_us + (40 * kDay * 1000));
  // For a day, the fixed window is ready for the clock to come back.
  node.Save(*store);
  node.set_now(Later(node.now(), kDay * 1000));
  node.Save(*store);
  EXPECT_EQ(ReadManifest(*store)->key_count, 0);
  // RocksDB compacts on its own threads, and has no call that waits for that.
  EXPECT_NO_THROW(test::WaitUntil("the tables have shrunk", [&] { return table_bytes() <= 20'000; })) << table_bytes();
}

TEST(RocksStore, RefusesADamagedTableThatHoldsNoLiveRow) {
  const test::TempDir directory;
  OpenOrThrow(directory.path(), RocksStore::Mode::kCreate);
  fs::path dead_table;
  {
    const auto store = OpenOrThrow(directory.path(), RocksStore::Mode::kRewrite);
    Batch rows;
    rows.Put(Family::kKeys, "dead", std::string(5000, 'x'));
    ThrowIfFailed(store->Write(rows));
    ThrowIfFailed(store->Flush());
    dead_table = store->TableFiles().back().path;
    Batch deletion;
    deletion.DeleteRange(Family::kKeys, "a", "z");
    ThrowIfFailed(store->Write(deletion));
  }
  std::string bytes = test::ReadFile(dead_table);
  bytes.at(bytes.find("xxxx")) = 'y';
  test::WriteFile(dead_table, bytes);

  const absl::Status status = RocksStore::Open(directory.path(), RocksStore::Mode::kReadWrite).status();
  EXPECT_TRUE(absl::IsDataLoss(status)) << status;
  EXPECT_NE(status.message().find(dead_table.filename().string()), absl::string_view::npos) << status;
}

// RocksDB aborts the process when a full disk keeps that file from growing.
TEST(RocksStore, KeepsNoTextLog) {
  const test::TempDir directory;
  OpenOrThrow(directory.path(), RocksStore::Mode::kCreate);
  EXPECT_FALSE(fs::exists(directory / "LOG"));
}

TEST(RocksStore, GoesOnWithoutItsLastBatchOnceTheCountIsDeleted) {
  const test::TempDir directory;
  {
    const auto store = OpenOrThrow(directory.path(), RocksStore::Mode::kCreate);
    for (const char* key : {"a", "b"}) {
      Batch batch;
      batch.Put(Family::kKeys, key, "value");
      ThrowIfFailed(store->Write(batch));
    }
  }
  for (const auto& [name, bytes] : ReadFiles(directory.path())) {
    if (name.ends_with(".log")) fs::resize_file(directory / name, bytes.size() - 1);
  }
  const absl::Status status = RocksStore::Open(directory.path(), RocksStore::Mode::kReadWrite).status();
  EXPECT_NE(status.message().find("only 1 of the 2 batches"), absl::string_view::npos) << status;
  EXPECT_NE(status.message().find("delete " + directory / "WRITES"), absl::string_view::npos) << status;
  fs::remove(directory / "WRITES");
  EXPECT_EQ(KeysIn(*OpenOrThrow(directory.path()), Family::kKeys), "a");
}

TEST(StoreFormat, ANewerOrUnreadableOneIsRefusedAndLeftUntouched) {
  const test::TempDir directory;
  const DataDir data_dir = DataDir::Lock(directory.path()).value();
  ThrowIfFailed(data_dir.CreateStoreIfMissing(kTestStart.wall_us));
  EXPECT_EQ(test::ReadFile(data_dir.store_path() / "FORMAT"), "hotkvd store format 3\n");
  EXPECT_EQ(CheckStoreFormat(data_dir.store_path()).value(), 3);
  for (const auto& [text, code] : {std::pair{"hotkvd store format 4\n", absl::StatusCode::kUnimplemented},
                                   {"hotkvd store format\n", absl::StatusCode::kDataLoss},
                                   {"", absl::StatusCode::kDataLoss}}) {
    test::WriteFile(data_dir.store_path() / "FORMAT", text);
    const Files before = ReadFiles(data_dir.store_path());
    ThrowIfFailed(data_dir.CreateStoreIfMissing(kTestStart.wall_us));
    EXPECT_EQ(CheckStoreFormat(data_dir.store_path()).status().code(), code) << text;
    EXPECT_TRUE(ReadFiles(data_dir.store_path()) == before);
  }
}

enum class Ending : uint8_t { kStopped, kKilled };

// The files of a store whose last batches are in its tables if it was stopped, and in its log if it was killed.
class DamagedFiles : public testing::TestWithParam<Ending> {
 protected:
  DamagedFiles() {
    const test::TempDir directory;
    {
      const auto store = OpenOrThrow(directory.path(), RocksStore::Mode::kCreate);
      sample_.emplace(*store, 20);
      ThrowIfFailed(store->Flush());
      Node node(*store, kTestStart.wall_us);
      for (int batch = 0; batch < 3; ++batch) sample_->Charge(node, *store);
      if (GetParam() == Ending::kStopped) ThrowIfFailed(store->Flush());
    }
    whole_ = ReadFiles(directory.path());
    // A table that a compaction has just replaced may still lie in the directory.
    for (const auto& table : OpenOrThrow(directory.path(), RocksStore::Mode::kReadOnly)->TableFiles()) {
      live_tables_.push_back(table.path.filename());
    }
  }

  std::vector<std::string> FilesNamed(std::string_view part) const {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : whole_) {
      if (name.find(part) != std::string::npos) names.push_back(name);
    }
    EXPECT_FALSE(names.empty()) << part;
    return names;
  }

  // Starts on a copy in which one file has these bytes, or is gone. That has to end in DataLoss, and again at a second
  // try, or else with every key in place.
  bool IsRefused(const std::string& name, const std::optional<std::string>& bytes) {
    const test::TempDir directory;
    Files files = whole_;
    files.erase(name);
    if (bytes) files[name] = *bytes;
    for (const auto& [each, its_bytes] : files) test::WriteFile(directory / each, its_bytes);

    const FaultyDisk disk;  // Only because it skips the syncs.
    const auto start = [&]() -> absl::Status {
      const auto store = RocksStore::Open(directory.path(), RocksStore::Mode::kReadWrite, disk.env());
      if (!store.ok()) return store.status();
      if (absl::Status status = Recover(**store).status(); !status.ok()) return status;
      EXPECT_EQ(sample_->Difference(**store), "");
      return absl::OkStatus();
    };
    const absl::Status status = start();
    if (status.ok()) return false;
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    EXPECT_TRUE(absl::IsDataLoss(start()));
    EXPECT_TRUE(ReadFiles(directory.path()) == files) << "the store was changed";
    return true;
  }

  // Cuts the file, and flips a bit in it, at evenly spread places. Returns how many of those were refused.
  int CountRefusals(const std::string& name, size_t places) {
    const std::string& bytes = whole_.at(name);
    int refusals = 0;
    for (size_t place = 0; place < places && !bytes.empty(); ++place) {
      const size_t at = (bytes.size() - 1) * place / (places - 1);
      SCOPED_TRACE(name + " at " + std::to_string(at) + " of " + std::to_string(bytes.size()));
      std::string flipped = bytes;
      flipped[at] ^= 0x10;
      refusals += (IsRefused(name, bytes.substr(0, at)) ? 1 : 0) + (IsRefused(name, flipped) ? 1 : 0);
    }
    return refusals;
  }

  std::optional<Sample> sample_;
  Files whole_;
  std::vector<std::string> live_tables_;
};

INSTANTIATE_TEST_SUITE_P(Each, DamagedFiles, testing::Values(Ending::kStopped, Ending::kKilled),
                         [](const auto& test) { return test.param == Ending::kStopped ? "Stopped" : "Killed"; });

TEST_P(DamagedFiles, ALostOrDamagedLogIsRefusedUnlessItHeldNothing) {
  const std::string live = FilesNamed(".log").back();
  const bool killed = GetParam() == Ending::kKilled;
  EXPECT_EQ(IsRefused(live, std::nullopt), killed);
  EXPECT_EQ(CountRefusals(live, 40), killed ? 80 : 0);
  EXPECT_EQ(IsRefused(live, std::string(whole_.at(live).size(), '\0')), killed);
}

TEST_P(DamagedFiles, ALostOrDamagedTableIsRefused) {
  // One for each family but that of cold keys.
  ASSERT_GE(live_tables_.size(), static_cast<size_t>(Family::kCold));
  for (const std::string& name : live_tables_) {
    EXPECT_TRUE(IsRefused(name, std::nullopt)) << name;
    EXPECT_EQ(CountRefusals(name, 6), 12) << name;
  }
}

TEST_P(DamagedFiles, ALostOrDamagedCurrentIsRefused) {
  EXPECT_TRUE(IsRefused("CURRENT", std::nullopt));
  EXPECT_EQ(CountRefusals("CURRENT", 8), 16);
}

TEST_P(DamagedFiles, ALostOrDamagedManifestIsRefusedUnlessNothingDependedOnItsEnd) {
  const std::string name = FilesNamed("MANIFEST").back();
  EXPECT_TRUE(IsRefused(name, std::nullopt));
  EXPECT_GE(CountRefusals(name, 50), 60);
}

TEST_P(DamagedFiles, TheOtherFilesAreNotNeeded) {
  for (const char* part : {"WRITES", "IDENTITY", "OPTIONS", "LOCK"}) {
    for (const std::string& name : FilesNamed(part)) EXPECT_FALSE(IsRefused(name, std::nullopt)) << name;
  }
  EXPECT_EQ(CountRefusals("WRITES", 4), 0);
}

TEST(OldEvents, LeaveTheDiskWithoutACompaction) {
  const test::TempDir dir;
  const std::unique_ptr<RocksStore> store = RocksStore::Open(dir / "store", RocksStore::Mode::kCreate).value();
  const auto count_tables = [&store] {
    return std::ranges::count(store->TableFiles(), Family::kEvents, &RocksStore::TableFile::family);
  };
  Batch events;
  events.Put(Family::kEvents, "b", "old");
  ASSERT_TRUE(store->Write(events).ok());
  ASSERT_TRUE(store->StartCompaction().get().ok());
  ASSERT_EQ(count_tables(), 1);
  Batch trim;
  trim.DeleteRange(Family::kEvents, "a", "c");
  ASSERT_TRUE(store->Write(trim).ok());
  EXPECT_EQ(count_tables(), 0);
}

}  // namespace
}  // namespace hotkv
