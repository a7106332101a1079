#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "daemon/backend/query.h"
#include "daemon/http/request.h"
#include "daemon/http/response.h"
#include "daemon/http/site.h"
#include "daemon/service/answer_queue.h"

namespace hotkv::http {

struct Verification;

// What a request keeps from one run of its handler to the next.
struct RequestMemo {
  // Set by RequireRole. Null while there are no users, and for a route that needs none.
  std::shared_ptr<const User> user{};
  // As Report::has_released.
  bool has_released = false;
  // The rest is a gate's.
  std::optional<IdHash> ticket_id{};
  // While its token is being verified.
  std::weak_ptr<Verifier> verifier{};
  std::shared_ptr<Verification> verification{};
  // Afterwards. The token may be null.
  std::optional<tokens::Verdict> verdict{};
  std::shared_ptr<const rules::Headers> token{};
};

// One request, and all that a handler needs to answer it. Errors are written as in RESP: the kind, then the cause.
struct Exchange {
  Site& site;
  AnswerQueue& answers;
  Query& query;
  RequestMemo& memo;
  // For a gate that paces. It is decided before the handler's first run, so that a later one asks the same.
  bool may_wait_for_turn;
  const Peer& peer;
  const IpAddress& peer_address;
  std::optional<LastLogin>& last_login;
  const Request& request;
  Now now;
  Response response;
  // If a handler writes here, its response waits until its charge is saved, and this one stands in if that is too long.
  ByteBuffer fallback{};
  // Called if the fallback is sent.
  std::function<void()> on_fallback{};
  // Set by Refuse.
  std::optional<ErrorKind> refusal{};
  // For all of the request's waiting, before and after it runs. Only a gate sets it.
  std::optional<int64_t> patience_us{};

  const Scope& scope() const { return memo.user ? memo.user->scope : kWholeScope; }
  Registry& registry() const { return site.service().registry(); }
  Operation operation() const { return site.service().OperationAt(now); }
  bool must_sync() const { return MustSync(site.service(), Need::kCharge); }
  // As AnswerQueue::Admit. The handler of a request that is postponed writes nothing, and is called again later.
  Obstacle Admit(Need need) {
    return query.begun() ? Obstacle::kNone : answers.Admit(need, now, patience_us.value_or(AnswerQueue::kUnboundedUs));
  }
  // False if the request is postponed, or has been answered with 503.
  bool AdmitOrRefuse(Need need);
  // Some question to the limiters has no answer.
  bool LacksAnswer() const { return query.waiting() || !query.error().empty(); }
  // Then this answers with the query's error, if it has come to one.
  void RefuseUnlessWaiting();
  // As Query::RunCommand, for the request's user. Empty if it waits, or has been refused.
  std::optional<ReplyValue> RunCommand(Arguments words);

  void Reply(std::string_view content_type, std::string_view body) {
    response.Start(200);
    response.EndWith(content_type, body);
  }
  // Counts the error, and answers with it: in JSON under /v1/, and elsewhere in plain text.
  void Refuse(int status, std::string_view error, std::optional<Request::Field> header = std::nullopt);
};

}  // namespace hotkv::http
