// Hostlists for the commands that work on one node, or on one pair, at a time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/cli/command.hpp"

namespace weft {

// The names of a hostlist of several, or else the words alone, which may be a node's description.
std::vector<std::string> listed_nodes(const std::string& words);
// A lone hostlist of two names stands for both ends of a path.
std::vector<std::string> as_two_ends(std::vector<std::string> nodes);

// Runs the command for each name, and goes on after an Error. For several names, their JSON
// documents become the list "results". The exit code is the worst of all.
Exit for_each_node(const std::string& words, Console& console,
                   const std::function<Exit(const std::string& name)>& run);

}  // namespace weft
