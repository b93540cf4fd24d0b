// Gets a query its reply on any host: from the local weftd if that can give one, and otherwise from
// the fabric.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/cli/ask_weftd.hpp"

namespace weft {

// The keys with which the fabric is asked. By default they are those of the local config.
struct FabricKeys {
  void declare(Options& options, bool asks_sa);

  std::optional<std::uint64_t> m_key, sa_key;
};

// For sms, groups, partitions and path.
control::Reply ask_weftd_or_fabric(const DaemonTarget& target, const control::Request& request,
                                   const FabricKeys& keys, Console& console);

}  // namespace weft
