#pragma once

#include <sys/socket.h>

#include <string>

#include "daemon/net/handle.h"
#include "daemon/net/protocol.h"

namespace hotkv {

int PortOf(const sockaddr* address);
// `127.0.0.1:6379` or `[::1]:6379`.
std::string AddressText(const sockaddr* address);

// The socket is connected, or was until a moment ago.
Peer PeerOf(const Socket& socket);

}  // namespace hotkv
