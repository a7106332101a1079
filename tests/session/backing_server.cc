#include "tests/session/backing_server.h"

#include <array>
#include <cstdlib>
#include <fstream>
#include <memory>

namespace hotkv::test {

BackingServer* BackingServer::Get() {
  const char* partitions = std::getenv("HOTKV_TEST_PARTITIONS");
  static const auto server = partitions != nullptr ? std::make_unique<BackingServer>(std::stoi(partitions)) : nullptr;
  return server.get();
}

BackingServer::BackingServer(int64_t partitions) : partitions_(partitions) {
  // A sweep at the machine's own steady time would put the next one off until the rig had caught up with that.
  const std::string clock = WriteFile(dir_ / "clock", "");
  SetClock({0, 1'900'000'000'000'000});
  process_.emplace(Words{"env", "HOTKV_CLOCK_FILE=" + clock, BuiltProgram("../tests/bin/module-server"), "--bind",
                         "127.0.0.1", "--port", std::to_string(port_), "--save", "", "--dir", dir_.path()});
  WaitUntil("the server is ready", [this] {
    if (process_->HasEnded()) throw std::runtime_error("the server did not start: " + process_->out());
    return process_->out().find("eady to accept connections") != std::string::npos;
  });
}

void BackingServer::Empty() {
  Client(port_).Say("FLUSHALL");
  start_us_ = steady_us_;
  Set("maxmemory 0 hotkv.max-limiters 1000000");
}

void BackingServer::Set(const std::string& settings) const {
  const std::string reply = Client(port_).Say("CONFIG SET " + settings);
  if (reply != "+OK") throw std::runtime_error(reply);
}

void BackingServer::SetClock(Now now) {
  steady_us_ = start_us_ + now.steady_us;
  const std::array times = {steady_us_, now.wall_us};
  // In place, so that the server never finds the file empty.
  std::fstream(dir_ / "clock", std::ios::in | std::ios::out | std::ios::binary)
      .write(reinterpret_cast<const char*>(times.data()), sizeof times);
}

void BackingServer::AddTo(Settings& settings) const {
  settings.cluster_urls = {"redis://127.0.0.1:" + std::to_string(port_)};
  settings.cluster_partitions = partitions_;
  settings.cluster_timeout_ms = 60'000;
}

}  // namespace hotkv::test
