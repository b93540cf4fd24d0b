#include "tools/cli/name_lists.hpp"

#include <algorithm>

#include "ib/hostlist.hpp"

namespace weft {

std::vector<std::string> listed_nodes(const std::string& words) {
  const bool may_be_list = is_hostlist(words) && words.find(", ") == std::string::npos;
  const auto names = may_be_list ? expand_hostlist(words) : std::nullopt;
  return names && names->size() > 1 ? *names : std::vector{words};
}

std::vector<std::string> as_two_ends(std::vector<std::string> nodes) {
  if (nodes.size() != 1) return nodes;
  const std::vector<std::string> names = listed_nodes(nodes.front());
  return names.size() == 2 ? names : nodes;
}

Exit for_each_node(const std::string& words, Console& console,
                   const std::function<Exit(const std::string& name)>& run) {
  const std::vector<std::string> names = listed_nodes(words);
  if (names.size() == 1) return run(names.front());
  Exit worst = Exit::fine;
  console.gather_documents();
  for (const std::string& name : names) {
    if (&name != &names.front() && !console.wants_json()) console.line();
    try {
      worst = std::max(worst, run(name));
    } catch (const Error& error) {
      console.fail(error.problem());
      worst = Exit::failed;
    }
  }
  const Json results = console.take_documents();
  if (console.wants_json()) console.print(Json::object().set("results", results));
  return worst;
}

}  // namespace weft
