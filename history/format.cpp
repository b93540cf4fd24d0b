#include "history/format.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace weft::history {
namespace {

constexpr std::int64_t application_id = 0x5765'6674;  // "Weft"

// Times are milliseconds since 1970. The 100 bytes stand for a row's other columns and its indexes.
constexpr const char* tables = R"(
CREATE TABLE clock(identity INTEGER, tick INTEGER);
INSERT INTO clock VALUES(random(), 0);

CREATE TABLE tiers(tier INTEGER PRIMARY KEY, bytes INTEGER DEFAULT 0, lost_tick INTEGER DEFAULT 0);
INSERT INTO tiers(tier) VALUES (0), (1), (2), (3), (4), (5), (6);

CREATE TABLE nodes(guid INTEGER PRIMARY KEY, kind INTEGER, port_count INTEGER, system_guid INTEGER,
  vendor INTEGER, device INTEGER, description TEXT, given_name TEXT, end_ports TEXT, tick INTEGER);
CREATE TABLE links(id INTEGER PRIMARY KEY, node INTEGER, port INTEGER, peer_node INTEGER,
  peer_port INTEGER, tick INTEGER);

CREATE TABLE watched(id INTEGER PRIMARY KEY, subnet TEXT, subnet_guid INTEGER, since INTEGER,
  until INTEGER, sample_interval INTEGER, first_tick INTEGER, tick INTEGER);
CREATE INDEX watched_by_tick ON watched(tick);

CREATE TABLE records(id INTEGER PRIMARY KEY, tier INTEGER, subnet TEXT, first_tick INTEGER,
  tick INTEGER, since INTEGER, until INTEGER, ports BLOB);
CREATE INDEX records_by_tick ON records(tier, tick, subnet);
CREATE INDEX records_by_time ON records(tier, until, since, subnet, first_tick, tick);
CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
  UPDATE tiers SET bytes = bytes + length(new.ports) + 100 WHERE tier = new.tier;
END;
CREATE TRIGGER record_deleted AFTER DELETE ON records BEGIN
  UPDATE tiers SET bytes = bytes - length(old.ports) - 100, lost_tick = max(lost_tick, old.tick)
    WHERE tier = old.tier;
END;
CREATE TABLE summed(tier INTEGER, subnet TEXT, tick INTEGER, PRIMARY KEY(tier, subnet));

CREATE TABLE events(id INTEGER PRIMARY KEY, tick INTEGER, time INTEGER, severity INTEGER,
  code TEXT, of_finding INTEGER, open_finding TEXT, other_sm TEXT, json TEXT);
CREATE INDEX events_by_tick ON events(tick);
CREATE INDEX events_by_time ON events(time, severity);
CREATE INDEX open_findings ON events(open_finding) WHERE open_finding IS NOT NULL;
CREATE TRIGGER event_added AFTER INSERT ON events BEGIN
  UPDATE tiers SET bytes = bytes + length(new.json) + 100 WHERE tier = 6;
END;
CREATE TRIGGER event_deleted AFTER DELETE ON events BEGIN
  UPDATE tiers SET bytes = bytes - length(old.json) - 100, lost_tick = max(lost_tick, old.tick)
    WHERE tier = 6;
END;
)";

}  // namespace

bool has_tables(const Database& database) {
  if (database.number("SELECT count(*) FROM sqlite_master") == 0) return false;
  const std::int64_t version = database.number("PRAGMA user_version");
  if (database.number("PRAGMA application_id") != application_id || version < 1) {
    throw database.damage("it is not a history of Weft's");
  }
  if (version > format_version) {
    throw Error{{"history-too-new", database.path(),
                 fmt::format("has format {}, and this version of Weft knows only format {}",
                             version, format_version),
                 "Upgrade Weft, or move the file away to start a new history."}};
  }
  return true;
}

void create_tables(const Database& database) {
  database.execute("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE");
  // Another daemon may have been quicker.
  if (!has_tables(database)) {
    database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                 application_id, format_version, tables));
  }
  database.execute("COMMIT");
}

std::string finding_key(const Problem& problem) {
  // A copy of an event may have only the first of many ports.
  std::vector<PortKey> ports = problem.ports.size() > 2 ? std::vector<PortKey>{} : problem.ports;
  std::ranges::sort(ports);
  std::string key = fmt::format("{} {}", problem.code, ports.empty() ? problem.place : "");
  for (const PortKey& port : ports) key += fmt::format("{:x}:{} ", raw(port.node), port.number);
  return key;
}

}  // namespace weft::history
