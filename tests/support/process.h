#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/files.h"

namespace hotkv::test {

using Words = std::vector<std::string>;

// The path of a program that this build made.
std::string BuiltProgram(std::string_view name);

// Asks until `done` says yes. The minute after which it throws only keeps a broken build from hanging.
void WaitUntil(const std::string& what, const std::function<bool()>& done);

// A child process. It is killed with this object, and when the thread that started it ends.
class Process {
 public:
  // The program is looked up on the PATH.
  explicit Process(const Words& command, std::string_view input = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void Signal(int number) const;
  // Returns once all its threads stand still. SIGCONT lets it go on.
  void Freeze() const;
  bool HasEnded();
  // The exit code, or as in a shell 128 plus the signal that ended it.
  int Wait();

  pid_t pid() const { return pid_; }
  // What it has written so far.
  std::string out() const { return ReadFile(files_ / "out"); }
  std::string err() const { return ReadFile(files_ / "err"); }

 private:
  TempDir files_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

struct Finished {
  int exit_code = 0;
  std::string out;
  std::string err;
};

Finished RunProgram(const Words& command, std::string_view input = {});

}  // namespace hotkv::test
