#include "tests/model/node.h"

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
      writer_(*loaded_.registry, loaded_.manifest, now_, options) {}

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
