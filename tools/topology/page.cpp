// Fills in page/map.html with its style, its data and its scripts.
#include "tools/topology/page.hpp"

#include <array>
#include <string_view>
#include <utility>

namespace weft {

// The build makes these from the files in page/.
namespace embedded {
extern const std::string_view map_html, map_css, model_js, labels_js, search_js, routes_js,
    address_js, viewport_js, drawing_js, elements_js, past_js, panel_js, input_js, main_js;
}

std::string to_html(const Json& data) {
  using namespace embedded;
  // Without a "<", no name can end the script element that holds it.
  std::string text;
  for (const char letter : data.on_one_line()) {
    letter == '<' ? text += "\\u003c" : text += letter;
  }
  std::string scripts;
  for (const std::string_view script :
       {model_js, labels_js, search_js, routes_js, address_js, viewport_js, drawing_js, elements_js,
        past_js, panel_js, input_js, main_js}) {
    scripts += script;
  }
  const std::array<std::pair<std::string_view, std::string_view>, 3> fillings{
      {{"/* style */", map_css}, {"/* data */", text}, {"/* scripts */", scripts}}};
  std::string page;
  std::string_view rest = map_html;
  for (const auto& [mark, filling] : fillings) {
    const std::size_t at = rest.find(mark);
    page.append(rest.substr(0, at)).append(filling);
    rest.remove_prefix(at + mark.size());
  }
  return page.append(rest);
}

}  // namespace weft
