#include "mad/umad_transport.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <endian.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <poll.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/descriptor.hpp"

namespace weft::mad {
namespace {

constexpr Field rmpp_active_flag{26 * 8 + 7, 1};
constexpr int rmpp_resends = 3;
constexpr std::size_t ibsim_intact_bytes = 224;
constexpr Duration pkey_table_lifetime = 2s;

int whole_milliseconds(Duration duration) {
  const auto count = std::chrono::ceil<std::chrono::milliseconds>(duration).count();
  return static_cast<int>(std::clamp<decltype(+count)>(count, 0, 3'600'000));
}

std::string kernel_release() {
  utsname names{};
  return uname(&names) == 0 ? names.release : "unknown";
}

Problem cannot_open(const DevicePort& device, int error) {
  if (error == EACCES || error == EPERM) {
    return {"no-permission", name_of(device),
            fmt::format("its management device cannot be opened: {}", errno_text(error)),
            "Run as root, or give this user access to /dev/infiniband/umad* and issm*."};
  }
  if (error == ENOENT) {
    return {"no-driver", name_of(device), "has no device file in /dev/infiniband",
            "Check that ib_umad is loaded. In a container, pass /dev/infiniband in."};
  }
  return {"port-gone", name_of(device), fmt::format("cannot be opened: {}", errno_text(error)),
          "See whether 'weft devices' lists it, and what dmesg says."};
}

Problem another_sm(const LocalPort& port) {
  return {"port-has-sm", name_of(port), "another subnet manager on this host holds it",
          "Stop that one first (systemctl status opensm weftd), or use another port."};
}

int open_device(const DevicePort& device) {
  errno = 0;
  const int fd = umad_open_port(device.adapter.c_str(), raw(device.number));
  // Whatever open() said comes back as -EIO.
  if (fd < 0) throw Error{cannot_open(device, fd == -EIO && errno != 0 ? errno : -fd)};
  ::fcntl(fd, F_SETFD, FD_CLOEXEC);  // or a child process would keep our classes registered
  return fd;
}

void encode_address(const Address& from, ib_mad_addr_t& to) {
  to.lid = htobe16(raw(from.lid));
  to.qpn = htobe32(from.queue_pair);
  to.qkey = from.queue_pair == 0 ? 0 : htobe32(from.q_key);
  to.sl = from.sl;
  to.path_bits = from.path_bits;
  if (!from.global) return;
  to.grh_present = 1;
  set_gid(to.gid, 0, from.global->gid);
  to.flow_label = htobe32(from.global->flow_label);
  to.gid_index = from.global->gid_index;
  to.hop_limit = from.global->hop_limit;
  to.traffic_class = from.global->traffic_class;
}

Address decode_address(const ib_mad_addr_t& from) {
  Address address{.lid = Lid{be16toh(from.lid)},
                  .queue_pair = be32toh(from.qpn),
                  .sl = from.sl,
                  .path_bits = from.path_bits,
                  .pkey_index = from.pkey_index};
  if (from.grh_present != 0) {
    address.global = {.gid = get_gid(from.gid, 0),
                      .flow_label = be32toh(from.flow_label),
                      .gid_index = from.gid_index,
                      .hop_limit = from.hop_limit,
                      .traffic_class = from.traffic_class};
  }
  return address;
}

// ibsim's library leaves these as it found them on the heap.
void clear_ibsim_garbage(Packet& packet) {
  packet.from.pkey_index = 0;
  if (packet.bytes.size() > ibsim_intact_bytes) {
    std::fill(packet.bytes.begin() + ibsim_intact_bytes, packet.bytes.end(), 0);
  }
}

}  // namespace

UmadTransport::UmadTransport(LocalPort port, Role role) : port_{std::move(port)}, role_{role} {
  agents_.fill(-1);
  try {
    open_and_claim();
  } catch (const Error&) {
    close();
    throw;
  }
}

UmadTransport::~UmadTransport() { close(); }

void UmadTransport::open_and_claim() {
  smp_fd_ = general_fd_ = open_device(port_.device);
  if (port_.general_services) general_fd_ = open_device(*port_.general_services);
  incoming_.resize(umad_size() + mad_size);  // umad_size() is right only after an open

  using enum Method;
  if (role_ == Role::subnet_manager) {
    register_or_throw(Class::directed, {get, set, trap, trap_repress});
    register_or_throw(Class::lid_routed, {get, set, trap, trap_repress});
    register_or_throw(Class::administration, {get, set, get_table, get_multi, remove});
    register_class(Class::weft, {get});  // an SM works without it, as it does beside OpenSM
  } else if (role_ == Role::ping_server) {
    register_or_throw(Class::ping, {get});
  } else if (!port_.virtual_function) {
    register_or_throw(Class::directed, {});
  }
  if (port_.is_simulated() && role_ != Role::client) {
    // ibsim hands a server every class, and its library crashes on one that is not registered.
    for (const int other :
         {0x01, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0x09, 0x0A, 0x21, 0x32, 0x33, 0x81}) {
      if (agents_.at(other) < 0) register_class(static_cast<Class>(other), {});
    }
  }
  // Last, since other SMs send Get(SMInfo) as soon as the port shows IsSM.
  if (role_ == Role::subnet_manager) claim_as_sm();
}

void UmadTransport::close() {
  if (issm_fd_ >= 0) ::close(issm_fd_);
  // ibsim's library crashes on a packet for a closed port: there, leave it to the process's end.
  if (port_.is_simulated() && (role_ != Role::client || awaited_ > 0)) return;
  if (general_fd_ != smp_fd_) umad_close_port(general_fd_);
  if (smp_fd_ >= 0) umad_close_port(smp_fd_);
}

int UmadTransport::fd_of(Class management_class) const {
  return Header{.management_class = management_class}.is_smp() ? smp_fd_ : general_fd_;
}

// Returns 0 or an errno.
int UmadTransport::register_class(Class management_class, std::initializer_list<Method> served) {
  std::array<long, 16 / sizeof(long)> mask{};
  for (const Method method : served) mask[0] |= 1L << raw(method);
  const bool is_sa = management_class == Class::administration;
  errno = 0;
  const int fd = fd_of(management_class);
  long* const methods = served.size() == 0 ? nullptr : mask.data();
  std::array<std::uint8_t, 3> oui{};
  set(oui, at_byte(0, 24), weft_oui);
  const int agent =
      management_class == Class::weft
          ? umad_register_oui(fd, raw(management_class), 0, oui.data(), methods)
          : umad_register(fd, raw(management_class), is_sa ? 2 : 1, is_sa ? 1 : 0, methods);
  if (agent < 0) return errno != 0 ? errno : -agent;  // the result is always -EPERM
  agents_[raw(management_class)] = agent;
  return 0;
}

void UmadTransport::register_or_throw(Class management_class,
                                      std::initializer_list<Method> served) {
  const int error = register_class(management_class, served);
  if (error == 0) return;
  if (role_ == Role::subnet_manager) {
    const auto now = read_local_port(port_.device);
    if (now && now->capabilities.has(Capability::is_sm)) throw Error{another_sm(port_)};
  }
  if (role_ == Role::ping_server && error == EINVAL) {
    throw Error{{"port-in-use", name_of(port_), "another ping server is running on it", ""}};
  }
  throw Error{{"class-refused", name_of(port_),
               fmt::format("kernel {} refuses to register management class {:#04x}: {} (errno {})",
                           kernel_release(), raw(management_class), errno_text(error), error),
               "See dmesg, and check that ib_umad and the card's driver belong to this kernel."}};
}

void UmadTransport::claim_as_sm() {
  std::array<char, 256> path{};
  const int found = umad_get_issm_path(port_.device.adapter.c_str(), raw(port_.device.number),
                                       path.data(), path.size());
  if (found < 0) throw Error{cannot_open(port_.device, -found)};
  issm_fd_ = ::open(path.data(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (issm_fd_ >= 0) return;
  const int error = errno;
  throw Error{error == EAGAIN ? another_sm(port_) : cannot_open(port_.device, error)};
}

// An SM may rewrite the table at any time, and reading it takes a file for each entry.
std::optional<std::uint16_t> UmadTransport::pkey_index_of(PKey partition) {
  const Time now = Time::clock::now();
  if (!pkeys_read_ || now - *pkeys_read_ >= pkey_table_lifetime) {
    pkeys_read_ = now;
    if (auto port = read_local_port(port_.general_services.value_or(port_.device))) {
      pkeys_ = std::move(port->pkeys);
    }
  }
  auto found = std::ranges::find(pkeys_, as_full_member(partition));
  if (found == pkeys_.end()) found = std::ranges::find(pkeys_, partition_of(partition));
  if (found == pkeys_.end()) return std::nullopt;
  return static_cast<std::uint16_t>(found - pkeys_.begin());
}

std::error_code UmadTransport::send(const Address& to, Bytes message, Duration patience) {
  if (message.size() < header_size) return std::make_error_code(std::errc::invalid_argument);
  const Class management_class{message[1]};
  if (agents_[raw(management_class)] < 0) {
    if (const int error = register_class(management_class, {})) {
      return {error, std::generic_category()};
    }
  }

  const std::size_t preamble = umad_size();
  outgoing_.assign(preamble, 0);
  outgoing_.insert(outgoing_.end(), message.begin(), message.end());
  ib_mad_addr_t& address = *umad_get_mad_addr(outgoing_.data());
  encode_address(to, address);
  if (to.pkey_index) {
    umad_set_pkey(outgoing_.data(), *to.pkey_index);
  } else if (to.partition != PKey{}) {
    const auto index = pkey_index_of(to.partition);
    if (!index) return std::make_error_code(std::errc::network_unreachable);
    umad_set_pkey(outgoing_.data(), *index);
  } else if (to.queue_pair != 0) {
    umad_set_pkey(outgoing_.data(), pkey_index_of(default_partition).value_or(0));
  }

  // The window repeats requests itself. Only the kernel can repeat an RMPP segment.
  const bool rmpp =
      management_class == Class::administration && get<bool>(message, rmpp_active_flag);
  errno = 0;
  const int result = umad_send(fd_of(management_class), agents_[raw(management_class)],
                               outgoing_.data(), static_cast<int>(message.size()),
                               whole_milliseconds(patience), rmpp ? rmpp_resends : 0);
  if (result < 0) return {errno != 0 ? errno : -result, std::generic_category()};
  if (patience > Duration::zero()) ++awaited_;
  return {};
}

UmadTransport::Received UmadTransport::receive_from(int fd, Packet& packet, int timeout_ms) {
  const std::size_t preamble = umad_size();
  int length = static_cast<int>(incoming_.size() - preamble);
  const int result = umad_recv(fd, incoming_.data(), &length, timeout_ms);
  if (result == -ENOSPC) {  // an RMPP message, which blocks the queue until it is read
    incoming_.resize(std::max(preamble + static_cast<std::size_t>(length), incoming_.size() * 2));
    return receive_from(fd, packet, 0);
  }
  if (result == -ETIMEDOUT || result == -EAGAIN || result == -EINTR) return Received::nothing;
  // An interrupted wait fails as a dead port does. Only a read that does not wait tells them apart.
  if (result < 0) return timeout_ms == 0 ? Received::port_gone : receive_from(fd, packet, 0);

  packet.from = decode_address(*umad_get_mad_addr(incoming_.data()));
  packet.undelivered = umad_status(incoming_.data()) != 0;
  packet.bytes.assign(incoming_.data() + preamble, incoming_.data() + preamble + length);
  if (port_.is_simulated()) clear_ibsim_garbage(packet);
  const bool is_response = packet.bytes.size() > 3 && (packet.bytes[3] & 0x80) != 0;
  if (awaited_ > 0 && (packet.undelivered || is_response)) --awaited_;
  return Received::packet;
}

UmadTransport::Received UmadTransport::receive(Packet& packet, Duration patience) {
  if (general_fd_ == smp_fd_) return receive_from(smp_fd_, packet, whole_milliseconds(patience));
  if (patience > Duration::zero() && !wait(patience)) return Received::nothing;
  const Received received = receive_from(smp_fd_, packet, 0);
  return received == Received::nothing ? receive_from(general_fd_, packet, 0) : received;
}

bool UmadTransport::wait(Duration patience) const {
  if (general_fd_ == smp_fd_) return umad_poll(smp_fd_, whole_milliseconds(patience)) == 0;
  std::array<pollfd, 2> fds{{{.fd = umad_get_fd(smp_fd_), .events = POLLIN},
                             {.fd = umad_get_fd(general_fd_), .events = POLLIN}}};
  return ::poll(fds.data(), fds.size(), whole_milliseconds(patience)) > 0;
}

void UmadTransport::wake() {
  Mad question{};
  encode_header({.management_class = Class::directed,
                 .method = Method::get,
                 .transaction = 0xFFFF'FFFF,
                 .attribute = IB_ATTR_NODE_INFO},
                question);
  set(question, IB_DRSMP_DRSLID_F, permissive_lid);
  set(question, IB_DRSMP_DRDLID_F, permissive_lid);
  send({}, question, 100ms);
}

int exit_surely(int code) {
  std::fflush(nullptr);
  std::thread{[code] {
    std::this_thread::sleep_for(2s);
    std::_Exit(code);
  }}.detach();
  return code;
}

}  // namespace weft::mad
