#include "config/files.hpp"

#include <cerrno>
#include <filesystem>

#include <unistd.h>

#include "ib/problem.hpp"

namespace weft::config {
namespace {

std::vector<std::string> names_in_directory(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{directory, error}, end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (!error || error == std::errc::no_such_file_or_directory ||
      error == std::errc::not_a_directory)
    return names;
  throw Error{{"file-unreadable", directory, fmt::format("cannot be listed ({})", error.message()),
               "Check its permissions."}};
}

}  // namespace

Files disk_files() {
  return {
      [](const std::string& path) { return access(path.c_str(), F_OK) == 0 || errno != ENOENT; },
      read_text_file, names_in_directory};
}

std::string path_from(const std::string& from, const std::string& path) {
  if (path.empty() || path.starts_with('/')) return path;
  std::error_code ignored;
  return (std::filesystem::absolute(from, ignored).parent_path() / path).lexically_normal();
}

}  // namespace weft::config
