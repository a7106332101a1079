// dump, compact, verify and info on a store that no daemon holds, and the command line.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "storage/data_dir.h"
#include "storage/rocks/rocks_store.h"
#include "tests/admin/admin.h"

namespace hotkv::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

const Words kReadersAndCompact = {"dump", "verify", "info", "compact"};

class StoppedStoreTest : public testing::Test {
 protected:
  StoppedStoreTest() { fs::copy(Sample().path(), data, fs::copy_options::recursive); }

  // Made once, since a restore syncs dozens of times.
  static const TempDir& Sample() {
    static const TempDir sample;
    if (!fs::is_empty(sample.path())) return sample;
    Words records = ManyKeys(2000);
    records.insert(records.end(),
                   {R"({"type":"limiter","name":"a\u001b[2J b","algo":"fixed_window","limit":5,"calendar":"week",)"
                    R"("time_zone":"Asia/Tokyo","shadow":true,"total_allowed":8,"total_denied":3})",
                    R"({"type":"key","limiter":"a\u001b[2J b","key":"k","used":4})",
                    R"({"type":"limiter","name":"x,y","algo":"leaky_bucket","limit":5,"window_ms":1000})"});
    Restore(sample.path(), MakeDump(records));
    return sample;
  }

  void WriteRows(const Batch& batch) {
    ASSERT_TRUE(RocksStore::Open(data + "/store", RocksStore::Mode::kReadWrite).value()->Write(batch).ok());
  }

  TempDir temp;
  std::string data = temp / "data";
};

TEST_F(StoppedStoreTest, ReadingChangesNothing) {
  const auto before = ContentsOf(data);
  for (const char* command : {"dump", "verify", "info"}) {
    const Finished finished = Admin(command, data);
    EXPECT_EQ(finished.exit_code, 0) << command;
    EXPECT_EQ(finished.err,
              "hotkv-admin: warning: this host's clock is not believed, so the store is read as of "
              "2200-01-01 00:00:00 UTC\n")
        << command;
  }
  EXPECT_EQ(ContentsOf(data), before);
}

TEST_F(StoppedStoreTest, DumpsChosenLimiters) {
  const std::string dump = DumpOf(data, {"--limiter", "x,y", "--limiter", "a\x1B[2J b", "--limiter", "x,y"});
  EXPECT_EQ(Jq("map(.type) | join(\" \")", dump, {"-s"}), "header limiter limiter key end");

  const Finished unknown = Admin("dump", data, {"--limiter", "many", "--limiter", "no\nsuch"});
  EXPECT_EQ(unknown.exit_code, 1);
  EXPECT_EQ(unknown.out, "");
  EXPECT_THAT(unknown.err, HasSubstr(R"(there is no limiter 'no\nsuch')"));
}

TEST_F(StoppedStoreTest, DumpsDefinitionsOnlyEvenIfTheKeysAreDamaged) {
  FlipMiddleByte(LargestFile(data, ".sst"));
  const std::string dump = DumpOf(data, {"--definitions-only"});
  EXPECT_EQ(Jq("group_by(.type) | map([.[0].type, length])", dump, {"-s"}),
            R"([["end",1],["header",1],["limiter",3],["override",200]])");
  EXPECT_THAT(dump, HasSubstr(R"("limit":5,"calendar":"week","time_zone":"Asia/Tokyo","shadow":true})"));
  EXPECT_EQ(TryRestore(temp / "copy", dump).exit_code, 0);
}

TEST_F(StoppedStoreTest, WritesAFileForItsOwnerOnly) {
  const std::string file = WriteFile(temp / "dump", "older");
  fs::permissions(file, fs::perms::all);
  fs::create_symlink(file, temp / "latest");
  EXPECT_EQ(Admin("dump", data, {"--output", temp / "latest"}).out, "");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(RecordsOf(ReadFile(file)).size(), 2204);
  EXPECT_THAT(NamesIn(temp.path()), ElementsAre("data", "dump", "latest"));
}

TEST_F(StoppedStoreTest, KeepsTheOlderFileWhenADumpFails) {
  const std::string file = WriteFile(temp / "dump", "older");
  const Finished full = RunProgram(AdminCommand("dump", data, {"--output", file}, {"prlimit", "--fsize=100000"}));
  EXPECT_EQ(full.exit_code, 1);
  EXPECT_THAT(full.err, HasSubstr("cannot write " + file + ": File too large"));
  EXPECT_EQ(ReadFile(file), "older");
  EXPECT_THAT(NamesIn(temp.path()), ElementsAre("data", "dump"));
  EXPECT_THAT(Admin("dump", data, {"--output", "/dev/full"}).err, HasSubstr("No space left on device"));
}

TEST_F(StoppedStoreTest, ADumpThatIsKilledLeavesNothing) {
  const std::string file = WriteFile(temp / "dump", "older");
  // The dump makes its file, and then waits for ever to read this one.
  const std::string format = data + "/store/FORMAT";
  fs::remove(format);
  ASSERT_EQ(mkfifo(format.c_str(), 0600), 0);
  for (const int signal : {SIGKILL, SIGTERM}) {
    Process dump(AdminCommand("dump", data, {"--output", file}, {"env", "--block-signal"}));
    absl::StatusOr<File> writer;
    WaitUntil("the dump has begun", [&] { return (writer = File::Open(format, O_WRONLY | O_NONBLOCK)).ok(); });
    dump.Signal(signal);
    EXPECT_EQ(dump.Wait(), 128 + signal);
    EXPECT_THAT(NamesIn(temp.path()), ElementsAre("data", "dump"));
    EXPECT_EQ(ReadFile(file), "older");
  }
}

TEST_F(StoppedStoreTest, ADumpRemovesThePartialFilesThatNobodyIsWriting) {
  for (const char* name : {".hotkv-dump-000000", ".hotkv-dump-a1B2c3", ".hotkv-dump-notes", "dump"}) {
    WriteFile(temp / name, "keys");
  }
  const File in_use = File::Open(temp / ".hotkv-dump-000000", O_WRONLY).value();
  ASSERT_EQ(flock(in_use.descriptor(), LOCK_EX), 0);
  EXPECT_EQ(Admin("dump", data, {"--output", temp / "dump"}).exit_code, 0);
  EXPECT_THAT(NamesIn(temp.path()), ElementsAre(".hotkv-dump-000000", ".hotkv-dump-notes", "data", "dump"));
  EXPECT_EQ(RecordsOf(ReadFile(temp / "dump")), RecordsOf(DumpOf(data)));
}

TEST_F(StoppedStoreTest, NoFileTakesThePlaceOfAClosedStandardDescriptor) {
  const Words closing = {"sh", "-c", R"(exec "$0" "$@" <&- >&-)"};
  for (const char* command : {"dump", "info"}) {
    const Finished failed = RunProgram(AdminCommand(command, data, {}, closing));
    EXPECT_EQ(failed.exit_code, 1);
    EXPECT_THAT(failed.err, HasSubstr("cannot write standard output: Bad file descriptor"));
  }
  EXPECT_EQ(RunProgram(AdminCommand("dump", data, {"--output", temp / "dump"}, closing)).exit_code, 0);
  EXPECT_EQ(RecordsOf(ReadFile(temp / "dump")), RecordsOf(DumpOf(data)));
}

TEST_F(StoppedStoreTest, InfoShowsNamesAsText) {
  const std::string out = Admin("info", data).out;
  EXPECT_THAT(out, HasSubstr("Store format  3\nDaemon        stopped\nLast written  2200-01-01 00:00:00 UTC\n"));
  EXPECT_THAT(out, HasSubstr(R"(
LIMITER       ALGO                   WINDOW             LIMIT  KEYS  OVERRIDES  ALLOWED  DENIED
'a\x1b[2J b'  fixed_window (shadow)  week (Asia/Tokyo)      5     1          0        8       3
many          sliding_window         3600000 ms           100  2000        200        0       0
x,y           leaky_bucket           1000 ms                5     0          0        0       0
)"));
}

TEST_F(StoppedStoreTest, InfoSpeaksJson) {
  const std::string json = Admin("info", data, {"--json", "--memory", "64KB"}).out;
  EXPECT_EQ(Jq("[.format, .running, .saved_at_ms, (.limiters[] | [.keys, .overrides, .total_allowed])]", json),
            "[3,false,7258118400000,[1,0,8],[2000,200,0],[0,0,0]]");
  EXPECT_EQ(Jq(".column_families | map([.name, .rows])", json),
            R"([["default",1],["limiters",203],["counters",1],["keys",3],["journal",0],["cold",0],["events",0]])");
  EXPECT_EQ(Jq(".column_families[3].table_bytes", json), std::to_string(fs::file_size(LargestFile(data, ".sst"))));
}

TEST_F(StoppedStoreTest, CompactPurgesWhatHasExpired) {
  const std::string old = temp / "old";
  const int64_t then_ms = WallMs() - 7'200'000;
  Words records = ManyKeys(5000, then_ms);
  records.insert(records.end(),
                 {R"({"type":"limiter","name":"f","algo":"fixed_window","limit":9,"window_ms":3155760000000})",
                  R"({"type":"key","limiter":"f","key":"lives","used":4})"});
  Restore(old, MakeDump(records, then_ms));
  const Words before = RecordsOf(DumpOf(old));
  const auto key_bytes = [&old] {
    return std::stoi(Jq(".column_families[3].table_bytes", Admin("info", old, {"--json"}).out));
  };
  EXPECT_GT(key_bytes(), 50'000);
  EXPECT_THAT(Admin("compact", old).out,
              testing::MatchesRegex("Compacted .*old: [0-9.]+ KiB before, [0-9.]+ KiB after\n"));
  EXPECT_LT(key_bytes(), 2000);
  EXPECT_EQ(RecordsOf(DumpOf(old)), before);
  EXPECT_THAT(before, testing::Contains(R"({"type":"key","limiter":"f","key":"lives","used":4})"));
}

TEST_F(StoppedStoreTest, CompactLosesNothingWhenTheDiskFills) {
  Restore(data, MakeDump(ManyKeys(10'000)), {"--force"});
  const Words before = RecordsOf(DumpOf(data));
  const Finished full = RunProgram(AdminCommand("compact", data, {}, {"prlimit", "--fsize=100000"}));
  EXPECT_EQ(full.exit_code, 1);
  EXPECT_THAT(full.err, HasSubstr("File too large"));
  EXPECT_TRUE(RecordsOf(DumpOf(data)) == before);
}

TEST_F(StoppedStoreTest, VerifyNamesADamagedTableFile) {
  EXPECT_EQ(Admin("verify", data).out, "The store in " + data + " is sound: 3 limiters, 200 overrides and 2001 keys\n");
  const fs::path table = LargestFile(data, ".sst");
  FlipMiddleByte(table);
  const auto before = ContentsOf(data);
  const Finished verify = Admin("verify", data);
  EXPECT_EQ(verify.exit_code, 3);
  EXPECT_THAT(verify.err,
              HasSubstr(table.filename().string() + ", of column family 'keys': Corruption: block checksum"));
  EXPECT_EQ(ContentsOf(data), before);
  EXPECT_EQ(Admin("dump", data, {"--output", temp / "dump"}).exit_code, 3);
  EXPECT_THAT(NamesIn(temp.path()), ElementsAre("data"));
}

TEST_F(StoppedStoreTest, VerifyNamesAFileThatIsLostOrCut) {
  const std::string manifest = ReadFile(data + "/store/CURRENT").substr(0, 15);
  for (const std::string& name : Words{fs::path(LargestFile(data, ".sst")).filename(), manifest, "CURRENT", "FORMAT"}) {
    const std::string path = data + "/store/" + name;
    const std::string bytes = ReadFile(path);
    fs::resize_file(path, bytes.size() / 2);
    const Finished cut = Admin("verify", data);
    EXPECT_EQ(cut.exit_code, 3) << name << " was cut: " << cut.err;
    fs::remove(path);
    const Finished lost = Admin("verify", data);
    EXPECT_EQ(lost.exit_code, 3) << name << " was lost: " << lost.err;
    EXPECT_THAT(lost.err, HasSubstr(name));
    WriteFile(path, bytes);
  }
}

TEST_F(StoppedStoreTest, VerifyNamesARowThatDoesNotDecode) {
  Batch batch;
  batch.Put(Family::kCounters, RowKey(1), "\xFF");
  WriteRows(batch);
  for (const std::string& command : kReadersAndCompact) {
    const Finished finished = Admin(command, data);
    EXPECT_EQ(finished.exit_code, 3) << command;
    EXPECT_THAT(finished.err, HasSubstr("the store in " + data + " is damaged: row 0000000000000001 of 'counters'"));
  }
}

TEST_F(StoppedStoreTest, LeavesANewerStoreAlone) {
  WriteFile(data + "/store/FORMAT", "hotkvd store format 999\n");
  const auto before = ContentsOf(data);
  for (const std::string& command : kReadersAndCompact) {
    const Finished finished = Admin(command, data);
    EXPECT_EQ(finished.exit_code, 5) << command;
    EXPECT_THAT(finished.err, HasSubstr("has format 999"));
  }
  EXPECT_EQ(ContentsOf(data), before);
}

TEST_F(StoppedStoreTest, ReadersShareTheStoreAndWritersDoNot) {
  const absl::StatusOr<DataDir> reader = DataDir::LockShared(data);
  EXPECT_EQ(Admin("verify", data).exit_code, 0);
  EXPECT_EQ(Admin("compact", data).exit_code, 4);
  EXPECT_EQ(TryRestore(data, MakeDump({}), {"--force"}).exit_code, 4);
}

TEST_F(StoppedStoreTest, AMistypedDirectoryIsNeverANewStore) {
  const auto before = ContentsOf(temp.path());
  for (const std::string& command : kReadersAndCompact) {
    const Finished missing = Admin(command, temp / "dtaa");
    EXPECT_EQ(missing.exit_code, 1) << command;
    EXPECT_THAT(missing.err, HasSubstr("dtaa: No such file or directory"));
    EXPECT_THAT(Admin(command, temp.path()).err, HasSubstr("holds no store"));
    EXPECT_THAT(Admin(command, data + "/store").err, HasSubstr("give --data-dir the directory that holds it"));
  }
  EXPECT_EQ(TryRestore(temp / "no/such", MakeDump({})).exit_code, 1);
  EXPECT_EQ(TryRestore(data + "/store", MakeDump({})).exit_code, 1);
  EXPECT_THAT(Admin("restore", temp / "new", {temp / "dmup"}).err, HasSubstr("dmup: No such file or directory"));
  EXPECT_EQ(ContentsOf(temp.path()), before);
}

TEST_F(StoppedStoreTest, ShowsProgressOnATerminal) {
  const std::string line = "'" + BuiltProgram("hotkv-admin") + "' dump -d '" + data + "' -o '" + temp / "dump" + "'";
  const std::string shown = RunProgram({"script", "--quiet", "--command", line, "/dev/null"}).out;
  EXPECT_THAT(shown, HasSubstr("\rDumping: 0%"));
  EXPECT_THAT(shown, HasSubstr("\rDumped 3 limiters, 200 overrides and 2001 keys"));
}

TEST(AdminCommandLine, NamesWhatIsWrong) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "start with dump, restore, copy, import, usage, diff, compact, verify, info, events or ping"},
      {{"dmup"}, "unknown command 'dmup'"},
      {{"dump"}, "--data-dir or --url is required"},
      {{"verify"}, "--data-dir is required"},
      {{"dump", "--data-dir", ""}, "the path is empty"},
      {{"dump", "--datadir", "x"}, "unexpected '--datadir'"},
      {{"dump", "--data-dir", "x", "--limiter", "a", "b"}, "unexpected 'b'"},
      {{"restore", "--data-dir", "x"}, "FILE is required"}};
  for (auto [words, message] : cases) {
    words.insert(words.begin(), BuiltProgram("hotkv-admin"));
    const Finished finished = RunProgram(words);
    EXPECT_EQ(finished.exit_code, 2) << message;
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
}

TEST(AdminCommandLine, EveryHelpHasAnExample) {
  const std::string program = BuiltProgram("hotkv-admin");
  EXPECT_THAT(RunProgram({program, "--help"}).out, HasSubstr("Exit codes:"));
  for (const std::string command : {"dump", "restore", "compact", "verify", "info"}) {
    EXPECT_THAT(RunProgram({program, command, "--help"}).out, HasSubstr("  hotkv-admin " + command + " "));
  }
}

}  // namespace
}  // namespace hotkv::test
