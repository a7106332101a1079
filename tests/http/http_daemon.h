#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "tests/http/caller.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {

inline std::string LocalAddress(int port) { return "127.0.0.1:" + std::to_string(port); }

inline Finished Curl(const Words& arguments) {
  Words command = {"curl", "--disable", "--silent", "--show-error", "--include", "--noproxy", "*"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return RunProgram(command);
}

// The real daemon, with an HTTP port.
class HttpDaemon : public testing::Test {
 protected:
  std::string ConfigWith(const std::string& rest) const {
    return "limiter = [{name = 'api', limit = 2, window = 3600000}]\nhttp.port = " + std::to_string(port) + "\n" + rest;
  }
  HttpReply Get(std::string_view target) const {
    Client client(port);
    client.Send(GetRequest(target, "Connection: close\r\n"));
    return ParseReply(client.ReadToEnd());
  }

  const int port = FreePort();
  TestDaemon daemon;
};

}  // namespace hotkv::test
