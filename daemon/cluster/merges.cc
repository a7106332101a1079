#include "daemon/cluster/merges.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "daemon/commands/errors.h"
#include "daemon/commands/handlers.h"
#include "limiter/base/text.h"

namespace hotkv::cluster {
namespace {

// The fields of STATS and INFO that add up. All others are the policy, which every partition has whole.
constexpr auto kSummedFields =
    std::to_array<std::string_view>({"unique_keys", "total_allowed", "total_denied", "total_charged", "total_refunded",
                                     "overrides", "memory_bytes", "holds", "receipts"});

bool IsNotFound(const ReplyValue& reply) { return reply.is_error() && reply.text == kLimiterNotFound; }

ReplyValue ExplainPartialChange(const std::vector<ReplyValue>& replies, const ReplyValue& failure, size_t partitions,
                                std::string_view remedy) {
  const auto failures = static_cast<size_t>(std::ranges::count_if(replies, &ReplyValue::is_error));
  if (failures == replies.size()) return failure;
  return {.type = ReplyValue::Type::kError,
          .text = fmt::format("ERR only {} of {} partitions have the change; it is safe to {}. The others say: {}",
                              partitions - failures, partitions, remedy, failure.text)};
}

// Each plan is its name, its limit, and how many keys are on it.
void AddPlans(ReplyValue& sum, const ReplyValue& more) {
  for (ReplyValue& plan : sum.items) {
    for (const ReplyValue& other : more.items) {
      if (plan.items.size() > 2 && plan[0].text == other[0].text) plan.items[2].number += other[2].number;
    }
  }
}

ReplyValue MergeFields(std::string_view name, std::vector<ReplyValue>& replies) {
  ReplyValue sum = std::move(replies.front());
  const std::string full_name = CommandWord(sum[1].text);
  for (size_t at = 1; at < sum.items.size(); at += 2) {
    const std::string& field = sum[at - 1].text;
    ReplyValue& value = sum.items[at];
    if (field == "name") value.text = name;
    if (const size_t start = value.text.find(" " + full_name + " "); field == "define" && start != std::string::npos) {
      value.text.replace(start + 1, full_name.size(), CommandWord(name));
    }
    for (const ReplyValue& other : std::span(replies).subspan(1)) {
      if (std::ranges::count(kSummedFields, field) > 0) value.number = SaturatingAdd(value.number, other[at].number);
      if (field == "plans") AddPlans(value, other[at]);
    }
  }
  return sum;
}

// The servers have accepted the options, so each is a word and its value.
size_t CountAskedFor(Arguments arguments, int64_t usual) {
  for (size_t at = 2; at + 1 < arguments.size(); at += 2) {
    if (EqualsIgnoringCase(arguments[at], "COUNT")) usual = ParseInteger(arguments[at + 1]).value_or(usual);
  }
  return static_cast<size_t>(usual);
}

// Each reply is a list of keys, with a number after each.
ReplyValue MergeKeyLists(std::vector<ReplyValue>& replies, size_t most, bool highest_first) {
  std::vector<std::pair<std::string, int64_t>> all;
  for (ReplyValue& reply : replies) {
    for (size_t at = 1; at < reply.items.size(); at += 2) all.emplace_back(reply[at - 1].text, reply[at].number);
  }
  std::ranges::sort(all, {}, [&](const auto& one) {
    return std::tuple(highest_first ? -one.second : 0, std::string_view(one.first));
  });
  ReplyValue merged = {.type = ReplyValue::Type::kArray};
  for (auto& [key, number] : std::span(all).first(std::min(all.size(), most))) {
    merged.items.push_back({.type = ReplyValue::Type::kBulk, .text = std::move(key)});
    merged.items.push_back({.type = ReplyValue::Type::kInteger, .number = number});
  }
  return merged;
}

}  // namespace

ReplyValue MergeReplies(const LimiterCommand& command, Arguments arguments, std::vector<ReplyValue> replies) {
  const size_t partitions = replies.size();
  if (std::ranges::all_of(replies, IsNotFound)) return replies.front();
  // A limiter that is made at its first use is only in the partitions that have been used.
  std::erase_if(replies, IsNotFound);
  if (const auto failed = std::ranges::find_if(replies, &ReplyValue::is_error); failed != replies.end()) {
    const std::string_view remedy =
        command.cluster.reply == ReplyShape::kCreation ? "finish with DEFINE" : "send it again";
    return command.info.flags.write ? ExplainPartialChange(replies, *failed, partitions, remedy) : *failed;
  }
  switch (command.cluster.reply) {
    case ReplyShape::kFieldArray:
    case ReplyShape::kFieldMap:
      return MergeFields(arguments[1], replies);
    case ReplyShape::kRanking:
      return MergeKeyLists(replies, CountAskedFor(arguments, kUsualTopCount), true);
    case ReplyShape::kKeyPage:
      return MergeKeyLists(replies, CountAskedFor(arguments, kUsualPageCount), false);
    case ReplyShape::kChange:
    case ReplyShape::kCreation:
    case ReplyShape::kPlain:
      break;
  }
  return replies.front();
}

}  // namespace hotkv::cluster
