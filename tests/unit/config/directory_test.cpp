#include <gmock/gmock.h>

#include "ib/hostlist.hpp"
#include "tests/unit/config/site.hpp"

namespace weft::config {
namespace {

TEST(ConfD, IsReadInOrderAfterTheFileAndBeforeTheFlags) {
  Site site{{{"/site/conf.d/20-b.toml", "election.priority = 3\nsubnet.lmc = 1"},
             {"/site/conf.d/10-a.toml", "\nelection.priority = 2\n[[partition]]\npkey = 2"},
             {"/site/conf.d/10-a.toml~", "rubbish"},
             {"/site/conf.d/10-a.toml.rpmnew", "rubbish"},
             {"/site/conf.d/.#10-a.toml", "rubbish"},
             {"/site/conf.d/storage.conf", "rubbish"}}};
  const Loaded loaded = site.load("election.priority = 1", {{"subnet.lmc", "2", "--lmc"}});
  EXPECT_EQ(loaded.config.election.priority, 3);
  EXPECT_EQ(loaded.config.subnet.lmc, 2);
  EXPECT_EQ(loaded.config.access.partitions.size(), 2U);
  EXPECT_EQ(loaded.files.size(), 3U);
  EXPECT_TRUE(says(notes_of(loaded, Severity::info),
                   "10-a.toml:2: election.priority is overridden by /site/conf.d/20-b.toml:1"));
  EXPECT_EQ(places_of_warnings(loaded), "/site/conf.d/storage.conf");

  const Problem clash = site.refusal("\n[[partition]]\npkey = 0x8002");
  EXPECT_EQ(clash.place, "/site/conf.d/10-a.toml:4");
  EXPECT_TRUE(says(clash.cure, "/site/config:2 has it"));
}

TEST(Hostlists, ExpandAsSlurmsDoAndAreBounded) {
  EXPECT_THAT(*expand_hostlist("r[1-2]n[09-10,7]-ib, login"),
              testing::ElementsAre("r1n09-ib", "r1n10-ib", "r1n7-ib", "r2n09-ib", "r2n10-ib",
                                   "r2n7-ib", "login"));
  EXPECT_EQ(fold_names(*expand_hostlist("n[9-11]")), "n[9-11]");
  EXPECT_EQ(hostlist_size("n[1-65536]"), 65'536U);
  for (const char* bad : {"n[1-65537]", "a[1-999999999]b[1-999999999]c[1-999999999]", "n[2-1]",
                          "n[1", "n1]", "n[]", "n[a-c]", "n[[1]]", "n[1-]", "n[0x1]", ","}) {
    EXPECT_FALSE(expand_hostlist(bad)) << bad;
  }
}

TEST(Hostlists, AreMembersAndLeavePatternsTheirMeaning) {
  const auto members = Site{}
                           .load(
                               "[[partition]]\npkey = 2\nfull = ['leaf1:[1,3]', 'g[1,3]', "
                               "'name:a[', 'name:g[01-16]']")
                           .config.access.partitions.back()
                           .members;
  ASSERT_EQ(members.size(), 4U);
  EXPECT_EQ(members[0].pattern, "a[");
  EXPECT_EQ(members[1].kind, Member::Kind::name_pattern);
  EXPECT_EQ(members[2].kind, Member::Kind::hostlist);
  EXPECT_EQ(members[3].kind, Member::Kind::switch_port);
  EXPECT_TRUE(
      says(Site{}.refusal("[[partition]]\npkey = 2\nfull = ['g[3-1]']").cure, "gpu[01-16]"));
}

TEST(UnusualSpaces, CountAsSpacesInConfigsAndNameMaps) {
  EXPECT_EQ(Site{}.load("# it's\nelection.priority\u2003=\u202F7").config.election.priority, 7);
  EXPECT_EQ(parse_name_map("\u30000x11\u2009\"leaf\"", "map", nullptr).at(Guid{0x11}), "leaf");
}

}  // namespace
}  // namespace weft::config
