// Reads one value of the config from its text, whether that stood in a section, in a [[table]] or in a flag.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/config/choices.h"

namespace hotkv {

// What to tell the operator after the setting's name; empty if all is well. With a complaint, a reader stores nothing.
using Complaint = std::optional<std::string>;

// Asked about a secret that a config names and that is not to be had, if the config is read for a daemon elsewhere.
// True lets the reading go on without it.
enum class Missing : uint8_t { kFile, kVariable };
using Excuse = std::function<bool(Missing what, const std::string& error)>;

// "must be WANTED, not 'WORD'", and then the cause if there is one.
std::string MustBe(std::string_view wanted, std::string_view word, std::string_view cause = {});

struct TimeRange {
  int64_t least_ms;
  int64_t most_ms;
  // A number without a unit counts in this, and so does the result.
  int64_t unit_ms = 1;
};

Complaint ReadBooleanValue(std::string_view word, bool& value);
Complaint ReadChoiceValue(std::string_view word, Choices choices, std::string& name);
Complaint ReadIntegerValue(std::string_view word, int64_t least, int64_t most, int64_t& value);
Complaint ReadTimeValue(std::string_view word, const TimeRange& range, int64_t& units);
// A fraction of a byte is dropped.
Complaint ReadSizeValue(std::string_view word, int64_t least, int64_t& bytes);
// An address or a name to listen on. Names are not looked up.
Complaint CheckHost(const std::string& word);

// Each warns of a valid word that probably does not mean what its writer thinks.
Complaint DoubtMilliseconds(std::string_view word, int64_t least_likely_ms);
Complaint DoubtSize(std::string_view word, int64_t least_likely_bytes);
Complaint DoubtPath(std::string_view path);

}  // namespace hotkv
