#include "sm/manager/state_messages.hpp"

#include <gtest/gtest.h>

#include "ib/problem.hpp"

namespace weft::sm {
namespace {

std::string peer_seed(const std::string& name) {
  return read_text_file("tests/fuzz/seeds/peer/" + name + ".json", 65536);
}

std::string in_version_2(std::string message) { return message.replace(1, 5, R"("v":2)"); }

// A seed that is refused would leave the fuzzer nothing to start from.
TEST(StateMessages, TheFuzzersSeedsHaveEveryPart) {
  const StateMessage none;
  EXPECT_EQ(decode_state_message(peer_seed("state")).value_or(none).parts.size(),
            stored_parts().size());
  EXPECT_TRUE(decode_state_message(peer_seed("summary")).value_or(none).summary);
  EXPECT_TRUE(decode_event_message(peer_seed("events")));
}

TEST(StateMessages, AnotherVersionIsRefused) {
  EXPECT_FALSE(decode_state_message(in_version_2(peer_seed("summary"))));
  EXPECT_FALSE(decode_event_message(in_version_2(peer_seed("events"))));
}

}  // namespace
}  // namespace weft::sm
