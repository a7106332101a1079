// Work that hotkv-admin asks for. It goes in steps on the loop, none of which waits: whatever takes time happens on
// another thread, and a later step looks at the result.
#pragma once

#include <absl/status/statusor.h>

#include <coroutine>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "daemon/service/store/persistence.h"

namespace hotkv::control {

// A coroutine, which runs up to its next co_await whenever it is resumed.
struct Steps : std::coroutine_handle<> {
  // NOLINTBEGIN(readability-identifier-naming): the language gives these names.
  struct promise_type {
    Steps get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  // NOLINTEND(readability-identifier-naming)
};

// Shared by the client that asked and by Control, which steps it to its end even if the client has gone.
class Job {
 public:
  using Outcome = absl::StatusOr<std::string>;

  explicit Job(auto work, Persistence& loaded, const auto&... arguments) : steps_(work(*this, loaded, arguments...)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { steps_.destroy(); }

  // False once the job has ended.
  bool Step() {
    steps_.resume();
    return !steps_.done();
  }

  // The first one stands.
  void Answer(Outcome outcome) {
    if (!outcome_) outcome_ = std::move(outcome);
  }
  const std::optional<Outcome>& outcome() const { return outcome_; }
  // The client has gone.
  void Abandon() { abandoned_ = true; }
  bool abandoned() const { return abandoned_; }

 private:
  std::optional<Outcome> outcome_;
  bool abandoned_ = false;
  Steps steps_;
};

// Makes a checkpoint at `name` below the data directory, answers with that name, and removes it once abandoned.
Steps LendCheckpoint(Job& job, Persistence& persistence, std::filesystem::path data_dir, std::filesystem::path name);
// There is one at a time.
Steps CompactStore(Job& job, Persistence& persistence);

}  // namespace hotkv::control
