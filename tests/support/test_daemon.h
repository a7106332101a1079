#pragma once

#include <csignal>
#include <memory>
#include <string>

#include "tests/support/client.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hotkv::test {

// The real hotkvd, on a free port and a data directory of its own, both of which it keeps across restarts.
// $HOTKV_TEST_IO_THREADS gives it that many threads.
class TestDaemon {
 public:
  // Returns once the store is loaded. The flags come after --port and --data-dir, and so win over them. `wrapper` is a
  // command that runs the daemon, such as prlimit.
  void Start(const Words& flags = {}, const Words& wrapper = {});
  // Start, without waiting for the log to say that the daemon is ready.
  void Launch(const Words& flags, const Words& wrapper = {});
  // Start, with this text as the config file.
  void StartWithConfig(const std::string& config);
  // Replaces the config file, and returns once the daemon has taken it (true) or refused it.
  bool Reload(const std::string& config);
  // Returns the exit code.
  int Stop(int signal = SIGTERM);

  Client Connect() const { return Client(port_); }
  // What redis-cli prints for these arguments.
  std::string Cli(const Words& arguments, std::string_view input = {}) const;

  int port() const { return port_; }
  // For the test's own files.
  const TempDir& dir() const { return dir_; }
  std::string data_dir() const { return dir_ / "data"; }
  std::string config_file() const { return dir_ / "hotkv.toml"; }
  Process& process() { return *process_; }
  std::string log() const { return process_->err(); }

 private:
  TempDir dir_;
  int port_ = FreePort();
  std::unique_ptr<Process> process_;
};

}  // namespace hotkv::test
