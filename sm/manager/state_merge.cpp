#include "sm/manager/state_merge.hpp"

#include <algorithm>

namespace weft::sm {
namespace {

bool has_seen(const Version& version, Change change) {
  const auto found = version.find(change.writer);
  return found != version.end() && found->second >= change.count;
}

const PartHistory& history_of(const StoredState& state, const StoredPart& part) {
  static const PartHistory none;
  const auto found = state.history.find(part.name);
  return found == state.history.end() ? none : found->second;
}

std::vector<std::string> entries_of(const StoredState& state, const StoredPart& part) {
  std::vector<std::string> entries;
  part.write(state, [&](const Json& entry) { entries.push_back(entry.on_one_line()); });
  return entries;
}

void set_entries(StoredState& state, const StoredPart& part,
                 const std::vector<std::string>& entries) {
  StoredState fresh;
  for (const std::string& entry : entries) part.read(JsonReader{Json::parse(entry)}, fresh);
  part.copy(fresh, state);
}

// An entry that only one side has was either added there, or removed on the other side. It was
// removed if the other side has seen the change that added it.
void merge_by_entry(StoredState& ours, const StoredState& theirs, const StoredPart& part) {
  const PartHistory& our = history_of(ours, part);
  const PartHistory& their = history_of(theirs, part);
  std::vector<std::string> entries;
  std::map<Digest, Change> added;
  const auto keep = [&](const StoredState& side, const PartHistory& own, const PartHistory& other) {
    for (std::string& entry : entries_of(side, part)) {
      const Digest digest = digest_of(entry);
      const auto change = own.added.find(digest);
      if (change == own.added.end()) continue;
      if (!other.added.contains(digest) && has_seen(other.version, change->second)) continue;
      if (added.insert(*change).second) entries.push_back(std::move(entry));
    }
  };
  keep(ours, our, their);
  keep(theirs, their, our);
  set_entries(ours, part, entries);
  ours.history[std::string{part.name}].added = std::move(added);
}

void fill_in_leases(std::map<Guid, LidRange>& ours, const std::map<Guid, LidRange>& theirs) {
  std::set<Lid> taken;
  const auto take = [&](LidRange lids) {
    for (unsigned i = 0; i < lids.size(); ++i) taken.insert(lids.base + i);
  };
  for (const auto& [guid, lids] : ours) take(lids);
  for (const auto& [guid, lids] : theirs) {
    const auto next = taken.lower_bound(lids.base);
    if (next != taken.end() && lids.contains(*next)) continue;
    if (ours.emplace(guid, lids).second) take(lids);
  }
}

void merge_policy(StoredState& ours, const StoredState& theirs, const StoredPart& part) {
  for (const auto section : sections_in_force) {
    if (&(ours.*section) != part.address(ours) || !(theirs.*section).source) continue;
    if (!(ours.*section).source || (theirs.*section).edits > (ours.*section).edits) {
      part.copy(theirs, ours);
    }
  }
}

}  // namespace

bool includes(const Version& version, const Version& other) {
  return std::ranges::all_of(
      other, [&](const auto& last) { return has_seen(version, {last.first, last.second}); });
}

const Version& version_of(const StoredState& state, const StoredPart& part) {
  return history_of(state, part).version;
}

void stamp(StoredState& state, const StoredPart& part) {
  PartHistory& history = state.history[std::string{part.name}];
  const Change change{state.own.writer, ++history.version[state.own.writer]};
  if (part.merge != Merge::by_entry) return;
  std::map<Digest, Change> added;
  for (const std::string& entry : entries_of(state, part)) {
    const Digest digest = digest_of(entry);
    const auto known = history.added.find(digest);
    added[digest] = known == history.added.end() ? change : known->second;
  }
  history.added = std::move(added);
}

void take_part(StoredState& ours, const StoredState& theirs, const StoredPart& part) {
  part.copy(theirs, ours);
  ours.history[std::string{part.name}] = history_of(theirs, part);
}

void swap_part(StoredState& one, StoredState& other, const StoredPart& part) {
  StoredState spare;
  take_part(spare, one, part);
  take_part(one, other, part);
  take_part(other, spare, part);
}

bool merge_part(StoredState& ours, const StoredState& theirs, const StoredPart& part) {
  std::vector<std::string> entries = entries_of(ours, part);
  const std::vector<std::string> their_entries = entries_of(theirs, part);
  const bool differed = entries != their_entries;
  if (part.merge == Merge::by_entry) {
    merge_by_entry(ours, theirs, part);
  } else if (part.merge == Merge::policy) {
    merge_policy(ours, theirs, part);
  } else if (part.address(ours) == &ours.leases) {
    fill_in_leases(ours.leases, theirs.leases);
  } else if (part.merge == Merge::fill_in) {
    entries.insert(entries.end(), their_entries.begin(), their_entries.end());
    set_entries(ours, part, entries);
  }
  Version& version = ours.history[std::string{part.name}].version;
  for (const auto& [writer, count] : version_of(theirs, part)) {
    version[writer] = std::max(version[writer], count);
  }
  stamp(ours, part);
  return differed;
}

}  // namespace weft::sm
