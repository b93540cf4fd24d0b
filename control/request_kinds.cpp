#include "control/request_kinds.hpp"

#include <algorithm>
#include <array>

namespace weft::control {
namespace {

struct RequestRow {
  std::string_view command;
  RequestTraits traits;
};

constexpr bool at_master = true;
constexpr bool with_dry_run = true;

constexpr auto request_rows = std::to_array<RequestRow>({
    {"status", {Effect::reads}},
    {"sms", {Effect::reads}},
    {"policy", {Effect::reads}},
    {"names", {Effect::reads}},
    {"events", {Effect::reads}},
    {"cluster", {Effect::reads}},
    {"forget", {Effect::acts}},
    {"groups", {Effect::reads, at_master}},
    {"partitions", {Effect::reads, at_master}},
    {"partition-edit", {Effect::widens, at_master, with_dry_run}},
    {"export-partitions", {Effect::reads, at_master}},
    {"leases", {Effect::reads, at_master}},
    {"forget-leases", {Effect::acts, at_master, with_dry_run}},
    {"path", {Effect::reads, at_master}},
    {"reload", {Effect::widens, !at_master, with_dry_run}},  // each host reads its own file
    {"last-change", {Effect::acts, at_master}},
    {"sweep", {Effect::acts, at_master}},
    {"handover", {Effect::acts, at_master}},
    {"drain", {Effect::acts, at_master, with_dry_run}},
    {"undrain", {Effect::acts, at_master, with_dry_run}},
});

}  // namespace

RequestTraits traits_of(const Request& request) {
  const auto* row = std::ranges::find(request_rows, request.command, &RequestRow::command);
  return row == request_rows.end() ? RequestTraits{} : row->traits;
}

std::string asker_of(const Request& request) {
  return request.asker ? fmt::format("{} on {}", request.asker->user, request.asker->host) : "";
}

}  // namespace weft::control
