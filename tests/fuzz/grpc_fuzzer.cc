// The gRPC port. The first byte chooses what the rest is: a message of either method, a body, or frames of HTTP/2.
#include <array>
#include <optional>
#include <string>

#include "tests/fuzz/target.h"
#include "tests/grpc/grpc_caller.h"

namespace hotkv::fuzz {
namespace {

constexpr std::string_view kLimits = R"(
domain: d
descriptors:
  - {key: a, rate_limit: {unit: second, requests_per_unit: 3, name: n}, descriptors: [{key: b, limiter: bucket}]}
  - {key: a, value: 'x*y', share_threshold: true, rate_limit: {unit: day, requests_per_unit: 0}}
  - {key: b, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 2, replaces: [{name: n}]}}
  - {key: c, limiter: [absent, bucket]}
  - {key: c, value: 10.0.0.0/8, rate_limit: {unit: hour, requests_per_unit: 4}}
  - {key: u, rate_limit: {unlimited: true}}
)";
constexpr std::string_view kBucket =
    "[[limiter]]\nname = 'bucket'\nlimit = 2\nwindow = '1s'\nalgo = 'token_bucket'\nmax_keys = 2\nban = '1s'";

// Starting one takes far longer than a call, so there is one for each way to charge, and they keep their counts.
test::GrpcRig& RigFor(bool always) {
  static std::array<std::optional<test::GrpcRig>, 2> rigs;
  std::optional<test::GrpcRig>& rig = rigs.at(always ? 1 : 0);
  if (!rig) rig.emplace().Configure(kLimits, (always ? "" : "charge = 'if_allowed'\n") + std::string(kBucket));
  rig->Advance(100'000);
  rig->RunLoop();
  return *rig;
}

void RequireStatus(test::GrpcCaller& caller, std::string body, std::string_view path) {
  const std::string shown = caller.Call(std::move(body), {.path = path}).Show();
  Require(shown.starts_with("ok") || shown.starts_with("over") || shown.starts_with("error "), "a call gets a status",
          shown);
  Require(shown.starts_with("over") == (shown.find("; over ") != std::string::npos) || shown.starts_with("error "),
          "a call is refused just if one of its descriptors is", shown);
  Require(!caller.closed(), "a bad message leaves the connection open");
}

}  // namespace

void TryInput(std::string_view input) {
  if (input.empty()) return;
  const auto choice = static_cast<uint8_t>(input.front());
  input.remove_prefix(1);
  test::GrpcCaller caller(RigFor((choice & 4U) != 0));
  if (choice % 4 == 0) return RequireStatus(caller, test::Framed(input), test::kRateLimitPath);
  if (choice % 4 == 1) return RequireStatus(caller, test::Framed(input), test::kHealthPath);
  if (choice % 4 == 2) return RequireStatus(caller, std::string(input), test::kRateLimitPath);
  // Stream 1 is left open, so that frames have something to act on.
  caller.Call("", {.ends = false});
  for (const std::string_view part : SplitParts(input)) caller.SendRaw(part);
  Require(caller.protocol().buffered_bytes() < size_t{1} << 20, "a few frames take little memory");
}

}  // namespace hotkv::fuzz
