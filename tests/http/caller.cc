#include "tests/http/caller.h"

#include "tests/support/process.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <stdexcept>

namespace hotkv::test {
namespace {

std::string TakeThrough(std::string_view& bytes, std::string_view end) {
  const size_t at = bytes.find(end);
  if (at == std::string_view::npos) throw std::runtime_error("not a whole response: " + std::string(bytes));
  std::string taken(bytes.substr(0, at));
  bytes.remove_prefix(at + end.size());
  return taken;
}

}  // namespace

std::string HttpReply::operator[](const std::string& name) const {
  const auto found = headers.find(absl::AsciiStrToLower(name));
  return found != headers.end() ? found->second : "absent";
}

std::vector<HttpReply> ParseReplies(std::string_view bytes) {
  std::vector<HttpReply> replies;
  while (!bytes.empty()) {
    if (TakeThrough(bytes, " ") != "HTTP/1.1") throw std::runtime_error("no status line: " + std::string(bytes));
    HttpReply& reply = replies.emplace_back(HttpReply{std::stoi(TakeThrough(bytes, "\r\n"))});
    while (!bytes.starts_with("\r\n")) {
      std::string& value = reply.headers[absl::AsciiStrToLower(TakeThrough(bytes, ": "))];
      if (!value.empty()) value += ", ";
      value += TakeThrough(bytes, "\r\n");
    }
    const size_t length = std::stoul(reply["Content-Length"]);
    if (bytes.size() < 2 + length) throw std::runtime_error("the body is cut short");
    reply.body = bytes.substr(2, length);
    bytes.remove_prefix(2 + length);
  }
  return replies;
}

HttpReply ParseReply(std::string_view bytes) {
  const std::vector<HttpReply> replies = ParseReplies(bytes);
  if (replies.size() != 1) throw std::runtime_error("not one response: " + std::string(bytes));
  return replies.front();
}

std::string GetRequest(std::string_view target, std::string_view headers) {
  return "GET " + std::string(target) + " HTTP/1.1\r\n" + std::string(headers) + "\r\n";
}

std::string PostRequest(std::string_view target, std::string_view body, std::string_view headers) {
  return "POST " + std::string(target) + " HTTP/1.1\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" +
         std::string(headers) + "\r\n" + std::string(body);
}

std::string CheckRequest(std::string_view body, std::string_view headers) {
  return PostRequest("/v1/check", body, headers);
}

std::string BasicHeader(const std::string& user_and_password) {
  return "Authorization: Basic " + absl::Base64Escape(user_and_password) + "\r\n";
}

absl::Status HttpRig::TryToConfigure(const std::string& toml) {
  absl::Status status = AdoptConfig(WriteFile(dir_ / "c.toml", toml));
  if (status.ok()) site_->Configure();
  return status;
}

void HttpRig::Configure(const std::string& toml) {
  if (const absl::Status status = TryToConfigure(toml); !status.ok()) throw std::runtime_error(status.ToString());
}

void HttpRig::RestartOnStalledDisk() {
  Kill();
  set_disk(Disk::kStalls);
  Start();
  site_.emplace(service(), [] { return http::ClientLoads(); });
}

HttpReply HttpRig::Ask(std::string_view request, const std::string& ip) { return Caller(*this, ip).Ask(request); }

HttpReply HttpRig::AskAndWait(std::string_view request) {
  Caller caller(*this);
  std::string output = caller.Send(request);
  WaitUntil("the answer is released", [&] {
    if (output.empty()) RunLoop();
    return !(output += caller.Send("")).empty();
  });
  return ParseReply(output);
}

Caller::Caller(HttpRig& rig, const std::string& ip)
    : rig_(rig),
      peer_{.ip = ip, .address = ip + ":1", .same_host = ip.starts_with("127.") || ip == "::1"},
      protocol_(rig.site().Open(*this)) {}

std::string Caller::Send(std::string_view bytes) { return rig_.Offer(*protocol_, input_ += bytes); }

}  // namespace hotkv::test
