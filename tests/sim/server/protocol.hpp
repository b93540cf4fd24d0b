// What the preloaded library and weft-sim say to each other, over Unix stream sockets.
//
// An open umad device is two connections. Requests and their replies use one. The other is the
// program's file descriptor, and carries what the program will read: an ib_user_mad_hdr and its
// message, padded to record_bytes. An open issm device is one connection. Closing releases either.
#pragma once

#include <cstdint>

#include <rdma/ib_user_mad.h>

namespace weft::sim::protocol {

inline constexpr const char* socket_variable = "WEFT_SIM_SOCKET";
// The nodes that are the program's adapters, with commas between.
inline constexpr const char* host_variable = "WEFT_SIM_HOST";

inline constexpr std::size_t record_bytes = sizeof(ib_user_mad_hdr) + 256;

enum class Operation : std::uint32_t {
  // Each takes "HOST\nPATH".
  read_file,    // replies with the text
  list_folder,  // replies with the path of a real folder that has the same names in it
  open_umad,    // the result is a token for `attach`
  open_issm,

  attach,            // takes the token, and makes this connection the file's descriptor
  register_agent,    // takes an ib_user_mad_reg_req; the result is the agent
  unregister_agent,  // takes the agent
  send,              // takes what was written to the device
  post,              // the same, with no reply
};

// Each is followed by `length` bytes.
struct Request {
  Operation operation;
  std::uint32_t length;
};

struct Reply {
  std::int32_t result;  // a negated errno on failure
  std::uint32_t length;
};

}  // namespace weft::sim::protocol
