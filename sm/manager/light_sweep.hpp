// The master's periodic light sweep, which finds the changes that no trap reported. It only asks
// for a round, and runs beside the rounds, so that waiting for a silent node delays no repair.
#pragma once

#include "sm/manager/silent_port_prober.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class LightSweep {
 public:
  using OnSuspects = std::function<void(const discovery::Suspects&)>;
  using OnPKeys = std::function<void(PortKey end_port, Guid device, const Block& first_block)>;

  LightSweep(SmContext& context, OnSuspects on_suspects, OnPKeys on_pkeys);

  // One packet for each switch, and two for each of a few end ports in turn.
  void sweep();
  // An SMInfo poll names this port, where no SM is known. Its trap 144 may have been lost.
  void look_for_sm(Guid port);

 private:
  void tick();
  void ask_switch(const Node& node);
  void audit(const Fabric& fabric, PortId end_port);
  void ask_for_names(const Fabric& fabric);
  void get_once(PortId port, mad::Attribute attribute, std::function<void(const Block&)> on_data);

  SmContext& context_;
  OnSuspects on_suspects_;
  OnPKeys on_pkeys_;
  Alarm alarm_;
  mad::Batch sweep_;
  SilentPortProber prober_;
  Time last_sweep_, next_look_for_sm_{};
  std::size_t audits_{}, names_asked_{};
};

}  // namespace weft::sm
