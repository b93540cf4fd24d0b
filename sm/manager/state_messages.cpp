#include "sm/manager/state_messages.hpp"

#include <algorithm>

namespace weft::sm {

void json_fields(MaybeConst<DescribedSection> auto& m, auto& field) {
  field("digest", m.digest)("pending", m.is_pending)("detail", m.detail);
}
void json_fields(MaybeConst<DescribedSetting> auto& m, auto& field) {
  field("key", m.key)("value", m.value);
}
void json_fields(MaybeConst<KnownFile> auto& m, auto& field) {
  field("port", m.port)("digests", m.digests)("last_request", m.last_request);
}
void json_fields(MaybeConst<SharedEvent> auto& m, auto& field) {
  field("run", m.run)("number", m.number)("port", m.port)("from", m.from)("age_ms", m.age_ms);
  field("severity", m.severity)("what", m.what)("cleared", m.cleared);
}

namespace {

constexpr unsigned state_message_version = 1;
constexpr std::size_t most_in_a_summary = 1024;  // of each kind of item

bool is_of_this_version(const JsonReader& message) {
  return message["v"].as<unsigned>() == state_message_version;
}

Json policy_request_to_json(const PolicyRequest& request) {
  const auto edit_json = [](const PolicyRequest::Edit& edit) {
    Json json{{"section", raw(edit.section)}, {"replaces", edit.replaces}};
    if (edit.source) json.set("value", config::section_to_json(edit.section, *edit.source));
    return json;
  };
  return {{"id", request.id},
          {"kind", raw(request.kind)},
          {"edits", Json::array(request.edits, edit_json)}};
}

PolicyRequest read_policy_request(const JsonReader& from) {
  PolicyRequest request{
      from["id"].as<std::uint64_t>(),
      static_cast<PolicyRequest::Kind>(from["kind"].number(raw(PolicyRequest::Kind::now)))};
  for (const JsonReader& item : from["edits"].items()) {
    if (request.edits.size() == config::policy_sections.size()) from.refuse();
    PolicyRequest::Edit& edit = request.edits.emplace_back();
    edit.section =
        config::policy_sections.at(item["section"].number(config::policy_sections.size() - 1));
    edit.replaces = item["replaces"].as<Digest>();
    if (const auto value = item.find("value")) {
      const auto source = std::make_shared<config::Config>();
      config::read_section(edit.section, *value, *source);
      edit.source = source;
    }
  }
  return request;
}

void summary_fields(auto& m, auto& field) {
  field("run", m.run)("policy", m.policy)("settings", m.settings)("master", m.is_master);
  field("withholds", m.withholds_partitions)("files", m.files)("differences", m.differences);
}

Json summary_to_json(const SmSummary& summary) {
  Json json = Json::object();
  JsonWriter field{json};
  summary_fields(summary, field);
  Json versions = Json::object();
  for (const auto& [name, version] : summary.versions) versions.set(name, version_to_json(version));
  json.set("versions", std::move(versions));
  if (summary.request) json.set("request", policy_request_to_json(*summary.request));
  return json;
}

SmSummary read_summary(const JsonReader& from) {
  SmSummary summary;
  summary_fields(summary, from);
  for (const StoredPart& part : stored_parts()) {
    if (const auto version = from["versions"].find(part.name)) {
      summary.versions.emplace(part.name, read_version(*version));
    }
  }
  if (const auto request = from.find("request")) summary.request = read_policy_request(*request);
  const std::size_t sections = config::policy_sections.size();
  const auto lacks_one = [&](const KnownFile& file) { return file.digests.size() < sections; };
  if (summary.policy.size() < sections || std::ranges::any_of(summary.files, lacks_one) ||
      std::max({summary.policy.size(), summary.settings.size(), summary.files.size(),
                summary.differences.size()}) > most_in_a_summary) {
    from.refuse();
  }
  return summary;
}

}  // namespace

Digest digest_of(const SmSummary& summary) {
  return digest_of(summary_to_json(summary).on_one_line());
}

std::string encode_state_message(const StateMessage& message, const StoredState& state) {
  Json json{{"v", state_message_version}, {"own", message.own}, {"yours", message.yours}};
  if (message.is_awaited) json.set("awaited", true);
  if (message.not_stored) json.set("not_stored", *message.not_stored);
  if (message.summary) json.set("summary", summary_to_json(*message.summary));
  std::string text = json.on_one_line();
  if (message.parts.empty()) return text;
  text.pop_back();
  return text + ",\"state\":{" + encode_parts(state, message.parts) + "}}";
}

std::optional<StateMessage> decode_state_message(std::string_view body) {
  try {
    const Json document = Json::parse(body);
    const JsonReader from{document};
    if (!is_of_this_version(from)) return std::nullopt;
    StateMessage message{.own = from["own"].as<Digest>(), .yours = from["yours"].as<Digest>()};
    from("awaited", message.is_awaited)("not_stored", message.not_stored);
    if (const auto summary = from.find("summary")) message.summary = read_summary(*summary);
    if (const auto state = from.find("state")) message.parts = read_parts(*state, message.state);
    return message;
  } catch (const JsonError&) {
    return std::nullopt;
  }
}

std::string encode_event_message(const std::vector<SharedEvent>& events) {
  return Json{{"v", state_message_version}, {"events", events}}.on_one_line();
}

std::optional<std::vector<SharedEvent>> decode_event_message(std::string_view body) {
  constexpr std::size_t longest_body = 8 << 20;
  constexpr std::uint64_t oldest_ms = 10ULL * 365 * 24 * 3600 * 1000;
  try {
    if (body.size() > longest_body) return std::nullopt;
    const Json document = Json::parse(body);
    const JsonReader from{document};
    if (!is_of_this_version(from)) return std::nullopt;
    auto events = from["events"].as<std::vector<SharedEvent>>();
    const auto is_too_old = [](const SharedEvent& event) { return event.age_ms > oldest_ms; };
    if (events.size() > most_events_in_a_message || std::ranges::any_of(events, is_too_old)) {
      return std::nullopt;
    }
    return events;
  } catch (const JsonError&) {
    return std::nullopt;
  }
}

}  // namespace weft::sm
