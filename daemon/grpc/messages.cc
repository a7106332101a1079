#include "daemon/grpc/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <protozero/buffer_fixed.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>

#include "limiter/base/numbers.h"

namespace hotkv::grpc {
namespace {

using protozero::pbf_reader;
// Growing a string for each byte would take a tenth of a call's time.
using FixedWriter = protozero::basic_pbf_writer<protozero::fixed_size_buffer_adaptor>;

// The numbers of the fields, by message.
enum RequestField : uint8_t { kDomain = 1, kDescriptor = 2, kRequestHits = 3 };
enum DescriptorField : uint8_t { kEntry = 1, kLimitOverride = 2, kOwnHits = 3, kIsNegative = 4 };
enum EntryField : uint8_t { kEntryKey = 1, kEntryValue = 2 };
enum LimitField : uint8_t { kRequestsPerUnit = 1, kUnit = 2, kLimitName = 3 };
enum ResponseField : uint8_t { kOverallCode = 1, kStatus = 2 };
enum StatusField : uint8_t { kCode = 1, kCurrentLimit = 2, kRemaining = 3, kUntilReset = 4 };
// Of a wrapped number, a duration in whole seconds, and both of the health messages.
constexpr uint32_t kOnlyField = 1;

// A field with another wire type than its own is passed over like an unknown one, as protobuf does.
constexpr uint32_t BytesIn(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}
constexpr uint32_t NumberIn(uint32_t field) { return protozero::tag_and_type(field, protozero::pbf_wire_type::varint); }

class BadRequest : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string_view ReadText(pbf_reader& in) {
  const protozero::data_view text = in.get_view();
  return {text.data(), text.size()};
}

std::string_view FindText(pbf_reader in, uint32_t field) {
  std::string_view text;
  while (in.next(field, protozero::pbf_wire_type::length_delimited)) text = ReadText(in);
  return text;
}

uint64_t FindNumber(pbf_reader in, uint32_t field) {
  uint64_t number = 0;
  while (in.next(field, protozero::pbf_wire_type::varint)) number = in.get_uint64();
  return number;
}

rules::DescriptorEntry ReadEntry(pbf_reader in) {
  rules::DescriptorEntry entry;
  while (in.next()) {
    if (in.tag_and_type() == BytesIn(kEntryKey)) {
      entry.key = ReadText(in);
    } else if (in.tag_and_type() == BytesIn(kEntryValue)) {
      entry.value = ReadText(in);
    } else {
      in.skip();
    }
  }
  return entry;
}

void ReadLimitOverride(const pbf_reader& in, RateLimitRequest::Descriptor& descriptor) {
  descriptor.requests_per_unit = static_cast<uint32_t>(FindNumber(in, kRequestsPerUnit));
  descriptor.unit = std::ranges::find(rules::kTimeUnits, Saturate(FindNumber(in, kUnit)), &rules::TimeUnit::number);
  if (descriptor.unit == rules::kTimeUnits.end()) throw BadRequest("a descriptor's limit has no known unit");
}

void ReadDescriptor(pbf_reader in, int64_t request_hits, RateLimitRequest& request) {
  if (request.descriptors.size() == kMaxDescriptors)
    throw BadRequest(fmt::format("too many descriptors (max {})", kMaxDescriptors));
  RateLimitRequest::Descriptor descriptor = {.first_entry = request.entries.size(), .hits = request_hits};
  bool is_negative = false;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case BytesIn(kEntry): {
        if (++descriptor.entry_count > kMaxEntries)
          throw BadRequest(fmt::format("too many entries in a descriptor (max {})", kMaxEntries));
        request.entries.push_back(ReadEntry(in.get_message()));
        break;
      }
      case BytesIn(kLimitOverride):
        ReadLimitOverride(in.get_message(), descriptor);
        break;
      case BytesIn(kOwnHits):
        descriptor.hits = Saturate(FindNumber(in.get_message(), kOnlyField));
        break;
      case NumberIn(kIsNegative):
        is_negative = in.get_uint64() != 0;
        break;
      default:
        in.skip();
    }
  }
  if (is_negative) descriptor.hits = -descriptor.hits;
  request.descriptors.push_back(descriptor);
}

template <typename Read>
Status Reading(std::string_view message, Read read) {
  try {
    read(pbf_reader(message.data(), message.size()));
    return {};
  } catch (const protozero::exception& error) {
    return {Code::kInvalidArgument, fmt::format("ERR the message is not valid protobuf: {}", error.what())};
  } catch (const BadRequest& error) {
    return {Code::kInvalidArgument, fmt::format("ERR {}", error.what())};
  }
}

// Protobuf leaves out a field that is 0.
void AddCount(FixedWriter& out, uint32_t field, int64_t count) {
  if (count > 0) out.add_int64(field, std::min<int64_t>(count, std::numeric_limits<uint32_t>::max()));
}

void AddCode(FixedWriter& out, uint32_t field, bool allowed) {
  constexpr int kOk = 1;
  constexpr int kOverLimit = 2;
  out.add_enum(field, allowed ? kOk : kOverLimit);
}

void AddStatus(FixedWriter out, const DescriptorStatus& status) {
  AddCode(out, kCode, status.allowed);
  AddCount(out, kRemaining, status.remaining);
  if (!status.limit) return;
  // The zeros are written here, or the writer would drop a message that has nothing else.
  FixedWriter limit(out, kCurrentLimit);
  AddCount(limit, kRequestsPerUnit, status.limit->requests_per_unit);
  limit.add_enum(kUnit, status.limit->unit_number);
  if (const std::string_view name = status.limit->name; !name.empty())
    limit.add_string(kLimitName, name.data(), name.size());
  limit.commit();
  FixedWriter(out, kUntilReset).add_int64(kOnlyField, status.limit->reset_seconds);
}

}  // namespace

[[gnu::flatten]] Status ReadRateLimitRequest(std::string_view message, RateLimitRequest& request) {
  request.descriptors.clear();
  request.entries.clear();
  return Reading(message, [&](pbf_reader in) {
    request.domain = FindText(in, kDomain);
    const int64_t hits = std::max<uint32_t>(1, static_cast<uint32_t>(FindNumber(in, kRequestHits)));
    while (in.next(kDescriptor, protozero::pbf_wire_type::length_delimited))
      ReadDescriptor(in.get_message(), hits, request);
    if (request.domain.empty()) throw BadRequest("the request has no domain");
    if (request.descriptors.empty()) throw BadRequest("the request has no descriptor");
  });
}

[[gnu::flatten]] void AppendRateLimitResponse(bool allowed, std::span<const DescriptorStatus> statuses,
                                              std::string& message) {
  constexpr size_t kRoomOfStatus = 64;
  size_t room = kRoomOfStatus;
  for (const DescriptorStatus& status : statuses)
    room += kRoomOfStatus + (status.limit ? status.limit->name.size() : 0);
  const size_t before = message.size();
  message.resize(before + room);
  protozero::fixed_size_buffer_adaptor buffer(&message[before], room);
  FixedWriter out(buffer);
  AddCode(out, kOverallCode, allowed);
  for (const DescriptorStatus& status : statuses) AddStatus({out, kStatus}, status);
  message.resize(before + buffer.size());
}

Status ReadHealthRequest(std::string_view message, std::string_view& service) {
  return Reading(message, [&](const pbf_reader& in) { service = FindText(in, kOnlyField); });
}

void AppendHealthResponse(bool serving, std::string& message) {
  constexpr int kServing = 1;
  constexpr int kNotServing = 2;
  protozero::pbf_writer(message).add_enum(kOnlyField, serving ? kServing : kNotServing);
}

}  // namespace hotkv::grpc
