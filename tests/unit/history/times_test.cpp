#include "history/times.hpp"

#include <cstdlib>

#include <gtest/gtest.h>

#include "ib/json.hpp"

namespace weft::history {
namespace {

// In Berlin, where summer time starts on 2031-03-30 and ends on 2031-10-26. The answer is in UTC.
std::string in_utc(const char* now, const char* since, const char* until = "") {
  ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  const auto brief = [](WallTime time) { return Json(time).on_one_line().substr(6, 11); };
  try {
    const Period period = parse_period(since, until, parse_period(now, "", {}).since);
    return brief(period.since) + (*until != 0 ? " " + brief(period.until) : "");
  } catch (const Error& error) {
    return "refused " + error.problem().place;
  }
}

TEST(Times, AreReadAsPeopleTypeThem) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"02:00", "03-11T01:00"},
      {"23:00", "03-10T22:00"},
      {"2:30 PM", "03-10T13:30"},
      {"12am", "03-10T23:00"},
      {"today", "03-10T23:00"},
      {"Yesterday", "03-09T23:00"},
      {"yesterday 14:00", "03-10T13:00"},
      {"noon yesterday", "03-10T11:00"},
      {"fri 8am", "03-07T07:00"},
      {"2h", "03-11T06:00"},
      {"1.5 h", "03-11T06:30"},
      {"1h30m", "03-11T06:30"},
      {"3 days ago", "03-08T08:00"},
      {"600", "03-11T07:50"},
      {"2031-03-09", "03-08T23:00"},
      {"2031-03-09Z", "03-09T00:00"},
      {"2031-3-9 14:05", "03-09T13:05"},
      {"2031-03-09T14:05:59.120Z", "03-09T14:05"},
      {"2031-03-09T14:05-05:00", "03-09T19:05"}};
  for (const auto& [typed, meant] : cases)
    EXPECT_EQ(in_utc("2031-03-11 09:00", typed), meant) << typed;
  for (const char* typed : {" ", "25:00", "2:61", "2031-02-30", "13pm", "-2h", "nan", "2x", "1h 5",
                            "tomorrow", "yesterday 14", "99999d"}) {
    EXPECT_EQ(in_utc("2031-03-11 09:00", typed), "refused --since") << typed;
  }
}

TEST(Times, OfDayEndAPeriodAfterItsStart) {
  const char* morning = "2031-03-11 09:00";
  EXPECT_EQ(in_utc(morning, "23:00", "01:00"), "03-10T22:00 03-11T00:00");
  EXPECT_EQ(in_utc(morning, "08:00", "10:00"), "03-11T07:00 03-11T09:00");
  EXPECT_EQ(in_utc(morning, "2031-03-01 14:00", "15:00"), "03-01T13:00 03-01T14:00");
  EXPECT_EQ(in_utc(morning, "3d", "03:00"), "03-08T08:00 03-11T02:00");
  EXPECT_EQ(in_utc(morning, "1h", "2h"), "refused --until");
}

TEST(Times, FollowSummerTime) {
  EXPECT_EQ(in_utc("2031-03-30 12:00", "yesterday 12:00", "today 12:00"),
            "03-29T11:00 03-30T10:00");
  EXPECT_EQ(in_utc("2031-03-31 00:30", "yesterday"), "03-29T23:00");
  EXPECT_EQ(in_utc("2031-03-30 12:00", "02:30"), "03-30T01:30");  // a time that never was
  EXPECT_EQ(in_utc("2031-10-26 12:00", "02:10", "02:20"), "10-26T00:10 10-26T01:20");
}

}  // namespace
}  // namespace weft::history
