// ibsrpdm sets up a queue pair that it never uses, and reads P_Keys through libibverbs. Preloaded
// beside umad.cpp, this gives it an idle one and the simulated port's keys. It carries no traffic.
#include <cstdint>
#include <cstring>

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/verbs.h>

#undef ibv_query_port
#undef ibv_reg_mr

namespace {

template <typename T>
int destroy(T* object) {
  delete object;
  return 0;
}

}  // namespace

extern "C" {

// With -c it prints nothing unless it can list the SCSI hosts, and a kernel may have none.
DIR* opendir(const char* path) {
  const bool scsi_hosts = std::strcmp(path, "/sys/class/scsi_host/") == 0;
  const int fd = open(scsi_hosts ? "/" : path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return fd < 0 ? nullptr : fdopendir(fd);
}

ibv_device** ibv_get_device_list(int* count) {
  char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
  const int found = umad_get_cas_names(names, UMAD_MAX_DEVICES);
  auto** list = new ibv_device* [UMAD_MAX_DEVICES + 1] {};
  for (int i = 0; i < found; ++i) {
    list[i] = new ibv_device{};
    std::memcpy(list[i]->name, names[i], UMAD_CA_NAME_LEN);
  }
  if (count != nullptr) *count = found;
  return list;
}

void ibv_free_device_list(ibv_device** list) {
  for (ibv_device** device = list; *device != nullptr; ++device) delete *device;
  delete[] list;
}

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new ibv_context{.device = device};
  context->ops.req_notify_cq = [](ibv_cq*, int) { return 0; };
  context->ops.post_recv = [](ibv_qp*, ibv_recv_wr*, ibv_recv_wr**) { return 0; };
  return context;
}

int ibv_query_port(ibv_context* context, std::uint8_t number, _compat_ibv_port_attr* old_form) {
  umad_port_t port{};
  if (umad_get_port(context->device->name, number, &port) < 0) return -1;
  auto* attributes = reinterpret_cast<ibv_port_attr*>(old_form);
  attributes->state = static_cast<ibv_port_state>(port.state);
  attributes->lid = static_cast<std::uint16_t>(port.base_lid);
  attributes->sm_lid = static_cast<std::uint16_t>(port.sm_lid);
  return umad_release_port(&port);
}

int ibv_query_pkey(ibv_context* context, std::uint8_t number, int index, __be16* key) {
  umad_port_t port{};
  if (umad_get_port(context->device->name, number, &port) < 0) return -1;
  const bool exists = index >= 0 && static_cast<unsigned>(index) < port.pkeys_size;
  if (exists) *key = htobe16(port.pkeys[index]);
  umad_release_port(&port);
  return exists ? 0 : -1;
}

int ibv_get_pkey_index(ibv_context* context, std::uint8_t number, __be16 wanted) {
  __be16 key{};
  for (int index = 0; ibv_query_pkey(context, number, index, &key) == 0; ++index) {
    if (key == wanted) return index;
  }
  return -1;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return new ibv_comp_channel{.context = context, .fd = -1};
}
ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }
ibv_cq* ibv_create_cq(ibv_context* context, int, void*, ibv_comp_channel*, int) {
  return new ibv_cq{.context = context};
}
ibv_mr* ibv_reg_mr(ibv_pd* pd, void*, size_t, int) { return new ibv_mr{.context = pd->context}; }
ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr*) { return new ibv_qp{.context = pd->context}; }
ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr*) { return new ibv_ah{.context = pd->context}; }
int ibv_modify_qp(ibv_qp*, ibv_qp_attr*, int) { return 0; }

int ibv_destroy_qp(ibv_qp* qp) { return destroy(qp); }
int ibv_destroy_ah(ibv_ah* ah) { return destroy(ah); }
int ibv_dereg_mr(ibv_mr* mr) { return destroy(mr); }
int ibv_destroy_cq(ibv_cq* cq) { return destroy(cq); }
int ibv_dealloc_pd(ibv_pd* pd) { return destroy(pd); }
int ibv_destroy_comp_channel(ibv_comp_channel* channel) { return destroy(channel); }
int ibv_close_device(ibv_context* context) { return destroy(context); }
}
