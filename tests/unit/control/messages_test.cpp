#include "control/messages.hpp"

#include <gtest/gtest.h>

namespace weft::control {
namespace {

TEST(Messages, AnEventIsOneFlatLineThatReadsBack) {
  const PastEvent event{WallTime{std::chrono::milliseconds{1'000'000'000'020}},
                        Severity::warning,
                        "mlx5_0:1",
                        {"link-down", "leaf1 port 3", "went down", ""}};
  const std::string line = encode(event);
  EXPECT_EQ(line, R"({"time":"2001-09-09T01:46:40.020Z","severity":"warning","subnet":"mlx5_0:1",)"
                  R"("code":"link-down","place":"leaf1 port 3","fault":"went down","cure":""})"
                  "\n");
  EXPECT_EQ(decode_event(line), event);
}

TEST(Messages, TheFuzzersSeedsAreTaken) {
  const std::string folder = "tests/fuzz/seeds/peer/";
  EXPECT_EQ(decode_request(read_text_file(folder + "command.json", 65536)).command, "sweep");
  EXPECT_EQ(decode_reply(read_text_file(folder + "reply.json", 65536)).subnets.size(), 1U);
}

TEST(Messages, AReplyKeepsItsPartsAndSurvivesAHostileName) {
  const KnownSm manager{.guid = Guid{0xFFFF'0000'0000'0001}, .name = "a\n\xff\x1b[2J"};
  const Reply reply = decode_reply(encode(
      Reply{.subnets = {{.state = SmState::not_active, .election = Election{{manager}, "why"}}}}));

  const SubnetReport& subnet = reply.subnets.at(0);
  EXPECT_FALSE(subnet.summary);
  EXPECT_EQ(subnet.election->managers.at(0).guid, manager.guid);
  EXPECT_EQ(subnet.election->managers.at(0).name, R"(a\x0a\xff\x1b[2J)");
}

TEST(Messages, UnknownFieldsAreIgnoredButWrongOnesAreRefused) {
  EXPECT_EQ(decode_request(R"({"command": "sweep", "from_the_future": 1})").command, "sweep");
  for (const char* bad : {"", "[]", R"({"port": 256})", R"({"port": -1})", R"({"nodes": "a"})",
                          R"({"since": "now"})", R"({"follow": 1})"}) {
    EXPECT_THROW(decode_request(bad), Error) << bad;
  }
}

}  // namespace
}  // namespace weft::control
