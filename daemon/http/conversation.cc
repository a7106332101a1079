#include "daemon/http/conversation.h"

#include <fmt/format.h>

#include <utility>

#include "daemon/http/routes.h"

namespace hotkv::http {
namespace {

// With this much to send, or after this many requests, the other clients get their turn.
constexpr size_t kRoundResponseBytes = size_t{64} << 10;
constexpr uint64_t kRoundRequests = 64;
constexpr size_t kMaxWaitingBytes = size_t{256} << 10;

IpAddress AddressOf(const Peer& peer) {
  return IpAddress::Parse(std::string_view(peer.ip).substr(0, peer.ip.find('%'))).value_or(IpAddress());
}

std::string ProtectedModeError() { return "DENIED " + std::string(kProtectedModeRefusal); }

}  // namespace

Conversation::Conversation(Site& site, Link& link)
    : site_(site),
      service_(site.service()),
      link_(link),
      peer_address_(AddressOf(link.peer())),
      trusted_(site.proxies().Contain(peer_address_)),
      awaited_since_us_(service_.clock.BootTimeUs()) {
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
  if (watching_) service_.persistence.Unwatch(*this);
  if (!has_place_) return;
  --site_.clients_;
  if (!trusted_) --site_.untrusted_clients_;
}

size_t Conversation::Consume(std::string_view input) {
  using enum RequestReader::Result;
  const Now now = service_.clock.Read();
  const int64_t began_us = service_.clock.BootTimeUs(now);
  const size_t round_end = queue_.size() + kRoundResponseBytes;
  std::string_view rest = input;
  uint64_t answered = 0;
  while (!rest.empty() && answered < kRoundRequests && queue_.size() < round_end && state() == State::kListening) {
    if (!awaited_since_us_) awaited_since_us_ = began_us;
    const RequestReader::Result result = reader_.Read(rest);
    if (result == kNeedMore) break;
    if (result == kError) {
      Dismiss(reader_.fault().status, reader_.fault().message);
    } else if (result == kWantsContinue) {
      queue_.buffer().Append("HTTP/1.1 100 Continue\r\n\r\n");
    } else {
      Answer(now);
      ++answered;
      reader_.Next();
      awaited_since_us_.reset();
    }
  }
  if (answered > 0) site_.stats().latency.Add(service_.clock.BootTimeUs() - began_us, answered);
  if (service_.persistence.loaded()) service_.persistence.Pump(now);
  return input.size() - rest.size();
}

void Conversation::Answer(Now now) {
  // A reload may have turned protected mode on.
  if (!service_.Serves(link_.peer().same_host)) return Dismiss(403, ProtectedModeError());
  const Request& request = reader_.request();
  finished_ = !reader_.keep_alive() || service_.stopping;
  const Response::Manner manner = {.date_line = site_.DateAt(now),
                                   .head_only = request.method() == "HEAD",
                                   .keep_alive = !finished_,
                                   .http10 = reader_.is_http10()};
  const size_t begin = queue_.buffer().size();
  Exchange exchange = {site_, link_.peer(), peer_address_, request, now, Response(queue_.buffer(), manner)};
  Route(exchange);
  if (exchange.fallback.empty()) return;
  queue_.Hold(begin, service_.persistence.SaveSoon(), now.steady_us + kSavePatienceUs, exchange.fallback.view());
}

void Conversation::Dismiss(int status, std::string_view error) {
  site_.stats().CountError(error);
  Response response(queue_.buffer(), {.date_line = site_.DateAt(service_.clock.Read())});
  response.Start(status);
  response.EndWith(kPlainText, std::string(error) + "\n");
  finished_ = true;
}

void Conversation::TurnAway(int status, std::string_view error) {
  ++site_.stats().connections_rejected;
  site_.WarnOfClient(link_.peer(), "refused: " + std::string(error));
  Dismiss(status, error);
}

std::string_view Conversation::Sendable() {
  if (queue_.holding()) queue_.Release(service_.persistence.saved_ticket());
  if (queue_.holding() && !std::exchange(watching_, true)) service_.persistence.Watch(*this);
  return queue_.Sendable();
}

void Conversation::OnBatchSaved() {
  watching_ = false;
  link_.Wake();
}

Protocol::State Conversation::state() const {
  if (finished_) return State::kFinished;
  return queue_.holding() && queue_.size() >= kMaxWaitingBytes ? State::kPaused : State::kListening;
}

void Conversation::Tick(int64_t idle_ms) {
  if (queue_.holding()) {
    queue_.Release(service_.persistence.saved_ticket());
    if (const size_t count = queue_.Expire(service_.clock.Read().steady_us); count > 0) {
      site_.stats().CountError("MISCONF", count);
    }
    link_.Wake();
  } else if (idle_ms > (link_.output_bytes() > 0 ? kSendPatienceMs : kKeepAliveMs)) {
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
