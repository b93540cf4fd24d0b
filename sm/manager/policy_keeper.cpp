#include "sm/manager/policy_keeper.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "fabric/names.hpp"
#include "sm/plan/partition_members.hpp"

namespace weft::sm {
namespace {

using config::policy_sections;
using config::PolicySection;

// The first port whose P_Keys would change.
std::string first_change_of_access(const Fabric& fabric, const config::Access& from,
                                   const config::Access& to) {
  if (!to.configured) return "it configures none";
  const auto before = plan::entitlements(fabric, from);
  const auto after = plan::entitlements(fabric, to);
  for (const PortId port : fabric.end_ports()) {
    const std::vector<PKey>& held = before[raw(port)].keys;
    const std::vector<PKey>& given = after[raw(port)].keys;
    for (const auto& [has, lacks, verb] :
         {std::tuple{&given, &held, "gain"}, std::tuple{&held, &given, "lose"}}) {
      for (const PKey key : *has) {
        if (std::ranges::count(*lacks, key) > 0) continue;
        return fmt::format("{} would {} the P_Key {}", name_of(fabric, port), verb, key);
      }
    }
  }
  return "";
}

}  // namespace

std::string names_of(PolicySections sections) {
  std::vector<std::string_view> names;
  for (const PolicySection section : policy_sections) {
    if (sections[raw(section)]) names.push_back(config::section_name(section));
  }
  if (names.size() < 2) return fmt::format("{}", fmt::join(names, ""));
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

SectionInFile PolicyKeeper::remembered(PolicySection section) const {
  const std::vector<SectionInFile>& file = context_.stored().own.file;
  return raw(section) < file.size() ? file[raw(section)] : SectionInFile{};
}

bool PolicyKeeper::is_pending(const ConfigFile& file, PolicySection section) const {
  const SectionInFile last = remembered(section);
  if (last.digest != 0) return last.digest != file.digest(section) || last.is_pending;
  // With no memory of its own, an SM knows a stale file only by the subnet's past.
  return std::ranges::count(in_force(context_.stored(), section).former, file.digest(section)) == 0;
}

bool PolicyKeeper::was_edited(PolicySection section) const {
  const Digest last = remembered(section).digest;
  return last != 0 && last != context_.file().digest(section);
}

PolicySections PolicyKeeper::edits_in(const ConfigFile& file) const {
  PolicySections edits;
  for (const PolicySection section : policy_sections) {
    edits[raw(section)] = is_pending(file, section);
  }
  return edits;
}

PolicySections PolicyKeeper::overridden() const {
  PolicySections sections;
  for (const PolicySection section : policy_sections) {
    sections[raw(section)] = overrides_file(context_.file(), context_.stored(), section);
  }
  return sections;
}

// A restart may be nobody's act, so it asks only for what was edited since the file was last read.
void PolicyKeeper::on_start() {
  PolicySections edited;
  for (const PolicySection section : policy_sections) edited[raw(section)] = was_edited(section);
  using enum PolicyRequest::Kind;
  ask(context_.stored().own.was_master ? if_unchanged : if_elected, edited);
}

void PolicyKeeper::on_reload(PolicyRequest::Kind kind, bool force) {
  if (force) return ask(PolicyRequest::Kind::now, PolicySections{}.set());
  ask(request_ ? std::max(kind, request_->kind) : kind, edits_in(context_.file()));
}

void PolicyKeeper::ask(PolicyRequest::Kind kind, PolicySections sections) {
  request_ = PolicyRequest{context_.incarnation() + ++requests_, kind};
  has_edited_partitions_ |= was_edited(PolicySection::partitions);
  for (const PolicySection section : policy_sections) {
    if (!sections[raw(section)]) continue;
    const bool is_sent =
        kind != PolicyRequest::Kind::if_agreed && is_shared(*context_.file_config(), section);
    request_->edits.push_back({section, in_force(context_.stored(), section).digest,
                               is_sent ? context_.file_config() : nullptr});
  }
}

void PolicyKeeper::conclude() {
  if (!request_) return;
  request_.reset();
  const ConfigFile& file = context_.file();
  std::vector<SectionInFile> seen;
  for (const PolicySection section : policy_sections) {
    const bool differs = in_force(context_.stored(), section).digest != file.digest(section);
    seen.push_back({file.digest(section), differs && is_pending(file, section)});
  }
  remember(&OwnMemory::file, std::move(seen));
}

PolicySections PolicyKeeper::decide(const PolicyRequest& request, const Asker& asker) {
  using enum PolicyRequest::Kind;
  PolicySections changed;
  for (const PolicyRequest::Edit& edit : request.edits) {
    if (!is_shared(*context_.file_config(), edit.section)) {
      // Another SM's word proves little, so it can only second an edit of this SM's own file.
      if (edit.section == PolicySection::partitions && asker.agreed[raw(edit.section)]) {
        changed[raw(edit.section)] = std::exchange(has_edited_partitions_, false);
      }
      continue;
    }
    // An edit to a file that missed a later one would undo that one.
    const bool is_current = edit.replaces == in_force(context_.stored(), edit.section).digest;
    const bool has_the_say =
        request.kind == if_unchanged || (request.kind == if_elected && asker.is_elected);
    if (asker.agreed[raw(edit.section)]) {
      changed[raw(edit.section)] = put_in_force(edit.section, context_.file_config());
    } else if (edit.source && (request.kind == now || (has_the_say && is_current))) {
      changed[raw(edit.section)] = put_in_force(edit.section, edit.source);
    }
  }
  if (changed.none()) return changed;
  context_.update_config();
  context_.report(Severity::info,
                  {"policy-changed", asker.name,
                   fmt::format("has put the {} of its config in force", names_of(changed))});
  return changed;
}

PolicySections PolicyKeeper::fill_from_file() {
  PolicySections changed;
  for (const PolicySection section : policy_sections) {
    if (!in_force(context_.stored(), section).source ||
        context_.stored().own.last_master_shared_nothing ||
        !is_shared(*context_.file_config(), section)) {
      changed[raw(section)] = put_in_force(section, context_.file_config());
    }
  }
  remember(&OwnMemory::last_master_shared_nothing, false);
  return changed;
}

bool PolicyKeeper::put_in_force(PolicySection section, const ConfigPointer& source) {
  constexpr std::size_t most_remembered = 32;
  SectionInForce next = in_force(context_.stored(), section);
  const Digest digest = source == context_.file_config()
                            ? context_.file().digest(section)
                            : digest_of(config::section_to_json(section, *source).on_one_line());
  if (next.digest == digest) return false;
  if (next.source) {
    ++next.edits;
    next.former.push_back(next.digest);
    if (next.former.size() > most_remembered) next.former.erase(next.former.begin());
  }
  next.source = source;
  next.digest = digest;
  context_.store(sections_in_force.at(raw(section)), next);
  on_replaced(section);
  return true;
}

void PolicyKeeper::on_replaced(PolicySection section) {
  if (!remembered(section).is_pending) return;
  std::vector<SectionInFile> seen = context_.stored().own.file;
  seen[raw(section)].is_pending = false;
  remember(&OwnMemory::file, std::move(seen));
}

void PolicyKeeper::forget_unshared() {
  for (const PolicySection section : policy_sections) {
    const auto member = sections_in_force.at(raw(section));
    if (is_shared(*context_.file_config(), section) || !(context_.stored().*member).source)
      continue;
    context_.store_with_history([&](StoredState& state) {
      state.*member = {};
      for (const StoredPart& part : stored_parts()) {
        if (part.address(state) == &(state.*member)) state.history.erase(std::string{part.name});
      }
    });
  }
}

void PolicyKeeper::describe_reload(PolicySections before, bool is_master, Outcome& outcome) const {
  const PolicySections left = overridden();
  const PolicySections pending = left & edits_in(context_.file());
  const auto about = [&](Code code, std::string fault, std::string cure) {
    return at_local_port(*context_.fabric(), {code, "", std::move(fault), std::move(cure)});
  };
  if (const PolicySections taken = before & ~left; taken.any() && !is_master) {
    outcome.changes.push_back(
        about("policy-changed",
              fmt::format("has put the {} of its config in force", names_of(taken)), ""));
  }
  if (pending.any()) {
    outcome.changes.push_back(about(
        "policy-differs",
        fmt::format("is not the master, so its edit of the {} is not in force", names_of(pending)),
        "Make the same edit on the master, and run `weft reload` there."));
  }
  if (const PolicySections stale = left & ~pending; stale.any()) {
    const Problem superseded = about(
        "policy-superseded",
        fmt::format("did not put the {} of its config in force, because an edit on another SM has "
                    "replaced that since",
                    names_of(stale)),
        "Bring the file up to date with `weft policy`, which prints the policy in force. To go "
        "back to the file as it is, run `weft reload --force`.");
    context_.report(Severity::warning, superseded);
    outcome.problems.push_back(superseded);
  }
}

std::vector<DescribedSection> PolicyKeeper::describe() const {
  const ConfigFile& file = context_.file();
  std::vector<DescribedSection> sections;
  for (const PolicySection section : policy_sections) {
    sections.push_back({file.digest(section), is_pending(file, section),
                        config::section_value(section, *file.config)});
  }
  if (overrides_file(file, context_.stored(), PolicySection::partitions)) {
    const SectionInForce& partitions = context_.stored().partitions;
    const std::pair key{file.digest(PolicySection::partitions), partitions.digest};
    if (context_.local_port() != nullptr && std::exchange(detail_key_, key) != key) {
      partitions_detail_ = first_change_of_access(*context_.fabric(), partitions.source->access,
                                                  file.config->access);
    }
    sections[raw(PolicySection::partitions)].detail = partitions_detail_;
  }
  return sections;
}

}  // namespace weft::sm
