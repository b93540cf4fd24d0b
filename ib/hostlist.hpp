// Slurm's hostlists, such as "gpu[01-16],rack[1-2]n[01-04,07]".
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// More than a subnet has LIDs.
inline constexpr std::size_t most_hostlist_names = 65'536;

// Whether the text has a bracket or a comma, and so is no single name.
bool is_hostlist(std::string_view text);

// The parts between the commas that are outside brackets. They are trimmed, and none is empty.
std::vector<std::string_view> split_hostlist(std::string_view text);

// The number of names, without making them. Nothing if the list is malformed or too long.
std::optional<std::size_t> hostlist_size(std::string_view text);
// The names in order. As in Slurm, a range is padded to the width of its first number.
std::optional<std::vector<std::string>> expand_hostlist(std::string_view text);
// The cure for a list that those two refuse.
std::string hostlist_advice();

// The hostlist of these names, in their order: "node[01-03,07],login".
std::string fold_names(const std::vector<std::string>& names);

}  // namespace weft
