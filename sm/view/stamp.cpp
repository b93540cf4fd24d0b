#include "sm/view/stamp.hpp"

#include "mad/field.hpp"

namespace weft::view {
namespace {

constexpr std::uint32_t stamp_version = 0x5766'7401;

constexpr mad::Field version_field = mad::at_byte(36, 32);
constexpr mad::Field epoch_field = mad::at_byte(40, 64);
constexpr mad::Field subnet_field = mad::at_byte(48, 32);
constexpr mad::Field multicast_field = mad::at_byte(52, 32);
constexpr mad::Field registrations_field = mad::at_byte(56, 32);
constexpr mad::Field copying_field = mad::at_byte(60, 8);

}  // namespace

void put_stamp(Block& sm_info, const Stamp& stamp) {
  mad::set(sm_info, version_field, stamp_version);
  mad::set(sm_info, epoch_field, stamp.epoch);
  mad::set(sm_info, subnet_field, stamp.subnet);
  mad::set(sm_info, multicast_field, stamp.multicast);
  mad::set(sm_info, registrations_field, stamp.registrations);
  mad::set(sm_info, copying_field, stamp.is_copying);
}

std::optional<Stamp> stamp_in(const Block& sm_info) {
  if (mad::get<std::uint32_t>(sm_info, version_field) != stamp_version) return std::nullopt;
  return Stamp{.epoch = mad::get<std::uint64_t>(sm_info, epoch_field),
               .subnet = mad::get<std::uint32_t>(sm_info, subnet_field),
               .multicast = mad::get<std::uint32_t>(sm_info, multicast_field),
               .registrations = mad::get<std::uint32_t>(sm_info, registrations_field),
               .is_copying = mad::get<bool>(sm_info, copying_field)};
}

}  // namespace weft::view
