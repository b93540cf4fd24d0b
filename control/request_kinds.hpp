// What each request on the control socket does. That decides who may send it, and whether a standby
// passes it to the master.
#pragma once

#include "control/messages.hpp"

namespace weft::control {

enum class Effect {
  reads,   // open to daemon.socket_read_group too
  acts,    // so does the dry run of anything that acts
  widens,  // acts, and may give a host more access: keys with no secret keep it off the channel
};

struct RequestTraits {
  Effect effect = Effect::acts;
  bool needs_master{};  // a standby passes it on
  bool has_dry_run{};
};

// A command that is not known counts as one that acts on the local daemon.
RequestTraits traits_of(const Request& request);

// "alice on node02", or empty if no person asked.
std::string asker_of(const Request& request);

}  // namespace weft::control
