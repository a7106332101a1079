#include "daemon/control/job.h"

#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <future>
#include <memory>

#include "daemon/service/logs/log.h"
#include "storage/store.h"

namespace hotkv::control {
namespace {

namespace fs = std::filesystem;

constexpr std::suspend_always kNextStep;

// A deferred future is one for which the system had no thread to spare. Its work is done by get().
bool IsPending(const auto& future) { return future.wait_for(std::chrono::seconds(0)) == std::future_status::timeout; }

template <typename Work>
auto RunOnStorageThread(Persistence& persistence, Work work) {
  const auto task = std::make_shared<std::packaged_task<std::invoke_result_t<Work, Store&>(Store&)>>(std::move(work));
  auto result = task->get_future();
  persistence.Post([task](Store& store) { (*task)(store); });
  return result;
}

// By value, so that its files are closed on this thread and not on the loop: the last close of one frees its blocks.
absl::Status FinishCheckpoint(absl::StatusOr<Checkpoint> taken) {
  return taken.ok() ? taken->Finish() : taken.status();
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine outlives its caller's arguments.
Steps LendCheckpoint(Job& job, Persistence& persistence, fs::path data_dir, fs::path name) {
  const fs::path path = data_dir / name;
  const Ticket ticket = persistence.SaveSoon();
  while (!job.abandoned() && persistence.saved_ticket() < ticket) co_await kNextStep;
  if (job.abandoned()) co_return;

  auto started = RunOnStorageThread(persistence, [path](Store& store) -> absl::StatusOr<Checkpoint> {
    const fs::path scratch = path.parent_path();
    if (mkdir(scratch.c_str(), 0700) != 0 && errno != EEXIST) return FileError(errno, "create", scratch);
    return store.StartCheckpoint(path);
  });
  while (IsPending(started)) co_await kNextStep;
  std::future<absl::Status> copied = std::async(FinishCheckpoint, started.get());
  while (IsPending(copied)) co_await kNextStep;
  const absl::Status status = copied.get();
  job.Answer(status.ok() ? Job::Outcome(name.string()) : Job::Outcome(status));

  while (!job.abandoned() && job.outcome()->ok()) co_await kNextStep;
  std::future<absl::Status> removed = std::async(RemoveTree, path);
  while (IsPending(removed)) co_await kNextStep;
  removed.get().IgnoreError();  // The next start removes what is left.
}

Steps CompactStore(Job& job, Persistence& persistence) {
  const uint64_t generation = persistence.RequestFold();
  while (!job.abandoned() && persistence.write_behind().saved_generation() < generation) co_await kNextStep;
  if (job.abandoned()) co_return;

  auto started = RunOnStorageThread(persistence, [](Store& store) { return store.StartCompaction(); });
  while (IsPending(started)) co_await kNextStep;
  std::future<absl::Status> compacted = started.get();
  while (IsPending(compacted)) co_await kNextStep;
  const absl::Status status = compacted.get();
  Log(status.ok() ? Severity::kInfo : Severity::kWarning,
      status.ok() ? "compacted the store" : "could not compact the store: " + std::string(status.message()));
  job.Answer(status.ok() ? Job::Outcome("OK") : Job::Outcome(status));
}

}  // namespace hotkv::control
