#include "tests/model/node.h"

#include "limiter/cold/key_mover.h"

#include <utility>

#include "tests/model/values.h"

namespace hotkv {
namespace {

Recovered LoadOrThrow(Store& store, int64_t wall_us) {
  absl::StatusOr<Recovered> loaded = RecoverLiveKeys(store, {.wall_us = wall_us});
  ThrowIfFailed(loaded.status());
  return *std::move(loaded);
}

}  // namespace

void Initialize(Store& store, uint64_t hash_seed) {
  Batch batch;
  PutManifest(batch, {.seed = hash_seed, .clock = kTestStart});
  ThrowIfFailed(store.Write(batch));
}

Node::Node(Store& store, int64_t wall_us, const WriteBehindOptions& options)
    : loaded_(LoadOrThrow(store, wall_us)),
      now_(Resume(loaded_.manifest.clock, wall_us)),
      writer_(*loaded_.registry, loaded_.manifest, now_, options),
      readable_([&store] { return &store; }) {}

Answer Node::Run(const ModelCommand& command) {
  std::vector<std::shared_ptr<const Fetcher::Pin>> pins;
  for (const ModelCommand::Target& target : command.targets) {
    Limiter* limiter = registry().Find(target.name);
    if (limiter == nullptr || command.verb == ModelCommand::Verb::kStats) continue;
    // MAXKEYS is exact only once the sweep has brought the limiter's keys back, so this takes the earliest moment.
    for (uint64_t hash = 0; limiter->policy().max_keys > 0 && limiter->has_cold_rows();) {
      const ColdRange range = ReadRange(*limiter, hash);
      for (const auto& [place, bytes] : range.rows) Fetch(*limiter, {place.second, place.first}, pins);
      hash = range.last_hash + 1;
    }
    Fetch(*limiter, limiter->Hash(target.key), pins);
  }
  return Execute(command, registry(), writer_.changes(), std::bind_front(&Node::ReadRange, this));
}

void Node::Fetch(Limiter& limiter, const Key& key, std::vector<std::shared_ptr<const Fetcher::Pin>>& pins) {
  if (KeyMover(limiter).Use(key) || !cold_keys_.filter().MayBeCold(limiter, key)) return;
  Await(pins.emplace_back(cold_keys_.fetcher().Fetch(limiter, key))->outcome);
}

ColdRange Node::ReadRange(const Limiter& limiter, uint64_t first_hash) {
  const std::shared_ptr<const Fetcher::View> view = cold_keys_.fetcher().Look(limiter.id(), first_hash);
  Await(view->outcome);
  return view->range;
}

// No batch can go out meanwhile, so this does not wait for a full one.
void Node::Await(const Fetcher::Outcome& outcome) {
  Fetcher& fetcher = cold_keys_.fetcher();
  while (outcome == Fetcher::Outcome::kPending) {
    if (const std::shared_ptr<ColdRead> read = fetcher.NextRead(writer_.saved_ticket())) {
      read->Run(readable_());
    } else {
      RunRead();
    }
    fetcher.TakeReads(writer_.saved_ticket(), /*has_room=*/true, [](const ColdRead& /*read*/) {});
  }
  if (outcome != Fetcher::Outcome::kAtHand) throw Unreadable();
}

void Node::StepCold(bool evicts) {
  const auto start_read = [this](std::shared_ptr<ColdRead> read) { reads_.push_back(std::move(read)); };
  if (evicts) registry().memory().set_cap(0);
  cold_keys_.Step(now_, {.start_read = start_read, .on_read = [](const ColdRead& /*read*/) {}});
  registry().memory().set_cap(SIZE_MAX);
}

void Node::RunRead() {
  if (reads_.empty()) return;
  reads_.front()->Run(readable_());
  reads_.pop_front();
}

std::string Node::Difference(const Model& model, Store& store) {
  if (registry().cold_counts().empty()) return model.Difference(registry(), operation());
  const absl::StatusOr<Recovered> whole = Recover(store, {.with_cold_keys = true});
  ThrowIfFailed(whole.status());
  if (whole->cold_keys_loaded != whole->cold_keys_stored) return "the cold keys are miscounted";
  for (const auto& [id, limiter] : registry().limiters()) {
    for (const Plan& plan : limiter->policy().plans) {
      if (limiter->CountKeysOn(plan.name) != whole->registry->FindById(id)->CountKeysOn(plan.name))
        return "the cold keys of plan " + plan.name + " are miscounted";
    }
  }
  ChangeLog unsaved;
  return model.Difference(*whole->registry, {now_, unsaved});
}

void Node::Define(const std::string& name, const Policy& policy) {
  Run({.verb = ModelCommand::Verb::kDefine, .now = now_, .targets = {{name}}, .policy = policy});
}

Answer Node::Run(ModelCommand::Verb verb, const std::string& name, const std::string& key, int64_t units) {
  if (registry().Find(name) == nullptr) throw std::runtime_error("no limiter is named " + name);
  Answer answer = Run({.verb = verb, .now = now_, .targets = {{name, key, units}}});
  writer_.Collect(now_);
  return answer;
}

int64_t Node::Used(const std::string& name, const std::string& key) {
  return Run(ModelCommand::Verb::kPeek, name, key).back();
}

void Node::Save(Store& store) {
  while (StepSweep()) {
  }
  const Ticket ticket = writer_.open_ticket();
  constexpr int kMostBatches = 10'000;
  for (int batches = 0; batches < kMostBatches; ++batches) {
    while (writer_.StepFold(now_)) {
    }
    ThrowIfFailed(store.Write(writer_.NextBatch(now_, /*hurry=*/true).value()));
    writer_.OnSaved();
    if (writer_.saved_ticket() >= ticket && !writer_.folding() && !writer_.behind()) return;
  }
  throw std::runtime_error("saving does not come to an end");
}

}  // namespace hotkv
