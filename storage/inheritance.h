// Mends what a program inherits from a careless parent process. Both are for the very start of main.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

namespace hotkv {

// The signal mask survives exec, and a blocked signal reaches no handler.
inline void UnblockSignals() {
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

// If descriptor 0, 1 or 2 were closed, a file of the store could get its number, and messages would be written into
// that file. Each closed one gets a placeholder, on which reading and writing still fail.
inline void ReserveStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open gives the lowest free number, which is this one.
    if (fcntl(descriptor, F_GETFD) < 0 && open("/", O_PATH) < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot reserve a standard descriptor");
    }
  }
}

}  // namespace hotkv
