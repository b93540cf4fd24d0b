#include "health/silence_file.hpp"

#include <ctime>

#include "base/process.hpp"
#include "config/files.hpp"

namespace weft::health {

std::vector<Silence> read_silences(const std::string& path) {
  constexpr std::size_t most_bytes = 64 << 10;
  return parse_silences(read_text_file(path, most_bytes), path);
}

std::string host_silences_path(bool is_simulated) {
  const std::string named = environment_value("WEFT_SILENCES");
  return named.empty() && !is_simulated ? std::string{default_silences} : named;
}

std::vector<Silence> read_host_silences(bool is_simulated) {
  const std::string path = host_silences_path(is_simulated);
  if (path.empty() || (path == default_silences && !config::disk_files().exists(path))) return {};
  return read_silences(path);
}

std::chrono::year_month_day local_today() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  ::localtime_r(&now, &parts);
  return std::chrono::year{parts.tm_year + 1900} / (parts.tm_mon + 1) / parts.tm_mday;
}

}  // namespace weft::health
