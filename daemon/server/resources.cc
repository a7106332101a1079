#include "daemon/server/resources.h"

#include <fmt/core.h>

#include "daemon/service/log.h"
#include "daemon/service/machine.h"
#include "storage/rocks/rocks_store.h"

namespace hotkv {

absl::Status FitToMachine(Settings& settings) {
  if (settings.max_memory == 0) settings.max_memory = static_cast<int64_t>(UsableMemoryBytes() / 2);

  // For the loop, listeners, the log, a reload's files and a checkpoint's.
  constexpr size_t kOwnDescriptors = 64;
  constexpr size_t kReserve = RocksStore::kMaxOpenFiles + kOwnDescriptors + kSpareConnections;
  const size_t wanted = static_cast<size_t>(settings.max_clients) + kReserve;
  const size_t limit = RaiseDescriptorLimit(wanted);
  if (limit <= kReserve) {
    return absl::ResourceExhaustedError(
        fmt::format("the limit on open files is {}, and has to be over {}: raise it with ulimit -n", limit, kReserve));
  }
  if (limit < wanted) {
    settings.max_clients = static_cast<int64_t>(limit - kReserve);
    Log(Severity::kWarning, fmt::format("max_clients is lowered to {}: the limit on open files is {}, and {} is needed",
                                        settings.max_clients, limit, wanted));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<TlsContext>> LoadCertificates(const Settings& settings) {
  if (settings.tls_cert_file.empty()) return std::nullopt;
  return TlsContext::Load(settings.tls_cert_file, settings.tls_key_file, settings.tls_client_ca_file);
}

}  // namespace hotkv
