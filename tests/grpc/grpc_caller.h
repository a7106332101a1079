// The client's side of gRPC, without sockets.
#pragma once

#include <nghttp2/nghttp2.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/grpc/server.h"
#include "tests/session/rig.h"
#include "tests/support/files.h"

namespace hotkv::test {

inline constexpr std::string_view kRateLimitPath = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
inline constexpr std::string_view kHealthPath = "/grpc.health.v1.Health/Check";

// A descriptor is written as words: `key=value` for an entry, `hits:N`, `limit:N/UNIT` with the unit's number, and
// `refund`.
std::string EncodeRateLimitRequest(std::string_view domain, const std::vector<std::string>& descriptors,
                                   uint32_t hits = 0);
// With the five bytes that gRPC puts before it.
std::string Framed(std::string_view message);

struct GrpcReply {
  std::map<std::string, std::string> headers;
  std::string body;
  bool closed = false;

  // "ok" or "over", and then "; ok 4 of 5/2 name in 30" for each status: what remains, the limit, its unit's number,
  // its name, and the seconds until the reset. An error is "error", its code and its message. Until it has come,
  // "waiting".
  std::string Show() const;
};

// The gRPC side of a rig.
class GrpcRig : public Rig {
 public:
  // 2031-01-01 00:00:10.25 UTC.
  GrpcRig() : Rig(1'924'992'010'250'000) {}

  // Writes limits.yaml, and takes a config that names it. `toml` follows the keys of its [envoy].
  absl::Status TryToConfigure(std::string_view yaml, const std::string& toml = "");
  void Configure(std::string_view yaml, const std::string& toml = "");
  // Leaves the store loading until the disk works and AwaitLoading is called.
  void RestartOnStalledDisk();
  // On connections of their own. The domain is `d`.
  std::string Ask(const std::vector<std::string>& descriptors, uint32_t hits = 0);
  std::string Say(std::string_view line) { return RigClient(*this).Say(line); }

  grpc::Server& server() { return *server_; }
  const TempDir& dir() const { return dir_; }

 private:
  TempDir dir_;
  std::optional<grpc::Server> server_{std::in_place, service()};
};

// Stands in for a connection.
class GrpcCaller final : private Link {
 public:
  struct Options {
    std::string_view path = kRateLimitPath;
    std::string_view type = "application/grpc";
    // Otherwise the stream stays open after the body.
    bool ends = true;
    // As in grpc-timeout.
    std::string_view timeout{};
  };

  explicit GrpcCaller(GrpcRig& rig, const std::string& ip = "127.0.0.1");

  // Sends it with the next Exchange, and returns its stream.
  int32_t Begin(std::string body, const Options& options);
  void Cancel(int32_t stream);
  // Passes bytes both ways until neither side has any.
  void Exchange();
  const GrpcReply& Call(std::string body, const Options& options);
  const GrpcReply& Call(std::string body) { return Call(std::move(body), Options()); }
  // Takes what the client has to send, which is then on its way until SendRaw.
  std::string TakeOutput();
  // Gives the client what the server has sent.
  void Receive(std::string_view bytes);
  // Offers bytes past the client's session, and returns what may be sent at once.
  std::string SendRaw(std::string_view bytes);

  const GrpcReply& reply(int32_t stream) { return replies_[stream]; }
  bool closed() const { return aborted_ || protocol_->state() == Protocol::State::kFinished; }
  Protocol& protocol() { return *protocol_; }

 private:
  struct Upload {
    std::string rest;
    bool ends;
  };

  void Wake() override {}
  void Abort() override { aborted_ = true; }
  const Peer& peer() const override { return peer_; }
  bool HasHungUp() const override { return false; }
  bool HasUnreadInput() const override { return false; }
  size_t input_bytes() const override { return input_.size(); }
  size_t output_bytes() const override { return 0; }

  Rig& rig_;
  Peer peer_;
  std::string input_;
  bool aborted_ = false;
  std::unique_ptr<Protocol> protocol_;
  std::map<int32_t, Upload> uploads_;
  std::map<int32_t, GrpcReply> replies_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr, nghttp2_session_del};
};

}  // namespace hotkv::test
