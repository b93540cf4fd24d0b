#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/show.hpp"
#include "tests/unit/config/site.hpp"

namespace weft::config {
namespace {

TEST(Load, WithNoFileEverythingIsAtItsDefault) {
  const Loaded loaded = load({}, Site{}.disk());
  EXPECT_EQ(loaded.config, Config{});
  EXPECT_EQ(loaded.file, "");
  EXPECT_TRUE(loaded.notes.empty());
}

TEST(Load, TakesNoBreakSpacesForSpacesOutsideStrings) {
  const Config config =
      Site{}.load("[daemon]\n\u00A0event_program\u00A0=\u00A0\"/a\\\"\u00A0b\"\u00A0\n").config;
  EXPECT_EQ(config.daemon.event_program, "/a\"\u00A0b");
}

TEST(Load, SaysWhatToDoAboutABannerOnTopOfToml) {
  EXPECT_TRUE(says(Site{}.refusal("Welcome to head01\n[subnet]\nlmc = 1\n").cure, "banner"));
}

TEST(Load, FindsTheDefaultFileButInsistsOnANamedOne) {
  const Site site{{{"/etc/weft/weft.toml", "election.priority = 3"}}};
  EXPECT_EQ(load({}, site.disk()).config.election.priority, 3);
  EXPECT_THROW(load({"/etc/weft/other.toml"}, site.disk()), Error);
}

TEST(Load, AFlagWinsOverTheFileAndEachValueKnowsItsOrigin) {
  const Loaded loaded = Site{}.load("[election]\npriority = 3\n[subnet]\nlmc = 2\n",
                                    {{"election.priority", "9", "--priority"}});
  EXPECT_EQ(loaded.config.election.priority, 9);
  EXPECT_EQ(loaded.origins.at("election.priority"), "--priority");
  EXPECT_EQ(loaded.origins.at("subnet.lmc"), "/site/config:4");
}

TEST(Load, AFlagPassesTheSameChecksAsTheFile) {
  const Problem flag = Site{}.refusal("", {{"election.priority", "16", "--priority"}});
  const Problem file = Site{}.refusal("\n[election]\npriority = 16");
  EXPECT_EQ(to_string(flag),
            "--priority: election.priority cannot be '16'. Give a whole number from 0 to 15.");
  EXPECT_EQ(file.place, "/site/config:3");
  EXPECT_EQ(file.fault, flag.fault);
}

TEST(Load, AnUnknownKeyGetsItsLineAndTheNearestName) {
  const Problem misspelt = Site{}.refusal("[election]\n\nprioirty = 1");
  EXPECT_EQ(misspelt.place, "/site/config:3");
  EXPECT_EQ(misspelt.cure, "Did you mean election.priority?");
  EXPECT_EQ(Site{}.refusal("[subnet]\npriority = 1").cure, "Did you mean election.priority?");
  EXPECT_EQ(Site{}.refusal("[[partitions]]\npkey = 1").cure, "Did you mean partition?");
  EXPECT_TRUE(says(Site{}.refusal("[partition]\npkey = 1").cure, "two brackets"));
}

TEST(Load, AForgottenEqualsSignIsAnErrorAndNotAnOpensmConf) {
  EXPECT_EQ(Site{}.refusal("[subnet]\nlmc 2\n").code, "config-syntax");
  EXPECT_EQ(Site{}.refusal("priority 5\n").code, "config-syntax");
}

TEST(Load, AFileFromWindowsReadsLikeAnyOther) {
  EXPECT_EQ(Site{}.load("\xEF\xBB\xBF[Routing]\r\nEngine = \"MinHop\"\r\n").config.routing.engine,
            Engine::minhop);
}

TEST(Load, ReadsDurationsOnlyWithAUnit) {
  const auto interval = [](const std::string& text) {
    return Site{}.load("", {{"subnet.sweep_interval", text, "-s"}}).config.subnet.sweep_interval;
  };
  EXPECT_EQ(interval("1.5s"), 1500ms);
  EXPECT_EQ(interval("250 ms"), 250ms);
  EXPECT_EQ(interval("2m"), 120s);
  EXPECT_EQ(interval("0"), 0s);
  for (const char* bad : {"10", "-1s", "nans", "infs", "s", "", "99999999999999999999m"}) {
    EXPECT_THROW(interval(bad), Error) << bad;
  }
}

TEST(Load, ReadsAPrefixInEverySpelling) {
  for (const std::string text :
       {"0xfe80000000000001", "fe80000000000001", "fe80:0:0:1::", "fe80:0000:0000:0001"}) {
    EXPECT_EQ(Site{}.load("subnet.prefix = '" + text + "'").config.subnet.prefix.value,
              0xFE80'0000'0000'0001);
  }
  EXPECT_TRUE(Site{}.load("subnet.prefix = 'auto'").config.subnet.prefix.automatic);
  EXPECT_EQ(Site{}.load("subnet.prefix = 0x2001046800000001").config.subnet.prefix.value,
            0x2001'0468'0000'0001U);
  EXPECT_EQ(Site{}.refusal("subnet.prefix = 0xfe80000000000001").cure, "Put it in quotes.");
  EXPECT_EQ(Site{}.refusal("subnet.prefix = 'fe80::1'").code, "config-bad-value");
}

TEST(Load, NoErrorOrNoteRepeatsAKey) {
  for (const char* text :
       {"keys.m_key = 0xfedcba9876543210", "keys.m_key = '0xfedcba98765432zz'",
        "keys.m_key = fedcba98", "keys.mkey = '0xfedcba98'", "keys = {sm_key = 0xfedcba98 x}",
        "m_key 0xfedcba98zz", "lmc 0\nlmc 0\nsm_key=0xfedcba98", "cc_key 0xfedcba98"}) {
    EXPECT_FALSE(says(to_string(Site{}.refusal(text)), "fedcba")) << text;
  }
  const Loaded loaded = Site{}.load("m_key 0xfedcba98\nm_kye 0xfedcba98\n0xfedcba98\n");
  EXPECT_EQ(loaded.config.keys.m_key, 0xFEDC'BA98);
  EXPECT_FALSE(says(notes_of(loaded, Severity::warning), "fedcba"));
  EXPECT_FALSE(says(to_toml(loaded.config, Secrets::hidden), "fedcba"));
  for (const ShownSetting& row : shown_settings(loaded)) EXPECT_FALSE(says(row.value, "fedcba"));
}

TEST(Load, RefusesDeepNestingBeforeParsingIt) {
  std::string dotted;
  for (int i = 0; i < 100'000; ++i) dotted += "a.";
  EXPECT_EQ(Site{}.refusal(dotted + "a = 1").code, "config-too-deep");
  EXPECT_EQ(Site{}.refusal("a = " + std::string(100'000, '[')).code, "config-too-deep");
  EXPECT_EQ(
      Site{}.load("daemon.log_file = '/a.b.c.d.e.f.g.h.i[[[[[[[[[' # [[[[[[[[[[").notes.size(), 0U);
}

TEST(Load, RefusesAFileThatNeverEnds) {
  try {
    load({"/dev/zero"});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.problem().code, "file-too-large");
  }
}

TEST(Load, OpensmsEnginesAreServedByAutoWithANote) {
  const Loaded loaded = Site{}.load("", {{"routing.engine", "ftree,updn,no_fallback", "-R"}});
  EXPECT_EQ(loaded.config.routing.engine, Engine::automatic);
  EXPECT_TRUE(
      says(notes_of(loaded, Severity::info), "-R: OpenSM's engine ftree is replaced by auto"));
  EXPECT_EQ(Site{}.refusal("routing.engine = 'fastest'").code, "config-bad-value");
}

TEST(Load, TheFileEngineNeedsItsTablesAndFindsThemBesideTheConfig) {
  Site site{{{"/site/lfts", "tables"}}};
  EXPECT_EQ(site.refusal("routing.engine = 'file'").code, "config-conflict");
  EXPECT_EQ(
      site.load("routing = {engine = 'file', tables_file = 'lfts'}").config.routing.tables_text,
      "tables");
}

TEST(Load, RefusesAPatienceThatOneLostPollWouldExhaust) {
  EXPECT_EQ(Site{}.refusal("election.poll_interval = '1s'").place, "/site/config:1");
}

TEST(Load, AKindOfPortOverridesQosForAllWhateverTheOrder) {
  const Qos qos = Site{}
                      .load(
                          "[qos.hosts]\nsl_to_vl = [1]\n[qos]\nsl_to_vl = [2, 3]\nlow_arbitration "
                          "= ['1:8']\nmax_vls = 5")
                      .config.qos;
  EXPECT_EQ(qos.hosts.sl_to_vl, (decltype(qos.hosts.sl_to_vl){1}));
  EXPECT_EQ(qos.switches.sl_to_vl, (decltype(qos.hosts.sl_to_vl){2, 3}));
  EXPECT_EQ(qos.routers.low_arbitration, (std::vector<ArbitrationEntry>{{1, 8}}));
  EXPECT_EQ(qos.switch_port0.max_vls, 4);
}

TEST(Ports, AreServedExcludedAndOverriddenByGuidAdapterOrNumber) {
  const Config config = Site{}
                            .load(R"(
    ports.serve = ["mlx5_0", 0x0002c90300000021]
    ports.exclude = ["mlx5_0:2"]
    election.priority = 1
    [[ports.override]]
    port = "mlx5_0:1"
    prefix = "auto"
    priority = 7)")
                            .config;
  const PortIdentity first{Guid{0x11}, "mlx5_0", PortNumber{1}};
  const PortIdentity by_guid{Guid{0x0002'C903'0000'0021}, "mlx5_1", PortNumber{1}};

  EXPECT_EQ(config.ports.serve,
            (std::vector<PortSelector>{{.adapter = "mlx5_0"}, {.guid = by_guid.guid}}));
  EXPECT_EQ(config.ports.exclude,
            (std::vector<PortSelector>{{.adapter = "mlx5_0", .number = PortNumber{2}}}));
  EXPECT_EQ(for_port(config, first).election.priority, 7);
  EXPECT_TRUE(for_port(config, first).subnet.prefix.automatic);
  EXPECT_EQ(for_port(config, by_guid), config);
}

TEST(Manual, ListsEveryKeyWithItsTrueDefault) {
  const std::string manual = read_text_file("docs/config.md", 1 << 20);
  for (const Key& key : all_keys()) {
    const auto value = key.show(Config{});
    if (!value) continue;  // for one kind of port: the manual says those once
    const std::string shown = *value == "\"\""                ? "none"
                              : key.kind == Key::Kind::secret ? "`"
                                                              : "`" + *value + "`";
    const bool in_words = key.name.starts_with("qos.") && value->starts_with('[');
    EXPECT_TRUE(manual.find("| `" + key.name + "` | " + (in_words ? "" : shown)) !=
                std::string::npos)
        << key.name << " = " << *value;
  }
}

TEST(Manual, StatesTheRangeOfEveryNumberAndDuration) {
  std::string manual = read_text_file("docs/config.md", 1 << 20);
  std::erase(manual, ',');
  const auto lines = lines_of(manual);
  unsigned checked = 0;
  for (const Key& key : all_keys()) {
    try {
      Config config;
      if (key.show(config)) key.set(config, {key.name, "-1"});
    } catch (const Error& error) {
      const auto words = split(error.problem().cure, " ,.");
      const auto to = std::ranges::find(words, "to");
      if (to == words.end() || to - words.begin() < 2 || to[-2] != "from") continue;
      const std::string range = fmt::format(" {} to {} ", to[-1], to[1]);
      ++checked;
      EXPECT_TRUE(std::ranges::any_of(lines,
                                      [&](std::string_view line) {
                                        return line.find('`' + key.name + '`') != line.npos &&
                                               line.find(range) != line.npos;
                                      }))
          << key.name << range;
    }
  }
  EXPECT_GT(checked, 20U);
}

TEST(Load, TakesAMemberListOfAnyLength) {
  std::string config = "[[partition]]\npkey = 2\nfull = 'self";
  for (int i = 0; i < 65'536; ++i) config += ",all";
  EXPECT_EQ(Site{}.load(config + "'").config.access.partitions.at(1).members.size(), 65'537U);
}

TEST(Show, MarksOnlyWhatDiffersFromTheDefaults) {
  std::string keys;
  for (const ShownSetting& row : shown_settings(
           Site{}.load("lmc 0\nsm_key 1\nm_key 7\nsm_priority 3\nqos_ca_high_limit 4"))) {
    if (row.differs) keys += row.key + ' ';
  }
  EXPECT_EQ(keys, "election.priority keys.m_key qos.hosts.high_limit ");
}

TEST(Manual, HasOnlyExamplesThatLoad) {
  for (const char* page : {"docs/config.md", "docs/partitions.md", "docs/from-opensm.md"}) {
    const std::string text = read_text_file(page, 1 << 20);
    const std::string fence = "```toml\n";
    ASSERT_TRUE(says(text, fence));
    for (std::size_t at = 0; (at = text.find(fence, at)) != std::string::npos;) {
      at += fence.size();
      Site site{{{"/etc/opensm/partitions.conf", "Default=0x7fff,ipoib:ALL=full;"},
                 {"/etc/opensm/qos-policy.conf", "qos-ulps\ndefault : 0\nend-qos-ulps"}}};
      EXPECT_NO_THROW(site.load(text.substr(at, text.find("```", at) - at))) << page << '@' << at;
    }
  }
}

TEST(ExampleConfig, ChangesNothingAndLoadsWithItsSettingsUncommented) {
  const std::string example = read_text_file("packaging/weft.toml", 1 << 20);
  EXPECT_EQ(Site{}.load(example).config, Config{});

  std::string uncommented;
  for (const std::string_view line : lines_of(example)) {
    const bool is_setting = line.size() > 1 && line[0] == '#' && line[1] != ' ';
    uncommented += std::string{line.substr(is_setting ? 1 : 0)} + '\n';
  }
  EXPECT_EQ(Site{}.load(uncommented).config.access.partitions.size(), 2U);
}

}  // namespace
}  // namespace weft::config
