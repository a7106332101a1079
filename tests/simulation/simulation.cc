#include "tests/simulation/simulation.h"

#include <stdexcept>

#include "tests/model/values.h"

namespace hotkv {
namespace {

// Mostly so small that a few commands fill a segment, start a fold or overflow the backlog.
WriteBehindOptions DrawOptions(Random& random) {
  return {.segment_bytes = random.Pick<size_t>({1, 100, 2000}),
          .max_backlog_bytes = random.Pick<size_t>({800, 5000, 1 << 20}),
          .fold_journal_bytes = random.Pick<size_t>({200, 3000, 1 << 20}),
          .fold_age_us = random.Pick<int64_t>({100'000, 10'000'000}),
          .fold_slice_bytes = random.Pick<size_t>({1, 1, 1000}),
          .fold_batch_bytes = random.Pick<size_t>({1, 700, 1 << 20})};
}

}  // namespace

Simulation::Simulation(uint64_t seed, Disk& disk, Sightings& sightings)
    : random_(seed),
      disk_(disk),
      sightings_(sightings),
      options_(DrawOptions(random_)),
      steps_per_crash_(random_.Pick<size_t>({40, 150, 600})) {}

void Simulation::Run(const Plan& plan) {
  cold_ = plan.cold;
  if (plan.subscriptions) traffic_.KeepToSubscriptions();
  // Each crash compares every key.
  if (plan.crowd) steps_per_crash_ = 400;
  // Crowds get few runs, in which closed periods would otherwise seldom come up.
  if (plan.crowd && random_.OneIn(3)) traffic_.KeepTo(Algorithm::kFixedWindow);
  Start(disk_.CutPower(random_), kTestStart.wall_us);
  for (int step = 0; step < plan.steps; ++step) {
    if (plan.crowd && step % (plan.steps / 3) == 10) PlayAndCollect(traffic_.DrawCrowd(present_, node_->now()));
    Step();
  }
  CatchUp();
  Crash();
}

void Simulation::Step() {
  if (random_.OneIn(steps_per_crash_)) Crash();
  if (random_.OneIn(stalled_ ? 80 : 300)) stalled_ = !stalled_;
  if (random_.OneIn(200)) disk_.Break(random_);
  if (random_.OneIn(40)) disk_.Mend();
  if (random_.OneIn(150)) node_->writer().RequestFold();

  if (cold_) MoveColdKeys();
  const size_t choice = random_.Below(100);
  if (choice < 45) {
    PlayAndCollect(traffic_.Draw(present_, node_->now()));
  } else if (choice < 60) {
    node_->set_now(traffic_.Pass(node_->now()));
    for (const ModelCommand& command : traffic_.Glances(present_, node_->now())) Play(command);
  } else if (choice < 65) {
    node_->StepSweep();
  } else if (choice < 75) {
    node_->writer().StepFold(node_->now());
  } else {
    MoveBatchOn();
  }
}

// A read is started, run and taken in at three different steps, so that batches come between them.
void Simulation::MoveColdKeys() {
  ColdKeys& cold_keys = node_->cold_keys();
  if (random_.OneIn(cold_keys.max_disk() > 0 ? 400 : 10)) cold_keys.set_max_disk(kMaxInteger - cold_keys.max_disk());
  if (random_.OneIn(8)) node_->RunRead();
  if (random_.OneIn(4)) node_->StepCold(/*evicts=*/!random_.OneIn(4));
}

void Simulation::Play(const ModelCommand& command) {
  const uint64_t fetched = node_->cold_keys().fetcher().fetched();
  if (node_->cold_keys().filter().is_current()) ++sightings_["command meets the filter"];
  const Answer answer = node_->Run(command);
  if (node_->cold_keys().fetcher().fetched() > fetched)
    ++sightings_[node_->writer().behind() ? "key comes back while behind" : "key comes back"];
  if (const Answer expected = present_.Run(command); answer != expected) {
    throw std::runtime_error(Describe(command) + " gave " + Describe(answer) + ", not " + Describe(expected));
  }
  unsaved_.emplace_back(node_->writer().open_ticket(), command);
}

void Simulation::PlayAndCollect(const std::vector<ModelCommand>& commands) {
  WriteBehind& writer = node_->writer();
  for (const ModelCommand& command : commands) {
    try {
      Play(command);
    } catch (const Unreadable&) {
      // The commands after it may count on it.
      ++sightings_["unreadable key"];
      return;
    }
    const uint64_t overflows = writer.overflows();
    const bool was_behind = writer.behind();
    if (!random_.OneIn(3)) writer.Collect(node_->now());
    if (writer.overflows() > overflows) ++sightings_[was_behind ? "overflow while catching up" : "overflow"];
  }
}

// The three steps that the storage thread spreads over time, one for each call.
void Simulation::MoveBatchOn() {
  if (!batch_) {
    batch_ = node_->writer().NextBatch(node_->now(), /*hurry=*/random_.OneIn(2));
    stage_ = Stage::kNotTried;
  } else if (stage_ == Stage::kWritten) {
    const bool was_behind = node_->writer().behind();
    if (batch_->reclaim()) ++sightings_["fold"];
    Acknowledge();
    if (was_behind && !node_->writer().behind()) ++sightings_["caught up"];
  } else if (!stalled_) {
    stage_ = disk_.TryToWrite(*batch_, random_) ? Stage::kWritten : Stage::kFailed;
  }
}

void Simulation::Acknowledge() {
  batch_.reset();
  node_->writer().OnSaved();
  for (; !unsaved_.empty() && unsaved_.front().first <= node_->writer().saved_ticket(); unsaved_.pop_front()) {
    saved_.Run(unsaved_.front().second);
  }
}

void Simulation::Crash() {
  ++sightings_[node_->writer().folding() ? "crash in a fold" : "crash"];
  if (node_->writer().behind()) ++sightings_["crash while behind"];
  std::optional<Model> without_batch;
  if (batch_ && stage_ == Stage::kFailed) without_batch = saved_;
  if (batch_ && stage_ != Stage::kNotTried) Acknowledge();
  NoteFateOfIds();
  Store& store = disk_.CutPower(random_);
  Start(store, traffic_.WallAfterStop(node_->now()));

  std::string difference = node_->Difference(saved_, store);
  if (without_batch && !difference.empty()) {
    saved_ = *std::move(without_batch);
    difference = node_->Difference(saved_, store);
    ++sightings_["failed write absent"];
  } else if (without_batch && !node_->Difference(*without_batch, store).empty()) {
    ++sightings_["failed write present"];
  }
  if (!difference.empty()) throw std::runtime_error("after a crash, " + difference);
  NoteWhatCustomersKept();
  present_ = saved_;
  for (const ModelCommand& command : traffic_.Glances(present_, node_->now())) Play(command);
}

void Simulation::NoteFateOfIds() {
  for (const auto& [name, limiter] : saved_.limiters()) {
    if (!limiter.holds.All().empty()) ++sightings_["crash keeps holds"];
    if (!limiter.receipts.All().empty()) ++sightings_["crash keeps receipts"];
  }
  for (const auto& [ticket, command] : unsaved_) {
    if (command.verb == ModelCommand::Verb::kHold && command.targets.size() > 1) ++sightings_["crash loses holds"];
    if (command.verb == ModelCommand::Verb::kCheck && !command.id.empty()) ++sightings_["crash loses receipts"];
  }
}

void Simulation::NoteWhatCustomersKept() {
  for (const auto& [id, counts] : node_->registry().cold_counts()) {
    ++sightings_[node_->registry().FindById(id) != nullptr ? "crash keeps cold keys"
                                                           : "crash keeps a dropped limiter's cold keys"];
  }
  for (const auto& [id, limiter] : node_->registry().limiters()) {
    const KeyLimits& limits = limiter->limits();
    if (limits.plans().assignments().size() > 0) ++sightings_["crash keeps assignments"];
    if (limits.former_policies().size() > 1) ++sightings_["crash keeps former policies"];
    if (limits.overrides().FindEnded(node_->now().steady_us) != nullptr) ++sightings_["crash keeps ended overrides"];
    if (limiter->HasClosedUsage(node_->operation())) ++sightings_["crash keeps closed periods"];
    if (limiter->has_subscriptions()) ++sightings_["crash keeps subscriptions"];
    if (limiter->name() != kSubscriptions && !saved_.limiters().at(limiter->name()).bans.empty())
      ++sightings_["crash keeps bans"];
  }
}

void Simulation::Start(Store& store, int64_t wall_us) {
  batch_.reset();
  unsaved_.clear();
  node_.emplace(store, wall_us, options_);
  node_->ReadFrom([this] { return disk_.Readable(); });
}

// However the run went, a disk that works again gets everything.
void Simulation::CatchUp() {
  disk_.Mend();
  stalled_ = false;
  for (int step = 0; !unsaved_.empty() || node_->writer().behind(); ++step) {
    if (step == 1000) throw std::runtime_error("the store does not catch up");
    node_->writer().StepFold(node_->now());
    MoveBatchOn();
  }
}

}  // namespace hotkv
