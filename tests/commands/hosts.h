// The programs that serve the RATELIMIT.* commands.
#pragma once

#include <memory>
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

inline std::vector<std::string> HostNames() { return {"daemon"}; }

inline std::unique_ptr<Host> StartHost(const std::string& /*name*/) { return std::make_unique<DaemonHost>(); }

}  // namespace hotkv::test
