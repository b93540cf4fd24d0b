#include "fabric/shapes.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "base/text.hpp"
#include "fabric/draft.hpp"
#include "ib/problem.hpp"

namespace weft {
namespace {

using Sizes = std::array<unsigned, 4>;
using Row = std::vector<std::size_t>;

[[noreturn]] void refuse(std::string fault) {
  throw Error{{.code = "shape-invalid",
               .place = "shape",
               .fault = std::move(fault),
               .cure = fmt::format("The shapes are: {}", shape_help)}};
}

// Nodes and cables by index, before they have GUIDs and port numbers.
class Sketch {
 public:
  explicit Sketch(std::uint64_t seed) : random_{seed} {}

  std::size_t host() { return add(fmt::format("node{:05} mlx5_0", ++hosts_), NodeKind::host); }

  std::size_t a_switch(std::string name, unsigned hosts = 0) {
    const std::size_t node = add(std::move(name), NodeKind::switch_);
    for (unsigned i = 0; i < hosts; ++i) cable(node, host());
    return node;
  }

  Row row(std::string_view stem, unsigned count, unsigned hosts = 0) {
    Row made;
    for (unsigned i = 1; i <= count; ++i)
      made.push_back(a_switch(fmt::format("{}{}", stem, i), hosts));
    return made;
  }

  void cable(std::size_t a, std::size_t b) {
    cables_.push_back({{{a, nodes_[a].ports++}, {b, nodes_[b].ports++}}});
    if (std::max(nodes_[a].ports, nodes_[b].ports) >= raw(no_route)) {
      refuse("needs a node with more than 254 ports");
    }
  }

  void ring(const Row& nodes) {
    for (std::size_t i = 0; i < nodes.size(); ++i) cable(nodes[i], nodes[(i + 1) % nodes.size()]);
  }

  void shuffle(auto& items) { seeded_shuffle(items, random_); }

  void cut(unsigned count);
  Fabric build(bool shuffled);

 private:
  struct Member {
    std::string name;
    NodeKind kind;
    unsigned ports;
  };
  struct End {
    std::size_t node;
    unsigned port;
  };

  std::size_t add(std::string name, NodeKind kind) {
    if (nodes_.size() >= raw(last_unicast_lid)) refuse("has more nodes than a subnet has LIDs");
    nodes_.push_back({std::move(name), kind, 0});
    return nodes_.size() - 1;
  }

  std::vector<Guid> assign_guids(bool shuffled);

  std::mt19937_64 random_;
  std::vector<Member> nodes_;
  std::vector<std::array<End, 2>> cables_;
  unsigned hosts_{};
};

// The cables of a random spanning tree stay, so the rest can go without splitting anything.
void Sketch::cut(unsigned count) {
  Row group(nodes_.size());
  std::iota(group.begin(), group.end(), 0);
  const auto root = [&](std::size_t node) {
    while (group[node] != node) node = group[node] = group[group[node]];
    return node;
  };
  shuffle(cables_);
  std::vector<std::array<End, 2>> kept;
  std::vector<std::array<End, 2>> spare;
  for (const auto& ends : cables_) {
    const std::size_t a = root(ends[0].node);
    const std::size_t b = root(ends[1].node);
    (a == b ? spare : kept).push_back(ends);
    group[a] = b;
  }
  spare.resize(spare.size() - std::min<std::size_t>(count, spare.size()));
  cables_ = std::move(kept);
  cables_.insert(cables_.end(), spare.begin(), spare.end());
}

std::vector<Guid> Sketch::assign_guids(bool shuffled) {
  std::vector<Guid> guids(nodes_.size());
  for (const NodeKind kind : {NodeKind::host, NodeKind::switch_}) {
    Row members;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].kind == kind) members.push_back(i);
    }
    if (shuffled) shuffle(members);
    std::uint64_t guid = kind == NodeKind::host ? 0x0002'c903'0000'0000 : 0x0002'c902'0000'0000;
    for (const std::size_t member : members) guids[member] = Guid{guid += 16};
  }
  return guids;
}

Fabric Sketch::build(bool shuffled) {
  const std::vector<Guid> guids = assign_guids(shuffled);
  std::vector<std::vector<std::uint8_t>> numbers(nodes_.size());
  Draft draft;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const bool is_switch = nodes_[i].kind == NodeKind::switch_;
    auto& node = draft.add({.kind = nodes_[i].kind,
                            .port_count = static_cast<std::uint8_t>(std::max(nodes_[i].ports, 1U)),
                            .system_guid = guids[i],
                            .node_guid = guids[i],
                            .pkey_capacity = 32,
                            .vendor_id = 0x2C9,
                            .device_id = static_cast<std::uint16_t>(is_switch ? 0xD2F0 : 0x101B)});
    node.description = nodes_[i].name;
    node.switch_info.enhanced_port0 = is_switch;
    if (is_switch) node.ports[0].guid = guids[i];
    numbers[i].resize(nodes_[i].ports);
    std::iota(numbers[i].begin(), numbers[i].end(), 1);
    if (is_switch && shuffled) shuffle(numbers[i]);
    if (!is_switch && !draft.origin) draft.origin = {guids[i], PortNumber{1}};
  }
  const auto plug = [&](End end) {
    const PortKey key{guids[end.node], PortNumber{numbers[end.node][end.port]}};
    draft[key].info = {.state = PortState::init,
                       .physical_state = PhysicalState::link_up,
                       .mode = {4, Speed::qdr},
                       .mtu_capacity = Mtu::b4096,
                       .vl_capacity = 8};
    if (!draft[key.node].is_switch()) draft[key].guid = Guid{raw(key.node) + raw(key.number)};
    return key;
  };
  for (const auto& ends : cables_) draft.connect(plug(ends[0]), plug(ends[1]));
  return draft.build();
}

void pair(Sketch& sketch, Sizes /*sizes*/) {
  const std::size_t first = sketch.host();
  sketch.cable(first, sketch.host());
}

void host_ring(Sketch& sketch, Sizes sizes) {
  Row hosts;
  for (unsigned i = 0; i < std::max(sizes[0], 2U); ++i) hosts.push_back(sketch.host());
  sketch.ring(hosts);
}

void host_mesh(Sketch& sketch, Sizes sizes) {
  Row hosts;
  for (unsigned i = 0; i < std::max(sizes[0], 2U); ++i) {
    const std::size_t host = sketch.host();
    for (const std::size_t earlier : hosts) sketch.cable(earlier, host);
    hosts.push_back(host);
  }
}

void star(Sketch& sketch, Sizes sizes) { sketch.row("switch", 1, sizes[0]); }

void join_all(Sketch& sketch, const Row& lower, const Row& upper, unsigned parallel = 1) {
  for (const std::size_t low : lower) {
    for (const std::size_t high : upper) {
      for (unsigned i = 0; i < parallel; ++i) sketch.cable(low, high);
    }
  }
}

void fat2(Sketch& sketch, Sizes sizes) {
  const auto [leaves, spines, hosts, parallel] = sizes;
  const Row lower = sketch.row("leaf", leaves, hosts);
  join_all(sketch, lower, sketch.row("spine", spines), std::max(parallel, 1U));
}

void fat3(Sketch& sketch, Sizes sizes) {
  const unsigned half = std::max(sizes[0] / 2, 1U);
  std::vector<Row> planes(half);
  for (unsigned pod = 1; pod <= (sizes[1] != 0 ? sizes[1] : sizes[0]); ++pod) {
    const Row leaves = sketch.row(fmt::format("leaf{}-", pod), half, half);
    const Row spines = sketch.row(fmt::format("spine{}-", pod), half);
    join_all(sketch, leaves, spines);
    for (unsigned i = 0; i < half; ++i) planes[i].push_back(spines[i]);
  }
  for (unsigned i = 0; i < half; ++i) {
    join_all(sketch, planes[i], sketch.row(fmt::format("core{}-", i + 1), half));
  }
}

void torus(Sketch& sketch, Sizes sizes) {
  Row grid;
  for (unsigned x = 0; x < sizes[0]; ++x) {
    for (unsigned y = 0; y < sizes[1]; ++y) {
      for (unsigned z = 0; z < sizes[2]; ++z) {
        grid.push_back(sketch.a_switch(fmt::format("switch{}-{}-{}", x, y, z), sizes[3]));
      }
    }
  }
  for (std::size_t at = 0; at < grid.size(); ++at) {
    std::size_t stride = grid.size();
    for (const std::size_t length : {sizes[0], sizes[1], sizes[2]}) {
      stride /= length;
      if (at / stride % length + 1 < length) {
        sketch.cable(grid[at], grid[at + stride]);
      } else if (length > 2) {
        sketch.cable(grid[at], grid[at - (length - 1) * stride]);
      }
    }
  }
}

void ring(Sketch& sketch, Sizes sizes) { torus(sketch, {sizes[0], 1, 1, sizes[1]}); }

void dragonfly(Sketch& sketch, Sizes sizes) {
  const unsigned size = sizes[1];
  std::vector<Row> groups;
  for (unsigned g = 1; g <= sizes[0]; ++g) {
    const Row& group = groups.emplace_back(sketch.row(fmt::format("group{}-", g), size, sizes[2]));
    for (unsigned i = 0; i < size; ++i) {
      for (unsigned j = i + 1; j < size; ++j) sketch.cable(group[i], group[j]);
    }
  }
  for (std::size_t g = 0; g < groups.size(); ++g) {
    for (std::size_t h = g + 1; h < groups.size(); ++h) {
      sketch.cable(groups[g][(h - 1) % size], groups[h][g % size]);
    }
  }
}

void random_graph(Sketch& sketch, Sizes sizes) {
  Row switches = sketch.row("switch", std::max(sizes[0], 2U), sizes[2]);
  for (unsigned i = 0; i < std::max(sizes[1] / 2, 1U); ++i) {
    sketch.shuffle(switches);
    sketch.ring(switches);
  }
}

struct Shape {
  std::string_view name;
  std::size_t fewest_sizes;
  std::size_t most_sizes;
  void (*draw)(Sketch&, Sizes);
};

constexpr std::array<Shape, 10> shapes{{{"pair", 0, 0, pair},
                                        {"host-ring", 1, 1, host_ring},
                                        {"host-mesh", 1, 1, host_mesh},
                                        {"star", 1, 1, star},
                                        {"fat2", 3, 4, fat2},
                                        {"fat3", 1, 2, fat3},
                                        {"ring", 2, 2, ring},
                                        {"torus", 4, 4, torus},
                                        {"dragonfly", 3, 3, dragonfly},
                                        {"random", 3, 3, random_graph}}};

constexpr std::string_view word_breaks = " :,";

const Shape* find_shape(std::span<const std::string_view> words) {
  const auto* shape = std::ranges::find(shapes, words.empty() ? "" : words[0], &Shape::name);
  return shape == shapes.end() ? nullptr : shape;
}

}  // namespace

const std::string_view shape_help =
    "pair; host-ring HOSTS; host-mesh HOSTS; star HOSTS; "
    "fat2 LEAVES SPINES HOSTS [PARALLEL]; fat3 PORTS [PODS]; "
    "ring SWITCHES HOSTS; torus X Y Z HOSTS; dragonfly GROUPS SIZE HOSTS; "
    "random SWITCHES DEGREE HOSTS.";

bool is_shape(std::string_view words) { return find_shape(split(words, word_breaks)) != nullptr; }

Fabric make_shape(std::string_view words, ShapeOptions options) {
  const auto parts = split(words, word_breaks);
  const Shape* shape = find_shape(parts);
  if (shape == nullptr) refuse(fmt::format("\"{}\" is not known", words));
  if (parts.size() <= shape->fewest_sizes || parts.size() > shape->most_sizes + 1) {
    refuse(fmt::format("{} takes {}", shape->name, counted(shape->fewest_sizes, "number")));
  }
  Sizes sizes{};
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const auto size = parse_number(parts[i]).value_or(0);
    if (size == 0 || size > raw(last_unicast_lid))
      refuse(fmt::format("\"{}\" is not a valid size", parts[i]));
    sizes[i - 1] = static_cast<unsigned>(size);
  }
  Sketch sketch{options.seed};
  shape->draw(sketch, sizes);
  if (options.cut > 0) sketch.cut(options.cut);
  return sketch.build(options.shuffle);
}

}  // namespace weft
