// What anchors and grants take, and when they give it back.
#include <gtest/gtest.h>

#include "limiter/subscriptions/subscription_editor.h"
#include "tests/limiter/rig.h"

namespace hotkv {
namespace {

class Subscriptions : public testing::Test {
 protected:
  using Refusal = SubscriptionEditor::Refusal;

  SubscriptionEditor Editor(std::string_view key = "k") {
    return {rig.limiter(), rig.limiter().Hash(key), operation_.emplace(rig.operation())};
  }

  Rig rig{Fixed(0, CalendarUnit::kDay)};

 private:
  std::optional<Operation> operation_;
};

TEST_F(Subscriptions, AKeyHasAThousandLiveGrantsAndACheckLogsOnlyTheOneThatPays) {
  for (int id = 0; id < kMaxLiveGrants; ++id) ASSERT_EQ(Editor().SetGrant(std::to_string(id), {2}), Refusal::kNone);
  EXPECT_EQ(Editor().SetGrant("more", {2}), Refusal::kLiveGrants);
  EXPECT_EQ(Editor().SetGrant("ended", {2, kTestStart.wall_ms()}), Refusal::kNone);
  EXPECT_EQ(Editor().SetGrant("ended", {2}), Refusal::kLiveGrants);
  EXPECT_EQ(Editor().SetGrant("0", {2}), Refusal::kNone);
  rig.changes().ClearSegment();
  EXPECT_EQ(rig.Check("k").remaining, 1999);
  EXPECT_LT(rig.changes().segment().size(), 100);
  EXPECT_TRUE(rig.Check("k").allowed);
  EXPECT_EQ(Editor().SetGrant("more", {2}), Refusal::kNone);
}

TEST_F(Subscriptions, AtMaxMemoryOnlyWhatExistsCanChange) {
  ASSERT_EQ(Editor().SetGrant("a", {2}), Refusal::kNone);
  Editor().SetAnchor(kTestStart.wall_ms() + 1, Changeover::kCarry);
  rig.registry().memory().set_cap(1);
  EXPECT_EQ(Editor().SetGrant("b", {2}), Refusal::kMemory);
  EXPECT_EQ(Editor().SetGrant("a", {0}), Refusal::kNone);
  EXPECT_TRUE(Editor().HasRoomToAnchor(kTestStart.wall_ms()));
  EXPECT_FALSE(Editor("new").HasRoomToAnchor(kTestStart.wall_ms()));
}

TEST_F(Subscriptions, AKeyThatIsBackOnTheCalendarAndHasSpentAllLeavesNothing) {
  ASSERT_EQ(Editor().SetGrant("a", {2}), Refusal::kNone);
  Editor().SetAnchor(kTestStart.wall_ms() + kHour, Changeover::kCarry);
  rig.Adjust("k", 3);
  rig.At(kHour).Sweep();
  EXPECT_EQ(rig.key_count(), 0);
  Editor().SetAnchor(std::nullopt, Changeover::kFresh);
  rig.At(399 * kDay).Sweep();
  EXPECT_EQ(rig.limiter().entry_count(), 1);
  rig.At(401 * kDay).Sweep();
  EXPECT_EQ(rig.limiter().sides(), nullptr);
}

TEST_F(Subscriptions, ALoadedPeriodThatStartsAfterTheNextTurnEndsAtTheTurnAfterThat) {
  const int64_t anchor_ms = kTestStart.wall_ms() + 1;
  Editor().LoadSchedule({.anchor_ms = anchor_ms, .first = {anchor_ms + 1000, anchor_ms + kHour}});
  EXPECT_EQ(rig.limiter().ScheduleOf(rig.limiter().Hash("k")).value().first, Span(anchor_ms + 1000, anchor_ms + kDay));
  EXPECT_EQ(rig.Adjust("k", 3).current, 3);
}

}  // namespace
}  // namespace hotkv
