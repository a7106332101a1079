// The steps of a restore that make, replace and drop a draft. Each replies only if it fails.
#pragma once

#include "daemon/commands/loading/load_messages.h"

namespace hotkv {

bool BeginDraft(const Call& call, const LoadMessage& message, LoadAnswer& answer);
// Counts a slice. Null unless the draft is this restore's, and has had all slices before.
Limiter* ContinueDraft(const Call& call, const LoadMessage& message);
bool CommitDraft(const Call& call, const LoadMessage& message, LoadAnswer& answer);
void AbortDraft(const Call& call, const LoadMessage& message);

}  // namespace hotkv
