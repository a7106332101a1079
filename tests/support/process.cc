#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace hotkv::test {

std::string BuiltProgram(std::string_view name) { return HOTKV_PROGRAM_DIR "/" + std::string(name); }

void WaitUntil(const std::string& what, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("gave up waiting until " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
}

Process::Process(const Words& command, std::string_view input) {
  const std::array paths = {WriteFile(files_ / "in", input), WriteFile(files_ / "out", ""),
                            WriteFile(files_ / "err", "")};
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int stream = 0; stream < 3; ++stream) {
    dup2(open(paths.at(static_cast<size_t>(stream)).c_str(), (stream == 0 ? O_RDONLY : O_WRONLY) | O_CLOEXEC), stream);
  }
  execvp(argv[0], argv.data());
  std::perror(argv[0]);
  _exit(127);
}

Process::~Process() {
  if (HasEnded()) return;
  Signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::Signal(int number) const {
  if (!exit_code_) kill(pid_, number);
}

void Process::Freeze() const {
  Signal(SIGSTOP);
  siginfo_t change{};
  waitid(P_PID, static_cast<id_t>(pid_), &change, WSTOPPED | WEXITED | WNOWAIT);
  if (change.si_code != CLD_STOPPED) throw std::runtime_error("the process has ended, and cannot be frozen");
}

bool Process::HasEnded() {
  if (int status = 0; !exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_code_.has_value();
}

int Process::Wait() {
  WaitUntil("the process ends", [this] { return HasEnded(); });
  return exit_code_.value();
}

Finished RunProgram(const Words& command, std::string_view input) {
  Process process(command, input);
  const int exit_code = process.Wait();
  return {exit_code, process.out(), process.err()};
}

}  // namespace hotkv::test
