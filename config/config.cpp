#include "config/config.hpp"

namespace weft::config {

std::vector<Partition> open_partitions() {
  return {{.name = "Default",
           .key = default_partition,
           .members = {{.kind = Member::Kind::all, .membership = Membership::full}},
           .groups = {{.mgid = {0xFF12'401B'FFFF'0000, 0xFFFF'FFFF}}}}};
}

}  // namespace weft::config
