#pragma once

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "daemon/backend/backend.h"
#include "daemon/grpc/server.h"
#include "daemon/service/answer_queue.h"

namespace hotkv::grpc {

inline constexpr uint32_t kMaxStreams = 1024;
// A call may send this much at once. A larger one waits until it fits among those that are open on its connection.
inline constexpr size_t kSmallCallBytes = size_t{16} << 10;
inline constexpr size_t kLargeCallsBytes = 2 * kMaxMessageBytes;
// From connecting to the first frame, for a client that takes none of what it is sent, and for calls that stand still.
inline constexpr int64_t kPatienceMs = 10'000;
// Longer than the hour for which Envoy keeps a connection idle, so that it closes first.
inline constexpr int64_t kKeepAliveMs = 3'900'000;

// Turns one gRPC client's bytes into answers, through nghttp2. It knows no sockets.
class Conversation final : public Protocol {
 public:
  Conversation(Server& server, Link& link);
  ~Conversation() override;

  size_t Consume(std::string_view input) override;
  std::string_view Sendable() override;
  void Sent(size_t bytes) override;
  State state() const override;
  bool owes_output() const override { return answers_.holding() || !waiting_.empty(); }
  size_t max_unsent_bytes() const override { return size_t{1} << 20; }
  size_t buffered_bytes() const override;
  void Tick(int64_t idle_ms) override;
  bool AgreesToEnd(bool insists) override;

 private:
  // A query, and the call that it wakes.
  struct Asker {
    int32_t stream = 0;
    std::unique_ptr<Query> query;
  };
  struct Stream {
    // An approximate answer is of no use once the caller has given up.
    int64_t PatienceMs() const {
      return std::clamp<int64_t>(timeout_ms.value_or(kMaxWindowMs) * 3 / 4, 1, kSavePatienceUs / 1000);
    }

    // Null unless the call is running or waiting.
    std::unique_ptr<Asker> asker;
    Method method = Method::kShouldRateLimit;
    // From grpc-timeout.
    std::optional<int64_t> timeout_ms;
    bool has_grpc_type = false;
    bool is_post = false;
    // It is whole, or is to be refused. From then on, what the client still sends is dropped.
    bool arrived = false;
    Status status;
    // With the prefix. It is 0 until that has come.
    size_t declared_bytes = 0;
    // The request's body, and then the response's, of which `sent` bytes have been taken.
    std::string body;
    size_t sent = 0;
  };
  struct LargeCall {
    int32_t id;
    size_t bytes;
    bool admitted = false;
  };
  // A stop as gRPC makes it: a GOAWAY that refuses nothing, and then a PING. Whatever the client has sent without
  // knowing of the stop arrives before the PING's answer.
  enum class Farewell : uint8_t { kNone, kAnnounced, kAcknowledged };
  struct SessionDeleter {
    void operator()(nghttp2_session* session) const { nghttp2_session_del(session); }
  };

  void StartSession();
  Stream* FindStream(int32_t id);
  void SetBody(Stream& stream, std::string_view bytes);

  // nghttp2's callbacks. They run aside, so they leave the service alone.
  void OnHeader(int32_t id, std::string_view name, std::string_view value);
  void OnData(int32_t id, std::string_view bytes);
  void OnFrame(const nghttp2_frame_hd& frame);
  void OnCancel(const Stream* stream);
  void OnFrameSent(const nghttp2_frame_hd& frame);
  void OnStreamClosed(int32_t id);
  ssize_t TakeBody(int32_t id, uint8_t* room, size_t room_bytes, uint32_t& flags);

  void Arrive(int32_t id, Stream& stream, Status status);
  void AdmitLargeCalls();
  void AnnounceStop();

  void RunArrived();
  std::unique_ptr<Asker> TakeAsker(int32_t id);
  void Run(int32_t id, Stream& stream);
  // The calls for which the cluster or the disk has answered something.
  void RunRoused();
  void Refuse(int32_t id, Stream& stream, const Status& status);
  // Takes answers that no longer wait for the disk, and has nghttp2 write all that it has.
  void WriteFrames(std::string_view answers);
  void Submit(int32_t id, Code code, std::string_view content);

  Server& server_;
  Service& service_;
  Link& link_;
  IpAddress peer_address_;
  bool has_place_ = false;
  // Unless it is OK, every call but a health check gets this, and the connection is soon closed.
  Status refusal_;
  bool has_refused_ = false;
  Farewell farewell_ = Farewell::kNone;
  int64_t opened_us_;
  bool greeted_ = false;
  bool finished_ = false;

  // For the calls of the read that is being consumed.
  Now now_;
  Obstacle obstacle_ = Obstacle::kNone;
  uint64_t calls_run_ = 0;

  // Each answer is its code, and then the response's body or the error. `answered_` has their streams, in order.
  AnswerQueue answers_;
  std::deque<int32_t> answered_;
  using Streams = std::unordered_map<int32_t, Stream>;
  Streams streams_;
  // What the callbacks have left: calls to run, and those that were cancelled while they waited.
  std::vector<int32_t> arrived_;
  std::vector<Streams::node_type> cancelled_;
  // Those that the client has given up on in this read, whether or not they had been answered.
  uint64_t given_up_ = 0;
  // In the order of their arrival.
  std::vector<LargeCall> large_calls_;
  // The calls that wait for the cluster or the disk, and those of them that have been woken.
  std::unordered_set<int32_t> waiting_;
  std::vector<int32_t> roused_;
  // Calls that do not wait all use this one.
  std::unique_ptr<Asker> spare_asker_;
  size_t body_bytes_ = 0;
  std::string response_;
  ByteBuffer output_;
  // Null until the client has sent something.
  std::unique_ptr<nghttp2_session, SessionDeleter> session_;
};

}  // namespace hotkv::grpc
