#include "fabric/table_cache.hpp"

#include <map>
#include <random>
#include <tuple>

#include <gtest/gtest.h>

#include "fabric/draft.hpp"
#include "fabric/shapes.hpp"

namespace weft {
namespace {

TEST(BlockPool, HoldsEqualBlocksOnceAndReusesTheirRoom) {
  BlockPool pool;
  const BlockPool::Id first = pool.add({1});
  EXPECT_EQ(pool.add({1}), first);
  const BlockPool::Id other = pool.add({2});
  EXPECT_EQ(pool.size(), 2U);

  pool.release(first);
  EXPECT_EQ(*pool.find(first), Block{1});
  pool.release(first);
  EXPECT_EQ(pool.size(), 1U);
  const BlockPool::Id third = pool.add({3});
  const BlockPool::Id again = pool.add({1});
  EXPECT_EQ(third, first);
  EXPECT_EQ(*pool.find(third), Block{3});
  EXPECT_EQ(*pool.find(again), Block{1});
  EXPECT_EQ(*pool.find(other), Block{2});
}

TEST(TableCache, ChangesOneDevicesBlockWithoutTheEqualOnesOfOthers) {
  using Place = std::tuple<Guid, Table, std::uint32_t>;
  std::vector<Place> places;
  for (const std::uint64_t device : {1, 2, 3}) {
    for (const Table table : {Table::pkeys, Table::lft, Table::mft}) {
      for (const std::uint32_t modifier : {5, 0, 2})
        places.emplace_back(Guid{device}, table, modifier);
    }
  }
  std::mt19937 random{1};
  TableCache cache;
  std::map<Place, Block> expected;
  for (int step = 0; step < 2000; ++step) {
    const Place& place = places[random() % places.size()];
    const auto [device, table, modifier] = place;
    if (const auto action = random() % 20; action == 0) {
      cache.forget(device);
      std::erase_if(expected,
                    [&](const auto& one) { return get<Guid>(one.first) == get<Guid>(place); });
    } else if (action < 6) {
      cache.forget(device, table, modifier);
      expected.erase(place);
    } else {
      cache.store(device, table, modifier,
                  expected[place] = {static_cast<std::uint8_t>(random() % 6)});
    }
    std::map<Place, Block> found;
    for (const Place& one : places) {
      const Block* bytes = cache.find(get<0>(one), get<1>(one), get<2>(one));
      if (bytes != nullptr) found[one] = *bytes;
    }
    ASSERT_EQ(found, expected) << "step " << step;
  }
}

TEST(Fabric, SharesEqualPortInfosAndKeepsThemInItsCopies) {
  Draft draft{make_shape("star 8")};
  Fabric copy;
  {
    const Fabric before = draft.build();
    draft[before.key(before.port(NodeId{0}, PortNumber{3}))].info.bytes[63] = 7;
    const Fabric after = draft.updated(before);
    EXPECT_EQ(before[before.port(NodeId{0}, PortNumber{3})].info.bytes[63], 0);
    copy = after;
  }
  for (const PortId id : copy.ports()) EXPECT_EQ(copy[id].info, draft[copy.key(id)].info);
  EXPECT_EQ(&copy[copy.port(NodeId{0}, PortNumber{2})].info,
            &copy[copy.port(NodeId{0}, PortNumber{4})].info);
}

}  // namespace
}  // namespace weft
