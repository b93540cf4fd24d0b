#include "sm/plan/lids.hpp"

#include <gtest/gtest.h>

#include "fabric/draft.hpp"
#include "fabric/shapes.hpp"

namespace weft::plan {
namespace {

// Three hosts on a switch.
class LidsTest : public testing::Test {
 public:
  static Guid guid_of(unsigned host) { return Guid{0x0002'c903'0000'0001U + 16 * host}; }

  void give(unsigned host, unsigned lid, PortState state) {
    PortInfo& info = draft[PortKey{Guid{raw(guid_of(host)) - 1}, PortNumber{1}}].info;
    info.settings.lids.base = static_cast<Lid>(lid);
    info.state = state;
  }

  std::vector<unsigned> planned(std::uint8_t lmc = 0) {
    const Fabric fabric = draft.build();
    const LidPlan plan = plan_lids(fabric, lmc, leases);
    shortfalls = plan.shortfalls;
    leases = renewed(leases, fabric, plan.addresses);
    std::vector<unsigned> lids;
    for (const unsigned host : {1, 2, 3}) {
      lids.push_back(raw(plan.addresses[*fabric.find_port(guid_of(host))].base));
    }
    return lids;
  }

  Draft draft{make_shape("star 3")};
  Leases leases;
  std::vector<Problem> shortfalls;
};

TEST_F(LidsTest, InAClashThePortInServiceWins) {
  give(1, 7, PortState::init);
  give(2, 7, PortState::active);
  EXPECT_EQ(planned(), (std::vector<unsigned>{1, 7, 2}));
}

TEST_F(LidsTest, OfTwoInServiceTheOneWithTheLeaseWins) {
  give(1, 7, PortState::active);
  give(2, 7, PortState::active);
  leases[guid_of(2)] = {Lid{7}};
  EXPECT_EQ(planned(), (std::vector<unsigned>{1, 7, 2}));
}

TEST_F(LidsTest, AnAbsentHostsLeaseYieldsOnlyToALidInService) {
  leases = {{Guid{101}, {Lid{1}}}, {Guid{102}, {Lid{2}}}};
  give(1, 1, PortState::init);
  give(2, 2, PortState::active);
  EXPECT_EQ(planned(), (std::vector<unsigned>{3, 2, 4}));
  EXPECT_TRUE(leases.contains(Guid{101}));
  EXPECT_FALSE(leases.contains(Guid{102}));
}

TEST_F(LidsTest, ALargerLmcMovesOnlyThoseThatAreMisaligned) {
  give(1, 8, PortState::active);
  give(2, 9, PortState::active);
  give(3, 0xFFFF, PortState::init);
  EXPECT_EQ(planned(2), (std::vector<unsigned>{8, 4, 12}));
}

TEST_F(LidsTest, LeasesAreGivenAwayBeforeASwitchsTableIsOutgrown) {
  draft[Guid{0x0002'c902'0000'0010}].switch_info.linear_capacity = 5;
  leases = {{Guid{101}, {Lid{1}}}, {Guid{102}, {Lid{2}}}};
  EXPECT_EQ(planned(), (std::vector<unsigned>{3, 4, 1}));
}

TEST_F(LidsTest, SaysWhoIsLeftOutWhenTheSubnetIsFull) {
  draft = Draft{make_shape("fat2 4 1 100")};
  planned(7);
  ASSERT_EQ(shortfalls.size(), 1U);
  EXPECT_EQ(shortfalls[0].fault, "gets no LID, as none is left (17 ports in all)");
}

}  // namespace
}  // namespace weft::plan
