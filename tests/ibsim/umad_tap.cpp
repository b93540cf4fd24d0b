// Preloaded into a subnet manager, ours or a peer, to count what it sends by one measure. The
// counts are kept in the file that UMAD_TAP names, where bed.py reads them.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {

using Count = std::atomic<std::int64_t>;

// The last two are by subnet management attribute.
struct Counts {
  Count packets;
  Count peak_kib;
  std::array<Count, 256> sets;
  std::array<Count, 256> last_set_ns;
};

Counts& counts() {
  static Counts* const shared = [] {
    const char* path = std::getenv("UMAD_TAP");
    const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC);
    void* memory = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) std::abort();
    close(file);
    return static_cast<Counts*>(memory);
  }();
  return *shared;
}

// getrusage would count the memory of the parent that forked it too.
[[gnu::destructor]] void record_peak_memory() {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> word) counts().peak_kib = std::stoll(word);
  }
}

}  // namespace

extern "C" int umad_send(int port, int agent, void* umad, int length, int timeout, int retries) {
  static const auto real = reinterpret_cast<decltype(&umad_send)>(dlsym(RTLD_NEXT, "umad_send"));
  const auto& header = *static_cast<const umad_hdr*>(umad_get_mad(umad));
  const bool is_smp = header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
                      header.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
  ++counts().packets;
  if (is_smp && header.method == UMAD_METHOD_SET) {
    const unsigned attribute = be16toh(header.attr_id) % 256;
    ++counts().sets[attribute];
    counts().last_set_ns[attribute] =
        std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds{1};
  }
  const int result = real(port, agent, umad, length, timeout, retries);
  if (result != 0 || header.method != UMAD_METHOD_TRAP || timeout <= 0) return result;
  // ibsim drops every TrapRepress and has no timeouts, so an OpenSM that asks for the subnet would
  // wait for ever. A copy sent to no port comes back as a timeout.
  constexpr int unused_lid = 0x77FF;
  umad_set_addr(umad, unused_lid, 0, 0, 0);
  return real(port, agent, umad, length, timeout, retries);
}
