#include "sm/daemon/listening_sockets.hpp"

#include <cerrno>
#include <memory>

#include <fcntl.h>
#include <grp.h>
#include <netdb.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.hpp"
#include "control/client.hpp"
#include "sm/daemon/file_writes.hpp"

namespace weft::weftd {
namespace {

constexpr int listen_backlog = 64;
constexpr auto no_group = static_cast<gid_t>(-1);  // which chown() leaves as it is

[[noreturn]] void refuse_socket(const std::string& path, std::string_view why) {
  throw Error{{"socket-unusable", path, fmt::format("cannot be the control socket: {}", why),
               "Name another with --socket."}};
}

gid_t group_named(const std::string& name, const char* key) {
  if (name.empty()) return no_group;
  if (const group* found = ::getgrnam(name.c_str())) return found->gr_gid;
  if (const auto number = parse_number(name)) return static_cast<gid_t>(*number);
  throw Error{{"no-such-group", key, fmt::format("there is no group '{}'", name),
               fmt::format("Create it with `groupadd --system {}`.", name)}};
}

// A killed daemon leaves its socket behind, but not its lock.
Descriptor try_to_lock(const std::string& socket) {
  const std::string path = socket + ".lock";
  Descriptor lock{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)};
  if (!lock) refuse_socket(socket, errno_text(errno));
  return ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Descriptor{};
}

void remove_socket(const std::string& path) {
  struct stat found{};
  if (::lstat(path.c_str(), &found) == 0 && S_ISSOCK(found.st_mode)) ::unlink(path.c_str());
}

Descriptor listen_at(const std::string& path, gid_t group) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) refuse_socket(path, "the path is over 107 bytes");
  path.copy(address.sun_path, path.size());

  struct stat found{};
  if (::lstat(path.c_str(), &found) == 0) {
    if (!S_ISSOCK(found.st_mode)) refuse_socket(path, "a file of another kind has that name");
    ::unlink(path.c_str());
  }
  // No one can connect before listen(), so the mode is in place in time.
  Descriptor fd{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const bool listening =
      ::bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::chown(path.c_str(), static_cast<uid_t>(-1), group) == 0 &&
      ::chmod(path.c_str(), group == no_group ? 0600 : 0660) == 0 &&
      ::listen(fd.get(), listen_backlog) == 0;
  if (!listening) refuse_socket(path, errno_text(errno));
  return fd;
}

}  // namespace

ControlSocket::ControlSocket(const std::string& socket, const std::string& group,
                             const std::string& readers) {
  const gid_t group_id = group_named(group, "daemon.socket_group");
  const gid_t readers_id = group_named(readers, "daemon.socket_read_group");
  if (const auto error = make_directory_of(socket)) refuse_socket(socket, error.message());
  for (const std::string& path : control::socket_paths(socket)) {
    lock_ = try_to_lock(path);
    if (!lock_) continue;
    listener_ = listen_at(path, group_id);
    if (readers_id != no_group) {
      readers_listener_ = listen_at(control::readers_socket(path), readers_id);
    } else {
      remove_socket(control::readers_socket(path));  // a killed daemon's
    }
    path_ = path;
    return;
  }
  refuse_socket(socket, "too many daemons share it");
}

ControlSocket::~ControlSocket() {
  ::unlink(path_.c_str());
  remove_socket(control::readers_socket(path_));
}

Descriptor listen_on_tcp(const std::string& where) {
  const auto refuse = [&](std::string_view why) {
    return Error{{"metrics-unusable", where, fmt::format("cannot serve metrics here: {}", why),
                  "Give a free port on an address of this host, such as 127.0.0.1:9315."}};
  };
  const std::size_t colon = where.rfind(':');
  std::string host = colon == std::string::npos ? "" : where.substr(0, colon);
  const std::string port = where.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty()) host = "127.0.0.1";
  if (const auto number = parse_number(port); !number || *number == 0 || *number > 0xFFFF) {
    throw refuse("the port must be a number from 1 to 65535");
  }

  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &wanted, &first)) {
    throw refuse(::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found{first, ::freeaddrinfo};

  Descriptor fd{::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const int on = 1;
  const bool listening = fd &&
                         ::setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                         ::bind(fd.get(), found->ai_addr, found->ai_addrlen) == 0 &&
                         ::listen(fd.get(), listen_backlog) == 0;
  if (!listening) throw refuse(errno_text(errno));
  return fd;
}

}  // namespace weft::weftd
