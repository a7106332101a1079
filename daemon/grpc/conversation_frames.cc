// The side of a conversation that faces nghttp2: frames become calls, and answers become frames.
#include <fmt/format.h>

#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <new>
#include <utility>

#include "daemon/grpc/conversation.h"
#include "limiter/base/numbers.h"

namespace hotkv::grpc {
namespace {

// nghttp2 copies the value unless it is told that it stays.
nghttp2_nv Header(std::string_view lasting_name, std::string_view value, bool value_lasts = true) {
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  const int flags = NGHTTP2_NV_FLAG_NO_COPY_NAME | (value_lasts ? NGHTTP2_NV_FLAG_NO_COPY_VALUE : 0);
  return {bytes(lasting_name), bytes(value), lasting_name.size(), value.size(), static_cast<uint8_t>(flags)};
}

std::string_view View(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

bool EndsStream(const nghttp2_frame_hd& frame) {
  return (frame.type == NGHTTP2_HEADERS || frame.type == NGHTTP2_DATA) && (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

// Up to eight digits, and a letter for the unit. Empty if it is something else.
std::optional<int64_t> ParseTimeoutMs(std::string_view text) {
  constexpr std::string_view kUnits = "numSMH";
  constexpr auto kUnitsNs =
      std::to_array<int64_t>({1, 1000, 1'000'000, 1'000'000'000, 60'000'000'000, 3'600'000'000'000});
  if (text.size() < 2 || text.size() > 9 || kUnits.find(text.back()) == std::string_view::npos) return std::nullopt;
  const int64_t count = ParseInteger(text.substr(0, text.size() - 1)).value_or(0);
  if (count <= 0) return std::nullopt;
  return Saturate(static_cast<Uint128>(count) * static_cast<Uint128>(kUnitsNs.at(kUnits.find(text.back()))) /
                  1'000'000);
}

Conversation& Of(void* conversation) { return *static_cast<Conversation*>(conversation); }

}  // namespace

void Conversation::StartSession() {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks,
                                                          [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                            Of(self).streams_.try_emplace(frame->hd.stream_id);
                                                            return 0;
                                                          });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                    const uint8_t* value, size_t value_size, uint8_t, void* self) {
        Of(self).OnHeader(frame->hd.stream_id, View(name, name_size), View(value, value_size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks, [](nghttp2_session*, uint8_t, int32_t id, const uint8_t* bytes, size_t size, void* self) {
        Of(self).OnData(id, View(bytes, size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks,
                                                       [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                         Of(self).OnFrame(frame->hd);
                                                         return 0;
                                                       });
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks,
                                                       [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                         Of(self).OnFrameSent(frame->hd);
                                                         return 0;
                                                       });
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks,
                                                         [](nghttp2_session*, int32_t id, uint32_t, void* self) {
                                                           Of(self).OnStreamClosed(id);
                                                           return 0;
                                                         });
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_no_auto_window_update(options, 1);
  // Envoy cancels each call that is late, so nghttp2's guard against floods of those would cut a proxy off in bad
  // times.
  constexpr uint64_t kAnyCount = uint64_t{1} << 40;
  if (has_place_) nghttp2_option_set_stream_reset_rate_limit(options, kAnyCount, kAnyCount);
  nghttp2_session* session = nullptr;
  const int failure = nghttp2_session_server_new2(&session, callbacks, this, options);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);
  if (failure != 0) throw std::bad_alloc();
  session_.reset(session);
  const auto settings =
      std::to_array<nghttp2_settings_entry>({{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
                                             {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kSmallCallBytes}});
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kMaxMessageBytes);
}

void Conversation::OnHeader(int32_t id, std::string_view name, std::string_view value) {
  Stream* stream = FindStream(id);
  if (stream == nullptr) return;
  if (name == ":path") stream->status = Server::FindMethod(value, stream->method);
  if (name == ":method") stream->is_post = value == "POST";
  if (name == "grpc-timeout") stream->timeout_ms = ParseTimeoutMs(value);
  if (name == "content-type") stream->has_grpc_type = value == "application/grpc" || value == "application/grpc+proto";
}

void Conversation::OnData(int32_t id, std::string_view bytes) {
  // The streams' windows are what bounds the bodies.
  nghttp2_session_consume_connection(session_.get(), bytes.size());
  Stream* stream = FindStream(id);
  if (stream == nullptr || stream->arrived) return;
  stream->body += bytes;
  body_bytes_ += bytes.size();
  if (stream->body.size() < kPrefixBytes) return;
  if (stream->declared_bytes == 0) {
    stream->declared_bytes = DeclaredBytes(stream->body);
    // Anyone may check the health.
    const bool is_health_check = stream->method == Method::kHealthCheck;
    if (stream->declared_bytes > kPrefixBytes + (is_health_check ? 1024 : kMaxMessageBytes)) {
      return Arrive(id, *stream,
                    {Code::kResourceExhausted,
                     fmt::format("ERR message too large (max {})", is_health_check ? "1 KiB" : "4 MiB")});
    }
    if (stream->declared_bytes > kSmallCallBytes) {
      large_calls_.push_back({id, stream->declared_bytes});
      AdmitLargeCalls();
    }
  }
  // It is refused when it runs.
  if (stream->body.size() > stream->declared_bytes) Arrive(id, *stream, {});
}

void Conversation::AdmitLargeCalls() {
  size_t total = 0;
  for (LargeCall& call : large_calls_) {
    total += call.bytes;
    if (total > kLargeCallsBytes) return;
    if (std::exchange(call.admitted, true)) continue;
    nghttp2_submit_window_update(session_.get(), NGHTTP2_FLAG_NONE, call.id, static_cast<int32_t>(call.bytes));
  }
}

// An error that the headers show is answered at once, since a client that streams would wait for it.
void Conversation::OnFrame(const nghttp2_frame_hd& frame) {
  greeted_ = true;
  if (frame.type == NGHTTP2_PING && (frame.flags & NGHTTP2_FLAG_ACK) != 0 && farewell_ == Farewell::kAnnounced)
    farewell_ = Farewell::kAcknowledged;
  Stream* stream = FindStream(frame.stream_id);
  if (frame.type == NGHTTP2_RST_STREAM) return OnCancel(stream);
  if (stream == nullptr || stream->arrived) return;
  if (!refusal_.ok() && stream->method != Method::kHealthCheck) return Arrive(frame.stream_id, *stream, refusal_);
  if (!stream->is_post || !stream->has_grpc_type) {
    return Arrive(frame.stream_id, *stream,
                  {Code::kInvalidArgument, "ERR a call is a POST of the type application/grpc"});
  }
  if (!stream->status.ok()) return Arrive(frame.stream_id, *stream, stream->status);
  if (EndsStream(frame)) Arrive(frame.stream_id, *stream, {});
}

// Without a stream, the answer has left, and came too late.
void Conversation::OnCancel(const Stream* stream) {
  if (refusal_.ok() && (stream == nullptr || stream->method == Method::kShouldRateLimit)) ++given_up_;
}

void Conversation::Arrive(int32_t id, Stream& stream, Status status) {
  if (!status.ok()) SetBody(stream, {});
  stream.status = std::move(status);
  stream.arrived = true;
  arrived_.push_back(id);
}

void Conversation::WriteFrames(std::string_view answers) {
  for (ByteReader in(answers); !in.empty(); answered_.pop_front()) {
    const auto code = static_cast<Code>(in.Varint());
    Submit(answered_.front(), code, in.Sized());
  }
  const uint8_t* frames = nullptr;
  ssize_t size = 0;
  while ((size = nghttp2_session_mem_send(session_.get(), &frames)) > 0)
    output_.Append(View(frames, static_cast<size_t>(size)));
  const bool is_over =
      nghttp2_session_want_read(session_.get()) == 0 && nghttp2_session_want_write(session_.get()) == 0;
  if (size < 0 || is_over) finished_ = true;
}

void Conversation::Submit(int32_t id, Code code, std::string_view content) {
  Stream* stream = FindStream(id);
  // The client has cancelled the call.
  if (stream == nullptr) return;
  // What is no gRPC client must not take an error for a success.
  std::array<nghttp2_nv, 4> headers = {Header(":status", stream->has_grpc_type ? "200" : "415"),
                                       Header("content-type", "application/grpc")};
  if (code == Code::kOk) {
    SetBody(*stream, content);
    const nghttp2_data_provider body = {
        .read_callback = [](nghttp2_session*, int32_t of, uint8_t* room, size_t room_bytes, uint32_t* flags,
                            nghttp2_data_source*,
                            void* self) { return Of(self).TakeBody(of, room, room_bytes, *flags); }};
    nghttp2_submit_response(session_.get(), id, headers.data(), 2, &body);
    return;
  }
  const std::string number = std::to_string(static_cast<int>(code));
  const std::string message = boost::urls::encode(content, boost::urls::pchars + ' ' + '/');
  headers[2] = Header("grpc-status", number, /*value_lasts=*/false);
  headers[3] = Header("grpc-message", message, /*value_lasts=*/false);
  nghttp2_submit_response(session_.get(), id, headers.data(), headers.size(), nullptr);
}

ssize_t Conversation::TakeBody(int32_t id, uint8_t* room, size_t room_bytes, uint32_t& flags) {
  Stream& stream = streams_.at(id);
  const size_t taken = stream.body.copy(reinterpret_cast<char*>(room), room_bytes, stream.sent);
  stream.sent += taken;
  if (stream.sent == stream.body.size()) {
    flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    const nghttp2_nv trailer = Header("grpc-status", "0");
    nghttp2_submit_trailer(session_.get(), id, &trailer, 1);
  }
  return static_cast<ssize_t>(taken);
}

void Conversation::OnFrameSent(const nghttp2_frame_hd& frame) {
  // Only now, since nghttp2 sends a PING before all else.
  if (frame.type == NGHTTP2_GOAWAY && farewell_ == Farewell::kAnnounced)
    nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr);
  // Tells a client that is still sending that it may stop.
  if (EndsStream(frame) && nghttp2_session_get_stream_remote_close(session_.get(), frame.stream_id) == 0) {
    nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, frame.stream_id, NGHTTP2_NO_ERROR);
  }
}

void Conversation::OnStreamClosed(int32_t id) {
  Streams::node_type closed = streams_.extract(id);
  if (closed) body_bytes_ -= closed.mapped().body.size();
  if (std::erase_if(large_calls_, [id](const LargeCall& call) { return call.id == id; }) > 0) AdmitLargeCalls();
  if (!waiting_.empty() && waiting_.erase(id) > 0) cancelled_.push_back(std::move(closed));
}

}  // namespace hotkv::grpc
