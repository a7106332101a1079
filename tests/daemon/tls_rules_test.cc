// Which TLS clients the real daemon admits.
#include <gmock/gmock.h>

#include "tests/support/certificates.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

class TlsRules : public testing::Test {
 protected:
  TlsRules() { MakeCertificate(In("server")); }

  std::string In(const std::string& name) const { return daemon.dir() / name; }
  std::string Config(const std::string& more = "") const {
    return "[tls]\nport = " + port + "\ncert_file = 'server.crt'\nkey_file = 'server.key'\n" + more;
  }
  bool Admits(const Words& flags) const {
    Words command = {"openssl", "s_client", "-quiet", "-connect", "127.0.0.1:" + port};
    command.insert(command.end(), flags.begin(), flags.end());
    return RunProgram(command, "PING\r\nQUIT\r\n").out == "+PONG\r\n+OK\r\n";
  }
  bool AdmitsHolderOf(const std::string& name) const {
    return Admits({"-cert", In(name + ".crt"), "-key", In(name + ".key")});
  }

  TestDaemon daemon;
  std::string port = std::to_string(FreePort());
};

TEST_F(TlsRules, TheSystemsLeastVersionIsRaisedButNeverLowered) {
  for (const std::string least : {"TLSv1", "TLSv1.3"}) {
    WriteFile(In("openssl.cnf"),
              "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\n"
              "CipherString = DEFAULT:@SECLEVEL=0\nMinProtocol = " +
                  least + "\n");
    daemon.Start({"--config", WriteFile(daemon.config_file(), Config())}, {"env", "OPENSSL_CONF=" + In("openssl.cnf")});
    EXPECT_FALSE(Admits({"-tls1_1", "-cipher", "DEFAULT:@SECLEVEL=0"}));
    EXPECT_EQ(Admits({"-tls1_2"}), least == "TLSv1");
    EXPECT_TRUE(Admits({"-tls1_3"}));
    EXPECT_EQ(daemon.Stop(), 0);
  }
}

TEST_F(TlsRules, AnAuthorityWithoutItsRootAdmitsItsOwnClientsOnly) {
  MakeCertificate(In("root"));
  for (const std::string team : {"ours", "theirs"}) {
    MakeCertificate(In(team), In("root"));
    MakeCertificate(In(team + "-client"), In(team));
  }
  daemon.StartWithConfig(Config("client_ca_file = 'ours.crt'"));
  EXPECT_TRUE(AdmitsHolderOf("ours-client"));
  EXPECT_FALSE(
      Admits({"-cert", In("theirs-client.crt"), "-key", In("theirs-client.key"), "-cert_chain", In("theirs.crt")}));
  EXPECT_FALSE(AdmitsHolderOf("root"));
  EXPECT_FALSE(Admits({}));
  WaitUntil("the cause is logged",
            [&] { return daemon.log().find("unable to get local issuer") != std::string::npos; });

  // Beside a root, an authority counts only if it leads to one.
  WriteFile(In("mixed.crt"), ReadFile(In("ours.crt")) + ReadFile(In("server.crt")));
  ASSERT_TRUE(daemon.Reload(Config("client_ca_file = 'mixed.crt'")));
  EXPECT_TRUE(AdmitsHolderOf("server"));
  EXPECT_FALSE(AdmitsHolderOf("ours-client"));
}

}  // namespace
}  // namespace hotkv::test
