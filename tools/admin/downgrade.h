#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/admin/format/dump_writer.h"

namespace hotkv::admin {

// Writes a dump in format 1, which holds only what version 0.1.0 had. Where that can keep a limit at least as strict in
// another way, it does. Whatever it changes or leaves out, it notes.
class Downgrade {
 public:
  // The writer has format 1, and outlives this. `now` is the dump's time.
  Downgrade(DumpWriter& writer, Now now) : writer_(writer), now_(now) {}

  // These take what DumpWriter takes.
  void AddLimiter(LimiterLine line);
  void AddOverride(Limiter& limiter, std::string_view key, const OverrideRecord& own);
  void AddKey(const Limiter& limiter, std::string_view key, const Usage& usage);
  void AddSideRecord(Limiter& limiter, std::string_view key, const SideRecord& record);

  // Each goes on from the words "format 1".
  std::vector<std::string> Warnings() const;

 private:
  DumpWriter& writer_;
  Now now_;
  std::vector<std::string> limiter_warnings_;
  SideCounts omitted_{};
  uint64_t assignments_ = 0;
  // The overrides with an end, by whether they lie below the limit that would follow them.
  uint64_t made_permanent_ = 0;
  uint64_t ended_early_ = 0;
};

}  // namespace hotkv::admin
