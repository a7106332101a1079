#include "daemon/server/process.h"

#include <pthread.h>

#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "storage/inheritance.h"

namespace hotkv {
namespace {

// RocksDB starts over a dozen threads to open a store. By default each maps a stack of ulimit -s, usually 8 MiB, all of
// which counts against ulimit -v.
void ShrinkThreadStacks() {
  constexpr size_t kStackBytes = size_t{1} << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

// An exception that leaves another thread ends the daemon as one on the main thread does. The log may be in use.
[[noreturn]] void EndForException() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hotkvd: %s\n", error.what());
    std::_Exit(EXIT_FAILURE);
  }
  std::abort();
}

}  // namespace

void PrepareProcess() {
  // A client that has gone, or a file at its size limit, is an error to handle. A reload before the start has no work.
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGHUP}) std::signal(signal, SIG_IGN);
  UnblockSignals();
  ReserveStandardDescriptors();
  ShrinkThreadStacks();
  std::set_terminate(EndForException);
}

}  // namespace hotkv
