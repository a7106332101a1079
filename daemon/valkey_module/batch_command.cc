// Many clients' commands on one limiter, as one command. They share its lookup, its time and its effect, and their
// keys' cache misses overlap.
#include <vector>

#include "daemon/commands/checks.h"
#include "daemon/commands/front_messages.h"
#include "daemon/commands/named_keys.h"
#include "daemon/resp/reply_writer.h"
#include "daemon/resp/request_parser.h"
#include "daemon/valkey_module/engine_reply.h"
#include "daemon/valkey_module/front_commands.h"

namespace hotkv::valkey {
namespace {

class Batch {
 public:
  // False unless every command may be in this limiter's batch. The limiter is null if there is none yet.
  bool Read(std::string_view input, std::string_view name, const Limiter* limiter) {
    // A daemon's client may send half as much, and names get a prefix.
    constexpr RequestLimits kLimits = {.max_arguments = 2048, .max_bytes = size_t{2} << 20};
    parser_.Clear();
    entries_.clear();
    keys_.clear();
    const LimiterCommand* command = nullptr;
    bool fits = true;
    while (fits && !input.empty()) {
      const size_t first = parser_.arguments().size();
      if (entries_.size() == kMaxBatchCommands || parser_.Next(input, kLimits) != RequestParser::Result::kRequest) {
        return false;
      }
      const Arguments words = parser_.arguments().subspan(first);
      if (words.empty()) return false;
      if (command == nullptr || !SameBytes(words[0], command->info.name)) command = FindLimiterCommand(words[0]);
      if (command == nullptr || !IsBatchable(*command) || !command->info.Takes(words.size())) return false;
      entries_.push_back({command, first, words.size()});
      ForEachNamedKey(*command, words, [&](std::string_view its_name, std::string_view key) {
        fits &= SameBytes(its_name, name);
        if (limiter != nullptr) keys_.push_back({limiter->Hash(key).hash});
      });
    }
    return fits;
  }

  void Prefetch(const Limiter& limiter) {
    for (int stage = 0; stage < limiter.prefetch_stages(); ++stage) {
      for (auto& [hash, guess] : keys_) limiter.Prefetch(hash, stage, guess);
    }
  }

  // Returns the replies.
  std::string_view Run(const Call& call) {
    replies_.Clear();
    ReplyWriter reply(replies_);
    for (const auto& [command, first, count] : entries_) {
      command->run({parser_.arguments().subspan(first, count), call.catalog, call.operation, reply});
    }
    return replies_.view();
  }

 private:
  struct Entry {
    const LimiterCommand* command;
    size_t first_word;
    size_t word_count;
  };

  RequestParser parser_;
  std::vector<Entry> entries_;
  struct Ahead {
    uint64_t hash = 0;
    const KeyTable::Entry* guess = nullptr;
  };
  std::vector<Ahead> keys_;
  ByteBuffer replies_;
};

}  // namespace

void RunBatch(const Call& call) {
  // Kept from one call to the next, so that a batch allocates nothing.
  static Batch batch;
  const Limiter* limiter = call.catalog.Find(call.arguments[1]);
  // The key holds another type, which every command is told.
  if (limiter == nullptr && dynamic_cast<EngineReply&>(call.reply).has_override()) return call.reply.Error({});
  if (!Require(call, batch.Read(call.arguments[2], call.arguments[1], limiter), kBadMessage)) return;
  if (limiter != nullptr) batch.Prefetch(*limiter);
  call.reply.Bulk(batch.Run(call));
}

}  // namespace hotkv::valkey
