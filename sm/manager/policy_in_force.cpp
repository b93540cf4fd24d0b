#include "sm/manager/policy_in_force.hpp"

#include "config/trust.hpp"
#include "sm/manager/stored_parts.hpp"

namespace weft::sm {

ConfigFile::ConfigFile(ConfigPointer loaded) : config{std::move(loaded)} {
  for (const config::PolicySection section : config::policy_sections) {
    digests[raw(section)] = digest_of(config::section_to_json(section, *config).on_one_line());
  }
}

const SectionInForce& in_force(const StoredState& state, config::PolicySection section) {
  return state.*sections_in_force.at(raw(section));
}

bool is_shared(const config::Config& config, config::PolicySection section) {
  return section < config::PolicySection::partitions ||
         config::trust_of(config.keys) != config::Trust::keys;
}

bool overrides_file(const ConfigFile& file, const StoredState& state,
                    config::PolicySection section) {
  const SectionInForce& stored = in_force(state, section);
  return stored.source && stored.digest != file.digest(section) &&
         !state.own.last_master_shared_nothing && is_shared(*file.config, section);
}

ConfigPointer with_policy_in_force(const ConfigFile& file, const StoredState& state,
                                   PolicySections except) {
  std::shared_ptr<config::Config> laid_over;
  for (const config::PolicySection section : config::policy_sections) {
    if (except[raw(section)] || !overrides_file(file, state, section)) continue;
    if (!laid_over) laid_over = std::make_shared<config::Config>(*file.config);
    config::copy_section(section, *in_force(state, section).source, *laid_over);
  }
  return laid_over ? laid_over : file.config;
}

}  // namespace weft::sm
