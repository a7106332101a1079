#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/resp_value.h"

namespace hotkv::test {

// A port on 127.0.0.1 that nothing listens on. It stays bound, so that the kernel gives it to no other test or client,
// while a server with SO_REUSEADDR can still take it.
int FreePort();

// A blocking connection to a server that the test started.
class Client {
 public:
  // To 127.0.0.1, or to a unix socket.
  explicit Client(int port);
  explicit Client(const std::string& path);
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  ~Client();

  RespValue Call(const std::vector<std::string>& words);
  // Say("RATELIMIT.CHECK api alice") is "[1 2 0 3 0]".
  std::string Say(std::string_view line) { return Call(SplitWords(line)).Show(); }
  // One field of INFO.
  std::string Info(std::string_view field);

  void Send(std::string_view bytes) const;
  RespValue Read();
  // Empty if the server closes first.
  std::optional<RespValue> TryRead();
  // All that the server sends until it closes.
  std::string ReadToEnd();

  int descriptor() const { return descriptor_; }

 private:
  void Connect(int family, const void* address, size_t size);
  bool Receive();

  int descriptor_ = -1;
  std::string received_;
  size_t taken_ = 0;
};

}  // namespace hotkv::test
