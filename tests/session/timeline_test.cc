// Plays the files in timelines/, and every block of the manual that is marked `timeline`. Their lines are:
//   case TITLE [from TIME]      starts on an empty store, at this RFC 3339 time
//   at MS                       moves both clocks to this long after the start
//   wait TIME                   moves both clocks on by this long
//   step-wall TIME              moves the wall clock alone, which may be back
//   restart [TIME [STEP]]       saves, stays down this long, and starts with the wall clock moved by STEP
//   crash                       loses what the write-behind has not had time to save, and starts
//   [Nx] COMMAND -> REPLY       sends it N times; the last reply has to fit, as in tests/support/pattern.h
//   # COMMENT
// A TIME is milliseconds, or has a unit. In a command, "" is an empty word.
#include <absl/strings/str_cat.h>
#include <absl/time/time.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <random>
#include <sstream>

#include "limiter/base/duration.h"
#include "tests/session/rig.h"
#include "tests/support/pattern.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

int64_t ReadMicroseconds(const std::string& time) {
  if (time.starts_with('-')) return -ReadMicroseconds(time.substr(1));
  return std::isdigit(time.back()) != 0 ? std::llround(std::stod(time) * 1000) : ParseDuration(time).ms * 1000;
}

class Player {
 public:
  void Play(const std::string& line) {
    const Words words = SplitWords(line);
    if (words.empty() || words[0].starts_with('#')) return;
    const auto time_us = [&words](size_t at) { return at < words.size() ? ReadMicroseconds(words[at]) : 0; };
    if (words[0] == "case") {
      Begin(words.size() > 2 && words[words.size() - 2] == "from" ? words.back() : "2031-01-01T00:00:00Z");
    } else if (words[0] == "at" || words[0] == "wait") {
      const int64_t pause_us = time_us(1) - (words[0] == "at" ? elapsed_us_ : 0);
      ASSERT_GE(pause_us, 0);
      Advance(pause_us);
      // A write that was under way when the clocks jumped looks stalled until it ends.
      WaitUntil("the store is healthy, and has read what the sweeper asks for", [this] {
        rig_->RunLoop();
        Persistence& persistence = rig_->service().persistence;
        return persistence.health().trouble().empty() &&
               (!persistence.has_cold_keys() || persistence.cold_keys().fetcher().idle());
      });
    } else if (words[0] == "step-wall") {
      rig_->StepWall(time_us(1));
    } else if (words[0] == "restart" || words[0] == "crash") {
      Restart(words[0] == "restart", time_us(1), time_us(2));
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
  void Restart(bool save, int64_t downtime_us, int64_t step_us) {
    client_.reset();
    if (save) rig_->Save();
    // What is due gets saved without anyone asking.
    WaitUntil("the write-behind is done", [this] {
      rig_->RunLoop();
      const Service& service = rig_->service();
      return Rig::has_cluster() ||
             service.persistence.write_behind().OldestUnsavedAgeUs(service.clock.Read()) < 100'000;
    });
    rig_->Kill();
    Advance(downtime_us);
    rig_->StepWall(step_us);
    rig_->Start();
    client_.emplace(*rig_);
  }
  void Exchange(const std::string& line) {
    const size_t arrow = line.find(" -> ");
    ASSERT_NE(arrow, std::string::npos);
    Words request = SplitWords(line.substr(0, arrow));
    std::ranges::replace(request, std::string(R"("")"), std::string());
    int times = 1;
    if (std::isdigit(request[0][0]) != 0) {
      times = std::stoi(request[0]);
      request.erase(request.begin());
    }
    std::string reply;
    for (; times > 0; --times) reply = client_->Call(request).Show();
    // The module sweeps keys away by a timer of its own, which the rig's clock does not drive.
    if (Rig::has_cluster() && request[0] == "RATELIMIT.STATS") {
      WaitUntil("STATS fits",
                [&] { return FitsPattern(reply = client_->Call(request).Show(), line.substr(arrow + 4)); });
    }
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

TEST(Timelines, Events) { EXPECT_GT(PlayFile(HOTKV_SOURCE_DIR "/docs/events.md"), 0); }

TEST(Timelines, Recipes) { EXPECT_GT(PlayFile(HOTKV_SOURCE_DIR "/docs/recipes.md"), 0); }

TEST(Timelines, MovingFromRedisCell) { EXPECT_GT(PlayFile(HOTKV_SOURCE_DIR "/docs/redis-cell.md"), 0); }

TEST(Timelines, TheManualNamesEveryCommand) {
  Rig rig;
  std::string manual = ReadFile(HOTKV_SOURCE_DIR "/docs/commands.md");
  for (char& c : manual) c = c == ' ' ? '|' : static_cast<char>(std::tolower(c));
  for (const auto& [name, command] : rig.sessions().commands().all()) {
    EXPECT_NE(manual.find("`" + name), std::string::npos) << name;
  }
}

// One request to an LLM gateway, which is estimated at four times the tokens that it uses.
struct Stream {
  std::string id;
  int64_t began_s;
  int64_t tokens;

  int64_t estimate() const { return 4 * tokens; }
};

// One way to pay for a stream: the commands at its beginning and at its end.
struct Payment {
  std::string (*begin)(const Stream& stream);
  std::string (*end)(const Stream& stream, int64_t now_s);
};

constexpr Payment kByHold = {[](const Stream& stream) {
                               return absl::StrCat("RATELIMIT.HOLD ", stream.id, " 5m 1 tokens k ", stream.estimate());
                             },
                             [](const Stream& stream, int64_t /*now_s*/) {
                               return absl::StrCat("RATELIMIT.SETTLE ", stream.id, " 1 tokens k ", stream.tokens);
                             }};

constexpr Payment kByAdjust = {
    [](const Stream& stream) { return absl::StrCat("RATELIMIT.CHECK tokens k COST ", stream.estimate()); },
    [](const Stream& stream, int64_t now_s) {
      return absl::StrCat("RATELIMIT.ADJUST tokens k ", stream.tokens - stream.estimate(), " AGE ",
                          (now_s - stream.began_s) * 1000);
    }};

// The model behind the advice in docs/recipes.md. Returns the percentage of an hour's quota that was really used.
int64_t ShareOfQuotaUsed(const std::string& policy, const Payment& payment) {
  constexpr int64_t kTokensPerHour = 6'000'000;
  constexpr int64_t kOnTheHourUs = 500'000 * 3'600'000'000;
  Rig rig(kOnTheHourUs);
  RigClient client(rig);
  EXPECT_EQ(client.Say("RATELIMIT.DEFINE tokens " + policy), "+OK");
  std::mt19937 random(1);
  std::multimap<int64_t, Stream> ending;
  int64_t used = 0;
  for (int64_t second = 0; second < 3600; ++second, rig.Advance(1'000'000)) {
    for (; !ending.empty() && ending.begin()->first == second; ending.erase(ending.begin())) {
      EXPECT_THAT(client.Say(payment.end(ending.begin()->second, second)), testing::StartsWith("["));
    }
    while (true) {
      const Stream stream = {absl::StrCat("after-", used), second, static_cast<int64_t>(100 + (random() % 1901))};
      if (client.Call(SplitWords(payment.begin(stream))).items.at(0).Integer() == 0) break;
      ending.emplace(second + 1 + static_cast<int64_t>(random() % 120), stream);
      used += stream.tokens;
    }
  }
  return 100 * used / kTokensPerHour;
}

TEST(Recipes, StateTheShareOfTheQuotaThatHoldsAndAdjustAchieve) {
  const std::string manual = ReadFile(HOTKV_SOURCE_DIR "/docs/recipes.md");
  for (const std::string policy :
       {"6000000 1h ALGO fixed_window", "100000 1m ALGO token_bucket", "100000 1m ALGO sliding_window"}) {
    const std::string row = absl::StrCat("| `", policy, "` | ", ShareOfQuotaUsed(policy, kByHold), "% | ",
                                         ShareOfQuotaUsed(policy, kByAdjust), "% |");
    EXPECT_NE(manual.find(row), std::string::npos) << row;
  }
}

}  // namespace
}  // namespace hotkv::test
