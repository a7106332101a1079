// HTTP requests, and the escapes of names and keys. The first byte chooses how the rest is split.
#include <algorithm>
#include <string>
#include <vector>

#include "daemon/http/escapes.h"
#include "daemon/http/request_reader.h"
#include "tests/fuzz/target.h"

namespace hotkv::fuzz {
namespace {

using Result = http::RequestReader::Result;

std::string Show(const http::RequestReader& reader) {
  const http::Request& request = reader.request();
  std::string head = std::string(request.method()) + " " + std::string(request.path());
  for (size_t i = 0; i < request.field_count(); ++i) {
    head.append(" ").append(request.field(i).name).append(":").append(request.field(i).value);
  }
  Require(head.find_first_of("\r\n") == std::string::npos, "no part of a head holds a line break", head);
  return head + (reader.keep_alive() ? " open " : " close ") + request.Parameter("key").value_or("none") + "\n" +
         std::string(request.body()) + "\n";
}

// The whole requests. When a bad one is noticed may depend on the pieces, so that is left out.
std::string Read(std::string_view input, size_t piece_bytes) {
  http::RequestReader reader;
  std::string shown;
  for (size_t taken = 0, arrived = 0; arrived < input.size();) {
    arrived = std::min(input.size(), arrived + piece_bytes);
    // A block of its own, so that a read past what has arrived is seen.
    const std::vector<char> held(input.begin() + taken, input.begin() + arrived);
    std::string_view rest(held.data(), held.size());
    for (Result result = reader.Read(rest); result != Result::kNeedMore; result = reader.Read(rest)) {
      if (result == Result::kError) return shown;
      if (result != Result::kRequest) continue;
      shown += Show(reader);
      reader.Next();
    }
    taken = arrived - rest.size();
  }
  return shown;
}

void TryEscapes(const std::string& bytes) {
  RequireSame(bytes, http::QueryDecoded(http::PercentEncoded(bytes)), "percent-encoding can be undone");
  const std::string text = http::Readable(bytes);
  std::string undone;
  for (size_t at = 0; at < text.size(); ++at) {
    Require(static_cast<uint8_t>(text[at]) >= ' ', "readable text has no control character", text);
    const bool escape = text[at] == '\\';
    if (escape) ++at;
    if (!escape || text.at(at) == '\\') {
      undone += text[at];
    } else {
      undone += static_cast<char>(std::stoi(text.substr(at + 1, 2), nullptr, 16));
      at += 2;
    }
  }
  RequireSame(bytes, undone, "no two names read alike");
}

}  // namespace

void TryInput(std::string_view input) {
  if (input.empty()) return;
  const size_t piece_bytes = (static_cast<uint8_t>(input.front()) % 16U) + 1;
  input.remove_prefix(1);
  TryEscapes(std::string(input.substr(0, 64)));
  RequireSame(Read(input, input.size()), Read(input, piece_bytes), "requests are the same however they arrive");
}

}  // namespace hotkv::fuzz
