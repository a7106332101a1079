// Passwords, roles, protected mode and the cap on clients.
#include <gmock/gmock.h>

#include <set>

#include "tests/session/rig.h"

namespace hotkv::test {
namespace {

constexpr const char* kNoAuth = "-NOAUTH Authentication required.";
constexpr const char* kWrongPass = "-WRONGPASS invalid username-password pair or user is disabled.";

class Access : public testing::Test {
 protected:
  Access() {
    SetUsers({{"default", "d", Role::kApp},
              {"viewer", "v", Role::kRead},
              {"desk", "s", Role::kSupport},
              {"root", "r", Role::kAdmin}});
  }

  void SetUsers(const std::vector<DeclaredUser>& users) {
    rig.service().users = Users(users);
    rig.sessions().ReviewAccess();
  }

  // The commands that are not refused with this error, each tried on a new connection after `login`.
  std::set<std::string> Passing(const std::string& login, const std::string& refusal) {
    std::set<std::string> passing;
    for (const auto& [name, command] : rig.sessions().commands().all()) {
      if (!command.subcommands.empty()) continue;
      std::string line = name;
      std::ranges::replace(line, '|', ' ');
      std::vector<std::string> words = SplitWords(line);
      words.resize(static_cast<size_t>(std::abs(command.info.arity)), "1");
      RigClient client(rig);
      client.Send(login);
      if (!client.Send(EncodeRequest(words)).starts_with(refusal)) passing.insert(name);
    }
    return passing;
  }

  Rig rig;
};

TEST_F(Access, AStrangerMayOnlyLogInOrLeave) {
  EXPECT_THAT(Passing("", "-NOAUTH"), testing::ElementsAre("auth", "quit", "reset"));
}

TEST_F(Access, EachRoleAddsToTheOneBefore) {
  const std::set<std::string> read = Passing("AUTH viewer v\n", "-NOPERM");
  std::set<std::string> app = Passing("AUTH d\n", "-NOPERM");
  std::set<std::string> support = Passing("AUTH desk s\n", "-NOPERM");
  std::set<std::string> rest;
  for (const auto& [name, command] : rig.sessions().commands().all()) {
    if (command.subcommands.empty() && !support.contains(name)) rest.insert(name);
  }
  for (const std::string& name : app) EXPECT_EQ(support.erase(name), 1) << name;
  EXPECT_THAT(support, testing::ElementsAre("config|keys", "ratelimit.anchor", "ratelimit.assign", "ratelimit.grant",
                                            "ratelimit.override"));
  for (const std::string& name : read) EXPECT_EQ(app.erase(name), 1) << name;
  EXPECT_THAT(app, testing::ElementsAre("cl.throttle", "ratelimit.adjust", "ratelimit.check", "ratelimit.checkall",
                                        "ratelimit.ensure", "ratelimit.hits", "ratelimit.hold", "ratelimit.reset",
                                        "ratelimit.settle", "ratelimit.throttle"));
  EXPECT_THAT(rest, testing::ElementsAre("client|kill", "client|list", "config|describe", "ratelimit.create",
                                         "ratelimit.define", "ratelimit.drop", "ratelimit.export", "ratelimit.load",
                                         "rescue", "save", "shutdown"));
  RigClient root(rig);
  root.Say("AUTH root r");
  EXPECT_EQ(root.Say("RATELIMIT.CREATE l 1 1"), "+OK");
}

TEST_F(Access, AWrongPasswordChangesNothing) {
  RigClient client(rig);
  for (const char* attempt : {"AUTH r", "AUTH root d", "AUTH nobody r", "AUTH ROOT r", "HELLO 3 AUTH root rr"}) {
    EXPECT_EQ(client.Say(attempt), kWrongPass);
  }
  EXPECT_EQ(client.Call({"AUTH", "", ""}).Show(), kWrongPass);
  EXPECT_EQ(client.Say("PING"), kNoAuth);
  EXPECT_THAT(client.Say("HELLO 3 AUTH viewer v"), testing::StartsWith("{server"));
  EXPECT_EQ(client.Say("AUTH root x"), kWrongPass);
  EXPECT_EQ(client.Say("RATELIMIT.DROP l"),
            "-NOPERM User viewer has no permissions to run the 'ratelimit.drop' command");
  client.Say("RESET");
  EXPECT_EQ(client.Say("PING"), kNoAuth);
}

TEST_F(Access, RequestsAreSmallUntilAuth) {
  const std::string large = EncodeRequest({"ECHO", std::string(20'000, 'x')});
  EXPECT_EQ(RigClient(rig).Send(large.substr(0, 30)), "-ERR Protocol error: invalid bulk length\r\n");
  EXPECT_EQ(RigClient(rig).Send("*11\r\n"), "-ERR Protocol error: invalid multibulk length\r\n");
  EXPECT_THAT(RigClient(rig).Send("AUTH d\r\n" + large), testing::StartsWith("+OK\r\n$20000\r\n"));
}

TEST_F(Access, AStrangerGetsAMinute) {
  RigClient stranger(rig);
  RigClient user(rig);
  user.Say("AUTH d");
  rig.Advance(61'000'000);
  stranger.session().Tick(0);
  user.session().Tick(0);
  EXPECT_TRUE(stranger.closed());
  EXPECT_FALSE(user.closed());
}

TEST_F(Access, AReloadReachesOpenConnections) {
  RigClient removed(rig);
  RigClient demoted(rig);
  removed.Say("AUTH viewer v");
  demoted.Send("AUTH root r\nMULTI\nRATELIMIT.CREATE l 1 1\n");
  SetUsers({{"root", "r", Role::kApp}});
  EXPECT_TRUE(removed.closed());
  EXPECT_THAT(demoted.Say("EXEC"), testing::StartsWith("-EXECABORT Transaction discarded because of: NOPERM"));

  SetUsers({});
  RigClient early(rig);
  EXPECT_EQ(early.Say("RATELIMIT.LIST"), "[]");
  SetUsers({{"default", "d", Role::kAdmin}});
  EXPECT_EQ(early.Say("RATELIMIT.LIST"), kNoAuth);
}

TEST_F(Access, ProtectedModeKeepsOtherHostsOutWhileThereAreNoUsers) {
  RigClient before(rig, /*same_host=*/false);
  EXPECT_EQ(before.Say("PING"), kNoAuth);
  SetUsers({});
  EXPECT_TRUE(before.closed());
  EXPECT_THAT(RigClient(rig, /*same_host=*/false).Say("PING"),
              testing::AllOf(testing::StartsWith("-DENIED"), testing::HasSubstr("protected_mode = false")));
  rig.service().config.settings.protected_mode = false;
  EXPECT_EQ(RigClient(rig, /*same_host=*/false).Say("PING"), "+PONG");
}

TEST_F(Access, APlaceIsFreeAgainWhenAClientLeaves) {
  rig.service().config.settings.max_clients = 1;
  std::optional<RigClient> first(rig);
  EXPECT_EQ(RigClient(rig).Say("AUTH d"), "-ERR max number of clients reached");
  first.reset();
  EXPECT_EQ(RigClient(rig).Say("AUTH d"), "+OK");
}

}  // namespace
}  // namespace hotkv::test
