// Chooses the files of conf.d, the directory beside the config file.
#pragma once

#include <string>
#include <vector>

#include "config/files.hpp"
#include "ib/problem.hpp"

namespace weft::config {

// Their paths, in the order in which they are read. Throws Error.
std::vector<std::string> files_beside(const std::string& config_file, const Files& files,
                                      std::vector<Finding>& notes);

}  // namespace weft::config
