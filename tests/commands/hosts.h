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

  int port() const { return port_; }
  Client Connect() override { return Client(port_); }
  void Restart() override {
    server_->Signal(SIGTERM);
    server_->Wait();
    Start();
  }

 private:
  void Start() {
    server_ = std::make_unique<Process>(Words{HOTKV_MODULE_SERVER, "--bind", "127.0.0.1", "--port",
                                              std::to_string(port_), "--dir", dir_.path(), "--save", "3600", "1"});
    WaitUntil("the server is ready", [this] {
      if (server_->HasEnded()) throw std::runtime_error("the server did not start: " + server_->out() + server_->err());
      return server_->out().find("eady to accept connections") != std::string::npos;
    });
  }

  TempDir dir_;
  int port_ = FreePort();
  std::unique_ptr<Process> server_;
};

// A daemon in front of the module.
class FrontHost final : public Host {
 public:
  FrontHost() { daemon_.StartWithConfig(config_); }

  Client Connect() override { return daemon_.Connect(); }
  void Restart() override {
    daemon_.Stop();
    module_.Restart();
    daemon_.StartWithConfig(config_);
  }

 private:
  ModuleHost module_;
  std::string config_ = "[cluster]\ntimeout = '1m'\nurl = 'redis://127.0.0.1:" + std::to_string(module_.port()) + "'";
  TestDaemon daemon_;
};

inline std::vector<std::string> HostNames() { return {"daemon", "module", "front"}; }

inline std::unique_ptr<Host> StartHost(const std::string& name) {
  if (name == "module") return std::make_unique<ModuleHost>();
  if (name == "front") return std::make_unique<FrontHost>();
  return std::make_unique<DaemonHost>();
}

}  // namespace hotkv::test
