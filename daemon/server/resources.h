// Fits a config to the machine.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <optional>

#include "daemon/config/config.h"
#include "daemon/net/tls.h"
#include "storage/rocks/cold_reading.h"

namespace hotkv {

// Connections beyond max_clients: those that are being told so, and hotkv-admin's.
inline constexpr size_t kSpareConnections = 32;

// Works out a max_memory of 0, and lowers each max_clients in proportion until RocksDB can never run out of
// descriptors.
absl::Status FitToMachine(Settings& settings);

// What the clients of one protocol may hold together. It is less than usual under a limit on address space.
size_t MaxClientBufferBytes();
// Works out an io_threads of "auto".
size_t CountIoThreads(const Settings& settings);
// The settings have been fitted.
ColdReading ColdReadingOf(const Settings& settings);

// Empty if the settings name no certificate.
absl::StatusOr<std::optional<TlsContext>> LoadCertificates(const Settings& settings);

}  // namespace hotkv
