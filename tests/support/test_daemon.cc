#include "tests/support/test_daemon.h"

#include <cstdlib>
#include <stdexcept>

namespace hotkv::test {

void TestDaemon::Launch(const Words& flags, const Words& wrapper) {
  Words command = wrapper;
  command.insert(command.end(), {BuiltProgram("hotkvd"), "--port", std::to_string(port_), "--data-dir", data_dir()});
  if (const char* threads = std::getenv("HOTKV_TEST_IO_THREADS"))
    command.insert(command.end(), {"--io-threads", threads});
  command.insert(command.end(), flags.begin(), flags.end());
  process_ = std::make_unique<Process>(command);
}

void TestDaemon::Start(const Words& flags, const Words& wrapper) {
  Launch(flags, wrapper);
  WaitUntil("hotkvd is ready", [this] {
    if (process_->HasEnded()) throw std::runtime_error("hotkvd did not start: " + log());
    return log().find(" is ready on ") != std::string::npos;
  });
}

void TestDaemon::StartWithConfig(const std::string& config) { Start({"--config", WriteFile(config_file(), config)}); }

bool TestDaemon::Reload(const std::string& config) {
  WriteFile(config_file(), config);
  const size_t before = log().size();
  const auto logged = [&](const char* text) { return log().find(text, before) != std::string::npos; };
  process_->Signal(SIGHUP);
  WaitUntil("hotkvd has reloaded", [&] { return logged("reloaded ") || logged("reload failed"); });
  return logged("reloaded ");
}

int TestDaemon::Stop(int signal) {
  process_->Signal(signal);
  return process_->Wait();
}

std::string TestDaemon::Cli(const Words& arguments, std::string_view input) const {
  Words command = {"redis-cli", "-h", "127.0.0.1", "-p", std::to_string(port_)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Finished finished = RunProgram(command, input);
  return finished.out + finished.err;
}

}  // namespace hotkv::test
