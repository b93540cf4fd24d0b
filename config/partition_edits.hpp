// What `weft partitions add` and its siblings have changed, and how it is laid over the partitions
// of the config.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "ib/json.hpp"

namespace weft::config {

inline constexpr std::size_t most_edited_partitions = 4096;
inline constexpr std::size_t most_edited_members = 65'536;  // of all partitions together

// The edits of one partition, which is known by its P_Key and its name together. So a P_Key that
// the file later gives to another partition takes no members along.
struct PartitionEdit {
  // Its members override the config's. Its other settings count only if it was created.
  Partition partition;
  bool created{};
  bool deleted{};  // the config's partition is hidden, even if one was then created in its place

  bool operator==(const PartitionEdit&) const = default;
};

struct PartitionEdits {
  // They were made with no partitions configured, in a fabric that was open. Without this, a config
  // that has no partitions leaves the P_Key tables as they are, and no edit is in force.
  bool over_open_fabric{};
  std::vector<PartitionEdit> partitions;  // by P_Key and name

  bool operator==(const PartitionEdits&) const = default;
};

Access with_edits(const Access& policy, const PartitionEdits& edits);

// `edited` is the result of with_edits().
bool is_in_force(const PartitionEdit& edit, const Access& policy, const Access& edited);

// The partition's edit, which is added, empty, if there is none.
PartitionEdit& edit_of(PartitionEdits& edits, PKey key, const std::string& name);
// Puts an edit's members in the order in which they are kept, or in that in which they are tried.
void sort_for_storage(std::vector<Member>& members);
void sort_by_precedence(std::vector<Member>& members);

// One entry for each fact, so that the edits of two SMs can be merged.
void write_edit_entries(const PartitionEdits& edits, const std::function<void(const Json&)>& add);
// Of two entries for one member, the one that gives less stays. Throws JsonError.
void read_edit_entry(const JsonReader& entry, PartitionEdits& edits);

}  // namespace weft::config
