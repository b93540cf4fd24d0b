// The messages of the shared view, which come from the wire.
#include <random>

#include <gtest/gtest.h>

#include "tests/support/site.hpp"
#include "tests/support/view_sample.hpp"

namespace weft::view {
namespace {

using test::ViewSample;
using Result = ViewSample::Result;

TEST(View, CarriesTheRoutesThatADetourHasDisplaced) {
  const ViewSample sample;
  EXPECT_EQ(sample.take_over(sample.reply()), Result::intact_routes);
}

TEST(View, OfAnotherVersionOrCutShortIsRefused) {
  const ViewSample sample;
  const std::string& reply = sample.reply();
  EXPECT_FALSE(decode_reply('\2' + reply.substr(1), {}));
  EXPECT_FALSE(decode_reply(reply.substr(0, reply.size() - 1), {}));
  EXPECT_EQ(decode_request(encode_request({3, 4})), (Cursor{3, 4}));
  EXPECT_FALSE(decode_request('\2' + encode_request({3, 4}).substr(1)));
}

TEST(View, WithoutASecretOnlyTheLftsAreTakenWhateverIsSent) {
  const Reply reply = decode_reply(ViewSample{}.reply(), {}).value();
  for (const bool takes_access : {false, true}) {
    Copy copy{takes_access};
    ASSERT_TRUE(copy.apply(reply.records));
    EXPECT_EQ(copy.registrations.empty(), !takes_access);
    for (const Table table : {Table::pkeys, Table::guids, Table::sl_to_vl, Table::vl_arbitration,
                              Table::mft, Table::lft}) {
      copy.apply({TableBlock{{Guid{1}, table, 0}, Block{}}});
      EXPECT_EQ(copy.tables.find(Guid{1}, table, 0) != nullptr,
                takes_access || table == Table::lft);
    }
  }
}

TEST(View, ThatIsDamagedNeverLeadsToBadRoutes) {
  const ViewSample sample;
  std::mt19937 random{1};
  std::map<Result, unsigned> results;
  for (unsigned round = 0; round < test::affordable(1000); ++round) {
    std::string patches(3 * (1 + round % 4), '\0');
    for (char& byte : patches) byte = static_cast<char>(random());
    if (round % 2 == 0) patches.back() &= 7;
    const Result result = sample.take_over(sample.patched(patches));
    ASSERT_NE(result, Result::unsafe) << "round " << round;
    ++results[result];
  }
  EXPECT_GT(results[Result::refused], 0U);
  EXPECT_GT(results[Result::intact_routes], 0U);
}

}  // namespace
}  // namespace weft::view
