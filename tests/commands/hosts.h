// The programs that serve the RATELIMIT.* commands.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/test_daemon.h"

namespace hotkv::test {

// A running server that starts with no limiters.
class Host {
 public:
  virtual ~Host() = default;
  virtual Client Connect() = 0;
  // An orderly stop, and a start on what was saved.
  virtual void Restart() = 0;
};

class DaemonHost final : public Host {
 public:
  DaemonHost() { daemon_.Start(); }

  Client Connect() override { return daemon_.Connect(); }
  void Restart() override {
    daemon_.Stop();
    daemon_.Start();
  }

 private:
  TestDaemon daemon_;
};

class ModuleHost final : public Host {
 public:
  ModuleHost() { Start(); }

  Client Connect() override { return Client(dir_ / "socket"); }
  void Restart() override {
    server_->Signal(SIGTERM);
    server_->Wait();
    Start();
  }

 private:
  void Start() {
    server_ = std::make_unique<Process>(Words{HOTKV_MODULE_SERVER, "--port", "0", "--unixsocket", dir_ / "socket",
                                              "--dir", dir_.path(), "--save", "3600", "1"});
    WaitUntil("the server is ready", [this] {
      if (server_->HasEnded()) throw std::runtime_error("the server did not start: " + server_->out() + server_->err());
      return server_->out().find("eady to accept connections") != std::string::npos;
    });
  }

  TempDir dir_;
  std::unique_ptr<Process> server_;
};

inline std::vector<std::string> HostNames() { return {"daemon", "module"}; }

inline std::unique_ptr<Host> StartHost(const std::string& name) {
  if (name == "module") return std::make_unique<ModuleHost>();
  return std::make_unique<DaemonHost>();
}

}  // namespace hotkv::test
