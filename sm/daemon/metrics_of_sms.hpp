// The metrics of the daemon, its SMs and their findings. They are few, and made for each scrape.
#pragma once

#include "discovery/metrics.hpp"
#include "sm/daemon/served_ports.hpp"

namespace weft::weftd {

discovery::Metrics metrics_of_sms(const ServedPorts& ports);

}  // namespace weft::weftd
