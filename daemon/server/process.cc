#include "daemon/server/process.h"

#include <csignal>

#include "storage/inheritance.h"

namespace hotkv {

void PrepareProcess() {
  // A client that has gone, or a file at its size limit, is an error to handle. A reload before the start has no work.
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGHUP}) std::signal(signal, SIG_IGN);
  UnblockSignals();
  ReserveStandardDescriptors();
}

}  // namespace hotkv
