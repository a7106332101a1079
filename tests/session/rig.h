// The daemon without sockets: sessions, a clock that moves when told to, and a disk in memory that can misbehave.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/cluster/front.h"
#include "daemon/session/session_group.h"
#include "tests/model/memory_store.h"
#include "tests/session/backing_server.h"
#include "tests/support/resp_value.h"

namespace hotkv::test {

class Rig {
 public:
  enum class Disk : uint8_t { kWorks, kFails, kStalls, kUnreadable };

  explicit Rig(int64_t wall_us = 1'900'000'000'000'000);
  ~Rig();

  // With a disk that does not work, it returns while the store is still loading.
  void Start();
  void AwaitLoading();
  // Neither saves. No client may be left.
  void Kill();
  void Save();
  // As a start or a reload would. The limiters are declared only once the store is loaded.
  absl::Status AdoptConfig(const std::string& file);
  // One turn of the loop, or as many as it takes.
  void RunLoop();
  // Offers the input as a connection would, and returns what may be sent without waiting for the disk or the clock.
  std::string Offer(Protocol& protocol, std::string& input);

  void Advance(int64_t us) { SetClock({system_.steady_us + us, system_.wall_us + us}); }
  void StepWall(int64_t us) { SetClock({system_.steady_us, system_.wall_us + us}); }
  // So that every refusal so far is in an event.
  void EndMinute();
  // Moves out every key that may be cold, and saves. With $HOTKV_TEST_COLD that comes before each offer of input,
  // unless it repeats the last, as some tests do thousands of times.
  void MakeKeysCold();
  // While it is set, Offer does not wait for cold keys.
  void set_hurried(bool hurried) { hurried_ = hurried; }

  // From then on there is no room for a new key, or for a new limiter.
  void FillMemory();
  void CapLimiters(size_t most = 1);
  static bool has_cluster() { return BackingServer::Get() != nullptr; }
  void set_disk(Disk disk) { disk_ = disk; }

  // For other rows on the same disk.
  StorageThread::Opener OpenerOf(MemoryStore& rows);
  MemoryStore& rows() { return rows_; }
  Service& service() { return running_->service; }
  SessionGroup& sessions() { return running_->sessions; }

  // For the next start.
  WriteBehindOptions write_behind_options;

 private:
  class Handle;
  struct Running {
    explicit Running(Rig& rig);

    Clock clock;
    Persistence persistence;
    Service service = {.clock = clock, .persistence = persistence};
    std::optional<Loop> loop;
    std::optional<cluster::Front> front;
    SessionGroup sessions;
  };

  void SetClock(Now now);
  // Until the cluster has answered everything. False if it owed nothing.
  bool AwaitCluster();
  // The same for cold keys.
  bool AwaitColdKeys();
  void RunFrontUntil(const std::function<bool()>& is_done);

  Now system_;
  MemoryStore rows_;
  std::atomic<Disk> disk_ = Disk::kWorks;
  bool hurried_ = false;
  std::string last_input_;
  std::optional<Running> running_;
};

// Stands in for a connection.
class RigClient final : private Link {
 public:
  explicit RigClient(Rig& rig, bool same_host = true);

  // Offers the bytes, and returns what may be sent at once.
  std::string Send(std::string_view bytes);
  // Waits for the disk if the reply does.
  RespValue Call(const std::vector<std::string>& words);
  std::string Say(std::string_view line) { return Call(SplitWords(line)).Show(); }
  void HangUp() { hung_up_ = true; }

  bool closed() const { return aborted_ || session_->state() == Protocol::State::kFinished; }
  size_t input_bytes() const override { return input_.size(); }
  Protocol& session() { return *session_; }

 private:
  void Wake() override {}
  void Abort() override { aborted_ = true; }
  const Peer& peer() const override { return peer_; }
  bool HasHungUp() const override { return hung_up_; }
  bool HasUnreadInput() const override { return false; }
  size_t output_bytes() const override { return 0; }

  Rig& rig_;
  Peer peer_;
  std::string input_;
  bool aborted_ = false;
  bool hung_up_ = false;
  std::unique_ptr<Protocol> session_;
};

}  // namespace hotkv::test
