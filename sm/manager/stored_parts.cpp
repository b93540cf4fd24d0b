#include "sm/manager/stored_parts.hpp"

#include <algorithm>

#include "config/policy.hpp"

namespace weft::watch {

void json_fields(MaybeConst<RaisedFinding> auto& m, auto& field) {
  field("what", m.what)("listed", m.is_listed);
}
void json_fields(MaybeConst<SlowedLink> auto& m, auto& field) {
  field("near", m.ends[0])("far", m.ends[1])("best", m.best);
}
void json_fields(MaybeConst<FaultyCable> auto& m, auto& field) {
  field("near", m.ends[0])("far", m.ends[1])("place", m.place)("part", m.part)("serial", m.serial);
}
void json_fields(MaybeConst<Memory> auto& m, auto& field) {
  field("raised", m.raised)("slowed", m.slowed)("faulty", m.faulty);
}

std::string encode_memory(const Memory& memory) { return Json(memory).on_one_line(); }
Memory decode_memory(std::string_view text) { return JsonReader{Json::parse(text)}.as<Memory>(); }

}  // namespace weft::watch

namespace weft::sm {

void json_fields(MaybeConst<Quarantine> auto& m, auto& field) {
  field("seconds", m.seconds)("why", m.why);
}
void json_fields(MaybeConst<Absence> auto& m, auto& field) {
  field("last_seen", m.last_seen)("seconds", m.seconds)("name", m.name);
}
void json_fields(MaybeConst<SectionInFile> auto& m, auto& field) {
  field("digest", m.digest)("pending", m.is_pending);
}
void json_fields(MaybeConst<OwnMemory> auto& m, auto& field) {
  field("writer", m.writer)("file", m.file)("was_master", m.was_master);
  field("has_shared", m.has_shared)("last_master_shared_nothing", m.last_master_shared_nothing);
}

namespace {

constexpr unsigned state_version = 1;
// No count gets near this, so one that a peer sends can be raised without wrapping.
constexpr std::uint64_t highest_count = 1ULL << 52;

enum class Grants { nothing, access };

// For a member whose entries are written and read by hand.
template <typename Member>
StoredPart custom_part(std::string_view name, Member StoredState::* member, Merge merge,
                       Grants grants, auto write, auto read) {
  return {name,
          merge,
          grants == Grants::access,
          [=](const StoredState& state) -> const void* { return &(state.*member); },
          [=](const StoredState& from, StoredState& to) { to.*member = from.*member; },
          [=](const StoredState& state, const StoredPart::EntrySink& add) {
            write(state.*member, add);
          },
          [=](const JsonReader& entry, StoredState& state) { read(entry, state.*member); }};
}

// For a vector, set or map of whatever Json and JsonReader take. A vector keeps its order, and a
// merge adds the other SM's entries at its end.
template <typename Items>
StoredPart plain_part(std::string_view name, Items StoredState::* member, Merge merge,
                      Grants grants) {
  constexpr bool is_map = requires { typename Items::mapped_type; };
  const auto write = [](const Items& items, const StoredPart::EntrySink& add) {
    for (const auto& item : items) {
      if constexpr (is_map) {
        add({{"key", item.first}, {"value", item.second}});
      } else {
        add(item);
      }
    }
  };
  const auto read = [](const JsonReader& entry, Items& items) {
    if constexpr (is_map) {
      items.emplace(entry["key"].as<typename Items::key_type>(),
                    entry["value"].as<typename Items::mapped_type>());
    } else {
      items.insert(items.end(), entry.as<typename Items::value_type>());
    }
  };
  return custom_part(name, member, merge, grants, write, read);
}

StoredPart leases_part() {
  return custom_part(
      "leases", &StoredState::leases, Merge::fill_in, Grants::nothing,
      [](const auto& leases, const StoredPart::EntrySink& add) {
        for (const auto& [guid, lids] : leases) {
          add({{"guid", guid}, {"lid", lids.base}, {"lmc", lids.lmc}});
        }
      },
      [](const JsonReader& entry, auto& leases) {
        const LidRange lids{entry["lid"].as<Lid>(), entry["lmc"].as<std::uint8_t>()};
        if (!is_unicast(lids.base) || lids.lmc > 7) entry.refuse();
        leases.emplace(entry["guid"].as<Guid>(), lids);
      });
}

// Whoever holds an alias gets the traffic that is meant for it.
StoredPart aliases_part() {
  return custom_part(
      "aliases", &StoredState::aliases, Merge::whole, Grants::access,
      [](const Aliases& aliases, const StoredPart::EntrySink& add) {
        for (const auto& [guid, table] : aliases) {
          for (const auto& [index, alias] : table) {
            add({{"guid", guid}, {"index", index}, {"alias", alias}});
          }
        }
      },
      [](const JsonReader& entry, Aliases& aliases) {
        const auto index = entry["index"].as<std::uint8_t>();
        if (index == 0) entry.refuse();
        aliases[entry["guid"].as<Guid>()].emplace(index, entry["alias"].as<Guid>());
      });
}

StoredPart mlids_part() {
  return custom_part(
      "groups", &StoredState::mlids, Merge::whole, Grants::nothing,
      [](const auto& mlids, const StoredPart::EntrySink& add) {
        for (const auto& [mgid, mlid] : mlids) add({{"mgid", mgid}, {"mlid", mlid}});
      },
      [](const JsonReader& entry, auto& mlids) {
        const auto mlid = entry["mlid"].as<Lid>();
        if (!is_multicast(mlid)) entry.refuse();
        mlids.emplace(entry["mgid"].as<Gid>(), mlid);
      });
}

StoredPart drained_part() {
  StoredPart part = plain_part("drained", &StoredState::drained, Merge::by_entry, Grants::nothing);
  part.read = [](const JsonReader& entry, StoredState& state) {
    const auto port = entry.strict().as<PortKey>();
    if (port.number == no_route) entry.refuse();
    state.drained.insert(port);
  };
  return part;
}

StoredPart watched_part() {
  return custom_part(
      "watched", &StoredState::watched, Merge::whole, Grants::nothing,
      [](const watch::Memory& memory, const StoredPart::EntrySink& add) {
        if (memory != watch::Memory{}) add(Json(memory));
      },
      [](const JsonReader& entry, watch::Memory& memory) { memory = entry.as<watch::Memory>(); });
}

StoredPart policy_part(std::string_view name, config::PolicySection section, Grants grants) {
  constexpr std::size_t most_former = 256;
  return custom_part(
      name, sections_in_force.at(raw(section)), Merge::policy, grants,
      [section](const SectionInForce& it, const StoredPart::EntrySink& add) {
        if (!it.source) return;
        Json entry{{"edits", it.edits}, {"former", it.former}};
        entry.set("value", config::section_to_json(section, *it.source));
        add(entry);
      },
      [section](const JsonReader& entry, SectionInForce& it) {
        if (it.source) entry.refuse();
        const auto source = std::make_shared<config::Config>();
        config::read_section(section, entry["value"], *source);
        it = {source, digest_of(config::section_to_json(section, *source).on_one_line()),
              entry["edits"].number(highest_count), entry["former"].as<std::vector<Digest>>()};
        if (it.former.size() > most_former) entry.refuse();
      });
}

Json history_to_json(const PartHistory& history) {
  Json json{{"version", version_to_json(history.version)}};
  json.set("added", Json::array(history.added, [](const auto& entry) {
             return Json(std::vector{entry.first, entry.second.writer, entry.second.count});
           }));
  return json;
}

PartHistory read_part_history(const JsonReader& from) {
  PartHistory history{.version = read_version(from["version"])};
  for (const JsonReader& item : from["added"].items()) {
    const auto numbers = item.as<std::vector<std::uint64_t>>();
    if (numbers.size() != 3) item.refuse();
    history.added[numbers[0]] = {numbers[1], numbers[2]};
  }
  return history;
}

}  // namespace

std::span<const StoredPart> stored_parts() {
  using enum config::PolicySection;
  static const std::vector<StoredPart> parts{
      leases_part(),
      aliases_part(),
      mlids_part(),
      drained_part(),
      plain_part("quarantined", &StoredState::quarantined, Merge::by_entry, Grants::nothing),
      custom_part("partition_edits", &StoredState::partition_edits, Merge::by_entry, Grants::access,
                  config::write_edit_entries, config::read_edit_entry),
      plain_part("absences", &StoredState::absences, Merge::whole, Grants::nothing),
      watched_part(),
      policy_part("prefix", prefix, Grants::nothing),
      policy_part("lmc", lmc, Grants::nothing),
      policy_part("partitions", partitions, Grants::access),
      policy_part("qos", qos, Grants::access),
  };
  return parts;
}

// This is FNV-1a. It tells versions of a text apart, and is no defence against forgery.
Digest digest_of(std::string_view text) {
  Digest hash = 0xCBF2'9CE4'8422'2325;
  for (const char byte : text) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100'0000'01B3;
  return std::max<Digest>(hash, 1);
}

Json version_to_json(const Version& version) {
  return Json::array(version,
                     [](const auto& it) { return Json(std::vector{it.first, it.second}); });
}

Version read_version(const JsonReader& from) {
  constexpr std::size_t most_writers = 4096;
  Version version;
  for (const JsonReader& item : from.items()) {
    const auto numbers = item.as<std::vector<std::uint64_t>>();
    if (numbers.size() != 2 || numbers[1] > highest_count) item.refuse();
    version[numbers[0]] = numbers[1];
  }
  if (version.size() > most_writers) from.refuse();
  return version;
}

std::string encode_parts(const StoredState& state, std::span<const StoredPart* const> parts) {
  std::string text;
  Json histories = Json::object();
  for (const StoredPart* part : parts) {
    text += fmt::format("  \"{}\": [", part->name);
    part->write(state, [&](const Json& entry) { entry.append_to_list(text, 4); });
    text += "],\n";
    const auto history = state.history.find(part->name);
    if (history != state.history.end()) histories.set(part->name, history_to_json(history->second));
  }
  return text + "  \"history\": " + histories.on_one_line();
}

std::vector<const StoredPart*> read_parts(const JsonReader& from, StoredState& state) {
  std::vector<const StoredPart*> found;
  const auto histories = from.find("history");
  for (const StoredPart& part : stored_parts()) {
    const auto entries = from.find(part.name);
    if (!entries) continue;
    found.push_back(&part);
    for (const JsonReader& entry : entries->items()) part.read(entry, state);
    if (const auto history = histories ? histories->find(part.name) : std::nullopt) {
      state.history.emplace(part.name, read_part_history(*history));
    }
  }
  return found;
}

std::string encode_state(const StoredState& state) {
  std::vector<const StoredPart*> all;
  for (const StoredPart& part : stored_parts()) all.push_back(&part);
  return fmt::format("{{\n  \"version\": {},\n{},\n  \"own\": {}\n}}\n", state_version,
                     encode_parts(state, all), Json(state.own).on_one_line());
}

StoredState decode_state(std::string_view text, const std::string& place) {
  try {
    const Json document = Json::parse(text);
    const JsonReader file{document};
    const auto version = file["version"].as<unsigned>();
    if (version == 0) file.refuse();
    if (version == state_version) {
      for (const char* list : {"leases", "aliases", "groups", "drained"}) {
        if (!file.find(list)) file.refuse();
      }
      StoredState state;
      read_parts(file, state);
      file("own", state.own);
      return state;
    }
  } catch (const JsonError&) {
    throw Error{{"state-damaged", place, "is damaged", ""}};
  }
  throw Error{{"state-too-new", place, "was written by a later version of Weft", ""}};
}

}  // namespace weft::sm
