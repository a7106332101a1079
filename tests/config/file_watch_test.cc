#include "daemon/config/file_watch.h"

#include <gtest/gtest.h>

#include <fstream>

#include "daemon/config/envoy_folder.h"
#include "tests/support/files.h"

namespace hotkv::test {
namespace {

class WatchedFiles : public testing::Test {
 protected:
  void Point(const std::string& link, const std::string& target) {
    std::filesystem::remove(dir / link);
    std::filesystem::create_symlink(dir / target, dir / link);
  }
  void WatchFolder() {
    std::filesystem::create_directory(dir / "all");
    config.settings.envoy_config = dir / "all";
    config.envoy.stamp = EnvoyFolder::List(dir / "all").stamp;
    watch.Watch(config);
  }
  // How many looks it takes until a change is told, or 0 if none is.
  int CountLooks(int most = 5) {
    for (int look = 1; look <= most; ++look) {
      if (!watch.HasChanged()) continue;
      watch.MarkRead();
      return look;
    }
    return 0;
  }

  TempDir dir;
  Config config;
  FileWatch watch;
};

TEST_F(WatchedFiles, OfMostFilesOnlyLinksThatHaveSettledAreTold) {
  for (const char* name : {"cert1", "cert2", "key1", "key2", "plain"}) WriteFile(dir / name, "");
  Point("cert", "cert1");
  Point("key", "key1");
  config.reloaded_files = {dir / "cert", dir / "key", dir / "plain"};
  watch.Watch(config);
  WriteFile(dir / "plain", "edited");
  WriteFile(dir / "cert1", "edited");
  EXPECT_EQ(CountLooks(), 0);
  Point("cert", "cert2");
  EXPECT_EQ(CountLooks(1), 0);
  Point("key", "key2");
  EXPECT_EQ(CountLooks(), 2);
  EXPECT_EQ(CountLooks(), 0);
}

TEST_F(WatchedFiles, EachChangeOfEnvoysFolderIsToldOnce) {
  WatchFolder();
  const std::vector<std::function<void()>> changes = {
      [&] { WriteFile(dir / "all/a.yaml", "new"); }, [&] { WriteFile(dir / "all/a.yaml", "edited"); },
      [&] { std::filesystem::rename(dir / "all/a.yaml", dir / "all/b"); },
      [&] { std::filesystem::remove_all(dir / "all"); }, [&] { std::filesystem::create_directory(dir / "all"); }};
  for (const auto& change : changes) {
    change();
    EXPECT_EQ(CountLooks(), 2);
    EXPECT_EQ(CountLooks(), 0);
  }
  WriteFile(dir / "all/.a.yaml.swp", "an editor's");
  EXPECT_EQ(CountLooks(), 0);
}

TEST_F(WatchedFiles, AChangeWhileTheFilesAreReadIsNotMissed) {
  WatchFolder();
  watch.MarkRead();
  WriteFile(dir / "all/a.yaml", "new");
  EXPECT_FALSE(watch.ConfirmRead());
  watch.Watch(config);
  EXPECT_EQ(CountLooks(), 1);
}

TEST_F(WatchedFiles, AFileThatNeverStopsChangingIsReadWhenItIsWhole) {
  WatchFolder();
  std::string text;
  const auto replace = [&] { std::filesystem::rename(WriteFile(dir / "all/.next", text += "#"), dir / "all/a.yaml"); };
  for (int look = 1; look <= 10; ++look) {
    replace();
    EXPECT_EQ(watch.HasChanged(), look == 10);
  }
  watch.MarkRead();
  WriteFile(dir / "all/a.yaml", "in place, while it is being read");
  EXPECT_FALSE(watch.ConfirmRead());
  EXPECT_EQ(CountLooks(), 1);
  replace();
  EXPECT_TRUE(watch.ConfirmRead());
  EXPECT_EQ(CountLooks(), 2);
}

TEST_F(WatchedFiles, AMovedLinkIsToldFromAChangeOfEnvoysFiles) {
  for (const char* name : {"first", "second"}) WriteFile(dir / name, "");
  Point("toml", "first");
  config.reloaded_files = {dir / "toml"};
  WatchFolder();
  WriteFile(dir / "all/a.yaml", "new");
  EXPECT_FALSE(watch.MarkRead());
  Point("toml", "second");
  EXPECT_TRUE(watch.MarkRead());
}

TEST_F(WatchedFiles, AFileIsNotWholeWhileItsWriterHasItOpen) {
  WatchFolder();
  std::ofstream writer(dir / "all/a.yaml");
  writer << "domain: d\n" << std::flush;
  EXPECT_EQ(CountLooks(30), 0);
  writer.close();
  EXPECT_EQ(CountLooks(), 1);
  writer.open(dir / "all/a.yaml");
  writer << "domain: never closed\n" << std::flush;
  EXPECT_EQ(CountLooks(100), 61);
}

TEST_F(WatchedFiles, NorIsASingleFileThatHasBeenReplacedBefore) {
  config.settings.envoy_config = WriteFile(dir / "a.yaml", "first");
  config.envoy.stamp = EnvoyFolder::List(dir / "a.yaml").stamp;
  watch.Watch(config);
  std::filesystem::rename(WriteFile(dir / "next", "second"), dir / "a.yaml");
  EXPECT_EQ(CountLooks(), 2);
  std::ofstream writer(dir / "a.yaml");
  writer << "domain: d\n" << std::flush;
  EXPECT_EQ(CountLooks(30), 0);
  writer.close();
  EXPECT_EQ(CountLooks(), 1);
}

}  // namespace
}  // namespace hotkv::test
