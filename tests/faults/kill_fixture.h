#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <string>
#include <thread>

#include "daemon/control/requests.h"
#include "tests/model/seeds.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {

// Sends numbered requests to the real daemon, and kills it meanwhile. The parameter is its durability. If that ends in
// "_cold", the daemon has so little memory that keys move all the time.
class KillFixture : public testing::TestWithParam<std::string> {
 protected:
  using Milliseconds = std::chrono::milliseconds;

  virtual std::string RequestAt(int64_t number) const = 0;

  static bool is_cold() { return GetParam().ends_with("_cold"); }
  static bool always_syncs() { return GetParam().starts_with("always"); }

  void Start() {
    Words flags = {"--durability", always_syncs() ? "always" : "write_behind"};
    if (is_cold()) flags.insert(flags.end(), {"--max-memory", "256KiB", "--max-disk", "1GiB"});
    daemon.Start(flags);
  }

  // The next so many requests, with no kill.
  void SendAndSave(int64_t count) {
    Client client = daemon.Connect();
    std::string pipeline;
    for (sent_ = saved_; sent_ < saved_ + count;) pipeline += RequestAt(sent_++);
    client.Send(pipeline);
    for (; saved_ < sent_; ++saved_) client.Read();
    ASSERT_EQ(client.Say("SAVE"), "+OK");
  }

  // The load begins with the first request that is not saved.
  void KillUnderLoadAndRestart(Random& random) {
    Client client = daemon.Connect();
    std::thread killer([&] {
      std::this_thread::sleep_for(Milliseconds(random.Between(0, 200)));
      // A compaction begins with a fold.
      const Client admin(daemon.data_dir() + "/admin.sock");
      if (random.OneIn(2)) admin.Send(EncodeRequest({control::kCompactRequest}));
      std::this_thread::sleep_for(Milliseconds(random.Between(0, 150)));
      killed_at_ = std::chrono::steady_clock::now();
      daemon.Stop(SIGKILL);
    });
    LoadUntilKilled(client);
    killer.join();
    if (random.OneIn(4)) {
      const Process recovering(
          {BuiltProgram("hotkvd"), "--port", std::to_string(daemon.port()), "--data-dir", daemon.data_dir()});
      std::this_thread::sleep_for(Milliseconds(random.Between(0, 100)));
    }
    Start();
  }

  // Takes the number of requests that the restarted daemon knows of, and checks that the durability allows it.
  void AcceptSaved(int64_t saved) {
    ASSERT_GE(saved, saved_);
    ASSERT_LE(saved, sent_);
    saved_ = saved;
    const auto first_lost = answered_.upper_bound(saved);
    if (first_lost == answered_.end()) return;
    ASSERT_FALSE(always_syncs()) << "an answered request was lost";
    most_forgotten_ = std::max(most_forgotten_, std::chrono::ceil<Milliseconds>(killed_at_ - first_lost->second));
  }

  // For when the limiters have been made anew.
  void CountFromZero() { saved_ = 0; }
  int64_t saved() const { return saved_; }
  Milliseconds most_forgotten() const { return most_forgotten_; }

  TestDaemon daemon;

 private:
  using Time = std::chrono::steady_clock::time_point;

  void LoadUntilKilled(Client& client) {
    constexpr int64_t kDepth = 100;
    answered_.clear();
    try {
      for (sent_ = saved_;;) {
        std::string pipeline;
        for (int64_t i = 0; i < kDepth; ++i) pipeline += RequestAt(sent_++);
        client.Send(pipeline);
        for (int64_t i = 0; i < kDepth; ++i) {
          if (!client.TryRead()) return;
        }
        answered_[sent_] = std::chrono::steady_clock::now();
      }
    } catch (const std::system_error&) {
      return;  // The kill came during a send.
    }
  }

  int64_t sent_ = 0;
  int64_t saved_ = 0;
  // When each pipeline's replies had come, by the number of requests answered so far.
  std::map<int64_t, Time> answered_;
  Time killed_at_;
  Milliseconds most_forgotten_{0};
};

}  // namespace hotkv::test
