// Preloaded, this takes the kernel's place under the real libibumad: /dev/infiniband and the
// InfiniBand parts of /sys lead to weft-sim, and never to hardware.
#undef _FORTIFY_SOURCE  // which would define open() and read() itself

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/sim/server/protocol.hpp"

namespace {

using namespace weft::sim::protocol;

// libc's own function of this name.
template <typename Function>
Function* from_libc(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

struct OpenDevice {
  int requests{};
  std::mutex asking, reading;
  std::array<char, record_bytes> record{};
  std::set<std::array<std::size_t, 9>> accepted;  // forms of message; see send_message()
  std::uint32_t highest_transaction{};
  bool holds_record{};  // the start of a message that did not fit the reader's buffer
};

// By descriptor. libc's interface leaves no other place for it.
std::array<std::atomic<OpenDevice*>, 4096> open_devices;

OpenDevice* device_of(int fd) {
  return fd >= 0 && fd < std::ssize(open_devices) ? open_devices[fd].load() : nullptr;
}

int fail(int error) {
  errno = error;
  return -1;
}

bool receive_all(int fd, void* into, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = recv(fd, static_cast<char*>(into) + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return true;
}

// Returns the result, or -1 with errno set.
int ask(int fd, Operation operation, std::string_view payload, std::string* text = nullptr) {
  const Request request{operation, static_cast<std::uint32_t>(payload.size())};
  std::string frame{reinterpret_cast<const char*>(&request), sizeof request};
  frame += payload;
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = send(fd, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return fail(EIO);
    rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  if (operation == Operation::post) return 0;
  Reply reply{};
  if (!receive_all(fd, &reply, sizeof reply)) return fail(EIO);
  if (text != nullptr) {
    text->resize(reply.length);
    if (!receive_all(fd, text->data(), text->size())) return fail(EIO);
  }
  return reply.result < 0 ? fail(-reply.result) : reply.result;
}

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A connection, closed unless it is released.
class Connection {
 public:
  Connection() : fd_{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
    sockaddr_un address{.sun_family = AF_UNIX};
    const std::string_view path = variable(socket_variable);
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    connected_ = !path.empty() &&
                 connect(fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    const int error = errno;
    if (fd_ >= 0) close(fd_);
    errno = error;
  }

  // Without a simulator, the host has no adapter.
  int ask_about(Operation operation, std::string_view path, std::string* text = nullptr) const {
    if (!connected_) return fail(ENOENT);
    return ask(fd_, operation, std::string{variable(host_variable)}.append("\n").append(path),
               text);
  }

  [[nodiscard]] int fd() const { return fd_; }
  int release() {
    const int fd = fd_;
    fd_ = -1;
    return fd;
  }

 private:
  int fd_;
  bool connected_;
};

bool is_simulated(const char* path) {
  const std::string_view text = path;
  return text.starts_with("/sys/class/infiniband") || text.starts_with("/dev/infiniband");
}

int open_umad(std::string_view path) {
  Connection requests;
  const int token = requests.ask_about(Operation::open_umad, path);
  if (token < 0) return -1;
  Connection arrivals;
  if (arrivals.fd() >= std::ssize(open_devices)) return fail(EMFILE);
  if (ask(arrivals.fd(), Operation::attach, bytes_of(token)) < 0) return -1;
  open_devices[arrivals.fd()] = new OpenDevice{.requests = requests.release()};
  return arrivals.release();
}

int open_issm(std::string_view path, int flags) {
  Connection holder;
  while (holder.ask_about(Operation::open_issm, path) < 0) {
    if (errno != EAGAIN || (flags & O_NONBLOCK) != 0) return -1;
    usleep(20'000);
  }
  return holder.release();
}

int open_simulated(std::string_view path, int flags) {
  if (path.starts_with("/dev/infiniband/umad")) return open_umad(path);
  if (path.starts_with("/dev/infiniband/issm")) return open_issm(path, flags);
  std::string text;
  if (Connection{}.ask_about(Operation::read_file, path, &text) < 0) return -1;
  const int fd = memfd_create("sysfs", MFD_CLOEXEC);
  return fd < 0 || pwrite(fd, text.data(), text.size(), 0) < 0 ? -1 : fd;
}

// An empty path, which is no folder, if there is no such folder.
std::string real_folder(const char* path) {
  if (!is_simulated(path)) return path;
  std::string real;
  Connection{}.ask_about(Operation::list_folder, path, &real);
  return real;
}

ssize_t read_message(int fd, OpenDevice& device, char* into, std::size_t room) {
  if (room < record_bytes) return fail(EINVAL);
  const std::lock_guard lock{device.reading};
  if (!device.holds_record) {
    const ssize_t count = recv(fd, device.record.data(), record_bytes, MSG_DONTWAIT);
    if (count <= 0) return fail(count < 0 && errno == EAGAIN ? EAGAIN : EIO);
    const auto got = static_cast<std::size_t>(count);
    if (!receive_all(fd, device.record.data() + got, record_bytes - got)) return fail(EIO);
  }
  ib_user_mad_hdr header{};
  std::memcpy(&header, device.record.data(), sizeof header);
  std::memcpy(into, device.record.data(), std::min<std::size_t>(header.length, record_bytes));
  device.holds_record = header.length > room;
  if (device.holds_record) return fail(ENOSPC);
  if (header.length > record_bytes &&
      !receive_all(fd, into + record_bytes, header.length - record_bytes)) {
    return fail(EIO);
  }
  return header.length;
}

// The kernel refuses a bad send at once, but waiting for weft-sim's verdict on each would slow a
// program as no kernel does. So a send is only posted if one of its form was accepted before, and,
// for a request, if its transaction id is new.
int send_message(OpenDevice& device, std::string_view written) {
  ib_user_mad_hdr header{};
  if (written.size() < sizeof header + 256) return ask(device.requests, Operation::send, written);
  std::memcpy(&header, written.data(), sizeof header);
  const auto* mad = reinterpret_cast<const std::uint8_t*>(written.data() + sizeof header);
  const bool is_directed = mad[1] == 0x81;
  const bool is_request = (mad[3] & 0x80) == 0;
  const std::array<std::size_t, 9> form{
      header.id,
      header.pkey_index,
      header.gid_index,
      written.size() > record_bytes,
      mad[1],
      mad[4],
      mad[6],
      mad[7],
      is_directed ? mad[is_request ? 129 : 192 + mad[7] % 64] : mad[26]};
  const std::uint32_t transaction = mad[12] << 24 | mad[13] << 16 | mad[14] << 8 | mad[15];
  const bool is_new = !is_request || transaction > device.highest_transaction;
  if (is_request && is_new) device.highest_transaction = transaction;
  if (is_new && device.accepted.contains(form))
    return ask(device.requests, Operation::post, written);
  const int result = ask(device.requests, Operation::send, written);
  if (result == 0) device.accepted.insert(form);
  return result;
}

int control(OpenDevice& device, unsigned long command, void* argument) {
  const std::lock_guard lock{device.asking};
  if (command == IB_USER_MAD_ENABLE_PKEY) return 0;
  if (command == IB_USER_MAD_UNREGISTER_AGENT) {
    device.accepted.clear();
    return ask(device.requests, Operation::unregister_agent,
               bytes_of(*static_cast<std::uint32_t*>(argument)));
  }
  // libibumad falls back from the second form of registration to this one.
  if (command != IB_USER_MAD_REGISTER_AGENT) return fail(ENOTTY);
  auto& request = *static_cast<ib_user_mad_reg_req*>(argument);
  const int agent = ask(device.requests, Operation::register_agent, bytes_of(request));
  if (agent >= 0) request.id = static_cast<std::uint32_t>(agent);
  return std::min(agent, 0);
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  static auto* const next = from_libc<int(const char*, int, ...)>("open");
  if (is_simulated(path)) return open_simulated(path, flags);
  va_list rest;
  va_start(rest, flags);
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return next(path, flags, mode);
}

int open64(const char* path, int flags, ...) __attribute__((alias("open")));

int close(int fd) {
  static auto* const next = from_libc<int(int)>("close");
  if (OpenDevice* device = device_of(fd)) {
    open_devices[fd] = nullptr;
    next(device->requests);
    delete device;
  }
  return next(fd);
}

ssize_t read(int fd, void* into, size_t size) {
  static auto* const next = from_libc<ssize_t(int, void*, size_t)>("read");
  OpenDevice* device = device_of(fd);
  return device != nullptr ? read_message(fd, *device, static_cast<char*>(into), size)
                           : next(fd, into, size);
}

ssize_t write(int fd, const void* from, size_t size) {
  static auto* const next = from_libc<ssize_t(int, const void*, size_t)>("write");
  OpenDevice* device = device_of(fd);
  if (device == nullptr) return next(fd, from, size);
  // A thread that is cancelled between a request and its reply would leave the reply for another.
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const std::string_view written{static_cast<const char*>(from), size};
  std::unique_lock lock{device->asking};
  const int result = send_message(*device, written);
  lock.unlock();
  pthread_setcancelstate(cancel_state, nullptr);
  return result < 0 ? -1 : static_cast<ssize_t>(size);
}

int ioctl(int fd, unsigned long command, ...) noexcept {
  static auto* const next = from_libc<int(int, unsigned long, ...)>("ioctl");
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  OpenDevice* device = device_of(fd);
  return device != nullptr ? control(*device, command, argument) : next(fd, command, argument);
}

DIR* opendir(const char* path) {
  static auto* const next = from_libc<DIR*(const char*)>("opendir");
  return next(real_folder(path).c_str());
}

int scandir(const char* path, dirent*** names, int (*wanted)(const dirent*),
            int (*order)(const dirent**, const dirent**)) {
  static auto* const next =
      from_libc<int(const char*, dirent***, decltype(wanted), decltype(order))>("scandir");
  return next(real_folder(path).c_str(), names, wanted, order);
}
}
