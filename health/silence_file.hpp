// Reads the host's file of silences, which the doctor, `weft status` and weftd share.
#pragma once

#include "health/silences.hpp"

namespace weft::health {

inline constexpr std::string_view default_silences = "/etc/weft/silences";

// The file that read_host_silences() reads, which need not exist. Empty if there is none.
std::string host_silences_path(bool is_simulated);

// These throw Error.
std::vector<Silence> read_silences(const std::string& path);
// From $WEFT_SILENCES, or else from the default file if it exists and the subnet is a real one.
std::vector<Silence> read_host_silences(bool is_simulated);

std::chrono::year_month_day local_today();

}  // namespace weft::health
