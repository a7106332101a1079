#include "daemon/grpc/conversation.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace hotkv::grpc {
namespace {

// With this much read, the other clients get their turn.
constexpr size_t kRoundBytes = size_t{64} << 10;
constexpr size_t kMaxWaitingBytes = size_t{256} << 10;
// Roughly what nghttp2 and this class keep for a connection and for a stream.
constexpr size_t kSessionBytes = size_t{32} << 10;
constexpr size_t kStreamBytes = 512;
// Half of what Envoy waits by default.
constexpr int64_t kBacklogPatienceUs = 10'000;

constexpr std::string_view kNotSaved =
    "MISCONF the hits were counted, but are not yet saved: the store cannot be written";
constexpr std::string_view kNotHttp2 =
    "ERR this port speaks gRPC over HTTP/2 only: Envoy's cluster needs http2_protocol_options";

void AppendAnswer(ByteBuffer& answers, Code code, std::string_view content) {
  answers.AppendVarint(static_cast<uint64_t>(code));
  answers.AppendSized(content);
}

}  // namespace

Conversation::Conversation(Server& server, Link& link)
    : server_(server),
      service_(server.service_),
      link_(link),
      peer_address_(IpAddress::OfPeer(link.peer().ip)),
      refusal_(server.CheckPeer(link.peer(), peer_address_)),
      opened_us_(service_.clock.BootTimeUs()),
      answers_(service_, service_.grpc_stats, link, kMaxWaitingBytes) {
  if (refusal_.ok() && std::cmp_greater_equal(server_.clients_, service_.config.settings.envoy_max_clients)) {
    refusal_ = {Code::kUnavailable, "ERR max number of gRPC clients reached"};
  }
  has_place_ = refusal_.ok();
  if (has_place_) ++server_.clients_;
}

Conversation::~Conversation() {
  if (has_place_) --server_.clients_;
}

size_t Conversation::Consume(std::string_view input) {
  now_ = service_.clock.Read();
  // Envoy has no time to wait for a load.
  obstacle_ = answers_.Admit(Need::kCharge, now_, service_.persistence.loaded() ? kBacklogPatienceUs : 0);
  if (answers_.postponed()) return 0;
  // A reload may have changed who is trusted.
  if (refusal_.ok()) refusal_ = server_.CheckPeer(link_.peer(), peer_address_);
  if (!session_) StartSession();
  calls_run_ = 0;
  const size_t size = std::min(input.size(), kRoundBytes);
  ssize_t result = 0;
  const auto receive = [&] {
    result = nghttp2_session_mem_recv(session_.get(), reinterpret_cast<const uint8_t*>(input.data()), size);
  };
  if (link_.RunAside(receive)) {
    now_ = service_.clock.Read();
    obstacle_ = FindRefusal(service_, Need::kCharge);
  }
  RunArrived();
  if (given_up_ > 0) server_.ReportCancelled(link_.peer(), std::exchange(given_up_, 0));
  // A busy connection is not asked whether it agrees to end.
  if (service_.leaving()) AnnounceStop();
  if (result == NGHTTP2_ERR_BAD_CLIENT_MAGIC) {
    session_.reset();
    output_.Append(fmt::format("HTTP/1.1 505 HTTP Version Not Supported\r\nConnection: close\r\n\r\n{}\n", kNotHttp2));
    server_.Report(link_.peer(), kNotHttp2);
  } else if (result < 0) {
    server_.Report(link_.peer(), fmt::format("ERR broken HTTP/2: {}", nghttp2_strerror(static_cast<int>(result))));
  }
  finished_ = result < 0;
  if (calls_run_ > 0)
    service_.grpc_stats.latency.Add(service_.clock.BootTimeUs() - service_.clock.BootTimeUs(now_), calls_run_);
  answers_.EndRead(now_, /*input_left=*/size < input.size());
  return size;
}

Conversation::Stream* Conversation::FindStream(int32_t id) {
  const auto found = streams_.find(id);
  return found != streams_.end() ? &found->second : nullptr;
}

void Conversation::SetBody(Stream& stream, std::string_view bytes) {
  body_bytes_ = body_bytes_ - stream.body.size() + bytes.size();
  stream.body = bytes;
  if (bytes.empty()) stream.body.shrink_to_fit();
}

void Conversation::RunArrived() {
  for (const int32_t id : arrived_) {
    Stream* stream = FindStream(id);
    // The same read has cancelled it.
    if (stream == nullptr) continue;
    stream->status.ok() ? Run(id, *stream) : Refuse(id, *stream, stream->status);
  }
  arrived_.clear();
}

std::unique_ptr<Conversation::Asker> Conversation::TakeAsker(int32_t id) {
  if (!spare_asker_) {
    spare_asker_ = std::make_unique<Asker>();
    spare_asker_->query = BackendOf(service_).OpenQuery(service_, [this, asker = spare_asker_.get()] {
      roused_.push_back(asker->stream);
      link_.Wake();
    });
  }
  spare_asker_->stream = id;
  return std::move(spare_asker_);
}

void Conversation::Run(int32_t id, Stream& stream) {
  if (!stream.asker) {
    stream.asker = TakeAsker(id);
    ++calls_run_;
  }
  Query& query = *stream.asker->query;
  query.Rewind();
  const bool approximates = server_.rate_limits_.approximates();
  if (approximates && stream.timeout_ms) query.LimitPatience(stream.PatienceMs(), service_.clock.BootTimeUs(now_));
  const Obstacle obstacle = query.begun() ? Obstacle::kNone : obstacle_;
  const Status status = server_.Call(stream.method, stream.body, obstacle, query, now_, response_);
  if (query.waiting()) {
    waiting_.insert(id);
    return;
  }
  query.Clear();
  spare_asker_ = std::move(stream.asker);
  if (!status.ok()) return Refuse(id, stream, status);
  if (!status.error.empty()) server_.Report(link_.peer(), status.error, /*is_answered=*/true);
  answered_.push_back(id);
  const size_t begin = answers_.size();
  AppendAnswer(answers_.buffer(), Code::kOk, response_);
  if (stream.method != Method::kShouldRateLimit || obstacle != Obstacle::kNone || !MustSync(service_, Need::kCharge))
    return;
  ByteBuffer fallback;
  AppendAnswer(fallback, approximates ? Code::kOk : Code::kUnavailable, approximates ? response_ : kNotSaved);
  const int64_t patience_us = approximates ? stream.PatienceMs() * 1000 : kSavePatienceUs;
  answers_.Hold(begin, service_.clock.BootTimeUs(now_) + patience_us, fallback.view());
}

void Conversation::RunRoused() {
  if (roused_.empty()) return;
  now_ = service_.clock.Read();
  obstacle_ = FindRefusal(service_, Need::kCharge);
  for (const int32_t id : std::exchange(roused_, {})) {
    if (waiting_.erase(id) > 0) Run(id, streams_.at(id));
  }
}

void Conversation::Refuse(int32_t id, Stream& stream, const Status& status) {
  server_.Report(link_.peer(), status.error);
  if (!has_place_ && !std::exchange(has_refused_, true)) ++service_.grpc_stats.connections_rejected;
  SetBody(stream, {});
  answered_.push_back(id);
  AppendAnswer(answers_.buffer(), status.code, status.error);
}

std::string_view Conversation::Sendable() {
  if (!session_) return output_.view();
  RunRoused();
  const std::string_view ready = answers_.Sendable();
  link_.RunAside([&] { WriteFrames(ready); });
  if (!ready.empty()) answers_.Sent(ready.size());
  cancelled_.clear();
  return output_.view();
}

void Conversation::Sent(size_t bytes) {
  constexpr size_t kKeptBytes = size_t{16} << 10;
  output_.DropFront(bytes);
  if (output_.empty() && output_.capacity() > kKeptBytes) output_ = ByteBuffer();
}

Protocol::State Conversation::state() const {
  if (finished_) return State::kFinished;
  return answers_.wants_input() ? State::kListening : State::kPaused;
}

size_t Conversation::buffered_bytes() const {
  return (session_ ? kSessionBytes : 0) + (streams_.size() * kStreamBytes) + body_bytes_ + response_.capacity() +
         answers_.memory_bytes() + output_.capacity();
}

void Conversation::AnnounceStop() {
  if (!session_ || farewell_ != Farewell::kNone) return;
  farewell_ = Farewell::kAnnounced;
  nghttp2_submit_shutdown_notice(session_.get());
  link_.Wake();
}

// The client sends the calls that come after the last one taken to another daemon.
bool Conversation::AgreesToEnd(bool insists) {
  const auto is_arriving = [](const auto& entry) { return !entry.second.arrived; };
  if (!insists) AnnounceStop();
  if (!insists && (farewell_ == Farewell::kAnnounced || std::ranges::any_of(streams_, is_arriving))) return false;
  if (session_) {
    nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session_.get()),
                          NGHTTP2_NO_ERROR, nullptr, 0);
  }
  return true;
}

void Conversation::Tick(int64_t idle_ms) {
  if (answers_.waiting()) return;
  const int64_t open_ms = (service_.clock.BootTimeUs() - opened_us_) / 1000;
  const bool stands_still = idle_ms > kPatienceMs && (link_.output_bytes() > 0 || !streams_.empty());
  if (stands_still || ((!greeted_ || !refusal_.ok()) && open_ms > kPatienceMs)) return link_.Abort();
  // A client that is refused has had a second to learn why.
  if (session_ && (idle_ms > kKeepAliveMs || (!refusal_.ok() && open_ms > 1000))) {
    nghttp2_session_terminate_session(session_.get(), NGHTTP2_NO_ERROR);
    link_.Wake();
  }
}

}  // namespace hotkv::grpc
