#include "fabric/given_names.hpp"

#include "fabric/draft.hpp"

namespace weft {

Fabric with_given_names(Fabric fabric, const NameMap& names) {
  if (names.empty()) return fabric;
  Draft draft{fabric};
  for (const auto& [guid, name] : names) {
    Draft::DraftNode* node = draft.find(guid);
    if (node != nullptr && node->description != name) node->given_name = name;
  }
  return draft.build();
}

}  // namespace weft
