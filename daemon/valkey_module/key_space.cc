#include "daemon/valkey_module/key_space.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/engine_reply.h"
#include "daemon/valkey_module/server_events.h"
#include "daemon/valkey_module/value_type.h"
#include "limiter/partition.h"
#include "limiter/requests/request.h"

namespace hotkv::valkey {
namespace {

using engine::api;

long long max_limiters = 10'000;

bool HasRoomForApp() {
  long long room = max_limiters / 2;
  if (std::cmp_less(TheDirectory().size(), room)) return true;
  TheDirectory().Visit(0, [&room](uintptr_t /*place*/, Value& value) {
    if (value.limiter().owner() == Owner::kApp) --room;
    return true;
  });
  return room > 0;
}

// A draft has a key of its own, in its limiter's slot.
std::string DraftNameOf(std::string_view name) {
  const std::string marked = std::string(name) + "~hotkv-draft";
  std::string draft = SlotOf(marked) == SlotOf(name) ? marked : "{" + std::string(name) + "}" + marked;
  for (size_t tag = 0; SlotOf(draft) != SlotOf(name); ++tag) draft = "{" + std::to_string(tag) + "}" + marked;
  return draft;
}

// A name that the running command has looked up.
struct Visit {
  engine::String* name = nullptr;
  std::string_view name_bytes;
  Lookup found;
  // Of a name that has no limiter, the clock that a new one starts with.
  LimiterClock new_clock;
  Tally tally_before;
  ChangeLog changes;
  Operation operation{{}, changes};
};

// Kept from one command to the next, so that a check allocates nothing.
struct Scratch {
  std::array<Visit, kMaxParts> visits;
  std::array<std::string_view, 2 + (3 * kMaxParts)> arguments;
  // The latest draft's.
  engine::String* draft_name = nullptr;
};

// The catalog of one command.
class KeySpace final : public Catalog {
 public:
  KeySpace(const CommandInfo& info, engine::Context* context, EngineReply& reply, Scratch& scratch)
      : info_(info), context_(context), reply_(reply), scratch_(scratch) {}

  void Run(const LimiterCommand& command, std::span<engine::String*> words) {
    std::vector<std::string_view> long_arguments(words.size() > scratch_.arguments.size() ? words.size() : 0);
    const std::span<std::string_view> arguments =
        long_arguments.empty() ? std::span(scratch_.arguments).first(words.size()) : std::span(long_arguments);
    std::ranges::transform(words, arguments.begin(), engine::View);
    words_ = words;
    arguments_ = arguments;
    takes_key_ = command.key_place == KeyPlace::kAfterName && info_.keys.first == 1 && words.size() > 2;
    // LIST and EVENTS have no name, and no use for an operation.
    if (info_.keys.first > 0) Open(static_cast<size_t>(info_.keys.first));
    command.run({.arguments = arguments,
                 .catalog = *this,
                 .operation = scratch_.visits.front().operation,
                 .reply = reply_,
                 .fetched = &events_});
  }

  // Comes last, even after an exception, so that replicas hold whatever part of the command took effect.
  void Publish() {
    for (Visit& visit : visits()) {
      Value* value = visit.found.value;
      // All that a read can change is a fixed window's periods, which the next effect carries.
      if (info_.flags.write && value != nullptr &&
          (visit.changes.has_records() || value->limiter().tally() != visit.tally_before)) {
        Replicate(context_, visit.name, *value, {visit.operation.now}, visit.changes);
        api.signal_change(context_, visit.name);
      }
    }
    events_.Publish();
  }

  Limiter* Find(std::string_view name) override {
    const Lookup& found = VisitOf(name).found;
    if (found.wrong_type) reply_.OverrideError(kWrongType);
    return found.value != nullptr ? &found.value->limiter() : nullptr;
  }

  Limiter* Create(Definition definition, const Operation& operation) override {
    Visit& visit = VisitOf(definition.name);
    if (visit.found.wrong_type || std::cmp_greater_equal(TheDirectory().size(), max_limiters)) return nullptr;
    if (definition.owner == Owner::kApp && !HasRoomForApp()) return nullptr;
    return CreateIn(visit, std::move(definition), operation);
  }

  Limiter* FindDraft(std::string_view name) override {
    const Value* value = VisitOfDraft(name).found.value;
    return value != nullptr && value->limiter().draft() != 0 ? &value->limiter() : nullptr;
  }

  Limiter* CreateDraft(Definition definition, const Operation& operation) override {
    Visit& target = VisitOf(definition.name);
    Visit& visit = VisitOfDraft(definition.name);
    if (target.found.wrong_type || visit.found.wrong_type || visit.found.value != nullptr ||
        (target.found.value == nullptr && std::cmp_greater_equal(TheDirectory().size(), max_limiters))) {
      return nullptr;
    }
    visit.new_clock = target.found.value != nullptr ? target.found.value->clock() : target.new_clock;
    visit.operation.now = target.operation.now;
    definition.name = visit.name_bytes;
    return CreateIn(visit, std::move(definition), {operation.now, visit.changes});
  }

  void KeepDraft(Limiter& draft, const Operation& /*operation*/) override {
    Visit& visit = VisitOf(draft.name());
    // A replica needs the key before its expiry.
    Replicate(context_, visit.name, *visit.found.value, {visit.operation.now}, visit.changes);
    ExpireKey(context_, visit.name, kDraftPatienceMs);
  }

  bool PutDraftInPlace(Limiter& draft, std::string_view name, const Operation& /*operation*/) override {
    Visit& from = VisitOf(draft.name());
    Visit& to = VisitOf(name);
    if (to.found.wrong_type) return false;
    if (to.found.value != nullptr) DropKey(context_, to.name);
    MoveValue(context_, from.name, to.name);
    to.found = std::exchange(from.found, {});
    to.operation.now = from.operation.now;
    return true;
  }

  void Drop(Limiter& limiter, const Operation& /*operation*/) override {
    Visit& visit = VisitOf(limiter.name());
    visit.found = {};
    DropKey(context_, visit.name);
  }

  // So that a daemon's clients have the whole length of a name.
  size_t PrefixBytes(std::string_view name) const override { return TagBytes(name); }

  void VisitAll(const std::function<void(const Limiter&)>& visit) override {
    FindMovedValues(context_);
    TheDirectory().VisitNamed(api.selected_database(context_), [&visit](const Limiter& limiter) {
      if (limiter.draft() == 0) visit(limiter);
    });
  }

  const Operation* OwnOperation(const Limiter& limiter) override { return &VisitOf(limiter.name()).operation; }

 private:
  std::span<Visit> visits() const { return std::span(scratch_.visits).first(visit_count_); }

  Visit& VisitOf(std::string_view name) {
    for (Visit& visit : visits()) {
      if (visit.name_bytes == name) return visit;
    }
    const auto argument = std::ranges::find(arguments_, name);
    if (argument == arguments_.end()) throw std::logic_error("a command asked for a limiter that it does not name");
    return Open(static_cast<size_t>(argument - arguments_.begin()));
  }

  Visit& VisitOfDraft(std::string_view name) {
    const std::string draft = DraftNameOf(name);
    if (const auto seen = std::ranges::find(visits(), draft, &Visit::name_bytes); seen != visits().end()) return *seen;
    if (scratch_.draft_name != nullptr) api.free_string(nullptr, scratch_.draft_name);
    scratch_.draft_name = api.create_string(nullptr, draft.data(), draft.size());
    return Open(scratch_.draft_name, engine::View(scratch_.draft_name));
  }

  Limiter* CreateIn(Visit& visit, Definition definition, const Operation& operation) {
    auto value = std::make_unique<Value>();
    value->clock() = visit.new_clock;
    value->Create(std::move(definition), operation);
    visit.found.value = &Store(context_, visit.name, std::move(value));
    return &visit.found.value->limiter();
  }

  Visit& Open(size_t argument) { return Open(words_[argument], arguments_[argument]); }
  Visit& Open(engine::String* name, std::string_view name_bytes) {
    Visit& visit = scratch_.visits.at(visit_count_);
    visit.changes.Clear();
    visit.changes.set_events(&events_.log());
    visit.name = name;
    visit.name_bytes = name_bytes;
    visit.found = LookUp(context_, visit.name, info_.flags.write ? engine::kOpenToWrite : engine::kOpenToRead);
    if (++visit_count_ == 1) ReadMoment(visit.found.value);
    LimiterClock* clock = &visit.new_clock;
    if (Value* value = visit.found.value) {
      value->SetOutOfMemory((flags_ & engine::kOutOfMemory) != 0);
      value->set_importing(false);
      visit.tally_before = value->limiter().tally();
      clock = &value->clock();
    } else {
      clock->Start(machine_);
    }
    visit.operation.now = clock->Read(machine_, (flags_ & engine::kIsReplica) != 0).now;
    return visit;
  }

  // The engine shows one command at a time, so this is the only work that a key's cache misses can overlap with.
  void ReadMoment(const Value* first) {
    const Limiter* limiter = takes_key_ && first != nullptr ? &first->limiter() : nullptr;
    const uint64_t hash = limiter != nullptr ? limiter->Hash(arguments_[2]).hash : 0;
    if (limiter != nullptr) limiter->keys().PrefetchIndex(hash);
    machine_ = ReadMachineClocks();
    flags_ = api.context_flags(context_);
    if (limiter != nullptr) limiter->keys().PrefetchEntry(hash);
  }

  const CommandInfo& info_;
  engine::Context* context_;
  DatabaseEvents events_{context_};
  EngineReply& reply_;
  Scratch& scratch_;
  int flags_ = 0;
  MachineTime machine_;
  std::span<engine::String*> words_;
  Arguments arguments_;
  bool takes_key_ = false;
  size_t visit_count_ = 0;
};

}  // namespace

bool RegisterSettings(engine::Context* context) {
  const auto get = [](const char* /*name*/, void* /*data*/) { return max_limiters; };
  const auto set = [](const char* /*name*/, long long value, void* /*data*/, engine::String** /*error*/) {
    max_limiters = value;
    return engine::kOk;
  };
  return api.add_number_setting(context, "max-limiters", max_limiters, 0, 1, 1'000'000, get, set, nullptr, nullptr) ==
             engine::kOk &&
         RegisterEventSettings(context) && api.load_settings(context) == engine::kOk;
}

void RunCommand(const LimiterCommand& command, engine::Context* context, std::span<engine::String*> words) noexcept {
  static Scratch scratch;
  EngineReply reply(context);
  std::optional<KeySpace> keys;
  if (!engine::Guarded([&] { keys.emplace(command.info, context, reply, scratch).Run(command, words); }))
    reply.Abandon();
  if (keys) engine::Guarded([&] { keys->Publish(); });
}

}  // namespace hotkv::valkey
