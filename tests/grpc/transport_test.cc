// gRPC itself: bad input, bounds, who may call, and a store in trouble.
#include <gmock/gmock.h>

#include "daemon/grpc/conversation.h"
#include "tests/grpc/grpc_caller.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

constexpr std::string_view kOneLimit =
    "{domain: d, descriptors: [{key: k, rate_limit: {unit: hour, requests_per_unit: 9000}}]}";
const std::string kFail = "on_error = 'fail'\n";
const std::string kAlways = kFail + "[storage]\ndurability = 'always'";

class GrpcTransport : public testing::Test {
 protected:
  GrpcTransport() { rig.Configure(kOneLimit); }

  std::string Health(const std::string& service = "") {
    const std::string message =
        service.empty() ? "" : "\n" + std::string(1, static_cast<char>(service.size())) + service;
    // A health response has its status where a decision has its code.
    const std::string shown = GrpcCaller(rig).Call(Framed(message), {.path = kHealthPath}).Show();
    return shown == "over" ? "not serving" : shown;
  }

  GrpcRig rig;
  std::string call = Framed(EncodeRateLimitRequest("d", {"k=v"}));
};

TEST_F(GrpcTransport, BadInputGetsAStatusAndTheConnectionGoesOn) {
  std::string many_entries;
  for (size_t i = 0; i <= grpc::kMaxEntries; ++i) many_entries += " k=v";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "3 ERR a call must have exactly one whole message"},
      {call.substr(0, call.size() - 1), "3 ERR a call must have exactly one"},
      {call + call, "3 ERR a call must have exactly one"},
      {call + std::string(100'000, 'x'), "3 ERR a call must have exactly one"},
      {"\1" + call.substr(1), "12 ERR compressed"},
      {Framed("\x12\x7f"), "3 ERR the message is not valid protobuf"},
      {Framed(EncodeRateLimitRequest("", {"k=v"})), "3 ERR the request has no domain"},
      {Framed(EncodeRateLimitRequest("d", {})), "3 ERR the request has no descriptor"},
      {Framed(EncodeRateLimitRequest("d", {many_entries})), "3 ERR too many entries"},
      {Framed(EncodeRateLimitRequest("d", std::vector<std::string>(1025, "k=v"))),
       "3 ERR too many descriptors (max 1024)"},
      {Framed(std::string(grpc::kMaxMessageBytes + 1, 'x')), "8 ERR message too large (max 4 MiB)"}};
  GrpcCaller caller(rig);
  for (const auto& [body, error] : cases) EXPECT_THAT(caller.Call(body).Show(), testing::StartsWith("error " + error));
  EXPECT_THAT(caller.Call("", {.path = "/old/\xff", .ends = false}).Show(),
              testing::StartsWith("error 12 ERR unknown method '/old/"));
  EXPECT_EQ(caller.Call("{}", {.type = "application/json"}).headers.at(":status"), "415");
  EXPECT_EQ(caller.Call(call).Show(), "ok; ok 8999 of 9000/3 in 3590");
  EXPECT_EQ(rig.service().grpc_stats.errors.at("ERR"), cases.size() + 2);
}

TEST_F(GrpcTransport, AnHttp1ClientIsToldWhatEnvoyNeeds) {
  GrpcCaller caller(rig);
  EXPECT_THAT(caller.SendRaw("POST / HTTP/1.1\r\n\r\n"),
              testing::AllOf(testing::StartsWith("HTTP/1.1 505"), testing::HasSubstr("http2_protocol_options")));
  EXPECT_TRUE(caller.closed());
}

TEST_F(GrpcTransport, MoreCallsThanStreamsAreAllAnsweredAndLeaveNothingBehind) {
  GrpcCaller caller(rig);
  caller.Call(call);
  const size_t idle_bytes = caller.protocol().buffered_bytes();
  int32_t last = 0;
  for (size_t i = 1; i < 2000; ++i) last = caller.Begin(call, {});
  caller.Exchange();
  EXPECT_EQ(caller.reply(last).Show(), "ok; ok 7000 of 9000/3 in 3590");
  EXPECT_LT(caller.protocol().buffered_bytes(), idle_bytes + (32 << 10));
}

TEST_F(GrpcTransport, LongValuesAreCountedUpToTheLargestMessage) {
  const auto with_value = [](size_t bytes) { return EncodeRateLimitRequest("d", {"k=" + std::string(bytes, 'x')}); };
  const std::string largest = with_value(grpc::kMaxMessageBytes - (with_value(3'000'000).size() - 3'000'000));
  ASSERT_EQ(largest.size(), grpc::kMaxMessageBytes);
  EXPECT_EQ(GrpcCaller(rig).Call(Framed(largest)).Show(), "ok; ok 8999 of 9000/3 in 3590");
  const std::string header = "k=" + std::string(33'000, 'x');
  EXPECT_EQ(rig.Ask({header, header}), "ok; ok 8999 of 9000/3 in 3590; ok 8998 of 9000/3 in 3590");
}

TEST_F(GrpcTransport, LargeCallsTakeTurnsAndNoneIsRefused) {
  GrpcCaller caller(rig);
  const std::string large = Framed(EncodeRateLimitRequest("d", {"k=" + std::string(200'000, 'x')}));
  for (size_t i = 0; i < 100; ++i) caller.Begin(large, {});
  caller.Exchange();
  EXPECT_EQ(caller.Call(large).Show(), "ok; ok 8899 of 9000/3 in 3590");
}

TEST_F(GrpcTransport, CallsThatNeverEndAreBoundedAndTimedOut) {
  GrpcCaller caller(rig);
  for (size_t i = 0; i < 100; ++i) caller.Begin(Framed(std::string(300'000, 'x')), {.ends = false});
  caller.Exchange();
  EXPECT_LT(caller.protocol().buffered_bytes(), grpc::kLargeCallsBytes + (100 * grpc::kSmallCallBytes));
  EXPECT_EQ(caller.Call(call).Show(), "ok; ok 8999 of 9000/3 in 3590");
  caller.protocol().Tick(grpc::kPatienceMs);
  EXPECT_FALSE(caller.closed());
  caller.protocol().Tick(grpc::kPatienceMs + 1);
  EXPECT_TRUE(caller.closed());
}

TEST_F(GrpcTransport, CancelledCallsAreCountedAndCloseNoConnection) {
  GrpcCaller caller(rig);
  caller.Call(call);
  for (int round = 0; round < 3; ++round) {
    std::vector<int32_t> streams(500);
    for (int32_t& stream : streams) stream = caller.Begin(call, {});
    std::string unread = caller.TakeOutput();
    // In the first round the answers are on their way. In the others the daemon has not even read the calls.
    std::string answers = round == 0 ? caller.SendRaw(std::exchange(unread, "")) : "";
    for (const int32_t stream : streams) caller.Cancel(stream);
    unread += caller.TakeOutput();
    answers += caller.SendRaw(unread);
    caller.Receive(answers);
  }
  EXPECT_EQ(rig.service().envoy_counts.cancelled, 1500);
  EXPECT_EQ(caller.Call(call).Show(), "ok; ok 8498 of 9000/3 in 3590");
}

TEST_F(GrpcTransport, AStopGivesNoticeAndAnswersTheCallsThatWereOnTheirWay) {
  GrpcCaller caller(rig);
  caller.Call(call);
  const int32_t late = caller.Begin(call, {});
  const std::string on_its_way = caller.TakeOutput();
  rig.service().Enter(Phase::kDraining);
  EXPECT_EQ(Health(), "not serving");
  EXPECT_FALSE(caller.protocol().AgreesToEnd(/*insists=*/false));
  const std::string notice = caller.SendRaw("");
  caller.Receive(notice + caller.SendRaw(on_its_way));
  EXPECT_EQ(caller.reply(late).Show(), "ok; ok 8998 of 9000/3 in 3590");
  EXPECT_FALSE(caller.protocol().AgreesToEnd(/*insists=*/false));
  caller.Exchange();
  EXPECT_TRUE(caller.protocol().AgreesToEnd(/*insists=*/false));
  caller.Exchange();
  EXPECT_TRUE(caller.closed());
}

TEST_F(GrpcTransport, AnyoneMayCheckTheHealthAndNothingElse) {
  GrpcCaller kubelet(rig, "192.0.2.1");
  EXPECT_EQ(kubelet.Call(Framed(""), {.path = kHealthPath}).Show(), "ok");
  EXPECT_THAT(rig.service().grpc_stats.errors, testing::IsEmpty());
  EXPECT_EQ(rig.service().grpc_stats.connections_rejected, 0);
  EXPECT_THAT(kubelet.Call(call).Show(), testing::StartsWith("error 7"));
  EXPECT_EQ(rig.service().grpc_stats.connections_rejected, 1);
  EXPECT_EQ(kubelet.Call(Framed(std::string(2000, 'x')), {.path = kHealthPath}).Show(),
            "error 8 ERR message too large (max 1 KiB)");
}

TEST_F(GrpcTransport, ASilentClientIsClosedSoonAndAnIdleOneLate) {
  GrpcCaller silent(rig);
  GrpcCaller idle(rig);
  idle.Call(call);
  rig.Advance((grpc::kPatienceMs + 1) * 1000);
  silent.protocol().Tick(grpc::kPatienceMs + 1);
  EXPECT_TRUE(silent.closed());
  for (const int64_t idle_ms : {grpc::kKeepAliveMs, grpc::kKeepAliveMs + 1}) {
    idle.protocol().Tick(idle_ms);
    idle.Exchange();
    EXPECT_EQ(idle.closed(), idle_ms > grpc::kKeepAliveMs);
  }
}

TEST_F(GrpcTransport, OnlyTrustedProxiesGetAPlace) {
  EXPECT_THAT(GrpcCaller(rig, "10.0.0.1").Call(call).Show(),
              testing::StartsWith("error 7 DENIED hotkvd is in protected mode"));
  const std::string open = "max_clients = 1\n[server]\nprotected_mode = false\n[http]\ntrusted_proxies = ";
  rig.Configure(kOneLimit, open + "['10.0.0.0/8']");
  GrpcCaller stranger(rig, "192.0.2.1");
  EXPECT_EQ(stranger.Call(call).Show(), "error 7 DENIED 192.0.2.1 is not in http.trusted_proxies");
  GrpcCaller proxy(rig, "10.0.0.1");
  EXPECT_EQ(proxy.Call(call).Show(), "ok; ok 8999 of 9000/3 in 3590");
  EXPECT_EQ(GrpcCaller(rig, "10.0.0.2").Call(call).Show(), "error 14 ERR max number of gRPC clients reached");
  rig.Advance(2'000'000);
  stranger.protocol().Tick(0);
  stranger.Exchange();
  EXPECT_TRUE(stranger.closed());
  rig.Configure(kOneLimit, open + "['::1']");
  EXPECT_THAT(proxy.Call(call).Show(), testing::StartsWith("error 7"));
}

TEST_F(GrpcTransport, ALoadAFullMemoryAndAStopAreErrorsAtOnce) {
  EXPECT_EQ(Health(), "ok");
  EXPECT_EQ(Health("ratelimit"), "ok");
  EXPECT_EQ(Health("other"), "error 5 ERR unknown service 'other'");
  rig.Ask({"k=v"});
  rig.Save();
  rig.RestartOnStalledDisk();
  rig.Configure(kOneLimit, kFail);
  GrpcCaller caller(rig);
  EXPECT_THAT(caller.Call(call).Show(), testing::StartsWith("error 14 LOADING"));
  EXPECT_EQ(Health(), "not serving");
  rig.set_disk(Rig::Disk::kWorks);
  rig.AwaitLoading();
  EXPECT_EQ(caller.Call(call).Show(), "ok; ok 8998 of 9000/3 in 3590");
  rig.FillMemory();
  EXPECT_THAT(rig.Ask({"k=new"}), testing::StartsWith("error 8 OOM"));
  rig.service().Stop();
  EXPECT_THAT(caller.Call(call).Show(), testing::StartsWith("error 14 STOPPING"));
}

TEST_F(GrpcTransport, ACallWithAColdKeyWaitsAndFailsIfItCannotBeRead) {
  rig.Configure(kOneLimit, kFail);
  rig.Ask({"k=v"});
  rig.MakeKeysCold();
  rig.set_disk(Rig::Disk::kUnreadable);
  GrpcCaller caller(rig);
  EXPECT_THAT(caller.Call(call).Show(), testing::StartsWith("error 14 MISCONF"));

  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  const GrpcReply& cold = caller.Call(call);
  EXPECT_EQ(cold.Show(), "waiting");
  rig.set_disk(Rig::Disk::kWorks);
  rig.set_hurried(false);
  caller.Exchange();
  EXPECT_EQ(cold.Show(), "ok; ok 8998 of 9000/3 in 3590");
}

TEST_F(GrpcTransport, WithDurabilityAlwaysAnAnswerWaitsForTheDisk) {
  rig.Configure(kOneLimit, kAlways);
  rig.Save();
  rig.set_disk(Rig::Disk::kStalls);
  GrpcCaller caller(rig);
  const int32_t cancelled = caller.Begin(call, {});
  const GrpcReply& held = caller.Call(call);
  EXPECT_EQ(held.Show(), "waiting");
  caller.Cancel(cancelled);
  caller.Exchange();
  rig.set_disk(Rig::Disk::kWorks);
  rig.Save();
  caller.Exchange();
  EXPECT_EQ(held.Show(), "ok; ok 8998 of 9000/3 in 3590");

  rig.set_disk(Rig::Disk::kFails);
  const GrpcReply& unsaved = caller.Call(call);
  WaitUntil("the write fails", [&] {
    rig.RunLoop();
    return !rig.service().persistence.health().trouble().empty();
  });
  EXPECT_THAT(rig.Ask({"k=v"}), testing::StartsWith("error 14 MISCONF nothing was charged"));
  EXPECT_EQ(Health(), "not serving");
  rig.Advance(kSavePatienceUs);
  caller.Exchange();
  EXPECT_THAT(unsaved.Show(), testing::StartsWith("error 14 MISCONF the hits were counted"));
  rig.Configure(kOneLimit);
  EXPECT_THAT(rig.Ask({"k=v"}), testing::StartsWith("ok; ok 8996"));
}

}  // namespace
}  // namespace hotkv::test
