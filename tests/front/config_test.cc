#include "daemon/cluster/front.h"
#include "tests/config/config_fixture.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using ClusterSection = ConfigFile;

const std::string kCluster = "[cluster]\nurl = 'redis://127.0.0.1:1'\n";

TEST_F(ClusterSection, ASettingThatCannotBeHonouredIsRefused) {
  EXPECT_THAT(ErrorOf(kCluster + "[storage]\ndurability = 'always'"), HasSubstr("cannot be always with a cluster"));
  EXPECT_THAT(ErrorOf(kCluster + "[ratelimit]\nmax_memory = '1GB'"), HasSubstr("set maxmemory on its servers"));
  EXPECT_THAT(ErrorOf(kCluster + "[ratelimit]\nmax_limiters = 5"), HasSubstr("set hotkv.max-limiters"));
  EXPECT_THAT(ErrorOf(kCluster + "[storage]\nmax_disk = '1GB'"), HasSubstr("keep all keys in memory"));
}

TEST_F(ClusterSection, WithoutAUrlItDoesNotPassForOneMachine) {
  EXPECT_THAT(ErrorOf("[cluster]\npartitions = 4"), HasSubstr("cluster.partitions: needs cluster.url"));
  EXPECT_THAT(ErrorOf("[cluster]\nurl = []"), HasSubstr("needs at least one URL"));
  EXPECT_THAT(ErrorOf("[cluster]\nurl = ''"), HasSubstr("redis://"));
  EXPECT_THAT(ErrorOf("[cluster]\nurl = '10.0.0.5:6379'"), HasSubstr("redis://"));
}

TEST_F(ClusterSection, BadValuesAreNamed) {
  EXPECT_THAT(ErrorOf(kCluster + "partitions = 257"), HasSubstr("c.toml:3: cluster.partitions"));
  EXPECT_THAT(ErrorOf(kCluster + "prefix = '{hotkv'"), HasSubstr("one hash tag"));
  EXPECT_THAT(ErrorOf("revision = 1\n" + kCluster + "revision = 2"), HasSubstr("also given under [cluster]"));
  EXPECT_THAT(WarningsOf(kCluster + "timeout = 1"), HasSubstr("cluster.timeout"));
}

TEST_F(ClusterSection, ACertificateIsNeverIgnored) {
  const absl::Status status = cluster::AccessOf(Load(kCluster + "ca_file = 'c.toml'").value()).status();
  EXPECT_THAT(std::string(status.message()), HasSubstr("needs a URL that starts with rediss://"));
}

}  // namespace
}  // namespace hotkv::test
