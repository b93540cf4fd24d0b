#include "config/directory.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>

#include "base/text.hpp"

namespace weft::config {
namespace {

constexpr std::size_t most_directory_files = 8192;

// What an editor, a package manager or a careful administrator leaves beside a file.
bool is_leftover(std::string_view name) {
  return name.starts_with('.') || name.starts_with('#') || name.ends_with('~') ||
         name.starts_with("readme") || name.find(".toml.") != std::string_view::npos;
}

}  // namespace

std::vector<std::string> files_beside(const std::string& config_file, const Files& files,
                                      std::vector<Finding>& notes) {
  if (!files.list || config_file == "-") return {};
  const std::string directory = path_from(config_file, "conf.d");
  std::vector<std::string> names = files.list(directory);
  if (names.size() > most_directory_files) {
    throw Error{{"config-conflict", directory,
                 fmt::format("has more than {} files", most_directory_files), "Merge some."}};
  }
  std::ranges::sort(names);
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    const std::string lower = lower_case(name);
    const std::string path = fmt::format("{}/{}", directory, name);
    if (lower.ends_with(".toml") && !name.starts_with('.')) {
      paths.push_back(path);
    } else if (!is_leftover(lower)) {
      notes.push_back({Severity::warning,
                       {"config-no-effect", path, "is not read, as its name does not end in .toml",
                        "Rename it, or move it away."}});
    }
  }
  return paths;
}

}  // namespace weft::config
