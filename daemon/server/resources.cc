#include "daemon/server/resources.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/net/hub.h"
#include "daemon/service/logs/log.h"
#include "daemon/service/machine.h"
#include "storage/rocks/rocks_store.h"

namespace hotkv {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

void FitMemory(Settings& settings) {
  // The libraries, the threads' stacks, the backlog and RocksDB's write buffers.
  constexpr size_t kOwnAddressSpace = 256 * kMebibyte;
  constexpr size_t kLeastRoom = 16 * kMebibyte;
  const std::optional<size_t> limit = AddressSpaceLimit();
  if (settings.max_memory == 0) {
    size_t room = UsableMemoryBytes();
    if (limit) room = std::min(room, std::max(*limit, kOwnAddressSpace + kLeastRoom) - kOwnAddressSpace);
    settings.max_memory = static_cast<int64_t>(room / 2);
  }
  const size_t needed = static_cast<size_t>(settings.max_memory) + kOwnAddressSpace;
  if (limit && *limit < needed) {
    Log(Severity::kWarning,
        fmt::format("ulimit -v or -d allows {} MiB, but max_memory and the daemon's own needs come to {} MiB: "
                    "a flood of keys can make it run out of memory and end",
                    *limit / kMebibyte, needed / kMebibyte));
  }
}

}  // namespace

size_t MaxClientBufferBytes() {
  const size_t usual = Hub::Limits().max_buffered_bytes;
  const std::optional<size_t> limit = AddressSpaceLimit();
  return limit ? std::min(usual, *limit / 16) : usual;
}

size_t CountIoThreads(const Settings& settings) {
  // One CPU is left to the store and the main loop. With more threads than this, the serial part is what they wait for.
  constexpr size_t kMostUseful = 8;
  return settings.io_threads > 0 ? static_cast<size_t>(settings.io_threads)
                                 : std::clamp<size_t>(UsableCpus() - 1, 1, kMostUseful);
}

ColdReading ColdReadingOf(const Settings& settings) {
  const size_t tables = static_cast<size_t>(settings.max_disk) / ColdReading::kTableBytes * 2;
  // The cache has to fit beside the usual max_memory, which is half of the machine's memory. With the
  // filter of cold keys, it takes no more than max_memory does.
  const size_t wanted_bytes = std::min(static_cast<size_t>(settings.max_memory) / 3 * 2, UsableMemoryBytes() / 5);
  return {.cache_bytes = std::max(ColdReading().cache_bytes, wanted_bytes),
          .more_open_files = static_cast<int>(std::min<size_t>(tables, 4096)),
          .direct = settings.direct_reads};
}

absl::Status FitToMachine(Settings& settings) {
  FitMemory(settings);

  // For the loop, listeners, the log, a reload's files and a checkpoint's.
  constexpr size_t kOwnDescriptors = 64;
  // The caps on the clients of the other protocols that are served.
  std::vector<std::pair<std::string_view, int64_t*>> others;
  if (settings.serves_http()) others.emplace_back("http.max_clients", &settings.http_max_clients);
  if (settings.serves_envoy()) others.emplace_back("envoy.max_clients", &settings.envoy_max_clients);
  constexpr size_t kDescriptorsPerLoop = 6;
  const size_t reserve = RocksStore::kMaxOpenFiles + static_cast<size_t>(ColdReadingOf(settings).more_open_files) +
                         kOwnDescriptors + (kDescriptorsPerLoop * (CountIoThreads(settings) - 1)) +
                         ((1 + others.size()) * kSpareConnections);
  int64_t clients = settings.max_clients;
  for (const auto& [name, cap] : others) clients += *cap;
  const size_t wanted = static_cast<size_t>(clients) + reserve;
  const size_t limit = RaiseDescriptorLimit(wanted);
  // Each protocol needs a place for one client.
  if (const size_t too_few = reserve + others.size(); limit <= too_few) {
    return absl::ResourceExhaustedError(
        fmt::format("the limit on open files is {}, and has to be over {}: raise it with ulimit -n", limit, too_few));
  }
  if (limit >= wanted) return absl::OkStatus();
  const auto room = static_cast<int64_t>(limit - reserve);
  std::string also;
  settings.max_clients = room;
  for (const auto& [name, cap] : others) {
    *cap = std::max<int64_t>(1, *cap * room / clients);
    settings.max_clients = std::max<int64_t>(1, settings.max_clients - *cap);
    also += fmt::format(", and {} to {}", name, *cap);
  }
  Log(Severity::kWarning, fmt::format("max_clients is lowered to {}{}: the limit on open files is {}, and {} is needed",
                                      settings.max_clients, also, limit, wanted));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<TlsContext>> LoadCertificates(const Settings& settings) {
  if (settings.tls_cert_file.empty()) return std::nullopt;
  return TlsContext::Load(settings.tls_cert_file, settings.tls_key_file, settings.tls_client_ca_file);
}

}  // namespace hotkv
