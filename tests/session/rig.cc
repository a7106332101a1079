#include "tests/session/rig.h"

#include <chrono>
#include <stdexcept>
#include <thread>

#include "daemon/config/config_file.h"
#include "daemon/service/declared_limiters.h"
#include "tests/support/process.h"

namespace hotkv::test {

class Rig::Handle final : public Store {
 public:
  explicit Handle(Rig& rig) : rig_(rig) {}

  absl::Status Write(const Batch& batch) override {
    AwaitDisk();
    return rig_.disk_ == Disk::kFails ? absl::InternalError("No space left on device") : rig_.rows_.Write(batch);
  }
  absl::Status Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) override {
    AwaitDisk();
    return rig_.rows_.Scan(family, begin, end, visit);
  }

 private:
  void AwaitDisk() const {
    while (rig_.disk_ == Disk::kStalls) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  Rig& rig_;
};

Rig::Running::Running(Rig& rig)
    : clock([&rig] { return rig.system_; }),
      persistence(
          clock, [] {}, rig.write_behind_options),
      sessions(service, [] { return NetworkUsage(); }) {
  persistence.StartLoading([&rig]() -> absl::StatusOr<std::unique_ptr<Store>> { return std::make_unique<Handle>(rig); },
                           SIZE_MAX);
}

Rig::Rig(int64_t wall_us) : system_{.steady_us = 1'000'000, .wall_us = wall_us} {
  Batch batch;
  PutManifest(batch, NewManifest(wall_us));
  rows_.Write(batch).IgnoreError();
  Start();
}

Rig::~Rig() { Kill(); }

void Rig::Start() {
  running_.emplace(*this);
  if (disk_ == Disk::kWorks) AwaitLoading();
}

void Rig::AwaitLoading() {
  std::optional<absl::Status> result;
  WaitUntil("the store is loaded", [&] { return (result = service().persistence.TakeLoadResult()).has_value(); });
  if (!result->ok()) throw std::runtime_error(result->ToString());
}

void Rig::Kill() {
  if (disk_ == Disk::kStalls) disk_ = Disk::kFails;
  running_.reset();
  disk_ = Disk::kWorks;
}

void Rig::Save() {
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
  if (persistence.loaded()) {
    ApplyDeclaredLimiters(service().config, persistence.registry(), persistence.OperationAt(service().clock.Read()));
  }
  return absl::OkStatus();
}

void Rig::RunLoop() {
  while (service().persistence.Upkeep(service().clock.Read()) == 0) {
  }
}

RigClient::RigClient(Rig& rig, bool same_host)
    : rig_(rig), peer_{.address = "peer:1", .same_host = same_host}, session_(rig.sessions().Open(*this)) {}

std::string RigClient::Send(std::string_view bytes) {
  input_ += bytes;
  std::string output;
  for (size_t taken = 1; taken > 0;) {
    const bool listening = !input_.empty() && session_->state() == Protocol::State::kListening;
    taken = listening ? session_->Consume(input_) : 0;
    input_.erase(0, taken);
    const std::string_view sendable = session_->Sendable();
    output += sendable;
    session_->Sent(sendable.size());
  }
  return output;
}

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
