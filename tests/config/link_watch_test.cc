#include "daemon/config/link_watch.h"

#include <gtest/gtest.h>

#include "tests/support/files.h"

namespace hotkv::test {
namespace {

TEST(LinkWatch, TellsOnceOfLinksThatHaveSettledAndNeverOfAnEdit) {
  const TempDir dir;
  const auto point = [&](const std::string& link, const std::string& target) {
    std::filesystem::remove(dir / link);
    std::filesystem::create_symlink(WriteFile(dir / target, ""), dir / link);
  };
  point("cert", "cert1");
  point("key", "key1");
  LinkWatch watch;
  watch.Watch({dir / "cert", dir / "key", WriteFile(dir / "plain", "")});
  uint64_t now_ms = 0;
  const auto look = [&] { return watch.HasMoved(now_ms += 1000); };

  WriteFile(dir / "plain", "edited");
  WriteFile(dir / "cert1", "edited");
  EXPECT_FALSE(look());
  EXPECT_FALSE(look());
  point("cert", "cert2");
  EXPECT_FALSE(look());
  point("key", "key2");
  EXPECT_FALSE(look());
  EXPECT_FALSE(watch.HasMoved(now_ms + 999));
  EXPECT_TRUE(look());
  EXPECT_FALSE(look());
}

}  // namespace
}  // namespace hotkv::test
