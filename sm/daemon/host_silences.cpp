#include "sm/daemon/host_silences.hpp"

#include <algorithm>
#include <utility>

#include <sys/stat.h>

#include "health/silence_file.hpp"

namespace weft::weftd {

HostSilences::HostSilences(bool is_simulated) : path_{health::host_silences_path(is_simulated)} {}

void HostSilences::refresh() {
  today_ = health::local_today();
  struct stat file{};
  decltype(version_) version;
  if (::stat(path_.c_str(), &file) == 0 && S_ISREG(file.st_mode)) {
    version.emplace(file.st_ctim.tv_sec, file.st_ctim.tv_nsec, file.st_size, file.st_ino);
  }
  if (std::exchange(version_, version) == version) return;
  silences_.clear();
  resolved_in_.reset();
  try {
    if (version) silences_ = health::read_silences(path_);
  } catch (const Error&) {
    return;
  }
}

bool HostSilences::covers(const Problem& problem, const std::shared_ptr<const Fabric>& fabric) {
  const auto may_cover = [&](const health::Silence& silence) {
    return silence.last_day >= today_ && problem.code == silence.code;
  };
  if (std::ranges::none_of(silences_, may_cover)) return false;
  if (resolved_in_.lock() != fabric) {
    resolved_in_ = fabric;
    places_.clear();
    const NameIndex names{*fabric};
    for (const health::Silence& silence : silences_) {
      places_.try_emplace(silence.place, silence.place).first->second.add_ports(*fabric, names);
    }
  }
  return std::ranges::any_of(silences_, [&](const health::Silence& silence) {
    return may_cover(silence) && places_.at(silence.place).has(problem);
  });
}

}  // namespace weft::weftd
