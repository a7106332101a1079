#include "tests/simulation/simulation.h"

#include <gtest/gtest.h>

#include <exception>
#include <memory>

#include "storage/rocks/rocks_store.h"
#include "tests/model/memory_store.h"
#include "tests/simulation/faulty_disk.h"
#include "tests/support/files.h"

namespace hotkv {
namespace {

// A failed write takes effect half of the time. A seed repeats a run on this disk exactly.
class MemoryDisk final : public Disk {
 public:
  explicit MemoryDisk(uint64_t seed) { Initialize(store_, seed); }

  Store& CutPower(Random& /*random*/) override {
    Mend();
    return store_;
  }
  bool TryToWrite(const Batch& batch, Random& random) override {
    if (!broken_ || random.OneIn(2)) ThrowIfFailed(store_.Write(batch));
    return !broken_;
  }
  absl::StatusOr<Store*> Readable() override { return &store_; }
  void Break(Random& /*random*/) override { broken_ = true; }
  void Mend() override { broken_ = false; }

 private:
  MemoryStore store_;
  bool broken_ = false;
};

// RocksDB's own threads decide what a fault meets, so two runs of a seed may differ.
class RocksDisk final : public Disk {
 public:
  explicit RocksDisk(uint64_t seed) {
    ThrowIfFailed(Open(RocksStore::Mode::kCreate));
    Initialize(*store_, seed);
  }

  Store& CutPower(Random& random) override {
    files_.FailAfter(0, FaultyDisk::Fault::kDead);
    store_.reset();
    files_.LoseUnsyncedBytes(random);
    if (random.OneIn(3)) {  // And once more, in the middle of RocksDB's recovery.
      files_.FailAfter(random.Between(0, 40), FaultyDisk::Fault::kDead);
      Open().IgnoreError();
      return CutPower(random);
    }
    Mend();
    ThrowIfFailed(Open());
    return *store_;
  }
  bool TryToWrite(const Batch& batch, Random& /*random*/) override {
    absl::Status status = store_ ? absl::OkStatus() : Open();
    if (status.ok()) status = store_->Write(batch);
    if (absl::IsDataLoss(status)) ThrowIfFailed(status);
    if (!status.ok()) store_.reset();
    return status.ok();
  }
  absl::StatusOr<Store*> Readable() override {
    if (store_) return store_.get();
    if (!stand_in_) stand_in_ = RocksStore::Open(directory_.path(), RocksStore::Mode::kReadOnly).value();
    return stand_in_.get();
  }

  void Break(Random& random) override {
    files_.FailAfter(random.Between(0, random.Pick({2, 30})),
                     random.Pick({FaultyDisk::Fault::kFull, FaultyDisk::Fault::kDead, FaultyDisk::Fault::kHiccup}));
  }
  void Mend() override { files_.Mend(); }

 private:
  absl::Status Open(RocksStore::Mode mode = RocksStore::Mode::kReadWrite) {
    stand_in_.reset();
    auto store = RocksStore::Open(directory_.path(), mode, files_.env());
    if (!store.ok()) return store.status();
    store_ = *std::move(store);
    return absl::OkStatus();
  }

  test::TempDir directory_;
  FaultyDisk files_;
  std::unique_ptr<RocksStore> store_;
  std::unique_ptr<RocksStore> stand_in_;
};

template <typename AnyDisk>
void Simulate(size_t runs, const Simulation::Plan& plan, std::initializer_list<const char*> must_come_up) {
  Sightings sightings;
  // With fewer runs, not every situation comes up.
  for (const uint64_t seed : Seeds(runs, /*least=*/std::min<size_t>(runs, 8))) {
    try {
      AnyDisk disk(seed);
      Simulation(seed, disk, sightings).Run(plan);
    } catch (const std::exception& error) {
      FAIL() << error.what() << "\n" << HowToRepeat(seed);
    }
  }
  for (const char* situation : must_come_up) EXPECT_GT(sightings[situation], 0) << situation;
  for (const auto& [situation, count] : sightings) testing::Test::RecordProperty(situation, count);
}

TEST(Simulation, ACrashLeavesTheStateOfOneTicket) {
  Simulate<MemoryDisk>(
      200, {.steps = 3000},
      {"fold", "crash in a fold", "overflow", "overflow while catching up", "caught up", "crash while behind",
       "failed write present", "failed write absent", "crash keeps holds", "crash keeps receipts", "crash loses holds",
       "crash loses receipts", "crash keeps assignments", "crash keeps former policies", "crash keeps ended overrides",
       "crash keeps closed periods", "crash keeps bans"});
}

TEST(Simulation, SoItDoesWhenALimiterSpansManyPages) {
  Simulate<MemoryDisk>(8, {.steps = 1500, .crowd = true},
                       {"fold", "crash in a fold", "crash keeps holds", "crash keeps receipts",
                        "crash keeps assignments", "crash keeps closed periods", "crash keeps bans"});
}

TEST(Simulation, SoItDoesOnRocksDbWithAFailingDiskThatLosesUnsyncedBytes) {
  Simulate<RocksDisk>(5, {.steps = 1500}, {"fold", "crash", "crash keeps holds", "crash keeps receipts"});
}

TEST(Simulation, SoItDoesWhileKeysMoveToTheDiskAndBack) {
  Simulate<MemoryDisk>(120, {.steps = 3000, .cold = true},
                       {"crash keeps cold keys", "crash keeps a dropped limiter's cold keys", "key comes back",
                        "key comes back while behind", "command meets the filter", "crash in a fold", "caught up",
                        "failed write present"});
  Simulate<MemoryDisk>(4, {.steps = 1500, .crowd = true, .cold = true}, {"crash keeps cold keys", "key comes back"});
  Simulate<RocksDisk>(4, {.steps = 1500, .cold = true}, {"crash keeps cold keys", "key comes back"});
}

TEST(Simulation, SoItDoesForAnchorsAndCredits) {
  Simulate<MemoryDisk>(40, {.steps = 3000, .subscriptions = true},
                       {"crash keeps subscriptions", "crash in a fold", "caught up", "failed write present"});
  Simulate<MemoryDisk>(40, {.steps = 3000, .cold = true, .subscriptions = true},
                       {"crash keeps cold keys", "key comes back"});
}

}  // namespace
}  // namespace hotkv
