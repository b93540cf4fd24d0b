#include "control/node_names.hpp"

#include "control/messages.hpp"

namespace weft::control {

std::string encode_names(const NameMap& names, std::string_view version) {
  const auto entry = [](const auto& named) {
    return Json::object().set("guid", named.first).set("name", named.second);
  };
  Json reply = to_json(Reply{.version = std::string{version}});
  return reply.set("names", Json::array(names, entry)).on_one_line() + '\n';
}

std::optional<NameMap> decode_names(std::string_view line) try {
  const Json reply = Json::parse(line);
  NameMap names;
  for (const JsonReader& entry : JsonReader{reply}["names"].items()) {
    names[entry["guid"].as<Guid>()] = entry["name"].text();
  }
  return names;
} catch (const JsonError&) {
  return std::nullopt;
}

}  // namespace weft::control
