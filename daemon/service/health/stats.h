#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace hotkv {

// How long commands took to run, without the network and without the wait for the disk.
class LatencyHistogram {
 public:
  static constexpr std::array<int64_t, 8> kBoundsUs = {1, 5, 25, 100, 500, 2'500, 10'000, 50'000};

  // Commands that arrive together are timed together, and each counts as their mean.
  void Add(int64_t total_us, uint64_t commands);

  // One for each bound, with what lies above the bound before it; then one for the rest.
  const std::array<uint64_t, kBoundsUs.size() + 1>& counts() const { return counts_; }
  int64_t sum_us() const { return sum_us_; }

 private:
  std::array<uint64_t, kBoundsUs.size() + 1> counts_{};
  int64_t sum_us_ = 0;
};

// Counted only while keys may be cold.
struct ColdStats {
  // Keys that requests have named.
  uint64_t lookups = 0;
  // Those that had to be looked for on the disk, whether or not they were there.
  uint64_t reads = 0;
  uint64_t read_failures = 0;
  // Of each key, from the request to the end of its read.
  LatencyHistogram read_latency;

  // The share of the lookups that did not wait for the disk.
  double hit_rate() const {
    return lookups > reads ? 1 - (static_cast<double>(reads) / static_cast<double>(lookups)) : (reads == 0 ? 1 : 0);
  }
  int64_t mean_read_us() const { return reads > 0 ? read_latency.sum_us() / static_cast<int64_t>(reads) : 0; }
};

// Of Envoy's calls. One that ends in an error is among the errors of the gRPC port.
struct EnvoyCounts {
  uint64_t allowed = 0;
  uint64_t denied = 0;
  uint64_t unknown_domain = 0;
  // One whose answer came too late is among the others too.
  uint64_t cancelled = 0;
  uint64_t descriptors_without_limit = 0;
};

// Counts since the daemon started.
struct Stats {
  struct OfCommand {
    uint64_t calls = 0;
    // Refused before it ran, and ran but replied with an error.
    uint64_t rejected = 0;
    uint64_t failed = 0;
  };

  // By the error's first word. The daemon chooses that word, so there are few.
  void CountError(std::string_view text, uint64_t count = 1);
  uint64_t CountCalls() const;

  std::map<std::string, OfCommand, std::less<>> commands;
  std::map<std::string, uint64_t, std::less<>> errors;
  // The errors that are not the client's fault, and the latest of them.
  uint64_t failures = 0;
  std::string last_failure;
  std::chrono::steady_clock::time_point last_failure_time;
  // HTTP's requests for a decision, which leaves out those of monitoring.
  uint64_t checks = 0;
  LatencyHistogram latency;
  uint64_t connections_received = 0;
  uint64_t connections_rejected = 0;
  uint64_t reloads = 0;
  uint64_t failed_reloads = 0;
  bool last_reload_failed = false;
};

}  // namespace hotkv
