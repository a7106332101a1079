#include <cstdlib>

#include "tests/config/config_fixture.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST_F(ConfigFile, APasswordComesFromTheEnvironmentOnlyThroughPasswordEnv) {
  const std::string user = kUserTable + "password_env = 'HOTKV_TEST_PW'";
  setenv("HOTKV_TEST_PW", "t0psecret", 1);
  EXPECT_EQ(Load(user).value().users.at(0).password, "t0psecret");
  EXPECT_EQ(WarningsOf(user), "");
  EXPECT_THAT(ErrorOf(user + "\npassword = 'p'"), HasSubstr("only one of them"));
  EXPECT_THAT(ErrorOf(kUserTable + "password_env = '$HOTKV_TEST_PW'"), HasSubstr("a variable's name alone"));
  for (const std::string text : {"${HOTKV_TEST_PW}", "${PW:-t0psecret}", " ${pw} "}) {
    EXPECT_THAT(
        ErrorOf(fmt::format("{}password = '{}'", kUserTable, text)),
        testing::AllOf(StartsWith("c.toml:4: user.password: "), HasSubstr("password_env"), Not(HasSubstr("t0p"))));
  }
  setenv("HOTKV_TEST_PW", "", 1);
  EXPECT_THAT(ErrorOf(user), StartsWith("c.toml:4: user.password_env: a password must have 1 to"));
  unsetenv("HOTKV_TEST_PW");
  EXPECT_EQ(ErrorOf(user), "c.toml:4: user.password_env: the environment variable 'HOTKV_TEST_PW' is not set");
  EXPECT_THAT(ErrorOf(kUserTable + "password_env = 't0psecret'"), testing::EndsWith("that it names is not set"));
}

TEST_F(ConfigFile, ADoubtfulPasswordIsKeptWithAWarning) {
  const std::string from_file = kUserTable + "password_file = 'pw'";
  WriteFile(dir / "pw", "t0psecret \n");
  EXPECT_EQ(Load(from_file).value().users.at(0).password, "t0psecret ");
  EXPECT_EQ(WarningsOf(from_file),
            "c.toml:4: user.password_file: the password has spaces around it, and clients have to send them too\n");
  WriteFile(dir / "pw", "t0p secret\r\n");
  EXPECT_EQ(WarningsOf(from_file), "");
  for (const std::string text : {"$PW", "{{ pw }}", "$(cat pw)", "a${PW}"}) {
    EXPECT_THAT(WarningsOf(fmt::format("{}password = '{}'", kUserTable, text)), HasSubstr("looks like a placeholder"));
  }
  for (const std::string text : {"$2b$x", "a$B", "a}${b"})
    EXPECT_EQ(WarningsOf(fmt::format("{}password = '{}'", kUserTable, text)), "");
}

TEST_F(ConfigFile, ADoubtfulSecretForTokensIsKeptWithAWarning) {
  const std::string gate =
      "[[limiter]]\nname = 'a'\nlimit = 1\nwindow = '1s'\n[[gate]]\nname = 'g'\nlimiters = 'a'\nkey = 'jwt:sub'\n"
      "jwt = {secret_file = 'secret', issuer = 'i', audience = 'a'}";
  const auto warnings_with = [&](const std::string& secret) {
    WriteFile(dir / "secret", secret);
    return WarningsOf(gate);
  };
  const std::string good(32, 's');
  EXPECT_EQ(warnings_with("\r\n" + good + "\r\n"), "");
  EXPECT_THAT(warnings_with(good + " \n"), HasSubstr("secret_file: the secret has spaces around it"));
  EXPECT_THAT(warnings_with(good.substr(1)), HasSubstr("secret_file: the secret has fewer than 32 bytes"));
}

TEST_F(ConfigFile, NoErrorQuotesAPassword) {
  for (const std::string value : {"t0psecret", "1234567", "1234567e", "'t0psecret", "\"t0psecret\\q\""}) {
    const std::string error = ErrorOf(fmt::format("{}password = {}", kUserTable, value));
    EXPECT_THAT(error, StartsWith("c.toml:4"));
    EXPECT_THAT(error, Not(testing::AnyOf(HasSubstr("t0"), HasSubstr("1234"))));
  }
}

}  // namespace
}  // namespace hotkv::test
