#include "routing/lft_routing.hpp"

#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include "tests/support/site.hpp"
#include "verify/quality.hpp"

namespace weft::routing {
namespace {

using test::Site;

// A site as it is now, with routes for it.
struct Routed {
  explicit Routed(const Site& site)
      : fabric{site.fabric()},
        addresses{site.addresses()},
        routes{route_up_down(*fabric, *addresses)} {}
  Routed(const Site& site, const Routed& before)
      : fabric{site.fabric()},
        addresses{site.addresses()},
        routes{repair(*fabric, *addresses,
                      remap_routes({*before.fabric, *before.addresses, before.routes.tables,
                                    before.routes.order, before.routes.traffic},
                                   *fabric, *addresses))} {}

  [[nodiscard]] verify::Routes view() const { return {*fabric, *addresses, routes.tables}; }
  [[nodiscard]] bool is_sound() const { return verify::verify_unicast(view()).is_sound(); }
  [[nodiscard]] verify::Load load() const { return verify::measure_load(view()); }
  [[nodiscard]] unsigned shift() const {
    return verify::measure_shift(view(), host_order(*fabric));
  }

  std::shared_ptr<const Fabric> fabric;
  std::shared_ptr<const Addresses> addresses;
  Routes routes;
};

TEST(UpDown, ACompleteFatTreeHasNoContentionUnderShiftsHoweverItIsCabled) {
  for (const char* shape : {"fat2 12 6 6", "fat2 8 2 8 4", "fat3 8", "fat3 12 5"}) {
    const Routed tree{Site{shape, {.shuffle = true}}};
    const std::size_t hosts = tree.load().hosts;
    const Routed tidy{Site{shape}};
    EXPECT_TRUE(tree.is_sound()) << shape;
    EXPECT_EQ(tree.shift(), 1) << shape;
    EXPECT_EQ(tree.load().busiest_link, tidy.load().busiest_link) << shape;
    EXPECT_LT(tree.load().busiest_link, hosts) << shape;
  }
}

TEST(UpDown, ATreeIsStillATreeWithSwitchAdaptersAHostOnASpineAndAnEmptyLeaf) {
  Site site{"fat3 8"};
  for (const Guid guid : site.nodes()) {
    const Fabric& fabric = *site.fabric();
    if (fabric.is_switch(*fabric.find_node(guid))) {
      site.add_host(guid, "Mellanox Technologies Aggregation Node");
    }
  }
  EXPECT_EQ(Routed{site}.shift(), 1);

  site.add_host(site.node("core2-2"), "manager mlx5_0");
  for (const int host : {21, 22, 23, 24}) {
    site.switch_off(site.node(fmt::format("node{:05} mlx5_0", host)));
  }

  const Routed untidy{site};
  std::vector<PortId> hosts = host_order(*untidy.fabric);
  ASSERT_EQ(hosts.size(), 128 - 4 + 1);
  EXPECT_EQ(untidy.fabric->node_of(hosts.back()).description, "manager mlx5_0");
  hosts.pop_back();
  EXPECT_TRUE(untidy.is_sound());
  EXPECT_LE(verify::measure_shift(untidy.view(), hosts), 3);
  EXPECT_EQ(untidy.load().idle_links, 0);
}

TEST(UpDown, ADamagedTreeLosesLittleMoreThanItsCables) {
  const Routed whole{Site{"fat3 12"}};
  for (const std::uint64_t seed : {1, 2, 3}) {
    const Routed damaged{Site{"fat3 12", {.cut = 26, .shuffle = true, .seed = seed}}};
    EXPECT_TRUE(damaged.is_sound());
    EXPECT_EQ(damaged.load().stretch, 1);
    EXPECT_GE(verify::measure_bisection(damaged.view()),
              0.92 * verify::measure_bisection(whole.view()));
  }
}

TEST(UpDown, ANarrowCableCarriesItsShareAndNoMore) {
  Site site{"fat2 12 4 8"};
  const PortKey narrow = site.port_toward("leaf3", "spine2");
  site.set_mode(narrow, {1, Speed::qdr});

  const Routed routed{site};
  const auto pairs = routed.load().pairs;
  // The leaf has 8 * 88 pairs each way, over 3.25 cables' worth.
  for (const PortId end : {site.id(narrow), (*routed.fabric)[site.id(narrow)].peer}) {
    EXPECT_GE(pairs[raw(end)], 40);
    EXPECT_LE(pairs[raw(end)], 64);
  }
}

TEST(UpDown, ParallelCablesShareTheLoadOffTreesToo) {
  const Routed routed{Site{"random 2 8 16", {.shuffle = true}}};
  EXPECT_EQ(routed.load().busiest_link, 16 * 16 / 8);
}

TEST(UpDown, EachLidOfAPortTakesAnotherPath) {
  for (const char* shape : {"fat2 6 4 4", "fat2 4 2 4 2", "fat3 4", "random 2 4 3"}) {
    const Routed routed{Site{shape, {.shuffle = true}, 2}};
    const std::vector<PortId> hosts = host_order(*routed.fabric);
    const LidRange lids = (*routed.addresses)[hosts.back()];
    std::set<std::vector<PortId>> paths;
    for (unsigned offset = 0; offset < lids.size(); ++offset) {
      paths.insert(trace_route(*routed.fabric, routed.routes.tables, hosts.front(), hosts.back(),
                               lids.base + offset)
                       .exits);
    }
    EXPECT_EQ(paths.size(), 4) << shape;
    EXPECT_TRUE(routed.is_sound()) << shape;
  }
}

TEST(MinHop, TakesShortestPathsEvenIntoACreditLoop) {
  const Site ring{"ring 6 1"};
  const Lfts tables = route_minhop(*ring.fabric(), *ring.addresses());
  const verify::Routes view{*ring.fabric(), *ring.addresses(), tables};
  EXPECT_EQ(verify::measure_load(view).stretch, 1);
  EXPECT_TRUE(verify::verify_unicast(view).credit_loop);
  EXPECT_TRUE(Routed{ring}.is_sound());
}

TEST(UpDown, TheOrderOfDiscoveryMakesNoDifference) {
  const Site site{"random 24 4 2", {.shuffle = true}};
  const Fabric& fabric = *site.fabric();
  const Draft forward{fabric};
  Draft backward;
  for (auto id = fabric.nodes().size(); id-- > 0;) {
    const Node& node = fabric[static_cast<NodeId>(id)];
    backward.add(node.info) = forward.nodes().at(node.guid());
  }
  backward.origin = fabric.key(fabric.end_ports().back());
  EXPECT_EQ(route_up_down(backward.build(), *site.addresses()).tables, Routed{site}.routes.tables);
}

TEST(UpDown, ThousandsOfRandomFabricsAreRoutedAndTheirOrderCanBeRecovered) {
  std::mt19937 random{1};
  for (unsigned round = 0; round < test::affordable(3000); ++round) {
    const Routed routed{Site::at_random(random)};
    ASSERT_TRUE(routed.is_sound()) << "round " << round;
    const Routes found = with_order(*routed.fabric, *routed.addresses, routed.routes.tables);
    ASSERT_EQ(repair(*routed.fabric, *routed.addresses, found).tables, routed.routes.tables)
        << "round " << round;
  }
}

// What each single cut moves, over what it breaks, in rising order.
std::vector<double> churn_of_single_cuts(Site site) {
  const Routed whole{site};
  std::vector<double> ratios;
  for (const PortKey cable : site.switch_cables()) {
    site.unplug(cable);
    const Routed cut{site, whole};
    site.plug(cable);
    EXPECT_TRUE(cut.is_sound());
    const verify::Churn churn = verify::measure_churn(cut.view(), whole.view());
    ratios.push_back(static_cast<double>(churn.moved) / std::max<double>(1, churn.broken));
  }
  std::ranges::sort(ratios);
  return ratios;
}

TEST(Repair, NoCutInATreeMovesARouteThatStillWorks) {
  for (const char* shape : {"fat2 8 4 4", "fat2 6 2 4 2", "fat3 6"}) {
    EXPECT_EQ(churn_of_single_cuts(Site{shape, {.shuffle = true}}).back(), 0) << shape;
  }
}

TEST(Repair, MostCutsElsewhereMoveNoneEither) {
  for (const char* shape : {"torus 4 4 3 2", "dragonfly 9 4 2", "random 32 6 2"}) {
    const std::vector<double> ratios = churn_of_single_cuts(Site{shape, {.shuffle = true}});
    EXPECT_EQ(ratios[ratios.size() * 3 / 4], 0) << shape;
  }
}

TEST(Repair, SpreadsTheRoutesOfALostCableOverTheOthers) {
  Site site{"fat2 36 18 18", {.shuffle = true}};
  const Routed whole{site};
  site.unplug(site.port_toward("leaf7", "spine5"));
  const Routed mended{site, whole};
  EXPECT_LE(mended.load().busiest_link, Routed{site}.load().busiest_link * 105 / 100);
}

TEST(Repair, TheLossOfAnySwitchOfATreeMovesOnlyWhatItBroke) {
  Site site{"fat3 6", {.shuffle = true}};
  const Routed whole{site};
  for (const NodeId at : whole.fabric->switches()) {
    site.switch_off((*whole.fabric)[at].guid());
    const Routed mended{site, whole};
    site.restore_all();
    EXPECT_TRUE(mended.is_sound());
    EXPECT_EQ(verify::measure_churn(mended.view(), whole.view()).moved, 0)
        << (*whole.fabric)[at].description;
  }
}

TEST(Repair, ItsDamageIsTheSameWhetherAllRoutesAreFollowedOrOnlyTheChangedOnes) {
  for (const char* shape : {"fat3 4", "torus 3 3 1 2", "fat2 4 2 3 2"}) {
    Site site{shape, {.shuffle = true}};
    const Routed whole{site};
    const auto compare = [&] {
      const Routed mended{site, whole};
      site.restore_all();
      const auto damage = verify::measure_damage(mended.view(), whole.view(), whole.load());
      EXPECT_EQ(damage.broken, verify::measure_churn(mended.view(), whole.view()).broken) << shape;
      EXPECT_EQ(damage.busiest_link, mended.load().busiest_link) << shape;
    };
    for (const PortKey cable : site.switch_cables()) {
      site.unplug(cable);
      compare();
    }
    for (const NodeId at : whole.fabric->switches()) {
      site.switch_off((*whole.fabric)[at].guid());
      compare();
    }
  }
}

TEST(Repair, MakesValidLftsOfRandomBytes) {
  std::mt19937 random{2};
  for (int round = 0; round < 300; ++round) {
    const Site site = Site::at_random(random);
    const Fabric& fabric = *site.fabric();
    const Addresses& addresses = *site.addresses();
    Lfts noise{fabric, addresses.top()};
    for (unsigned lid = 0; lid <= raw(noise.top()); ++lid) {
      for (PortNumber& exit : noise.toward(static_cast<Lid>(lid))) {
        exit = static_cast<PortNumber>(test::below(round % 2 == 0 ? 8 : 256, random));
      }
    }
    const Routes mended = repair(fabric, addresses, with_order(fabric, addresses, noise));
    ASSERT_TRUE(verify::verify_unicast({fabric, addresses, mended.tables}).is_sound()) << round;
  }
}

}  // namespace
}  // namespace weft::routing
