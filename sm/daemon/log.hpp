// One line for each thing that happened.
#pragma once

#include <memory>
#include <string>

#include "config/config.hpp"
#include "ib/problem.hpp"

namespace spdlog {
class logger;
}

namespace weft::weftd {

class Log {
 public:
  // The file may be "stdout" or "stderr". Throws Error if it cannot be opened.
  explicit Log(const config::Daemon& settings) { open(settings); }

  // For new settings, or after the file was rotated. If it throws, the old file stays in use.
  void open(const config::Daemon& settings);

  void write(Severity severity, const std::string& line);
  void debug(const std::string& line);

  [[nodiscard]] bool goes_to_a_file() const { return to_file_; }

 private:
  std::shared_ptr<spdlog::logger> logger_;
  bool to_file_{};
};

}  // namespace weft::weftd
