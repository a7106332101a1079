// Framing, and the commands that are not about limiters.
#include <gmock/gmock.h>

#include "daemon/session/transaction.h"
#include "tests/session/rig.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using namespace std::string_literals;

class Protocols : public testing::Test {
 protected:
  Rig rig;
  RigClient client{rig};
};

TEST_F(Protocols, RepliesAreTheSameWhereverTheInputIsSplit) {
  const std::string input = EncodeRequest({"ECHO", "a\r\n\0b"s}) + "PING\r\n\r\n\n*0\r\n*-1\r\n" +
                            R"(  echo   "x\x41\n\"y" )" + "\n" + R"(ECHO 'it\'s')" + "\r\n" +
                            EncodeRequest({"ECHO", ""}) + EncodeRequest({"ECHO", std::string(12, '$')});
  const std::string replies =
      "$5\r\na\r\n\0b\r\n+PONG\r\n$5\r\nxA\n\"y\r\n$4\r\nit's\r\n$0\r\n\r\n$12\r\n$$$$$$$$$$$$\r\n"s;
  for (size_t first = 0; first <= input.size(); ++first) {
    for (size_t second = first; second <= input.size(); ++second) {
      std::string output = client.Send(input.substr(0, first));
      output += client.Send(input.substr(first, second - first));
      ASSERT_EQ(output + client.Send(input.substr(second)), replies) << first << " " << second;
    }
  }
}

TEST_F(Protocols, ABadRequestIsNamedAfterTheRepliesBeforeItAndCloses) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"*x\r\n", "invalid multibulk length"},
      {"*1025\r\n", "invalid multibulk length"},
      {"*99999999999999999999999", "invalid multibulk length"},
      {"*1\r\n:1\r\n", "expected '$', got ':'"},
      {"*1\r\n\r\n", "expected '$', got '?'"},
      {"*1\r\n$-1\r\n", "invalid bulk length"},
      {"*1\r\n$1048577\r\n", "invalid bulk length"},
      {"*1\r\n$1\r\nab\r\n", "expected CRLF after a bulk string"},
      {"ECHO \"open\r\n", "unbalanced quotes in request"},
      {"ECHO \"a\"b\r\n", "unbalanced quotes in request"},
      {std::string(65536, 'a'), "too big inline request"}};
  for (const auto& [bad, cause] : cases) {
    const std::string input = "PING\r\n" + bad + "PING\r\n";
    for (size_t split = 0; split < std::min<size_t>(input.size(), 40); ++split) {
      RigClient other(rig);
      const std::string output = other.Send(input.substr(0, split));
      ASSERT_EQ(output + other.Send(input.substr(split)), "+PONG\r\n-ERR Protocol error: " + cause + "\r\n");
      ASSERT_TRUE(other.closed());
    }
  }
  EXPECT_EQ(client.Say("PING"), "+PONG");
}

TEST_F(Protocols, HttpIsCutOffBeforeItsBodyRuns) {
  EXPECT_EQ(client.Send("POST / HTTP/1.1\r\n\r\nRATELIMIT.CREATE l 1 1\r\n"), "");
  EXPECT_TRUE(client.closed());
  RigClient other(rig);
  EXPECT_EQ(other.Send("GET / HTTP/1.1\r\nhost: a\r\n\r\nRATELIMIT.CREATE l 1 1\r\n"),
            "-ERR unknown command 'GET'\r\n");
  EXPECT_TRUE(other.closed());
  EXPECT_EQ(RigClient(rig).Say("RATELIMIT.LIST"), "[]");
}

TEST_F(Protocols, WhatAClientSendsCannotPassForAReply) {
  EXPECT_EQ(client.Call({"x\r\n+OK"}).Show(), R"(-ERR unknown command 'x\r\n+OK')");
  EXPECT_THAT(client.Call({"CLIENT", "SETNAME", "a\nid=7"}).Show(), StartsWith("-ERR Client names cannot contain"));
  EXPECT_EQ(client.Say("client|id"), "-ERR unknown command 'client|id'");
}

TEST_F(Protocols, APipelineMayDropTheLimiterThatItsLaterChecksName) {
  client.Say("RATELIMIT.CREATE l 1 1000");
  const std::string at_once =
      client.Send("RATELIMIT.CHECK l k\nRATELIMIT.DROP l\nRATELIMIT.CHECK l k\nRATELIMIT.CHECK l\n");
  EXPECT_EQ(at_once, "*5\r\n:1\r\n:0\r\n:0\r\n:1\r\n:0\r\n");
  rig.Save();
  EXPECT_EQ(client.Send(""),
            "+OK\r\n-ERR limiter not found\r\n-ERR wrong number of arguments for 'ratelimit.check' command\r\n");
}

TEST_F(Protocols, LargeRepliesOrSlowCommandsEndAClientsTurn) {
  for (const std::string& request : {EncodeRequest({"ECHO", std::string(100'000, 'x')}), "INFO keyspace\r\n"s}) {
    std::string input;
    for (int i = 0; i < 50; ++i) input += request;
    EXPECT_LE(client.session().Consume(input), 4 * request.size());
  }
}

TEST_F(Protocols, HelloChoosesTheProtocol) {
  EXPECT_EQ(client.Say("HELLO"),
            "[server hotkvd version " HOTKV_VERSION " proto 2 id 1 mode standalone role master modules []]");
  EXPECT_EQ(client.Say("HELLO 4"), "-NOPROTO unsupported protocol version");
  EXPECT_EQ(client.Say("HELLO 3 SETNAME"), "-ERR Syntax error in HELLO option 'SETNAME'");
  EXPECT_EQ(client.Send("CLIENT GETNAME\n"), "$-1\r\n");
  EXPECT_THAT(client.Say("HELLO 3 AUTH default anything SETNAME web"), StartsWith("{server hotkvd"));
  EXPECT_EQ(client.Say("CLIENT GETNAME"), "web");
  EXPECT_THAT(client.Send("INFO keyspace\n"), StartsWith("=16\r\ntxt:# Keyspace\r\n"));
  EXPECT_EQ(client.Say("RESET"), "+RESET");
  EXPECT_EQ(client.Send("CLIENT GETNAME\n"), "$-1\r\n");
}

TEST_F(Protocols, SmallCommandsAnswerAsInRedis) {
  EXPECT_EQ(client.Say("PING hi"), "hi");
  EXPECT_EQ(client.Say("READONLY"), "+OK");
  EXPECT_EQ(client.Say("readwrite"), "+OK");
  EXPECT_THAT(client.Say("READONLY please"), StartsWith("-ERR wrong number of arguments"));
  EXPECT_EQ(client.Say("SELECT 0"), "+OK");
  EXPECT_EQ(client.Say("SELECT 1"), "-ERR DB index is out of range");
  EXPECT_EQ(client.Say("CLUSTER SLOTS"), "[]");
  EXPECT_EQ(client.Say("CLUSTER"), "-ERR wrong number of arguments for 'cluster' command");
  EXPECT_EQ(client.Say("CONFIG SET save x"), "-ERR unknown subcommand 'SET': use get|describe|keys");
  EXPECT_EQ(client.Say("CONFIG GET appendonly STORAGE.dur*"), "[appendonly no storage.durability write_behind]");
  rig.Advance(1'000'025);
  EXPECT_EQ(client.Say("TIME"), "[1900000001 25]");
  EXPECT_EQ(client.Say("SHUTDOWN ABORT"), "-ERR syntax error");
  EXPECT_EQ(client.Send("QUIT\nPING\n"), "+OK\r\n");
  EXPECT_TRUE(client.closed());
}

TEST_F(Protocols, InfoCountsCommandsAndErrors) {
  client.Say("RATELIMIT.CREATE l 1 1000");
  client.Send("RATELIMIT.CHECK l k\nRATELIMIT.CHECK l k\nRATELIMIT.CHECK absent k\nRATELIMIT.CHECK\n");
  const std::string info = client.Say("INFO everything");
  for (const char* line :
       {"cmdstat_ratelimit.check:calls=3,rejected_calls=1,failed_calls=1", "errorstat_ERR:count=2",
        "total_commands_processed:5", "loading:0", "role:master", "limiters:1", "tracked_keys:1", "total_denied:1",
        "connected_clients:1", Rig::has_cluster() ? "backend_status:ok" : "store_status:ok"}) {
    EXPECT_THAT(info, HasSubstr("\r\n"s + line + "\r\n"));
  }
  EXPECT_EQ(client.Say("INFO nothing"), "");
}

TEST_F(Protocols, ClientsAreListedAndKilled) {
  RigClient other(rig);
  other.Say("CLIENT SETNAME worker");
  other.Say("CLIENT SETINFO lib-name redis-py");
  rig.Advance(3'000'000);
  EXPECT_THAT(client.Say("CLIENT LIST ID 2"),
              testing::MatchesRegex("id=2 addr=peer:1 .* name=worker age=3 idle=3 .* cmd=client.setinfo user=default "
                                    "resp=2 lib-name=redis-py lib-ver=\n"));
  EXPECT_THAT(client.Say("CLIENT INFO"), StartsWith("id=1 "));
  EXPECT_EQ(client.Say("CLIENT LIST USER default ID 1"), "-ERR syntax error");
  EXPECT_EQ(client.Say("CLIENT KILL ID 9"), "0");
  EXPECT_EQ(client.Say("CLIENT KILL elsewhere:1"), "-ERR No such client");
  EXPECT_EQ(client.Say("CLIENT KILL ID 2 COLOUR red"), "-ERR syntax error");
  EXPECT_FALSE(other.closed());
  EXPECT_EQ(client.Say("CLIENT KILL USER default"), "1");
  EXPECT_TRUE(other.closed());
  EXPECT_FALSE(client.closed());
}

TEST_F(Protocols, AnIdleClientIsClosedOnlyIfThatIsAskedFor) {
  client.session().Tick(1'000'000);
  rig.service().config.settings.idle_timeout_seconds = 5;
  client.session().Tick(5000);
  EXPECT_FALSE(client.closed());
  client.session().Tick(5001);
  EXPECT_TRUE(client.closed());
}

TEST_F(Protocols, ATransactionRunsOnlyAtExec) {
  client.Say("RATELIMIT.CREATE l 2 1000");
  EXPECT_EQ(client.Send("EXEC\nDISCARD\n"), "-ERR EXEC without MULTI\r\n-ERR DISCARD without MULTI\r\n");
  EXPECT_EQ(client.Send("MULTI\nRATELIMIT.CHECK l k\nDISCARD\nMULTI\nRATELIMIT.CHECK l k\nMULTI\n"),
            "+OK\r\n+QUEUED\r\n+OK\r\n+OK\r\n+QUEUED\r\n-ERR MULTI calls can not be nested\r\n");
  EXPECT_EQ(RigClient(rig).Say("RATELIMIT.CHECK l k"), "[1 1 0 2 0]");
  EXPECT_EQ(client.Say("EXEC"), "[[1 0 0 2 1]]");
}

TEST_F(Protocols, ARefusedCommandSpoilsItsTransaction) {
  std::string too_many;
  for (size_t i = 0; i < Transaction::kMaxWork; ++i) too_many += "PING\n";
  std::string too_slow;
  for (int i = 0; i < 64; ++i) too_slow += "INFO keyspace\n";
  std::string too_large;
  for (int i = 0; i < 9; ++i) too_large += EncodeRequest({"ECHO", std::string(1'000'000, 'x')});
  for (const std::string& bad : {"NOPE\n"s, "ECHO\n"s, "SHUTDOWN\n"s, "HELLO 3\n"s, too_many, too_slow, too_large}) {
    EXPECT_THAT(client.Send("MULTI\nRATELIMIT.CREATE l 1 1\n" + bad), HasSubstr("+QUEUED\r\n-ERR "));
    EXPECT_THAT(client.Say("EXEC"), StartsWith("-EXECABORT"));
    EXPECT_EQ(client.Say("RATELIMIT.LIST"), "[]");
  }
}

TEST_F(Protocols, ATransactionsReplyIsBoundedButItsWritesAllRun) {
  for (int i = 0; i < 100; ++i) client.Send("RATELIMIT.CREATE " + std::string(250, 'n') + std::to_string(i) + " 1 1\n");
  rig.Save();
  std::string input = "MULTI\n";
  for (int i = 0; i < 1000; ++i) input += "RATELIMIT.LIST\n";
  std::string reply = client.Send(input + "RATELIMIT.CREATE l 1 1\nEXEC\n");
  rig.Save();
  reply += client.Send("");
  EXPECT_LT(reply.size(), size_t{17} << 20);
  EXPECT_TRUE(reply.ends_with("-ERR not run: the transaction's reply has passed 16 MiB\r\n+OK\r\n"));
}

}  // namespace
}  // namespace hotkv::test
