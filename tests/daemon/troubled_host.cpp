// Preloaded in front of the simulator's library, this gives the simulated host the troubles of a
// real one. Each lasts while a file of its name is in the folder $WEFT_TROUBLES:
//
//   no-umad        ib_umad is not loaded, and descriptors that were open are dead
//   no-permission  the devices are root's
//   class-refused  the kernel will not register the directed-route class
//   read-only      no directory can be made
//   disk-full      the history's files cannot grow, and a write that would do so is cut short
//   disk-low       the disk has one block left
//   dies-in-write  the process is killed halfway through writing a page of the history
//   hangs-at-exit  a library's exit handler never returns
//   sys/...        stands in for that file of /sys
#undef _FORTIFY_SOURCE  // which would define open() and read() itself

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <string>

#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace {

template <typename Function>
Function* next_in_line(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::string trouble_file(std::string_view name) {
  return std::string{std::getenv("WEFT_TROUBLES")}.append("/").append(name);
}

bool has_trouble(std::string_view name) { return access(trouble_file(name).c_str(), F_OK) == 0; }

int refuse_with(int error) {
  errno = error;
  return -1;
}

[[gnu::destructor]] void hang_at_exit() {
  while (has_trouble("hangs-at-exit")) sleep(1);
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  static auto* const next = next_in_line<int(const char*, int, ...)>("open");
  const std::string_view name = path;
  const bool is_device = name.starts_with("/dev/infiniband");
  if ((is_device || name.starts_with("/sys/class/infiniband_mad")) && has_trouble("no-umad")) {
    return refuse_with(ENOENT);
  }
  if (is_device && has_trouble("no-permission")) return refuse_with(EACCES);
  if (name.starts_with("/sys/") && has_trouble(name))
    return next(trouble_file(name).c_str(), flags);

  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return next(path, flags, mode);
}

ssize_t read(int fd, void* into, size_t size) {
  static auto* const next = next_in_line<ssize_t(int, void*, size_t)>("read");
  const bool is_for_a_packet = size == sizeof(ib_user_mad_hdr) + 256;
  return is_for_a_packet && has_trouble("no-umad") ? refuse_with(EIO) : next(fd, into, size);
}

// Only SQLite writes at an offset.
ssize_t pwrite64(int fd, const void* from, size_t size, off64_t offset) {
  static auto* const next = next_in_line<ssize_t(int, const void*, size_t, off64_t)>("pwrite64");
  struct stat file{};
  const bool is_page = size >= 4096;
  const bool dies = is_page && has_trouble("dies-in-write");
  const bool is_full = is_page && has_trouble("disk-full") && fstat(fd, &file) == 0 &&
                       offset + static_cast<off64_t>(size) > file.st_size;
  const ssize_t written = next(fd, from, dies || is_full ? size / 2 : size, offset);
  if (dies) raise(SIGKILL);
  return is_full ? refuse_with(ENOSPC) : written;
}

int statvfs(const char* path, struct statvfs* disk) noexcept {
  static auto* const next = next_in_line<int(const char*, struct statvfs*)>("statvfs");
  const int result = next(path, disk);
  if (has_trouble("disk-low")) disk->f_bavail = 1;
  return result;
}

int mkdir(const char* path, mode_t mode) noexcept {
  static auto* const next = next_in_line<int(const char*, mode_t)>("mkdir");
  return has_trouble("read-only") ? refuse_with(EROFS) : next(path, mode);
}

int ioctl(int fd, unsigned long command, ...) noexcept {
  static auto* const next = next_in_line<int(int, unsigned long, ...)>("ioctl");
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const bool directed = command == IB_USER_MAD_REGISTER_AGENT &&
                        static_cast<ib_user_mad_reg_req*>(argument)->mgmt_class == 0x81;
  return directed && has_trouble("class-refused") ? refuse_with(EPROTONOSUPPORT)
                                                  : next(fd, command, argument);
}
}
