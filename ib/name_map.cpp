#include "ib/name_map.hpp"

#include <algorithm>

#include "base/spaces.hpp"
#include "base/text.hpp"
#include "ib/problem.hpp"

namespace weft {
namespace {

// Empty if the quotes do not close.
std::string_view mapped_name(std::string_view rest) {
  if (!rest.starts_with('"')) return trimmed(rest.substr(0, rest.find('#')));
  const std::size_t close = rest.find('"', 1);
  return close == std::string_view::npos ? "" : rest.substr(1, close - 1);
}

}  // namespace

NameMap parse_name_map(std::string_view text, const std::string& name,
                       std::vector<Problem>* skipped) {
  constexpr std::size_t most_reported = 10;
  constexpr std::string_view separators = " \t,;";
  NameMap names;
  std::size_t number = 0;
  std::size_t bad_lines = 0;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    const std::string plain = with_plain_spaces(text.substr(0, end));
    const std::string_view line = trimmed(plain);
    text.remove_prefix(std::min(end + 1, text.size()));
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t gap = std::min({line.find_first_of(separators), line.find('"'), line.size()});
    const auto guid = parse_guid(line.substr(0, gap));
    const std::string_view mapped =
        mapped_name(line.substr(std::min(line.find_first_not_of(separators, gap), line.size())));
    if (guid && !mapped.empty()) {
      names.try_emplace(*guid, mapped);  // the first one counts, as in infiniband-diags
    } else if (++bad_lines <= most_reported && skipped != nullptr) {
      skipped->push_back({.code = "name-map-invalid",
                          .place = fmt::format("{}:{}", name, number),
                          .fault = guid ? "has no name after the GUID, and is left out"
                                        : "does not start with a GUID, and is left out",
                          .cure = "Write each line as: 0x0002c90200412345 \"leaf3\"."});
    }
  }
  if (bad_lines > most_reported && skipped != nullptr) {
    skipped->back().fault +=
        fmt::format(", like {} after it", counted(bad_lines - most_reported, "line"));
  }
  return names;
}

NameMap read_name_map(const std::string& path, std::vector<Problem>* skipped) {
  std::vector<Problem> problems;
  NameMap names = parse_name_map(read_text_file(path, most_name_map_bytes), path, &problems);
  if (names.empty() && !problems.empty()) {
    throw Error{{"name-map-invalid", problems.front().place,
                 "is not a GUID and a name, and neither is any other line", problems.front().cure}};
  }
  if (skipped != nullptr) skipped->insert(skipped->end(), problems.begin(), problems.end());
  return names;
}

}  // namespace weft
