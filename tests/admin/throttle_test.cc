// The keys of CL.THROTTLE in dumps.
#include <gmock/gmock.h>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

TEST(ThrottleInDumps, AKeysTimeIsKeptToTheNanosecond) {
  TestDaemon daemon;
  Restore(daemon.data_dir(),
          MakeDump({R"({"type":"limiter","name":"cl.throttle","algo":"throttle","limit":99,"window_ms":1000})",
                    R"({"type":"key","limiter":"cl.throttle","key":"ann","used":86400000.000001})"}));
  EXPECT_THAT(DumpOf(daemon.data_dir()), testing::HasSubstr(R"("key":"ann","used":86400000.000001})"));
}

TEST(ThrottleInDumps, ARestoredKeyGoesOnWhereItWas) {
  TestDaemon daemon;
  daemon.Start();
  EXPECT_EQ(daemon.Connect().Say("CL.THROTTLE ann 9 1 86400 7"), "[0 10 3 -1 604800]");
  TestDaemon restored;
  Restore(restored.data_dir(), DumpOf(daemon.data_dir()));
  restored.Start();
  EXPECT_THAT(restored.Connect().Say("CL.THROTTLE ann 9 1 86400"), testing::StartsWith("[0 10 2 -1 69"));
}

}  // namespace
}  // namespace hotkv::test
