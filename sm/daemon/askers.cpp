#include "sm/daemon/askers.hpp"

#include <array>

#include <pwd.h>
#include <unistd.h>

#include "fabric/hosts.hpp"

namespace weft::weftd {

std::string user_name(uid_t user) {
  std::array<char, 16384> strings{};
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(user, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : fmt::format("user {}", user);
}

std::string own_host_name(const ServedPorts& ports) {
  for (const ServedPort* served : ports.all()) {
    const auto fabric = served->manager().status().fabric;
    if (fabric->origin() == no_port) continue;
    std::string name = usable_host_name(fabric->node_of(fabric->origin()));
    if (!name.empty()) return name;
  }
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace weft::weftd
