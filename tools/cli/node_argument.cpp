#include "tools/cli/node_argument.hpp"

#include "tools/ipoib/interfaces.hpp"

namespace weft {

Options::Option& or_ipoib_address(Options::Option& option) {
  option.take = [take = std::move(option.take)](const std::string& words) {
    const std::optional<Guid> guid = ipoib::guid_behind(words);
    take(guid ? to_string(*guid) : words);
  };
  return option;
}

}  // namespace weft
