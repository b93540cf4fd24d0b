// Starts the lab's background programs, and reports their failures.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "base/process.hpp"
#include "ib/problem.hpp"

namespace weft::lab {

inline constexpr int command_not_found = 127;  // the exit code, as from a shell

// Empty if there is no such file.
std::string read_log(const std::string& path);
// Throws Error, with what the program complains of in its log.
[[noreturn]] void report_failure(std::string program, std::string_view fault,
                                 const std::string& log);
Problem cannot_run(const std::string& program, const std::system_error& error);

// The first executable of this name in PATH. Throws Error.
std::string needed_program(const std::string& name, std::string cure);
// The folder that this program is in.
std::string own_folder();

// It runs in the folder of its log, and ends with the lab. Throws Error.
std::unique_ptr<Process> start_service(Launch launch, const std::string& log,
                                       const std::string& input = "/dev/null");

}  // namespace weft::lab
