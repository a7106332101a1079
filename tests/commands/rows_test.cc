#include <gtest/gtest.h>

#include "daemon/commands/named_keys.h"
#include "tests/support/resp_value.h"

namespace hotkv {
namespace {

TEST(Rows, PlaceKeysWhereTheirHelpDoes) {
  for (const LimiterCommand& command : LimiterCommands()) {
    const auto docs = command.info.arguments;
    const auto is_key = [](const ArgumentDoc& doc) {
      return (doc.name == "key" && doc.token.empty()) || (doc.part_count > 1 && doc.parts[1].name == "key");
    };
    const auto key = std::ranges::find_if(docs, is_key);
    EXPECT_EQ(command.key_place <= KeyPlace::kSlice, key == docs.end()) << command.info.name;
    EXPECT_EQ(command.key_place == KeyPlace::kFirst, !docs.empty() && key == docs.begin()) << command.info.name;
    if (command.cluster.routing == Routing::kByKey) {
      EXPECT_NE(command.key_place, KeyPlace::kNone) << command.info.name;
    }
  }
}

TEST(Rows, FindAnIdAndNothingThatLooksLikeOne) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"check a k", ""},
                                                                  {"check a ID", ""},
                                                                  {"check ID k", ""},
                                                                  {"check a k iD x", "x"},
                                                                  {"check a k ID x COST 2", "x"},
                                                                  {"check a k COST ID", ""},
                                                                  {"adjust a ID 1", ""},
                                                                  {"adjust a k 1 AGE 5 id x", "x"},
                                                                  {"checkall 1 a ID 1", ""},
                                                                  {"checkall 2 a k 1 b ID 1", ""},
                                                                  {"checkall 3 a k 1 b j 1 ID ID 1", ""},
                                                                  {"checkall 2 a k 1 b j 1 ID x", "x"},
                                                                  {"hold x 1s 1 a k 1", "x"},
                                                                  {"settle x 1 a k 1", "x"},
                                                                  {"throttle a k 1 1 ID 1", ""}};
  for (const auto& [line, id] : cases) {
    const auto whole = test::SplitWords("ratelimit." + line);
    const std::vector<std::string_view> words(whole.begin(), whole.end());
    EXPECT_EQ(FindId(*FindLimiterCommand(words[0]), words), id) << line;
  }
}

}  // namespace
}  // namespace hotkv
