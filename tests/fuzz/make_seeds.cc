// Usage: make-seeds DIRECTORY SCRIPT...
// Plays each script, and writes what it leaves as seeds under DIRECTORY/store, effect and load. So the seeds of the
// binary formats are always what the code writes today.
#include <filesystem>
#include <string>

#include "daemon/commands/loading/draft_records.h"
#include "daemon/commands/loading/load_messages.h"
#include "limiter/saving/effect.h"
#include "tests/fuzz/limiters.h"
#include "tests/fuzz/rows.h"
#include "tests/fuzz/script.h"
#include "tests/support/files.h"
#include "tools/admin/loading/copied_keys.h"

namespace hotkv::fuzz {
namespace {

// A saved value, and then the effect of some commands.
std::string EffectsOf(Limiter& limiter, Now now) {
  std::string input;
  const Stamp stamp = {.now = now};
  WriteWholeLimiter(limiter, stamp, [&](std::string_view effect) { input.append(effect).append(kPartMark); });
  ChangeLog changes;
  Exercise(limiter, {now, changes});
  ByteBuffer effect;
  Told told;
  WriteEffect(limiter, stamp, changes, told, effect);
  return input.append(effect.view());
}

// A restore of the limiter, and then a copy and an import of its keys.
std::string LoadsOf(Limiter& limiter, Now now) {
  std::string input;
  ByteBuffer slice;
  const auto add_key = [&slice](std::string_view key, std::string_view record) {
    slice.AppendSized(key);
    slice.AppendSized(record);
  };
  const auto send = [&](const LoadMessage& message) {
    input.append(Pack(message)).append(kPartMark).append(slice.view()).append(kPartMark);
    slice.Clear();
  };
  limiter.PeriodsAt(Operation::Unsaved(now));
  const std::string tally = Encode(limiter.tally());
  send({.draft = 1,
        .definition = Encode(limiter.definition()),
        .tally = tally,
        .dump_ms = now.wall_ms(),
        .may_replace = true});
  VisitDraftRecords(limiter, add_key);
  send({.step = LoadStep::kFill, .draft = 1});
  send({.step = LoadStep::kCommit, .draft = 1, .slices = 1, .tally = tally, .may_replace = true});
  admin::RecordCounts counts;
  for (const auto& [key, copied] : admin::ReadCopiedKeys(limiter, "b", Operation::Unsaved(now), counts))
    add_key(key, Pack(copied));
  send({.step = LoadStep::kCopy, .source = {"b", limiter.policy().algorithm, now.steady_ms()}});
  add_key("k", Pack(ImportedKey{"", 5, now.wall_ms()}));
  send({LoadStep::kImport});
  return input;
}

void MakeSeeds(const std::filesystem::path& directory, const std::filesystem::path& script_path) {
  const auto write = [&](const char* target, LimiterId id, std::string_view bytes) {
    std::filesystem::create_directories(directory / target);
    test::WriteFile(directory / target / (script_path.filename().string() + std::to_string(id)), bytes);
  };
  Script script;
  script.Play(test::ReadFile(script_path));
  Node& node = script.node();
  node.Save(script.store());
  write("store", 0, PackRows(script.store()));
  for (const auto& [id, limiter] : node.registry().limiters()) {
    write("effect", id, EffectsOf(*limiter, node.now()));
    write("load", id, LoadsOf(*limiter, node.now()));
  }

  Script cold;
  cold.Play(test::ReadFile(script_path));
  cold.node().cold_keys().set_max_disk(kMaxInteger);
  cold.node().StepCold(/*evicts=*/true);
  cold.node().Save(cold.store());
  write("store", 1, PackRows(cold.store()));
}

}  // namespace
}  // namespace hotkv::fuzz

int main(int count, char** arguments) try {
  for (int i = 2; i < count; ++i) hotkv::fuzz::MakeSeeds(arguments[1], arguments[i]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "make-seeds: %s\n", error.what());
  return 1;
}
