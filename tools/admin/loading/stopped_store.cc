#include "tools/admin/loading/stopped_store.h"

#include <array>

#include "daemon/commands/handlers.h"
#include "daemon/resp/reply_writer.h"
#include "limiter/base/status_macros.h"
#include "limiter/cold/key_mover.h"
#include "limiter/saving/applier.h"
#include "storage/data_dir.h"
#include "tools/admin/store/rewriter.h"

namespace hotkv::admin {

absl::StatusOr<std::unique_ptr<StoppedStore>> StoppedStore::Open(const std::filesystem::path& data_dir, bool cold) {
  ASSIGN_OR_RETURN(auto store, RocksStore::Open(DataDir::StorePath(data_dir), RocksStore::Mode::kReadWrite));
  ASSIGN_OR_RETURN(Recovered loaded, Recover(*store, {.last_hash = 0, .without_keys = true}));
  return std::make_unique<StoppedStore>(std::move(store), std::move(loaded), cold);
}

StoppedStore::StoppedStore(std::unique_ptr<RocksStore> store, Recovered loaded, bool cold)
    : store_(std::move(store)),
      loaded_(std::move(loaded)),
      now_(TimeToStore(loaded_.manifest)),
      writer_(*loaded_.registry, loaded_.manifest, now_),
      cold_(cold) {
  loaded_.registry->DropStaleDrafts({now_, writer_.changes()});
}

absl::StatusOr<ReplyValue> StoppedStore::Send(const std::string& name, size_t /*partition*/, const LoadMessage& message,
                                              std::string_view slice) {
  Registry& registry = *loaded_.registry;
  // Only the daemon can weigh the config's policy against the keys, and does so when it starts.
  if (Limiter* old = message.step == LoadStep::kCommit ? registry.Find(name) : nullptr)
    old->Define(old->policy(), Owner::kAdmin, Operation::Unsaved(now_));
  const std::string packed = Pack(message);
  const std::array<std::string_view, 5> words = {kLoadCommand, name, "0", packed, slice};
  ByteBuffer bytes;
  ReplyWriter reply(bytes);
  RunLoad({words, registry, {now_, writer_.changes()}, reply});
  if (Limiter* draft = registry.FindDraft(name)) {
    ForEachInSlice(slice, [&](std::string_view key, std::string_view /*record*/) {
      Unload(*draft, draft->Hash(key));
      return true;
    });
  }
  writer_.Collect(now_);
  constexpr int64_t kSlicesPerBatch = 16;
  if (message.step != LoadStep::kFill || message.slices % kSlicesPerBatch == kSlicesPerBatch - 1) {
    RETURN_IF_ERROR(store_->Write(writer_.NextBatch(now_, /*hurry=*/true).value()));
    writer_.OnSaved();
    writer_.cold_rows().ForgetUpTo(writer_.saved_ticket());
  }
  return ReplyValue::Of(bytes.view());
}

void StoppedStore::Unload(Limiter& draft, const Key& key) {
  KeyMover mover(draft);
  if (!cold_ || draft.policy().max_keys > 0) {
    mover.Forget(key);
    Applier(draft).RemoveOverride(key.bytes);
  } else if (mover.IsInMemory(key) && !mover.MustStay(key)) {
    writer_.cold_rows().Add(draft, key, mover.RowOf(key), /*first_death_us=*/0);
    mover.MoveOut(key, writer_.changes());
  }
}

}  // namespace hotkv::admin
