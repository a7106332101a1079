// Plays the files in timelines/, and every block of the manual that is marked `timeline`. Their lines are:
//   case TITLE [from TIME]      starts on an empty store, at this RFC 3339 time
//   at MS                       moves both clocks to this long after the start
//   step-wall MS                moves the wall clock alone
//   restart [MS]                saves, stays down this long, and starts
//   crash                       loses what the write-behind has not had time to save, and starts
//   [Nx] COMMAND -> REPLY       sends it N times; the last reply has to fit, as in tests/support/pattern.h
//   # COMMENT
#include <absl/time/time.h>
#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <map>
#include <random>
#include <sstream>

#include "tests/session/rig.h"
#include "tests/support/pattern.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

class Player {
 public:
  void Play(const std::string& line) {
    const Words words = SplitWords(line);
    if (words.empty() || words[0].starts_with('#')) return;
    const int64_t number_us = words.size() == 2 && words[0] != "case" ? std::llround(std::stod(words[1]) * 1000) : 0;
    if (words[0] == "case") {
      Begin(words.size() > 2 && words[words.size() - 2] == "from" ? words.back() : "2031-01-01T00:00:00Z");
    } else if (words[0] == "at") {
      ASSERT_GE(number_us, elapsed_us_);
      Advance(number_us - elapsed_us_);
      rig_->RunLoop();
    } else if (words[0] == "step-wall") {
      rig_->StepWall(number_us);
    } else if (words[0] == "restart" || words[0] == "crash") {
      Restart(words[0] == "restart", number_us);
    } else {
      Exchange(line);
    }
  }

  int exchanges() const { return exchanges_; }

 private:
  void Begin(const std::string& time) {
    absl::Time start;
    ASSERT_TRUE(absl::ParseTime("%Y-%m-%dT%H:%M:%S%Ez", time, &start, nullptr));
    client_.reset();
    client_.emplace(rig_.emplace(absl::ToUnixMicros(start)));
    elapsed_us_ = 0;
  }
  void Advance(int64_t us) {
    rig_->Advance(us);
    elapsed_us_ += us;
  }
  void Restart(bool save, int64_t downtime_us) {
    client_.reset();
    if (save) rig_->Save();
    // What is due gets saved without anyone asking.
    WaitUntil("the write-behind is done", [this] {
      rig_->RunLoop();
      const Service& service = rig_->service();
      return service.persistence.write_behind().OldestUnsavedAgeUs(service.clock.Read()) < 100'000;
    });
    rig_->Kill();
    Advance(downtime_us);
    rig_->Start();
    client_.emplace(*rig_);
  }
  void Exchange(const std::string& line) {
    const size_t arrow = line.find(" -> ");
    ASSERT_NE(arrow, std::string::npos);
    Words request = SplitWords(line.substr(0, arrow));
    int times = 1;
    if (std::isdigit(request[0][0]) != 0) {
      times = std::stoi(request[0]);
      request.erase(request.begin());
    }
    std::string reply;
    for (; times > 0; --times) reply = client_->Call(request).Show();
    EXPECT_TRUE(FitsPattern(reply, line.substr(arrow + 4))) << "got " << reply;
    ++exchanges_;
  }

  std::optional<Rig> rig_;
  std::optional<RigClient> client_;
  int64_t elapsed_us_ = 0;
  int exchanges_ = 0;
};

// Returns how many replies it checked.
int PlayFile(const std::string& path) {
  const bool markdown = path.ends_with(".md");
  Player player;
  std::istringstream lines(ReadFile(path));
  bool playing = !markdown;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const testing::ScopedTrace trace(path.c_str(), ++number, line);
    if (markdown && line.starts_with("```")) {
      playing = line == "```timeline";
      if (playing) player.Play("case of the manual");
    } else if (playing) {
      player.Play(line);
    }
  }
  return player.exchanges();
}

TEST(Timelines, Files) {
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(HOTKV_SOURCE_DIR "/tests/session/timelines")) {
    EXPECT_GT(PlayFile(file.path()), 0) << file.path();
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(Timelines, CommandReference) { EXPECT_GT(PlayFile(HOTKV_SOURCE_DIR "/docs/commands.md"), 0); }

TEST(Timelines, Recipes) { EXPECT_GT(PlayFile(HOTKV_SOURCE_DIR "/docs/recipes.md"), 0); }

TEST(Timelines, TheManualNamesEveryCommand) {
  Rig rig;
  std::string manual = ReadFile(HOTKV_SOURCE_DIR "/docs/commands.md");
  for (char& c : manual) c = c == ' ' ? '|' : static_cast<char>(std::tolower(c));
  for (const auto& [name, command] : rig.sessions().commands().all()) {
    EXPECT_NE(manual.find("`" + name), std::string::npos) << name;
  }
}

// The model behind the advice in docs/recipes.md. Returns the percentage of the quota that was really used.
int64_t ShareOfQuotaUsed(const std::string& algo) {
  constexpr int64_t kPerMinute = 100'000;
  constexpr int64_t kMinutes = 60;
  struct Stream {
    int64_t began_s;
    int64_t tokens;
  };
  Rig rig;
  RigClient client(rig);
  client.Say("RATELIMIT.CREATE tokens " + std::to_string(kPerMinute) + " 60000 ALGO " + algo);
  std::mt19937 random(1);
  std::multimap<int64_t, Stream> ending;
  int64_t used = 0;
  for (int64_t second = 0; second < kMinutes * 60; ++second, rig.Advance(1'000'000)) {
    for (; !ending.empty() && ending.begin()->first == second; ending.erase(ending.begin())) {
      const Stream& stream = ending.begin()->second;
      client.Call({"RATELIMIT.ADJUST", "tokens", "k", std::to_string(-3 * stream.tokens), "AGE",
                   std::to_string((second - stream.began_s) * 1000)});
    }
    while (true) {
      const auto tokens = static_cast<int64_t>(100 + (random() % 1901));
      const RespValue decision = client.Call({"RATELIMIT.CHECK", "tokens", "k", "COST", std::to_string(4 * tokens)});
      if (decision.items.at(0).Integer() == 0) break;
      ending.emplace(second + 1 + static_cast<int64_t>(random() % 120), Stream{second, tokens});
      used += tokens;
    }
  }
  return 100 * used / (kPerMinute * kMinutes);
}

TEST(Recipes, OnlyABucketGetsOverEstimatesBack) {
  const std::string manual = ReadFile(HOTKV_SOURCE_DIR "/docs/recipes.md");
  for (const std::string algo : {"token_bucket", "sliding_window"}) {
    const std::string row = "| `" + algo + "` | " + std::to_string(ShareOfQuotaUsed(algo)) + "% |";
    EXPECT_NE(manual.find(row), std::string::npos) << row;
  }
}

}  // namespace
}  // namespace hotkv::test
