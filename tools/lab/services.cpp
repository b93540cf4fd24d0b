#include "tools/lab/services.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace weft::lab {
namespace {

// ibsim's complaint is seldom its last line, since its standard output is flushed as it ends.
std::string complaint_in(std::string_view log) {
  constexpr std::ptrdiff_t most_lines = 3;
  std::vector<std::string_view> lines = split(log, "\n");
  const auto is_complaint = [](std::string_view line) {
    return line.find("ibpanic: ") != std::string::npos ||
           line.find("ibwarn: ") != std::string::npos || line.starts_with("fatal: ");
  };
  if (std::ranges::any_of(lines, is_complaint)) std::erase_if(lines, std::not_fn(is_complaint));
  if (lines.empty()) return "it said nothing";
  lines.erase(lines.begin(), lines.end() - std::min(most_lines, std::ssize(lines)));
  return fmt::format("{}", fmt::join(lines, "; "));
}

}  // namespace

std::string read_log(const std::string& path) {
  constexpr std::size_t most_bytes = 256UL << 20;
  return std::filesystem::exists(path) ? read_text_file(path, most_bytes) : "";
}

void report_failure(std::string program, std::string_view fault, const std::string& log) {
  throw Error{{.code = "lab-failed",
               .place = std::move(program),
               .fault = fmt::format("{}: {}", fault, complaint_in(read_log(log))),
               .cure = "Fix what it complains of, and start the lab again."}};
}

Problem cannot_run(const std::string& program, const std::system_error& error) {
  return {"lab-failed", program, fmt::format("cannot be run ({})", error.code().message()), ""};
}

std::string needed_program(const std::string& name, std::string cure) {
  const std::string path = environment_value("PATH");
  for (const std::string_view folder : split(path, ":")) {
    std::string candidate = fmt::format("{}/{}", folder, name);
    if (folder.starts_with('/') && access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  throw Error{{"lab-missing-program", name, "is not installed", std::move(cure)}};
}

std::string own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

std::unique_ptr<Process> start_service(Launch launch, const std::string& log,
                                       const std::string& input) {
  // A pipe that is open for writing too never reads as ended.
  const Descriptor in{open(input.c_str(), O_RDWR | O_CLOEXEC)};
  const Descriptor out{open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
  launch.directory = std::filesystem::path{log}.parent_path();
  launch.input = in.get();
  launch.output = out.get();
  launch.detached = launch.dies_with_parent = true;
  try {
    if (!in || !out) throw std::system_error{errno, std::generic_category()};
    return std::make_unique<Process>(launch);
  } catch (const std::system_error& error) {
    throw Error{cannot_run(launch.words.front(), error)};
  }
}

}  // namespace weft::lab
