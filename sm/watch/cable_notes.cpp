#include "sm/watch/cable_notes.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace weft::watch {
namespace {

constexpr Duration longest_cable_read = 5s;
constexpr std::size_t most_cable_reads = 16;
constexpr std::size_t most_faulty_cables = 1024;

bool is_same_cable(const FaultyCable& a, const FaultyCable& b) {
  return a.serial == b.serial && a.part == b.part;
}

}  // namespace

Problem CableNote::added_to(Problem problem) const {
  problem.fault += words;
  if (!cure.empty()) problem.cure = cure;
  return problem;
}

std::optional<LinkEnds> link_of(const Problem& problem) {
  const bool is_of_a_link =
      problem.code.text().starts_with("link-") || problem.code == "counter-saturated";
  if (!is_of_a_link || problem.ports.size() != 2) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(problem.ports);
  return LinkEnds{low, high};
}

bool has_link(const Fabric& fabric, const LinkEnds& ends) {
  const auto end = fabric.find_port(ends[0]);
  return end && fabric[*end].is_cabled() && fabric.key(fabric[*end].peer) == ends[1];
}

bool CableNotes::has_room() const { return readings_.size() < most_cable_reads; }

void CableNotes::read(std::shared_ptr<const Fabric> fabric, const Problem& problem,
                      std::function<void(CableNote)> done) {
  const auto at = readings_.emplace(readings_.end(), window_);
  Reading& reading = *at;
  reading.fabric = std::move(fabric);
  reading.problem = problem;
  reading.done = std::move(done);
  // The host at one end of a link that is down is no longer in the fabric.
  std::optional<PortId> port;
  for (const PortKey key : problem.ports) {
    if (!port) port = reading.fabric->find_port(key);
  }
  if (port) {
    discovery::read_cable(reading.batch, *reading.fabric, *port,
                          [this, &reading](const std::optional<discovery::CableIdentity>& cable) {
                            if (cable) on_cable(reading, *cable);
                          });
  }
  const Task finish = [this, at] {
    const auto tell = std::move(at->done);
    CableNote note = std::move(at->note);
    readings_.erase(at);
    tell(std::move(note));
  };
  reading.deadline.set(longest_cable_read, finish);
  reading.batch.then(finish);
}

void CableNotes::on_cable(Reading& reading, const discovery::CableIdentity& cable) {
  reading.note.words = "; the cable is " + to_string(cable);
  const auto ends = link_of(reading.problem);
  const bool has_errors =
      reading.problem.code == "link-errors" || reading.problem.code == "link-flapping";
  if (!ends || !has_errors || cable.serial.empty()) return;
  const FaultyCable now{*ends, reading.problem.place, cable.part, cable.serial};
  const auto latest = [&](const auto& matches) -> const FaultyCable* {
    const auto found = std::find_if(faulty_.rbegin(), faulty_.rend(), matches);
    return found == faulty_.rend() ? nullptr : &*found;
  };
  const FaultyCable* elsewhere = latest(
      [&](const FaultyCable& old) { return is_same_cable(old, now) && old.ends != now.ends; });
  const FaultyCable* here = latest(
      [&](const FaultyCable& old) { return !is_same_cable(old, now) && old.ends == now.ends; });
  if (elsewhere != nullptr) {
    compare_with_other_link(reading, now, *elsewhere);
  } else if (here != nullptr) {
    reading.note.words +=
        fmt::format(". Another cable, with the serial number {}, had errors between the same ports",
                    here->serial);
    reading.note.cure = "Suspect the ports: move one end of the cable to a free port.";
  }
  remember(now);
}

void CableNotes::compare_with_other_link(Reading& reading, const FaultyCable& now,
                                         const FaultyCable& other) {
  const bool keeps_a_port = std::ranges::find_first_of(now.ends, other.ends) != now.ends.end();
  const auto say_so = [&reading, keeps_a_port, place = other.place] {
    reading.note.words += ". Its errors have followed it from " + place;
    reading.note.cure = keeps_a_port ? "Replace the cable. If that does not help, suspect the "
                                       "port that it has been in both times."
                                     : "Replace the cable.";
  };
  const Fabric& fabric = *reading.fabric;
  if (!has_link(fabric, other.ends)) return say_so();
  // A split cable carries several links under one serial number, and has not moved.
  discovery::read_cable(
      reading.batch, fabric, *fabric.find_port(other.ends[0]),
      [say_so, serial = now.serial](const std::optional<discovery::CableIdentity>& there) {
        if (there && there->serial != serial) say_so();
      });
}

void CableNotes::remember(FaultyCable cable) {
  const auto is_this = [&](const FaultyCable& old) {
    return is_same_cable(old, cable) && old.ends == cable.ends;
  };
  if (std::ranges::any_of(faulty_, is_this)) return;
  if (faulty_.size() >= most_faulty_cables) faulty_.erase(faulty_.begin());
  faulty_.push_back(std::move(cable));
}

}  // namespace weft::watch
