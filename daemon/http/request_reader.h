#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/http/request.h"

namespace hotkv::http {

// The request line with the header fields.
inline constexpr size_t kMaxHeadBytes = size_t{64} << 10;
// As it is sent, so with the framing of chunks.
inline constexpr size_t kMaxBodyBytes = size_t{64} << 10;

// Reads one connection's HTTP/1.0 and 1.1 requests, from bytes that may arrive in any pieces.
class RequestReader {
 public:
  enum class Result : uint8_t {
    kNeedMore,
    // The client holds the body back until it is told to go on.
    kWantsContinue,
    // Valid until Next is called.
    kRequest,
    // Nothing more can be read.
    kError,
  };
  struct Fault {
    int status = 0;
    std::string message;
  };

  RequestReader();
  RequestReader(const RequestReader&) = delete;
  RequestReader& operator=(const RequestReader&) = delete;
  ~RequestReader();

  // Takes what it can from the front of `input`. The rest has to be offered again.
  Result Read(std::string_view& input);
  void Next();

  const Request& request() const { return request_; }
  bool has_begun() const;
  bool keep_alive() const;
  bool is_http10() const;
  const Fault& fault() const { return fault_; }

 private:
  class Parser;

  Result Fail(int status, std::string message);
  Result FailAsTooLarge(bool in_head);
  bool AwaitsFirstChunk(std::string_view input) const;
  Result AfterHead();

  Request request_;
  std::unique_ptr<Parser> parser_;
  // Taken of the head, or after it of the body.
  size_t part_bytes_ = 0;
  Fault fault_;
};

}  // namespace hotkv::http
