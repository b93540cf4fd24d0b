#include "mad/local_ports.hpp"

#include <gtest/gtest.h>

#include "mad/performance.hpp"

namespace weft::mad {
namespace {

LocalPort local_port(const char* adapter, std::uint64_t guid) {
  return {.device = {adapter, PortNumber{1}}, .guid = Guid{guid}};
}

TEST(LocalPorts, AToolTakesAnActivePortOrElseOneWithALink) {
  LocalHost host{.ports = {local_port("a", 1), local_port("b", 2), local_port("c", 3)}};
  EXPECT_EQ(choose_port(host).device.adapter, "a");
  host.ports[2].physical_state = PhysicalState::link_up;
  EXPECT_EQ(choose_port(host).device.adapter, "c");
  host.ports[1].state = PortState::active;
  EXPECT_EQ(choose_port(host).device.adapter, "b");
  host.ports[1].infiniband = false;
  EXPECT_EQ(choose_port(host).device.adapter, "c");
}

TEST(LocalPorts, AMissingDriverIsToldFromAMissingCardAndFromAMistypedName) {
  EXPECT_EQ(why_none_fit({.umad_loaded = false}).code, "no-driver");
  EXPECT_EQ(why_none_fit({.umad_loaded = true}).code, "no-device");

  LocalHost host{.ports = {local_port("roce0", 1), local_port("mlx5_0", 2)}};
  host.ports[0].infiniband = false;
  EXPECT_EQ(to_string(why_none_fit(host, {.adapter = "mlx5_9"})),
            "mlx5_9: is not on this host. Use mlx5_0 port 1 (0x0000000000000002).");

  host.ports[1].has_umad = false;
  EXPECT_EQ(why_none_fit(host).code, "no-driver");
}

TEST(LocalPorts, EitherNameOfASplitAdapterMeansItsManagementHalf) {
  LocalHost host{.ports = {local_port("mlx5_0", 7), local_port("smi0", 7)}};
  host.ports[0].capabilities.bits = raw(Capability::sm_disabled);
  host.ports[1].general_services = host.ports[0].device;

  EXPECT_EQ(fit_ports(host).size(), 1);
  EXPECT_EQ(choose_port(host, {.adapter = "mlx5_0"}).device.adapter, "smi0");
}

TEST(LocalPorts, AnNvswitchPortIsUsedOnlyByName) {
  LocalHost host{.ports = {local_port("mlx5_0", 1)}};
  host.ports[0].nvswitch = true;
  EXPECT_EQ(why_none_fit(host).code, "port-nvswitch");
  EXPECT_TRUE(fit_ports(host, {.number = PortNumber{1}}).empty());
  EXPECT_EQ(fit_ports(host, {.adapter = "mlx5_0"}).size(), 1);
}

TEST(CounterGrowth, ACounterThatFellWasResetAndGrewByAtLeastItsValue) {
  EXPECT_EQ(growth({500}, {510}), (Growth{.amount = 10}));
  EXPECT_EQ(growth({500}, {3}), (Growth{.amount = 3, .reset = true}));
  EXPECT_EQ(growth({255, true}, {255, true}), (Growth{.saturated = true}));
}

}  // namespace
}  // namespace weft::mad
