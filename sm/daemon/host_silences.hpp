// The host's silences, as weftd applies them. The file is read again only when it has changed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "fabric/resolve.hpp"
#include "health/silences.hpp"

namespace weft::weftd {

class HostSilences {
 public:
  explicit HostSilences(bool is_simulated);

  // A file that cannot be understood silences nothing. `weft status` says what is wrong with it.
  void refresh();
  bool covers(const Problem& problem, const std::shared_ptr<const Fabric>& fabric);

 private:
  std::string path_;
  std::optional<std::tuple<long, long, long, unsigned long>> version_;  // of the file
  std::vector<health::Silence> silences_;
  std::chrono::year_month_day today_{};
  std::weak_ptr<const Fabric> resolved_in_;
  std::map<std::string, health::SilencedPlace> places_;
};

}  // namespace weft::weftd
