#include "daemon/server/resources.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/service/log.h"
#include "daemon/service/machine.h"
#include "storage/rocks/rocks_store.h"

namespace hotkv {

absl::Status FitToMachine(Settings& settings) {
  if (settings.max_memory == 0) settings.max_memory = static_cast<int64_t>(UsableMemoryBytes() / 2);

  // For the loop, listeners, the log, a reload's files and a checkpoint's.
  constexpr size_t kOwnDescriptors = 64;
  const bool http = settings.serves_http();
  const size_t reserve = RocksStore::kMaxOpenFiles + kOwnDescriptors + (http ? 2 : 1) * kSpareConnections;
  const int64_t clients = settings.max_clients + (http ? settings.http_max_clients : 0);
  const size_t wanted = static_cast<size_t>(clients) + reserve;
  const size_t limit = RaiseDescriptorLimit(wanted);
  // Each protocol needs a place for one client.
  if (const size_t too_few = reserve + (http ? 1 : 0); limit <= too_few) {
    return absl::ResourceExhaustedError(
        fmt::format("the limit on open files is {}, and has to be over {}: raise it with ulimit -n", limit, too_few));
  }
  if (limit < wanted) {
    const auto room = static_cast<int64_t>(limit - reserve);
    if (http) settings.http_max_clients = std::max<int64_t>(1, settings.http_max_clients * room / clients);
    settings.max_clients = room - (http ? settings.http_max_clients : 0);
    const std::string also = http ? fmt::format(", and http.max_clients to {}", settings.http_max_clients) : "";
    Log(Severity::kWarning,
        fmt::format("max_clients is lowered to {}{}: the limit on open files is {}, and {} is needed",
                    settings.max_clients, also, limit, wanted));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<TlsContext>> LoadCertificates(const Settings& settings) {
  if (settings.tls_cert_file.empty()) return std::nullopt;
  return TlsContext::Load(settings.tls_cert_file, settings.tls_key_file, settings.tls_client_ca_file);
}

}  // namespace hotkv
