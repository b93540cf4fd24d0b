// Orders the versions of a stored part without a clock, and merges two that were changed apart.
#pragma once

#include "sm/manager/stored_parts.hpp"

namespace weft::sm {

// Whether a part of this version has every change that one of the other has.
bool includes(const Version& version, const Version& other);
const Version& version_of(const StoredState& state, const StoredPart& part);

// Notes that this SM has just changed the part.
void stamp(StoredState& state, const StoredPart& part);

// Replaces the part and its history, for one of a version that includes ours.
void take_part(StoredState& ours, const StoredState& theirs, const StoredPart& part);
void swap_part(StoredState& one, StoredState& other, const StoredPart& part);
// For versions of which neither includes the other. Only the master does this, and the result
// includes both. Returns whether the two held different entries.
bool merge_part(StoredState& ours, const StoredState& theirs, const StoredPart& part);

}  // namespace weft::sm
