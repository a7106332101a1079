// The client's side of HTTP, written apart from the daemon's so that each checks the other.
#pragma once

#include <absl/status/status.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/http/site.h"
#include "tests/session/rig.h"
#include "tests/support/files.h"

namespace hotkv::test {

struct HttpReply {
  int status = 0;
  // By their names in lower case.
  std::map<std::string, std::string> headers{};
  std::string body{};

  // "absent" if it is.
  std::string operator[](const std::string& name) const;
};

// Throws unless the bytes are whole responses.
std::vector<HttpReply> ParseReplies(std::string_view bytes);
HttpReply ParseReply(std::string_view bytes);
// Each of the headers ends with its line break.
std::string GetRequest(std::string_view target, std::string_view headers = {});
std::string PostRequest(std::string_view target, std::string_view body, std::string_view headers = {});
std::string CheckRequest(std::string_view body, std::string_view headers = {});
std::string BasicHeader(const std::string& user_and_password);

// The HTTP side of a rig.
class HttpRig : public Rig {
 public:
  // As a start or a reload would, once the store is loaded.
  absl::Status TryToConfigure(const std::string& toml);
  void Configure(const std::string& toml);
  // Leaves the store loading until the disk works and AwaitLoading is called.
  void RestartOnStalledDisk();
  // On connections of their own.
  HttpReply Ask(std::string_view request, const std::string& ip = "127.0.0.1");
  // For an answer that may wait for the disk.
  HttpReply AskAndWait(std::string_view request);
  RespValue Resp(const std::vector<std::string>& words) { return RigClient(*this).Call(words); }
  std::string Say(std::string_view line) { return RigClient(*this).Say(line); }

  http::Site& site() { return *site_; }

 private:
  TempDir dir_;
  std::optional<http::Site> site_{std::in_place, service(), [] { return http::ClientLoads(); }};
};

// Stands in for a connection.
class Caller final : private Link {
 public:
  explicit Caller(HttpRig& rig, const std::string& ip = "127.0.0.1");

  // Offers the bytes, and returns what may be sent at once.
  std::string Send(std::string_view bytes);
  HttpReply Ask(std::string_view request) { return ParseReply(Send(request)); }
  void HangUp() { hung_up_ = true; }

  bool aborted() const { return aborted_; }
  bool finished() const { return protocol_->state() == Protocol::State::kFinished; }
  size_t input_bytes() const override { return input_.size(); }
  Protocol& protocol() { return *protocol_; }

  // What the peer is taken not to have read.
  size_t unread_bytes = 0;

 private:
  void Wake() override {}
  void Abort() override { aborted_ = true; }
  const Peer& peer() const override { return peer_; }
  bool HasHungUp() const override { return hung_up_; }
  bool HasUnreadInput() const override { return false; }
  size_t output_bytes() const override { return unread_bytes; }

  Rig& rig_;
  Peer peer_;
  std::string input_;
  bool aborted_ = false;
  bool hung_up_ = false;
  std::unique_ptr<Protocol> protocol_;
};

}  // namespace hotkv::test
