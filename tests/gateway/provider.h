// Keys, tokens and a key server, from provider.py.
#pragma once

#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

#include "tests/http/http_daemon.h"

namespace hotkv::test {

class Provider {
 public:
  using Json = nlohmann::json;
  static constexpr const char* kSettings = "issuer = 'https://login.example/'\naudience = 'api'\n";

  static std::string File(const std::string& name) {
    static const TempDir folder;
    [[maybe_unused]] static const std::string made = Run({"keys", folder.path()}, "");
    return folder / name;
  }
  static std::string Jwks(const Words& names) {
    Json keys;
    for (const std::string& name : names) keys.push_back(Json::parse(ReadFile(File(name + ".jwk"))));
    return Json{{"keys", keys}}.dump();
  }
  // The claims are added to the right ones, and null takes one away.
  static Json Order(const Json& claims, const std::string& key = "p256", const std::string& algorithm = "ES256") {
    Json all = {{"iss", "https://login.example/"}, {"aud", "api"}, {"exp", 4'000'000'000}};
    all.merge_patch(claims);
    return {{"key", key}, {"alg", algorithm}, {"claims", all}, {"headers", {{"kid", key.substr(0, key.find('.'))}}}};
  }
  static Words Sign(const std::vector<Json>& orders) {
    return absl::StrSplit(Run({"sign", File("")}, Json(orders).dump()), '\n', absl::SkipEmpty());
  }

  // A JWKS, "hang" or "fail".
  explicit Provider(const std::string& answer) {
    Serve(answer);
    WriteFile(dir_ / "answer.calls", "");
    WaitUntil("the key server listens", [this] { return !server_.out().empty(); });
  }
  void Serve(const std::string& answer) { WriteFile(dir_ / "answer", answer); }
  size_t calls() const { return ReadFile(dir_ / "answer.calls").size(); }
  std::string Table() const { return "[gate.jwt]\nkeys_url = 'http://" + LocalAddress(port_) + "/keys'\n" + kSettings; }

 private:
  static constexpr const char* kScript = HOTKV_SOURCE_DIR "/tests/gateway/provider.py";

  static std::string Run(const Words& arguments, const std::string& input) {
    const Finished run = RunProgram({"/usr/bin/python3", kScript, arguments[0], arguments[1]}, input);
    if (run.exit_code != 0) throw std::runtime_error(run.err);
    return run.out;
  }

  TempDir dir_;
  int port_ = FreePort();
  Process server_{{"/usr/bin/python3", kScript, "serve", std::to_string(port_), dir_ / "answer"}};
};

}  // namespace hotkv::test
