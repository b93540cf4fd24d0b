#include "discovery/metrics.hpp"

#include <gtest/gtest.h>

namespace weft::discovery {
namespace {

TEST(Metrics, ANodeDescriptionCannotLeaveItsLabel) {
  Metrics metrics;
  metrics.add("weft_x", "Help.", Labels{}.with("node", "a\"} 1\nevil{\\"), 5);
  EXPECT_EQ(metrics.text(),
            "# HELP weft_x Help.\n# TYPE weft_x gauge\n"
            R"(weft_x{node="a\"} 1\\x0aevil{\\"} 5)"
            "\n");
}

TEST(Metrics, TheSamplesOfAFamilyStayTogether) {
  Metrics metrics;
  metrics.add("a_total", "A.", Labels{}.with("subnet", "1"), 1);
  metrics.add("b", "B.", {}, 1500ms);
  metrics.add("a_total", "A.", Labels{}.with("subnet", "2"), 2);
  EXPECT_EQ(metrics.text(),
            "# HELP a_total A.\n# TYPE a_total counter\n"
            "a_total{subnet=\"1\"} 1\na_total{subnet=\"2\"} 2\n"
            "# HELP b B.\n# TYPE b gauge\nb 1.500000\n");
}

}  // namespace
}  // namespace weft::discovery
