#include "tests/fuzz/script.h"

#include <algorithm>

#include "daemon/resp/reply_writer.h"
#include "daemon/resp/request_parser.h"
#include "limiter/base/text.h"
#include "storage/event_rows.h"
#include "tests/fuzz/limiters.h"
#include "tests/fuzz/replies.h"
#include "tests/fuzz/target.h"
#include "tests/model/values.h"

namespace hotkv::fuzz {

Script::Script() {
  Initialize(store_);
  Start(kTestStart.wall_us);
}

void Script::Start(int64_t wall_us) {
  constexpr size_t kMostLimiters = 6;
  node_.emplace(store_, wall_us);
  node_->registry().set_max_limiters(kMostLimiters);
  events_.Start(ReadEventIndex(store_).value());
  node_->writer().RecordEvents(events_);
}

void Script::Play(std::string_view requests) {
  RequestParser parser;
  for (; parser.Next(requests, {}) == RequestParser::Result::kRequest; parser.Clear()) {
    if (!parser.arguments().empty()) Do(parser.arguments());
  }
}

void Script::Restart() {
  const std::string before = Portrait(node_->registry(), node_->operation());
  node_->Save(store_);
  Start(SystemWallUs(node_->now()));
  RequireSame(before, Portrait(node_->registry(), node_->operation()), "a restart keeps everything");
}

void Script::Do(Arguments words) {
  const std::string_view verb = words.front();
  if (verb == "WAIT" || verb == "STEP") return MoveClocks(ParseInteger(words.back()).value_or(1000), verb == "WAIT");
  if (verb == "RESTART") return Restart();
  if (verb == "FOLD") node_->writer().RequestFold();
  if (verb == "FOLD" || verb == "SAVE") return node_->Save(store_);
  for (const LimiterCommand& command : LimiterCommands()) {
    const std::string_view name = command.info.name.substr(command.info.name.find('.') + 1);
    if (EqualsIgnoringCase(name, verb) && command.info.Takes(words.size())) RunCommand(command, words);
  }
}

void Script::MoveClocks(int64_t us, bool steady_too) {
  constexpr int64_t kLatestUs = kTestStart.steady_us + (5 * kMaxWindowMs * 1000);
  const Now now = node_->now();
  us = std::clamp(us, steady_too ? 0 : -SystemWallUs(now),
                  kLatestUs - std::max({now.steady_us, now.wall_us, SystemWallUs(now)}));
  node_->set_now(steady_too ? Later(now, us) : Later(now, 0, us));
  portrait_.reset();
}

FoundEvents Script::EventsFor(const EventQuery& query) const {
  EventRead read = {.query = query};
  read.Run(&store_);
  Require(read.pages.ok(), "the saved events can be read", read.pages.status().ToString());
  return {*read.pages};
}

void Script::RunCommand(const LimiterCommand& command, Arguments words) {
  ByteBuffer out;
  ReplyWriter reply(out);
  const Operation operation = node_->operation();
  command.run({words, node_->registry(), operation, reply, {}, nullptr, this});
  node_->writer().Collect(operation.now);

  const std::vector<test::RespValue> replies = ReadReplies(out.view());
  Require(replies.size() == 1, "a command has one reply", out.view());
  std::string after = Portrait(node_->registry(), operation);
  if (portrait_ && (replies.front().type == '-' || !command.info.flags.write)) {
    RequireSame(*portrait_, after, "a refused command, or one that reads, changes nothing");
  }
  portrait_ = std::move(after);
}

}  // namespace hotkv::fuzz
