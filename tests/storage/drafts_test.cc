// What becomes of a draft that no restore finishes, and of the notes of a copy.
#include <gtest/gtest.h>

#include "limiter/limits/limit_editor.h"
#include "limiter/requests/account.h"
#include "tests/model/memory_store.h"
#include "tests/model/node.h"
#include "tests/model/values.h"

namespace hotkv {
namespace {

class Leftovers : public testing::Test {
 protected:
  Leftovers() {
    Initialize(store_);
    node_.emplace(store_, kTestStart.wall_us);
  }

  // It has an override, a key in memory and a cold one.
  Limiter& SaveDraft() {
    Limiter& draft =
        *registry().CreateDraft({.name = "api", .policy = Bucket(9, kDay), .draft = 1}, node_->operation());
    registry().KeepDraft(draft, node_->operation());
    const Operation operation = node_->operation();
    LimitEditor(draft, operation).PutOverride(draft.Hash("gold"), 50);
    for (const char* key : {"gold", "cold"}) Account(draft, draft.Hash(key), operation).Charge(3);
    Evict();
    EXPECT_EQ(store_.rows(Family::kLimiters).size(), 2);
    EXPECT_EQ(store_.rows(Family::kCold).size(), 1);
    return draft;
  }
  void Evict() {
    node_->cold_keys().set_max_disk(kMaxInteger);
    node_->StepCold(/*evicts=*/true);
    node_->Save(store_);
  }
  void Wait(int64_t ms) {
    node_->set_now(Later(node_->now(), ms * 1000));
    node_->StepSweep();
    for (int step = 0; step < 4; ++step) {
      node_->StepCold(/*evicts=*/false);
      node_->RunRead();
    }
    node_->Save(store_);
  }
  size_t CountRows() { return store_.rows(Family::kLimiters).size() + store_.rows(Family::kCold).size(); }
  Registry& registry() { return node_->registry(); }

  MemoryStore store_;
  std::optional<Node> node_;
};

TEST_F(Leftovers, ADraftGoesOnceItIsNotKept) {
  Limiter& draft = SaveDraft();
  Wait(Catalog::kDraftPatienceMs - 1);
  registry().KeepDraft(draft, node_->operation());
  Wait(Catalog::kDraftPatienceMs - kMinute);
  EXPECT_EQ(registry().FindDraft("api"), &draft);
  Wait(kMinute);
  EXPECT_EQ(registry().FindDraft("api"), nullptr);
  Wait(kMinute);
  EXPECT_EQ(CountRows(), 0);
  EXPECT_EQ(registry().memory().bytes(), 0);
}

TEST_F(Leftovers, AStartDropsADraftUnread) {
  SaveDraft();
  node_.emplace(store_, kTestStart.wall_us);
  EXPECT_EQ(registry().memory().bytes(), 0);
  Wait(1);
  EXPECT_EQ(CountRows(), 0);
}

TEST_F(Leftovers, NotesOfACopyLapseInMemoryAndOnTheDisk) {
  node_->Define("api", Bucket(9, kDay));
  Limiter& limiter = *registry().Find("api");
  const auto note = [&](const char* key) {
    const Operation operation = node_->operation();
    const int64_t until_us = operation.now.steady_us + (kHour * 1000);
    Account(limiter, limiter.Hash(key), operation)
        .Record({.kind = SideRecord::Kind::kCopyNotes, .until_us = until_us, .bytes = "notes"});
  };
  note("cold");
  Evict();
  note("hot");
  Wait(kHour - kMinute);
  EXPECT_EQ(store_.rows(Family::kCold).size() + limiter.entry_count(), 2);
  Wait(2 * kMinute);
  EXPECT_EQ(store_.rows(Family::kCold).size(), 0);
  EXPECT_EQ(limiter.sides(), nullptr);
}

}  // namespace
}  // namespace hotkv
