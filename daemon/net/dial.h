#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "daemon/net/hub.h"
#include "daemon/net/server_url.h"

namespace hotkv {

// Looks a host up, tries its addresses in turn, and gives the connection to a hub. Destroying it calls that off.
class Dial {
 public:
  struct Outcome {
    // One of the two is called, once, and never by the constructor. Either may destroy the dial.
    ProtocolFactory make_protocol;
    std::function<void(const std::string& cause)> on_failure;
  };

  Dial(Hub& hub, const ServerAddress& address, std::optional<TlsContext> tls, Outcome outcome);
  Dial(const Dial&) = delete;
  Dial& operator=(const Dial&) = delete;
  ~Dial();

 private:
  struct Attempt;

  // libuv's requests share it, since they may end after the dial.
  std::shared_ptr<Attempt> attempt_;
};

}  // namespace hotkv
