// The table of the parts of StoredState. It says once for each part how it is written as JSON, for
// the state file, a record and the other SMs alike, and how two SMs' changes to it are merged.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ib/json.hpp"
#include "sm/manager/stored_state.hpp"

namespace weft::sm {

// What is done when two SMs have each changed a part without knowing of the other's change.
enum class Merge {
  whole,     // the master's stays
  fill_in,   // the master's entries stay, and the other's are added where they fit
  by_entry,  // both SMs' additions and removals hold. For small parts: each entry has a history
  policy     // the one that has been edited more often, or else the master's
};

struct StoredPart {
  using EntrySink = std::function<void(const Json&)>;

  std::string_view name;
  Merge merge{};
  bool grants_access{};  // so it is not shared while there are keys but no secret
  std::function<const void*(const StoredState&)> address;
  std::function<void(const StoredState& from, StoredState& to)> copy;
  // A part is a list of entries. Of two that conflict, the one that is read first stays.
  std::function<void(const StoredState&, const EntrySink&)> write;
  std::function<void(const JsonReader& entry, StoredState&)> read;  // throws JsonError
};

std::span<const StoredPart> stored_parts();

Digest digest_of(std::string_view text);  // never 0

// The fields of a JSON object, without its braces: these parts, and their history.
std::string encode_parts(const StoredState& state, std::span<const StoredPart* const> parts);
// Reads the parts that the object has into an empty state, and lists them. Throws JsonError.
std::vector<const StoredPart*> read_parts(const JsonReader& from, StoredState& state);

Json version_to_json(const Version& version);
Version read_version(const JsonReader& from);

// The state file. Its version is still 1, as earlier releases ignore the fields that they lack.
std::string encode_state(const StoredState& state);
// Throws Error: state-damaged or state-too-new.
StoredState decode_state(std::string_view text, const std::string& place);

}  // namespace weft::sm
