// Random charges meet a cluster in trouble.
#include <map>
#include <tuple>

#include "tests/cluster_client/disturbed_cluster.h"

namespace hotkv::cluster {
namespace {

class ClientSimulation : public DisturbedCluster {
 protected:
  void SendCharge() {
    const bool is_change = Draw(12) == 0;
    cluster_.Send({.slot = static_cast<uint16_t>(Draw(FakeCluster::kServers)),
                   .limiters = static_cast<unsigned>(1 + Draw(3)),
                   .pace = is_change ? Request::Pace::kReplicated : Request::Pace::kQuick,
                   .repeatable = Draw(3) == 0,
                   .in_multi = Draw(8) == 0,
                   .patience_ms = Draw(8) == 0 ? 1 + Draw(100) : 0,
                   .padding = Draw(10) == 0 ? Draw(4000) : 0});
  }

  static void ExpectTruthfulOutcome(const FakeCluster::Charge& charge) {
    const FakeCluster::Order& order = charge.order;
    const uint64_t usual_ms = order.pace == Request::Pace::kQuick ? FakeCluster::kTimeoutMs : 3500;
    ASSERT_TRUE(charge.done_ms);
    ASSERT_LE(*charge.done_ms - charge.sent_ms, order.patience_ms > 0 ? order.patience_ms : usual_ms);
    ASSERT_TRUE(order.repeatable || charge.times_run <= 1) << "it was charged twice";
    ASSERT_TRUE(!charge.error.starts_with(kNotApplied) || charge.times_run == 0) << charge.error;
    ASSERT_TRUE(charge.succeeded() || charge.error.starts_with(kNoAnswer) || charge.error == "OOM x") << charge.error;
    const bool is_promised = order.pace == Request::Pace::kReplicated && charge.succeeded() && !charge.unconfirmed;
    ASSERT_TRUE(!is_promised || charge.replicated) << "no replica has it";
  }

  // A queue holds only what still has time, and a connection only what it has sent. Both have their caps.
  void ExpectNothingLingers() {
    size_t waiting = 0;
    for (const FakeCluster::Charge& charge : cluster_.charges()) {
      if (!charge.done_ms) ++waiting;
      ASSERT_TRUE(!charge.done_ms || charge.times_sent > 0 || charge.request.expired()) << "it is still queued";
    }
    // Its own questions: one about the slots, and one to each server.
    ASSERT_LE(cluster_.client().outstanding(), waiting + 1 + FakeCluster::kServers);
  }

  void ExpectOrder() {
    std::map<std::tuple<uint16_t, Request::Pace, unsigned>, int64_t> last_runs;
    for (const FakeCluster::Charge& charge : cluster_.charges()) {
      for (const unsigned limiter : {1U, 2U}) {
        if (!charge.succeeded() || (charge.order.limiters & limiter) == 0) continue;
        int64_t& last = last_runs[{charge.order.slot, charge.order.pace, limiter}];
        ASSERT_GT(charge.run, std::exchange(last, charge.run)) << "it was sent at " << charge.sent_ms;
      }
    }
  }
};

TEST_P(ClientSimulation, KeepsItsPromises) {
  for (int ms = 0; ms < 5000; ++ms) {
    if (Draw(30) == 0) Disturb();
    for (size_t count = Draw(500) == 0 ? Draw(400) : Draw(2); count > 0; --count) SendCharge();
    cluster_.Run(1);
    if (ms % 100 == 0) ExpectNothingLingers();
  }
  Heal(/*ms=*/5000);
  EXPECT_EQ(cluster_.held_bytes(), 0);
  for (const FakeCluster::Charge& charge : cluster_.charges()) ASSERT_NO_FATAL_FAILURE(ExpectTruthfulOutcome(charge));
  ExpectOrder();

  for (uint16_t slot = 0; slot < FakeCluster::kServers; ++slot) {
    const FakeCluster::Charge& charge = cluster_.Send({.slot = slot});
    cluster_.Run(10);
    EXPECT_TRUE(charge.succeeded()) << charge.error;
  }
  EXPECT_EQ(cluster_.client().topology().FindTrouble(), "");
}

INSTANTIATE_TEST_SUITE_P(Seeds, ClientSimulation, testing::Range(0U, 50U));

}  // namespace
}  // namespace hotkv::cluster
