#include "control/client.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <utility>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/descriptor.hpp"
#include "control/local_subnets.hpp"
#include "control/request_kinds.hpp"

namespace weft::control {
namespace {

constexpr unsigned most_daemons = 32;
constexpr std::size_t max_reply_bytes = std::size_t{1} << 30;

class DaemonConnection {
 public:
  DaemonConnection(std::string path, Descriptor fd) : path_{std::move(path)}, fd_{std::move(fd)} {}

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }

  // A daemon that refuses the request may have closed already; its reply says why.
  void send(const Request& request) const {
    const std::string line = encode(request);
    ::send(fd(), line.data(), line.size(), MSG_NOSIGNAL);
  }

  // False at the end of the stream.
  bool read_more() {
    std::array<char, 65536> chunk{};
    const ssize_t size = ::recv(fd(), chunk.data(), chunk.size(), 0);
    if (size > 0) unread_.append(chunk.data(), static_cast<std::size_t>(size));
    return (size > 0 || (size < 0 && errno == EINTR)) && unread_.size() < max_reply_bytes;
  }

  std::optional<std::string> take_line() {
    const std::size_t end = unread_.find('\n');
    if (end == std::string::npos) return std::nullopt;
    std::string line = std::exchange(unread_, unread_.substr(end + 1));
    line.resize(end);
    return line;
  }

  std::optional<Reply> take_reply() {
    const auto line = take_line();
    return line ? std::optional{decode_reply(*line)} : std::nullopt;
  }

  Reply await_reply(Duration timeout) { return decode_reply(await_line(timeout)); }

  std::string await_line(Duration timeout) {
    const Time deadline = Time::clock::now() + timeout;
    while (true) {
      if (auto line = take_line()) return std::move(*line);
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Time::clock::now());
      pollfd readable{.fd = fd(), .events = POLLIN};
      if (left <= 0ms || ::poll(&readable, 1, static_cast<int>(left.count())) == 0) {
        throw no_answer("weftd did not answer in time");
      }
      if (!read_more()) throw no_answer("weftd ended the connection without an answer");
    }
  }

 private:
  [[nodiscard]] Error no_answer(std::string fault) const {
    return Error{{"no-answer", path_, std::move(fault), "See its log."}};
  }

  std::string path_;
  Descriptor fd_;
  std::string unread_;
};

std::optional<DaemonConnection> connect_to(const std::string& path, bool as_reader = false) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return std::nullopt;
  path.copy(address.sun_path, path.size());
  Descriptor fd{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const timeval limit{.tv_sec = 5};  // connect() waits while a frozen daemon's backlog is full
  ::setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (::connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return DaemonConnection{path, std::move(fd)};
  }
  if (errno == EACCES || errno == EPERM) {
    if (as_reader) return std::nullopt;
    if (auto reader = connect_to(readers_socket(path), true)) return reader;
    throw Error{{"no-permission", path, "this user may not talk to weftd",
                 "Run as root, or join the group that daemon.socket_group or "
                 "daemon.socket_read_group names."}};
  }
  if (errno == EAGAIN) {
    throw Error{{"no-answer", path, "weftd accepts no connection", "See its log."}};
  }
  return std::nullopt;
}

std::vector<DaemonConnection> connect_to_all(const std::string& socket) {
  std::vector<DaemonConnection> daemons;
  for (const std::string& path : socket_paths(socket)) {
    if (auto daemon = connect_to(path)) daemons.push_back(std::move(*daemon));
  }
  if (daemons.empty()) {
    throw Error{{"no-daemon", socket, "no weftd is listening here",
                 "`weft sms` shows where the subnet managers run. If weftd should be running "
                 "here, see `systemctl status weftd`, or name its socket with --socket."}};
  }
  return daemons;
}

// A node name or a LID may mean different nodes to different daemons.
bool needs_one_subnet(const Request& request) {
  return !request.nodes.empty() || request.command == "handover";
}

// The chosen ports of each daemon, with the SMs that they know.
std::vector<std::vector<SubnetReport>> survey(const std::vector<DaemonConnection>& daemons,
                                              const Request& request) {
  std::vector<std::vector<SubnetReport>> ports;
  for (const DaemonConnection& daemon : daemons) {
    auto probe = connect_to(daemon.path());
    if (probe) probe->send({.command = "sms", .ca = request.ca, .port = request.port});
    ports.push_back(probe ? probe->await_reply(10s).subnets : std::vector<SubnetReport>{});
  }
  return ports;
}

// Two ports are on one subnet if each knows the other's SM.
SameSubnet by_known_sms(const std::vector<std::vector<SubnetReport>>& ports) {
  std::set<std::pair<Guid, Guid>> knows;
  for (const auto& reports : ports) {
    for (const SubnetReport& report : reports) {
      for (const KnownSm& known : report.election.value_or(Election{}).managers) {
        knows.emplace(report.guid, known.guid);
        for (const OtherPort& other : report.other_ports) knows.emplace(other.guid, known.guid);
      }
    }
  }
  return [knows](Guid a, Guid b) { return knows.contains({a, b}) && knows.contains({b, a}); };
}

// Leaves one daemon for each subnet, so that no standby passes a request to a master that has got
// it too.
void narrow_by_subnet(std::vector<DaemonConnection>& daemons,
                      const std::vector<std::vector<SubnetReport>>& ports, const Request& request) {
  std::vector<SubnetReport> subnets;
  for (const auto& reports : ports) subnets.insert(subnets.end(), reports.begin(), reports.end());
  merge_ports_of_one_subnet(subnets, by_known_sms(ports));
  std::vector<DaemonConnection> chosen;
  std::string choices;
  for (std::size_t i = 0; i < daemons.size(); ++i) {
    const std::size_t known = choices.size();
    for (const SubnetReport& own : ports[i]) {
      if (std::ranges::count(subnets, own.guid, &SubnetReport::guid) == 0) continue;
      add_port_flags(choices, own.ca, own.port);
    }
    if (choices.size() > known) chosen.push_back(std::move(daemons[i]));
  }
  if (chosen.size() > 1 && needs_one_subnet(request)) {
    throw Error{{"ambiguous-subnet", "this host", "runs several weftd",
                 fmt::format("Pick one with {}.", choices)}};
  }
  if (!chosen.empty()) daemons = std::move(chosen);
}

template <typename T>
void add_new(std::vector<T>& into, const std::vector<T>& more) {
  const auto known = static_cast<std::ptrdiff_t>(into.size());
  for (const T& item : more) {
    if (std::find(into.begin(), into.begin() + known, item) == into.begin() + known) {
      into.push_back(item);
    }
  }
}

void merge_reply(Reply& into, const Reply& more) {
  into.version = more.version;
  into.subnets.insert(into.subnets.end(), more.subnets.begin(), more.subnets.end());
  add_new(into.problems, more.problems);
  add_new(into.notes, more.notes);
  if (!more.events) return;
  if (!into.events) into.events.emplace();
  add_new(*into.events, *more.events);  // daemons that share a state directory share their history
  std::ranges::stable_sort(*into.events, {}, &PastEvent::time);
}

Reply ask_all(std::vector<DaemonConnection>& daemons, const Request& request, Duration timeout) {
  for (const DaemonConnection& daemon : daemons) daemon.send(request);
  Reply merged;
  std::vector<Problem> not_served;
  for (DaemonConnection& daemon : daemons) {
    const Reply reply = daemon.await_reply(timeout);
    if (!reply.error) {
      merge_reply(merged, reply);
    } else if (reply.error->code == "no-such-subnet") {
      not_served.push_back(*reply.error);
    } else {
      throw Error{*reply.error};
    }
  }
  if (not_served.size() == daemons.size()) throw Error{not_served.front()};
  return merged;
}

}  // namespace

std::vector<std::string> socket_paths(const std::string& socket) {
  std::vector<std::string> paths{socket};
  for (unsigned i = 2; i <= most_daemons; ++i) paths.push_back(fmt::format("{}.{}", socket, i));
  return paths;
}

std::string readers_socket(const std::string& path) { return path + ".read"; }

Reply ask(const std::string& socket, const Request& request, Duration timeout) {
  std::vector<DaemonConnection> daemons = connect_to_all(socket);
  if (daemons.size() == 1) return ask_all(daemons, request, timeout);
  const auto ports = survey(daemons, request);
  if (traits_of(request).needs_master || needs_one_subnet(request)) {
    narrow_by_subnet(daemons, ports, request);
  }
  Reply reply = ask_all(daemons, request, timeout);
  merge_ports_of_one_subnet(reply.subnets, by_known_sms(ports));
  return reply;
}

std::vector<std::string> ask_each(const std::string& socket, const Request& request,
                                  Duration timeout) {
  std::vector<std::string> lines;
  for (DaemonConnection& daemon : connect_to_all(socket)) {
    daemon.send(request);
    lines.push_back(daemon.await_line(timeout));
  }
  return lines;
}

void follow_events(const std::string& socket, Request request,
                   const std::function<void(const PastEvent&)>& handler) {
  const auto deliver = [&](const Reply& reply) {
    if (reply.error) throw Error{*reply.error};
    if (reply.events) std::ranges::for_each(*reply.events, handler);
  };
  request.command = "events";
  request.follow = true;
  std::vector<DaemonConnection> daemons = connect_to_all(socket);
  deliver(ask_all(daemons, request, 10s));

  while (!daemons.empty()) {
    std::vector<pollfd> fds;
    for (DaemonConnection& daemon : daemons) {
      while (const auto reply = daemon.take_reply()) deliver(*reply);
      fds.push_back({.fd = daemon.fd(), .events = POLLIN});
    }
    ::poll(fds.data(), fds.size(), -1);
    for (std::size_t i = fds.size(); i-- > 0;) {
      if (fds[i].revents != 0 && !daemons[i].read_more()) {
        daemons.erase(daemons.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
  }
}

}  // namespace weft::control
