// Reads the files that a config names, behind an interface so that tests and fuzzers need no disk.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft::config {

struct Files {
  // False only if it is surely absent. One that cannot be reached must fail loudly when it is read.
  std::function<bool(const std::string& path)> exists;
  // Clean text. Throws Error.
  std::function<std::string(const std::string& path, std::size_t max_bytes)> read;
  // The names in a directory; none if it is absent. Throws Error. It may be left unset.
  std::function<std::vector<std::string>(const std::string& directory)> list;
};

Files disk_files();

// `path` as the file `from` means it: a relative one starts from that file's directory.
std::string path_from(const std::string& from, const std::string& path);

}  // namespace weft::config
