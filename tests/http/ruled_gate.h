#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tests/http/caller.h"

namespace hotkv::test {

// The gate "g", with three limiters at hand.
class RuledGate : public testing::Test {
 protected:
  static constexpr const char* kLimiters =
      "limiter = [{name = 'all', limit = 10, window = '1m'}, {name = 'login', limit = 2, window = '1m'},"
      " {name = 'api', limit = 20, window = '1m'}]\n";

  void Declare(const std::string& gate, const std::string& settings = "") {
    rig.Configure(kLimiters + settings + "\n[[gate]]\nname = 'g'\n" + gate);
  }
  // As a proxy would ask about a request such as "GET /".
  static std::string Asking(const std::string& line, const std::string& headers = "",
                            const std::string& address = "203.0.113.7") {
    const size_t blank = line.find(' ');
    return GetRequest("/gate/g", "X-Forwarded-For: " + address + "\r\nX-Forwarded-Method: " + line.substr(0, blank) +
                                     "\r\nX-Forwarded-Uri: " + line.substr(blank + 1) +
                                     "\r\nX-Forwarded-Host: example.com:8443\r\n" + headers);
  }
  HttpReply Visit(const std::string& line, const std::string& headers = "",
                  const std::string& address = "203.0.113.7") {
    return rig.Ask(Asking(line, headers, address));
  }
  int64_t Used(const std::string& limiter, const std::string& key = "203.0.113.7") {
    return rig.Resp({"RATELIMIT.PEEK", limiter, key}).items.at(4).Integer();
  }
  std::string Metrics() { return rig.Ask(GetRequest("/metrics")).body; }

  HttpRig rig;
};

}  // namespace hotkv::test
