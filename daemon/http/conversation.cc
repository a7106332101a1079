#include "daemon/http/conversation.h"

#include <fmt/format.h>

#include <utility>

#include "daemon/http/routes.h"

namespace hotkv::http {
namespace {

// With this much to send, or after this many requests, the other clients get their turn.
constexpr size_t kRoundResponseBytes = size_t{64} << 10;
constexpr uint64_t kRoundRequests = 64;
constexpr size_t kMaxWaitingBytes = size_t{128} << 10;

std::string ProtectedModeError() { return "DENIED " + std::string(kProtectedModeRefusal); }

}  // namespace

Conversation::Conversation(Site& site, Link& link)
    : site_(site),
      service_(site.service()),
      link_(link),
      peer_address_(IpAddress::OfPeer(link.peer().ip)),
      trusted_(site.proxies().Contain(peer_address_)),
      awaited_since_us_(service_.clock.BootTimeUs()),
      answers_(service_, site.stats(), link, kMaxWaitingBytes) {
  if (!service_.Serves(link.peer().same_host)) {
    TurnAway(403, ProtectedModeError());
  } else if (!site_.HasPlaceFor(trusted_)) {
    TurnAway(503, "ERR max number of HTTP clients reached");
  } else {
    has_place_ = true;
    ++site_.clients_;
    if (!trusted_) ++site_.untrusted_clients_;
  }
}

Conversation::~Conversation() {
  if (!has_place_) return;
  --site_.clients_;
  if (!trusted_) --site_.untrusted_clients_;
}

size_t Conversation::Consume(std::string_view input) {
  using enum RequestReader::Result;
  const size_t round_end = answers_.size() + kRoundResponseBytes;
  std::string_view rest = input;
  std::string_view unread = input;
  RequestReader::Result result = kNeedMore;
  const auto read_request = [&] {
    unread = rest;
    result = ReadRequest(rest);
  };
  link_.RunAside(read_request);
  Now now = service_.clock.Read();
  const int64_t began_us = service_.clock.BootTimeUs(now);
  uint64_t answered = 0;
  while (true) {
    if (!awaited_since_us_) awaited_since_us_ = began_us;
    if (result == kNeedMore) break;
    if (result == kError) {
      Dismiss(reader_.fault().status, reader_.fault().message);
    } else if (result == kWantsContinue) {
      answers_.buffer().Append("HTTP/1.1 100 Continue\r\n\r\n");
    } else {
      Answer(now);
      if (answers_.postponed()) {
        postponed_bytes_ = unread.size() - rest.size();
        rest = unread;
        break;
      }
      ++answered;
      reader_.Next();
      awaited_since_us_.reset();
    }
    if (rest.empty() || answered == kRoundRequests || answers_.size() >= round_end || state() != State::kListening)
      break;
    if (link_.RunAside(read_request)) now = service_.clock.Read();
  }
  if (answered > 0) site_.stats().latency.Add(service_.clock.BootTimeUs() - began_us, answered);
  answers_.EndRead(now, /*input_left=*/!rest.empty());
  return input.size() - rest.size();
}

RequestReader::Result Conversation::ReadRequest(std::string_view& input) {
  if (postponed_bytes_ == 0) return reader_.Read(input);
  input.remove_prefix(std::exchange(postponed_bytes_, 0));
  return RequestReader::Result::kRequest;
}

void Conversation::Answer(Now now) {
  // A reload may have turned protected mode on.
  if (!service_.Serves(link_.peer().same_host)) return Dismiss(403, ProtectedModeError());
  const Request& request = reader_.request();
  const bool keep_alive = reader_.keep_alive() && !service_.leaving();
  const Response::Framing framing = {.date_line = site_.DateAt(now),
                                     .head_only = request.method() == "HEAD",
                                     .keep_alive = keep_alive,
                                     .http10 = reader_.is_http10()};
  const size_t begin = answers_.buffer().size();
  if (!query_->waiting()) arrived_us_ = answers_.ArrivalUs(now);
  query_->Rewind();
  if (!query_->begun()) may_wait_for_turn_ = site_.HasPlacesToSpare();
  Exchange exchange = {site_,
                       answers_,
                       *query_,
                       memo_,
                       may_wait_for_turn_,
                       link_.peer(),
                       peer_address_,
                       last_login_,
                       request,
                       now,
                       Response(answers_.buffer(), framing)};
  Route(exchange);
  if (query_->waiting()) answers_.Pause();
  if (answers_.postponed()) return;
  if (request.path().starts_with("/gate/") || request.method() == "POST") ++site_.stats().checks;
  query_->Clear();
  memo_ = {};
  finished_ = !keep_alive;
  if (exchange.fallback.empty()) return;
  const int64_t deadline_us =
      exchange.patience_us ? arrived_us_ + *exchange.patience_us : service_.clock.BootTimeUs(now) + kSavePatienceUs;
  answers_.Hold(begin, deadline_us, exchange.fallback.view(), std::move(exchange.on_fallback));
}

void Conversation::Dismiss(int status, std::string_view error) {
  site_.stats().CountError(error);
  Response response(answers_.buffer(), {.date_line = site_.DateAt(service_.clock.Read())});
  response.Start(status);
  response.EndWith(kPlainText, std::string(error) + "\n");
  finished_ = true;
}

void Conversation::TurnAway(int status, std::string_view error) {
  ++site_.stats().connections_rejected;
  site_.WarnOfClient(link_.peer(), "refused: " + std::string(error));
  Dismiss(status, error);
}

Protocol::State Conversation::state() const {
  if (finished_) return State::kFinished;
  return answers_.wants_input() ? State::kListening : State::kPaused;
}

void Conversation::Tick(int64_t idle_ms) {
  answers_.Tick();
  if (answers_.holding() || postponed_bytes_ > 0) return;
  if (idle_ms > (link_.output_bytes() > 0 ? kSendPatienceMs : kKeepAliveMs)) {
    link_.Abort();
  } else if (awaited_since_us_ && !finished_ &&
             service_.clock.BootTimeUs() - *awaited_since_us_ > kRequestPatienceMs * 1000) {
    // A connection that was opened ahead of need would take this for the answer to the request that it then sends.
    if (!reader_.has_begun()) return link_.Abort();
    Dismiss(408, fmt::format("ERR the request did not arrive whole within {} s", kRequestPatienceMs / 1000));
    link_.Wake();
  }
}

}  // namespace hotkv::http
