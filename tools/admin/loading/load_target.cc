#include "tools/admin/loading/load_target.h"

#include <fmt/format.h>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"

namespace hotkv::admin {

absl::StatusOr<LoadAnswer> LoadTarget::Load(const std::string& name, size_t partition, const LoadMessage& message,
                                            std::string_view slice) {
  ASSIGN_OR_RETURN(const ReplyValue reply, Send(name, partition, message, slice));
  if (reply.text == kLimiterExists)
    return absl::AlreadyExistsError(fmt::format("there is already a limiter {}: --force replaces it", Quoted(name)));
  if (reply.text.starts_with("WRONGTYPE"))
    return absl::AlreadyExistsError(fmt::format("the server has a key {} that is not a limiter", Quoted(name)));
  std::optional<LoadAnswer> answer = reply.is_error() ? std::nullopt : Unpack<LoadAnswer>(reply.text);
  if (answer && answer->partitions > partition && answer->partitions <= kMaxPartitions) return *std::move(answer);
  return absl::AbortedError(fmt::format("cannot load limiter {}: {}", Quoted(name), reply.text));
}

absl::StatusOr<ReplyValue> LiveTarget::Send(const std::string& name, size_t partition, const LoadMessage& message,
                                            std::string_view slice) {
  const Partitions& partitions = link_.partitions();
  const size_t own = link_.is_daemon() ? 0 : partition;
  return link_.Send(
      partitions.SlotIn(own, name),
      EncodeCommand({kLoadCommand, partitions.NameIn(own, name), std::to_string(partition), Pack(message), slice}),
      /*repeatable=*/message.step == LoadStep::kCopy || message.step == LoadStep::kImport,
      cluster::Request::Pace::kReplicated);
}

void Slicer::Add(std::string_view key, std::string_view record) {
  // Keys with long logs of charges take as much work as many others.
  constexpr size_t kSliceBytes = size_t{192} << 10;
  if (keys_ == kMaxSliceKeys || slice_.size() + record.size() > kSliceBytes) Flush().IgnoreError();
  slice_.AppendSized(key);
  slice_.AppendSized(record);
  ++keys_;
}

absl::Status Slicer::Flush() {
  if (status_.ok() && keys_ > 0) status_ = send_(slice_.view());
  slice_.Clear();
  keys_ = 0;
  return status_;
}

}  // namespace hotkv::admin
