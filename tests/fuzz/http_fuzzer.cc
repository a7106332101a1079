// HTTP requests, and the escapes of names and keys. The first byte chooses how the rest is split.
#include <algorithm>
#include <string>
#include <vector>

#include "daemon/http/escapes.h"
#include "daemon/http/request_reader.h"
#include "daemon/http/visitor.h"
#include "daemon/rules/percent.h"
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
  RequireSame(bytes, rules::QueryDecoded(http::PercentEncoded(bytes)), "percent-encoding can be undone");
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

void TryHops(const std::string& bytes) {
  using enum AddressSource::Syntax;
  const http::TrustedProxies proxies({"127.0.0.1"});
  const auto visitor_in = [&](const AddressSource& source, const std::string& value) {
    http::Request request;
    request.Begin("GET", "/");
    request.AddField(source.header, value);
    return proxies.VisitorBehind(*IpAddress::Parse("127.0.0.1"), request, source).address.bytes;
  };
  const auto expected = IpAddress::Parse("2001:db8::7")->bytes;
  Require(visitor_in({}, bytes + ", 2001:db8::7") == expected &&
              visitor_in({kForwarded, "Forwarded"}, bytes + R"(, for="[2001:db8::7]:1";proto=http)") == expected,
          "what a visitor wrote before the proxy's own entry does not count");
  Require(
      visitor_in({kForwarded, "Forwarded"}, bytes + ", for=127.0.0.1") == visitor_in({kForwarded, "Forwarded"}, bytes),
      "a trusted hop is passed over");
}

}  // namespace

void TryInput(std::string_view input) {
  if (input.empty()) return;
  const size_t piece_bytes = (static_cast<uint8_t>(input.front()) % 16U) + 1;
  input.remove_prefix(1);
  TryEscapes(std::string(input.substr(0, 64)));
  TryHops(std::string(input.substr(0, 64)));
  RequireSame(Read(input, input.size()), Read(input, piece_bytes), "requests are the same however they arrive");
}

}  // namespace hotkv::fuzz
