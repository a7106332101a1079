#pragma once

#include <optional>
#include <string_view>

#include "daemon/http/request.h"
#include "daemon/http/response.h"
#include "daemon/http/site.h"

namespace hotkv::http {

// One request, and all that a handler needs to answer it. Errors are written as in RESP: the kind, then the cause.
struct Exchange {
  Site& site;
  const Peer& peer;
  const IpAddress& peer_address;
  const Request& request;
  Now now;
  Response response;
  // If a handler writes here, its response waits until its charge is saved, and this one stands in if that is too long.
  ByteBuffer fallback{};

  Registry& registry() const { return site.service().persistence.registry(); }
  Turn turn() const { return site.service().persistence.TurnAt(now); }
  bool must_sync() const { return site.service().always_sync; }

  void Reply(std::string_view content_type, std::string_view body) {
    response.Start(200);
    response.EndWith(content_type, body);
  }
  // Counts the error, and answers with it: in JSON under /v1/, and elsewhere in plain text.
  void Refuse(int status, std::string_view error, std::optional<Request::Field> header = std::nullopt);
};

}  // namespace hotkv::http
