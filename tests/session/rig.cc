#include "tests/session/rig.h"
#include "limiter/cold/key_mover.h"

#include <chrono>
#include <stdexcept>
#include <thread>

#include "daemon/config/config_file.h"
#include "daemon/config/settings.h"
#include "daemon/service/declared/declared_limiters.h"
#include "storage/layout.h"
#include "tests/support/process.h"

namespace hotkv::test {

class Rig::Handle final : public Store {
 public:
  Handle(Rig& rig, MemoryStore& rows) : rig_(rig), rows_(rows) {}

  absl::Status Write(const Batch& batch) override {
    AwaitDisk();
    return rig_.disk_ == Disk::kFails ? absl::InternalError("No space left on device") : rows_.Write(batch);
  }
  absl::Status Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) override {
    AwaitDisk();
    if (rig_.disk_ == Disk::kUnreadable) return absl::InternalError("Input/output error");
    return rows_.Scan(family, begin, end, visit);
  }

 private:
  void AwaitDisk() const {
    while (rig_.disk_ == Disk::kStalls) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  Rig& rig_;
  MemoryStore& rows_;
};

StorageThread::Opener Rig::OpenerOf(MemoryStore& rows) {
  return [this, &rows](StorageThread::Access) -> absl::StatusOr<std::unique_ptr<Store>> {
    return std::make_unique<Handle>(*this, rows);
  };
}

Rig::Running::Running(Rig& rig)
    : clock([&rig] { return rig.system_; }),
      persistence(
          clock, [] {}, rig.write_behind_options),
      sessions(service, [] { return NetworkUsage(); }) {
  service.rescue = [](std::string_view /*directory*/) { return absl::FailedPreconditionError("a rig has no files"); };
  if (has_cluster()) {
    BackingServer::Get()->AddTo(service.config.settings);
    front.emplace(loop.emplace(), service, cluster::AccessOf(service.config).value());
    return;
  }
  persistence.StartLoading(rig.OpenerOf(rig.rows_), SIZE_MAX);
}

Rig::Rig(int64_t wall_us) : system_{.steady_us = 1'000'000, .wall_us = wall_us} {
  Batch batch;
  PutManifest(batch, NewManifest(wall_us));
  rows_.Write(batch).IgnoreError();
  if (has_cluster()) BackingServer::Get()->Empty();
  SetClock(system_);
  Start();
}

Rig::~Rig() { Kill(); }

void Rig::Start() {
  running_.emplace(*this);
  if (disk_ == Disk::kWorks) AwaitLoading();
}

void Rig::AwaitLoading() {
  std::optional<absl::Status> result;
  if (has_cluster()) {
    RunFrontUntil([&] { return (result = running_->front->ContinueStarting()).has_value(); });
  } else {
    WaitUntil("the store is loaded", [&] { return (result = service().persistence.TakeLoadResult()).has_value(); });
  }
  if (!result->ok()) throw std::runtime_error(result->ToString());
}

void Rig::Kill() {
  if (disk_ == Disk::kStalls) disk_ = Disk::kFails;
  running_.reset();
  disk_ = Disk::kWorks;
}

void Rig::Save() {
  if (has_cluster()) return;
  const Ticket ticket = service().persistence.SaveSoon();
  WaitUntil("everything is saved", [&] {
    RunLoop();
    return service().persistence.saved_ticket() >= ticket;
  });
}

absl::Status Rig::AdoptConfig(const std::string& file) {
  absl::StatusOr<Config> config = LoadConfig({.config_file = file});
  if (!config.ok()) return config.status();
  service().users = Users(config->users);
  service().always_sync = config->settings.durability == "always";
  service().config = *std::move(config);
  Persistence& persistence = service().persistence;
  if (has_cluster()) {
    BackingServer::Get()->AddTo(service().config.settings);
    if (const auto conflict = FindConflict(service().config.settings)) throw std::runtime_error(conflict->message);
    running_->front->ApplyConfig();
    AwaitCluster();
  } else if (persistence.loaded()) {
    persistence.cold_keys().set_max_disk(service().config.settings.max_disk);
    persistence.events().set_retention(service().config.settings.event_retention());
    ApplyDeclaredLimiters(service(), persistence.OperationAt(service().clock.Read()));
  }
  return absl::OkStatus();
}

void Rig::RunLoop() {
  while (service().persistence.Upkeep(service().clock.Read()) == 0) {
  }
}

std::string Rig::Offer(Protocol& protocol, std::string& input) {
  static const bool always_cold = std::getenv("HOTKV_TEST_COLD") != nullptr;
  const bool can_save = disk_ == Disk::kWorks && service().persistence.state() == Persistence::State::kServing;
  if (always_cold && !input.empty() && can_save && std::exchange(last_input_, input) != input) MakeKeysCold();
  std::string output;
  for (size_t taken = 1; taken > 0 || AwaitCluster() || AwaitColdKeys();) {
    const bool listening = !input.empty() && protocol.state() == Protocol::State::kListening;
    taken = listening ? protocol.Consume(input) : 0;
    input.erase(0, taken);
    const std::string_view sendable = protocol.Sendable();
    output += sendable;
    protocol.Sent(sendable.size());
  }
  return output;
}

void Rig::EndMinute() {
  if (has_cluster()) RunFrontUntil([this] { return !running_->front->reports_refusals(); });
  // A write that is under way would look stalled.
  Save();
  Advance(60'000'000);
}

void Rig::MakeKeysCold() {
  Persistence& persistence = service().persistence;
  const Operation operation = persistence.OperationAt(service().clock.Read());
  ColdKeys& cold_keys = persistence.cold_keys();
  if (cold_keys.max_disk() == 0 && !persistence.registry().memory().full()) cold_keys.set_max_disk(kMaxInteger);
  std::string last_row;
  for (const auto& [id, limiter] : persistence.registry().limiters()) {
    KeyMover mover(*limiter);
    for (Uint128 first = 0; first < kAllHashes && limiter->policy().max_keys == 0;) {
      KeyMover::Survey survey;
      for (int warmth = 0; warmth < 3; ++warmth)
        survey = mover.SurveyShard(static_cast<uint64_t>(first), /*cools=*/true);
      for (const auto& [hash, bytes] : survey.unused) {
        last_row = ColdRowKey(id, {bytes, hash});
        cold_keys.evictor().MoveOut(*limiter, {bytes, hash}, operation);
      }
      first = Uint128{survey.last_hash} + 1;
    }
  }
  if (!cold_keys.rows().has_open_changes()) return;
  Save();
  // While an older read is under way, a key would still come back without the disk.
  WaitUntil("the keys are only on the disk", [&] {
    RunLoop();
    const bool has_filter = cold_keys.filter().is_current() || cold_keys.rows().count() == 0;
    return has_filter && cold_keys.rows().FindUnsaved(last_row) == nullptr;
  });
}

bool Rig::AwaitColdKeys() {
  const WaitList& waiters = service().persistence.cold_waiters();
  if (hurried_ || waiters.empty()) return false;
  WaitUntil("the cold keys are read", [&] {
    RunLoop();
    return waiters.empty();
  });
  return true;
}

void Rig::FillMemory() {
  if (!has_cluster()) service().persistence.cold_keys().set_max_disk(0);
  has_cluster() ? BackingServer::Get()->Set("maxmemory 1") : service().registry().memory().set_cap(0);
}

void Rig::CapLimiters(size_t most) {
  has_cluster() ? BackingServer::Get()->Set("hotkv.max-limiters " + std::to_string(most))
                : service().registry().set_max_limiters(most);
}

void Rig::SetClock(Now now) {
  system_ = now;
  if (has_cluster()) BackingServer::Get()->SetClock(now);
}

bool Rig::AwaitCluster() {
  if (!has_cluster()) return false;
  running_->front->batcher().Flush();
  if (running_->front->client().outstanding() == 0) return false;
  RunFrontUntil([this] { return running_->front->client().outstanding() == 0; });
  return true;
}

void Rig::RunFrontUntil(const std::function<bool()>& is_done) {
  bool done = false;
  running_->loop->Run([&]() -> uint64_t {
    done = done || is_done();
    if (done) running_->loop->Stop();
    return done ? 0 : running_->front->Upkeep();
  });
}

RigClient::RigClient(Rig& rig, bool same_host)
    : rig_(rig), peer_{.address = "peer:1", .same_host = same_host}, session_(rig.sessions().Open(*this)) {}

std::string RigClient::Send(std::string_view bytes) { return rig_.Offer(*session_, input_ += bytes); }

RespValue RigClient::Call(const std::vector<std::string>& words) {
  std::string output = Send(EncodeRequest(words));
  WaitUntil("the reply is released", [&] {
    if (!session_->owes_output()) return true;
    rig_.RunLoop();
    output += Send("");
    return false;
  });
  std::string_view rest = output;
  const std::optional<RespValue> reply = TakeReply(rest);
  if (!reply || !rest.empty()) throw std::runtime_error("not one reply: " + output);
  return *reply;
}

}  // namespace hotkv::test
