#include "daemon/http/exchange.h"

#include <array>

#include "daemon/http/handlers.h"
#include "daemon/service/access/permission.h"

namespace hotkv::http {

void Exchange::Refuse(int status, std::string_view error, std::optional<Request::Field> header) {
  site.stats().CountError(error);
  refusal = KindOf(error);
  response.Start(status);
  if (header) response.Header(header->name, header->value);
  if (request.path().starts_with("/v1/")) {
    response.EndWith(kJson, ErrorJson(error));
  } else {
    response.EndWith(kPlainText, std::string(error) + "\n");
  }
}

bool Exchange::AdmitOrRefuse(Need need) {
  const Obstacle obstacle = Admit(need);
  if (obstacle != Obstacle::kNone && !answers.postponed()) Refuse(503, ErrorFor(obstacle));
  return obstacle == Obstacle::kNone;
}

void Exchange::RefuseUnlessWaiting() {
  // By ErrorKind. Clients send a request again after a 503, so one that may have been applied gets another status.
  constexpr std::array kStatuses = {400, 404, 409, 503, 503, 504};
  if (!query.waiting()) Refuse(kStatuses.at(static_cast<size_t>(KindOf(query.error()))), query.error());
}

std::optional<ReplyValue> Exchange::RunCommand(Arguments words) {
  const auto [name, role, its_scope] = memo.user ? *memo.user : User();
  if (const std::string why = WhyOutOfScope(name, its_scope, *FindLimiterCommand(words[0]), words); !why.empty()) {
    Refuse(403, why);
    return std::nullopt;
  }
  std::optional<ReplyValue> reply = query.RunCommand(words, {name, peer.address, role, its_scope}, operation());
  if (!reply) RefuseUnlessWaiting();
  return reply;
}

}  // namespace hotkv::http
