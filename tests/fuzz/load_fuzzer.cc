// RATELIMIT.LOAD. The parts of the input are a message and a slice in turn, all for one limiter.
#include <array>

#include "daemon/commands/handlers.h"
#include "daemon/resp/reply_writer.h"
#include "tests/fuzz/limiters.h"
#include "tests/fuzz/replies.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/target.h"

namespace hotkv::fuzz {

void TryInput(std::string_view input) {
  Script script;
  script.Play("DEFINE a 10 day ALGO fixed_window PLAN pro 50 BAN 1m KEEP 2\r\nCHECK a k COST 3\r\n");
  const std::vector<std::string_view> parts = SplitParts(input);
  for (size_t at = 0; at + 1 < parts.size(); at += 2) {
    const std::array<std::string_view, 5> words = {"ratelimit.load", "a", "0", parts[at], parts[at + 1]};
    ByteBuffer out;
    ReplyWriter reply(out);
    RunLoad({words, script.node().registry(), script.node().operation(), reply});
    Require(ReadReplies(out.view()).size() == 1, "a command has one reply", out.view());
    Require(script.node().registry().Names() == std::vector<std::string>{"a"}, "no draft is seen, and no limiter lost");
  }
  // A draft's keys may have marks that no limiter gives, and for those it is enough that the store opens.
  if (script.node().registry().Find("a")->id() == 1) script.Restart();
  const auto require_readable = [&script](std::string_view property) {
    script.node().Save(script.store());
    const absl::Status read = Recover(script.store(), {.with_cold_keys = true}).status();
    Require(read.ok(), property, read.ToString());
  };
  require_readable("the store opens");
  Exercise(*script.node().registry().Find("a"), script.node().operation(), /*may_be_damaged=*/true);
  script.node().cold_keys().set_max_disk(kMaxInteger);
  script.node().StepCold(/*evicts=*/true);
  require_readable("what was loaded can go cold");
}

}  // namespace hotkv::fuzz
