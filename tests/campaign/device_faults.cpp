#include "tests/campaign/device_faults.hpp"

#include <algorithm>
#include <vector>

namespace weft::campaign {
namespace {

using sim::Quirk;
using Only = Quirk::Only;
namespace attributes = sim::attributes;

bool disables(const Quirk& quirk, const sim::Device& device) {
  if (quirk.kind == Quirk::Kind::slow ||
      (quirk.only != Only::any && quirk.only != Only::link_size)) {
    return false;
  }
  switch (quirk.attribute) {
    case attributes::pkeys: return !device.is_switch();
    case attributes::sl_to_vl:
    case attributes::multicast: return false;
    default: return true;
  }
}

}  // namespace

Quirk DeviceFaults::some_quirk(const sim::Device& device) {
  using Form = std::pair<std::uint16_t, Only>;
  std::vector<Form> forms{{0, Only::any},
                          {attributes::port_info, Only::any},
                          {attributes::port_info, Only::lifetimes},
                          {attributes::port_info, Only::link_size},
                          {attributes::pkeys, Only::any},
                          {attributes::sl_to_vl, Only::any}};
  if (device.is_switch()) {
    forms.insert(forms.end(), {{attributes::port_info, Only::enforcement},
                               {attributes::switch_info, Only::any},
                               {attributes::switch_info, Only::multicast_top},
                               {attributes::switch_info, Only::lifetimes},
                               {attributes::sl_to_vl, Only::optimized},
                               {attributes::linear, Only::any},
                               {attributes::multicast, Only::any}});
  } else {
    forms.emplace_back(attributes::port_info, Only::reregister);
  }
  const auto [attribute, only] = forms[dice_.below(forms.size())];
  using enum Quirk::Kind;
  Quirk quirk{.kind = dice_.one_of({refuses, refuses, ignores, drops, slow}),
              .attribute = attribute,
              .only = only};
  // No SM can tell that a host ignored ClientReregister, and it would never rejoin its groups.
  if (quirk.kind == ignores && only == Only::reregister) quirk.kind = refuses;
  if (quirk.kind == slow) quirk.time = dice_.one_of<Duration>({300ms, 600ms, 1s});
  const bool is_by_port = attribute == attributes::port_info || attribute == attributes::pkeys ||
                          attribute == attributes::sl_to_vl;
  if (device.is_switch() && is_by_port && dice_.chance(0.5)) {
    quirk.port = static_cast<std::uint8_t>(dice_.below(device.ports.size()));
  }
  return quirk;
}

std::string DeviceFaults::inject(sim::Device& device) {
  clear(device.index);
  // A round that waits for such a device may still be writing long after its sweep.
  network_.time_to_notice = 30s;
  has_injected_ = true;
  injected_[device.index] = {&device, device.traits};
  const std::uint64_t sort = dice_.below(8);
  if (sort == 0) {
    device.traits.service_time = dice_.one_of<Duration>({2ms, 20ms, 100ms});
    return fmt::format("{} takes {} ms for each SMP", device.description,
                       device.traits.service_time / 1ms);
  }
  if (sort == 1 && device.is_switch()) {
    device.transit_time = dice_.one_of<Duration>({50us, 1ms});
    device.transit_queue = dice_.one_of({2U, 4U, 8U});
    return fmt::format("{} takes {} us to pass an SMP on, and holds {}", device.description,
                       device.transit_time / 1us, device.transit_queue);
  }
  Quirk quirk = some_quirk(device);
  // A switch whose own port keeps the wrong P_Keys still forwards, but its SM is cut off.
  const auto disables_sm = [&] {
    return disables(quirk, device) ||
           (quirk.attribute == attributes::pkeys && quirk.kind != Quirk::Kind::slow &&
            quirk.port.value_or(0) == 0);
  };
  while (with_sms_.contains(&device) && disables_sm()) quirk = some_quirk(device);
  device.quirks = {quirk};
  return fmt::format("{}{} has a quirk: {}", device.description,
                     quirk.port ? fmt::format(" port {}", *quirk.port) : "", describe(quirk));
}

Duration DeviceFaults::silence_after_reboot(sim::Device& device) {
  if (with_sms_.contains(&device) || !dice_.chance(0.3)) return {};
  if (device.is_switch() || dice_.chance(0.5)) return dice_.up_to(15s);
  injected_.try_emplace(device.index, Injected{&device, device.traits});
  return 1h;
}

void DeviceFaults::clear(std::size_t index) {
  const auto found = injected_.find(index);
  if (found == injected_.end()) return;
  sim::Device& device = *found->second.device;
  // A link in use keeps the MTU that it came up with, which may be too small for a group.
  // And a host that has ignored ClientReregister, which no SM can tell, rejoins only after a
  // bounce.
  const auto outlasts_it = [&](const Quirk& quirk) {
    const bool ignores_port_info =
        quirk.kind == Quirk::Kind::ignores && quirk.only == Only::any &&
        (quirk.attribute == 0 || quirk.attribute == attributes::port_info);
    return quirk.only == Only::link_size || (ignores_port_info && !device.is_switch());
  };
  if (std::ranges::any_of(device.quirks, outlasts_it)) {
    for (sim::Port& port : device.ports) {
      if (port.peer == nullptr) continue;
      network_.pull(port);
      network_.plug(port);
    }
  }
  // So does one that was going Active with its old MTU just as the device began to take a new one.
  const auto reset_small_links = [this, &device, quirks = device.quirks] {
    for (sim::Port& port : device.ports) {
      if (quirks.empty() || !port.sends_data() || port.settings.mtu != Mtu::b256) continue;
      network_.pull(port);
      network_.plug(port);
    }
  };
  // The second time is for a master that was paused at the first.
  for (const Duration wait : {500ms, 3000ms}) network_.clock.after(wait, reset_small_links);
  device.traits = found->second.traits;
  device.quirks.clear();
  device.transit_time = {};
  device.transit_queue = 0;
  device.manner = sim::Manner::sound;
  device.booting_until.reset();
  injected_.erase(found);
}

std::string DeviceFaults::clear_some(double share) {
  std::string names;
  for (const auto& [index, injected] : std::map{injected_}) {
    if (!dice_.chance(share)) continue;
    clear(index);
    names += (names.empty() ? "" : ", ") + injected.device->description;
  }
  return "sound again: " + (names.empty() ? "nothing" : names);
}

bool is_sound(const sim::Port& port) {
  const sim::Device& device = *port.device;
  return device.manner == sim::Manner::sound &&
         std::ranges::none_of(device.quirks, [&](const Quirk& quirk) {
           return disables(quirk, device) && quirk.port.value_or(port.number) == port.number;
         });
}

}  // namespace weft::campaign
