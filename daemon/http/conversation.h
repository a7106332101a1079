#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "daemon/backend/backend.h"
#include "daemon/http/exchange.h"
#include "daemon/http/request_reader.h"
#include "daemon/http/site.h"
#include "daemon/net/protocol.h"
#include "daemon/service/answer_queue.h"

namespace hotkv::http {

// From a request's first byte to its last, and from connecting to the first request.
inline constexpr int64_t kRequestPatienceMs = 10'000;
// For a client that takes none of what it is sent.
inline constexpr int64_t kSendPatienceMs = 30'000;
// Longer than proxies keep a connection idle, so that they close first and never send on one that is closing.
inline constexpr int64_t kKeepAliveMs = 180'000;

// Turns one HTTP client's bytes into responses. It knows no sockets.
class Conversation final : public Protocol {
 public:
  Conversation(Site& site, Link& link);
  ~Conversation() override;

  size_t Consume(std::string_view input) override;
  std::string_view Sendable() override { return answers_.Sendable(); }
  void Sent(size_t bytes) override { answers_.Sent(bytes); }
  State state() const override;
  bool owes_output() const override { return answers_.holding(); }
  size_t buffered_bytes() const override { return answers_.memory_bytes() + reader_.request().memory_bytes(); }
  void Tick(int64_t idle_ms) override;
  bool AgreesToEnd(bool /*insists*/) override { return !reader_.has_begun(); }

 private:
  RequestReader::Result ReadRequest(std::string_view& input);
  void Answer(Now now);
  // Says why, and closes.
  void Dismiss(int status, std::string_view error);
  void TurnAway(int status, std::string_view error);

  Site& site_;
  Service& service_;
  Link& link_;
  IpAddress peer_address_;
  std::optional<LastLogin> last_login_;
  // As it was counted when it came.
  bool trusted_;
  bool has_place_ = false;
  bool finished_ = false;
  // Since when a request has been awaited, in Clock::BootTimeUs. Empty between two requests.
  std::optional<int64_t> awaited_since_us_;
  RequestReader reader_;
  // The reader holds a request that was postponed, and this many of its bytes were left in the input to stand for it.
  size_t postponed_bytes_ = 0;
  AnswerQueue answers_;
  std::unique_ptr<Query> query_ = BackendOf(service_).OpenQuery(service_, [this] { answers_.Resume(); });
  RequestMemo memo_;
  bool may_wait_for_turn_ = false;
  // Of the request that is being answered, however often its handler runs.
  int64_t arrived_us_ = 0;
};

}  // namespace hotkv::http
