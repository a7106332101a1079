#pragma once

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>

#include "tests/cluster_client/fake_cluster.h"

namespace hotkv::cluster {

// Servers that are slow, refuse, move their slots and are lost. The parameter is a seed, which replays a run exactly.
class DisturbedCluster : public testing::TestWithParam<unsigned> {
 protected:
  size_t Draw(size_t count) { return random_() % count; }

  // One step of a move key by key, or all at once as in a failover.
  void Move(size_t number) {
    FakeCluster::Slot& slot = cluster_.slots.at(number);
    if (slot.moved_limiters == 3) {
      // The client takes for granted that limiters do not leave a server and come back while one command waits.
      return_ms_[{number, slot.owner}] = cluster_.now_ms() + 3500;
      slot = {slot.importer.value()};
    } else if (slot.importer) {
      slot.moved_limiters |= 1U << Draw(2);
    } else {
      const size_t other = (slot.owner + 1 + Draw(FakeCluster::kServers - 1)) % FakeCluster::kServers;
      if (cluster_.now_ms() < return_ms_[{number, other}]) return;
      slot = Draw(2) == 0 ? FakeCluster::Slot{other} : FakeCluster::Slot{slot.owner, other};
    }
  }

  void Disturb() {
    using enum FakeCluster::Server::State;
    static constexpr std::array kErrors = {"LOADING x", "TRYAGAIN x", "BUSY x", "CLUSTERDOWN x", "READONLY x", "OOM x"};
    const size_t number = Draw(FakeCluster::kServers);
    FakeCluster::Server& server = cluster_.servers.at(number);
    switch (Draw(16)) {
      case 0:
        server.bytes_per_ms = 5 + Draw(200);
        return;
      case 1:
        server.delay_ms = Draw(120);
        return;
      case 2:
        server.state = Draw(2) == 0 ? kFrozen : kDown;
        return;
      case 3:
        server.dial_ms = Draw(500);
        return cluster_.Disconnect(number);
      case 4:
        server.refuses = [this, error = kErrors.at(Draw(kErrors.size())), odds = 1 + Draw(8)](const auto& /*charge*/) {
          return Draw(odds) == 0 ? error : "";
        };
        return;
      case 5:
        server.replica_confirms = false;
        return;
      case 6:
        server.is_unnamed = true;
        return;
      case 7:
      case 8:
      case 9:
      case 10:
        return Move(number);
      default:
        server = {};
    }
  }

  void Heal(uint64_t ms) {
    cluster_.servers = {};
    for (FakeCluster::Slot& slot : cluster_.slots) slot = {slot.importer.value_or(slot.owner)};
    cluster_.Run(ms);
  }

  std::mt19937 random_{GetParam()};
  FakeCluster cluster_;
  // By slot and server.
  std::map<std::pair<size_t, size_t>, uint64_t> return_ms_;
};

}  // namespace hotkv::cluster
