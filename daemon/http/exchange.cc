#include "daemon/http/exchange.h"

#include "daemon/http/handlers.h"

namespace hotkv::http {

void Exchange::Refuse(int status, std::string_view error, std::optional<Request::Field> header) {
  site.stats().CountError(error);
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

std::string_view ErrorFor(Obstacle obstacle) {
  if (obstacle != Obstacle::kCannotSave) return obstacle == Obstacle::kLoading ? kLoadingError : kStoppingError;
  return "MISCONF nothing was charged, because the store cannot be written and durability is always";
}

}  // namespace hotkv::http
