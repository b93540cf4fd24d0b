// Draws a Picture as SVG, or as Graphviz's DOT.
#include <algorithm>
#include <cmath>
#include <map>

#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "fabric/port_labels.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/topology/picture.hpp"

namespace weft {
namespace {

// Sizes are in pixels. A large fabric gets narrow columns, and names only as tooltips.
class SvgDrawing {
 public:
  explicit SvgDrawing(const Picture& picture)
      : picture_{picture},
        fabric_{picture.fabric},
        labelled_{picture.width <= most_labelled_columns},
        column_{labelled_ ? 170 : std::max(8.0, 2400 / picture.width)},
        row_{std::clamp(column_ * picture.width / 7, 130.0, 420.0)},
        boxes_(fabric_.nodes().size()) {
    for (const Picture::Box& box : picture.boxes) {
      for (const NodeId node : box.nodes) boxes_[raw(node)] = &box;
    }
    const bool has_arcs = std::ranges::any_of(picture.cables, [&](PortId end) {
      return fabric_.node_of(end).is_switch() && box_of(end).y == 0 &&
             box_of(fabric_[end].peer).y == 0;
    });
    top_ = 100 + (has_arcs ? row_ / 2 : 0);
    hosts_top_ = top_ + picture.lowest_row * row_ + 56;
  }

  std::string draw() {
    const double width = std::max(680.0, 2 * margin + picture_.width * column_);
    left_ = (width - picture_.width * column_) / 2;
    svg_ = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" )"
        R"(height="{1:.0f}" font-family="sans-serif" font-size="12" fill="#1c2430">)"
        "\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n",
        width, hosts_top_ + host_step * static_cast<double>(picture_.longest_column) + margin);
    draw_heading();
    for (const PortId end : picture_.cables) draw_cable(end);
    for (const Picture::Column& column : picture_.columns) draw_column(column);
    for (const Picture::Box& box : picture_.boxes) {
      const PortId own = fabric_[box.nodes.front()].first_port;
      const bool is_fine = picture_.health[raw(own)] == Health::fine;
      draw_block(x_of(box.x), y_of(box), 28, name_of(picture_, box),
                 is_fine ? "#2b3648" : colour_of(picture_, own), true, name_of(picture_, box));
    }
    return svg_ + labels_ + "</svg>\n";
  }

 private:
  struct Label {
    double x{}, y{}, width{};
  };

  static constexpr double most_labelled_columns = 48;
  static constexpr double margin = 24;
  static constexpr double host_step = 22;

  [[nodiscard]] const Picture::Box& box_of(PortId port) const {
    return *boxes_[raw(fabric_[port].node)];
  }
  [[nodiscard]] double x_of(double columns) const { return left_ + columns * column_; }
  [[nodiscard]] double y_of(const Picture::Box& box) const { return top_ + box.y * row_; }

  void draw_heading() {
    svg_ += fmt::format("<text x=\"24\" y=\"28\" font-size=\"15\">{}</text>\n", picture_.summary());
    svg_ += fmt::format("<text x=\"24\" y=\"68\" font-size=\"11\">{}</text>\n",
                        subnets_remark(fabric_));
    std::map<Speed, std::size_t> speeds;
    for (const PortId end : fabric_.cables()) {
      if (picture_.has_link(end)) ++speeds[running_mode(fabric_, end).speed];
    }
    svg_ += R"(<text x="24" y="48">)";
    for (const auto& [speed, count] : speeds) {
      svg_ += fmt::format(R"(<tspan fill="{}">&#9632;</tspan> {} {} &#160;)", colour_of(speed),
                          count, speed);
    }
    svg_ += "</text>\n";
  }

  void draw_cable(PortId end) {
    const Picture::Box& a = box_of(end);
    const Picture::Box& b = box_of(fabric_[end].peer);
    const double across = std::abs(x_of(a.x) - x_of(b.x));
    const bool arc = a.y == b.y && fabric_.is_switch(a.nodes.front());
    // Cables between the same two boxes fan out, so that each can be seen.
    const unsigned earlier = parallel_[std::minmax(a.nodes.front(), b.nodes.front())]++;
    const double lift =
        (arc ? std::min(row_, 60 + across / 3) : 0) + (labelled_ ? 8.0 * earlier : 0);
    const bool fine = picture_.health[raw(end)] == Health::fine;
    const double faintness = std::clamp(12 / std::sqrt(picture_.cables.size()), 0.12, 0.8);
    svg_ += fmt::format(
        R"(<path d="M{:.1f} {:.1f}Q{:.1f} {:.1f} {:.1f} {:.1f}" fill="none" stroke="{}" )"
        "stroke-width=\"{}\" opacity=\"{:.2f}\"{}><title>{} {}</title></path>\n",
        x_of(a.x), y_of(a), (x_of(a.x) + x_of(b.x)) / 2 + (&a == &b ? 20 : 0),
        (y_of(a) + y_of(b)) / 2 - lift, x_of(b.x) + (&a == &b ? 40 : 0), y_of(b),
        colour_of(picture_, end), fine ? 1.3 : 3, fine ? faintness : 1,
        picture_.has_link(end) ? "" : R"( stroke-dasharray="6 5")",
        escape_markup(cable_name(fabric_, end)), running_mode(fabric_, end));
    if (!labelled_ || fabric_.node_of(end).is_switch() || &a == &b) return;
    for (const PortId port : {end, fabric_[end].peer}) label_port(port);
  }

  // On the cable, at the first free spot outside its host's box.
  void label_port(PortId port) {
    const Picture::Box& near = box_of(port);
    const Picture::Box& far = box_of(fabric_[port].peer);
    const Node& node = fabric_.node_of(port);
    std::string text = fmt::format("port {}", fabric_[port].number);
    if (const std::string adapter = adapter_name(node); near.nodes.size() > 1 && !adapter.empty()) {
      text =
          node.info.port_count > 1 ? fmt::format("{}:{}", adapter, fabric_[port].number) : adapter;
    }
    if (picture_.is_master(port)) text += " · master";
    const double width = 6.2 * static_cast<double>(display_width(text)) + 8;
    const double dx = x_of(far.x) - x_of(near.x);
    const double dy = y_of(far) - y_of(near);
    const double leaves = std::min(((column_ * 0.86 + width) / 2 + 4) / std::max(std::abs(dx), 1.0),
                                   32 / std::max(std::abs(dy), 1.0));
    Label label{.width = width};
    const auto overlaps = [&](const Label& other) {
      return std::abs(other.y - label.y) < 17 &&
             std::abs(other.x - label.x) < (other.width + width) / 2;
    };
    for (unsigned step = 0; step < 8; ++step) {
      const double share = std::min(leaves + 0.04 * step, 0.42);
      label = {x_of(near.x) + dx * share, y_of(near) + dy * share, width};
      if (std::ranges::none_of(placed_, overlaps)) break;
    }
    while (std::ranges::any_of(placed_, overlaps)) label.y += 17;
    placed_.push_back(label);
    labels_ += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="16" rx="4" fill="{}" stroke="{}"/>)"
        "<text x=\"{:.1f}\" y=\"{:.1f}\" font-size=\"11\" text-anchor=\"middle\">{}</text>\n",
        label.x - width / 2, label.y - 8, width, picture_.is_master(port) ? "#dce8f5" : "#fff",
        colour_of(picture_, port), label.x, label.y + 4, escape_markup(text));
  }

  void draw_column(const Picture::Column& column) {
    const Picture::Box& from = *boxes_[raw(column.from)];
    svg_ += fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"#8b95a5\"/>\n",
                        x_of(from.x), y_of(from), x_of(column.x), hosts_top_ - 9);
    double y = hosts_top_ - host_step;
    for (const PortId port : column.ports) {
      draw_block(x_of(column.x), y += host_step, 18, name_of(fabric_, port),
                 colour_of(picture_, port), false, cable_name(fabric_, port));
    }
  }

  void draw_block(double x, double y, double height, const std::string& name,
                  std::string_view colour, bool solid, const std::string& tooltip) {
    constexpr double letter_width = 7;
    const double width = column_ * 0.86;
    const std::string text = escape_markup(name);
    svg_ +=
        fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}" rx="3" fill="{}" )"
                    "fill-opacity=\"{}\"><title>{}</title></rect>\n",
                    x - width / 2, y - height / 2, width, height, colour,
                    solid       ? 1
                    : labelled_ ? 0.25
                                : 0.7,
                    escape_markup(tooltip));
    if (!labelled_) return;
    const double fitting_size =
        12 * (width - 8) / (letter_width * static_cast<double>(display_width(name)));
    svg_ += fmt::format(
        "<text x=\"{:.1f}\" y=\"{:.1f}\" font-size=\"{:.1f}\" text-anchor=\"middle\"{}>{}</text>\n",
        x, y + 4, std::min(12.0, fitting_size), solid ? R"( fill="#fff")" : "", text);
  }

  const Picture& picture_;
  const Fabric& fabric_;
  bool labelled_;
  double column_;
  double row_;
  double left_{};
  double top_{};
  double hosts_top_{};
  std::vector<const Picture::Box*> boxes_;  // by NodeId
  std::map<std::pair<NodeId, NodeId>, unsigned> parallel_;
  std::vector<Label> placed_;
  std::string svg_, labels_;
};

// Graphviz reads escapes such as \N, and entities such as &lt;, even inside quotes.
std::string dot_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
    if (letter == '&') quoted += "amp;";
  }
  return quoted + '"';
}

// For a cable between two hosts.
std::string dot_port_labels(const Picture& picture, PortId tail) {
  const auto label = [&](PortId port) {
    return fmt::format("{}{}", picture.fabric[port].number,
                       picture.is_master(port) ? " master" : "");
  };
  return fmt::format(R"(, taillabel="{}", headlabel="{}"{})", label(tail),
                     label(picture.fabric[tail].peer),
                     picture.has_link(tail) ? "" : ", style=dashed");
}

}  // namespace

std::string to_svg(const Picture& picture) { return SvgDrawing{picture}.draw(); }

std::string to_dot(const Picture& picture) {
  const Fabric& fabric = picture.fabric;
  std::string dot = fmt::format(
      "graph fabric {{\n  label={};\n  ranksep=1.2;\n"
      "  node [shape=box, style=rounded, fontname=\"sans-serif\"];\n",
      dot_string(subnets_remark(fabric)));
  for (const NodeId id : fabric.nodes()) {
    dot += fmt::format(
        "  \"{}\" [label={}{}];\n", fabric[id].guid(), dot_string(name_of(fabric, id)),
        fabric.is_switch(id) ? R"(, style=filled, fillcolor="#2b3648", fontcolor=white)" : "");
  }
  std::vector<double> rows(fabric.nodes().size(), picture.lowest_row + 1);
  std::map<double, std::string> ranks;
  for (const Picture::Box& box : picture.boxes) {
    std::string members;
    for (const NodeId node : box.nodes) {
      rows[raw(node)] = box.y;
      members += fmt::format(" \"{}\";", fabric[node].guid());
    }
    if (fabric.is_switch(box.nodes.front())) ranks[box.y] += members;
    if (box.nodes.size() > 1) {
      dot += fmt::format("  subgraph cluster_{} {{ label={};{} }}\n", raw(box.nodes.front()),
                         dot_string(name_of(picture, box)), members);
    }
  }
  for (const auto& [row, nodes] : ranks) dot += fmt::format("  {{ rank=same;{} }}\n", nodes);
  for (PortId upper : fabric.cables()) {
    // dot puts an edge's first node above its second.
    if (rows[raw(fabric[upper].node)] > rows[raw(fabric.far_node(upper))]) {
      upper = fabric[upper].peer;
    }
    const PortId lower = fabric[upper].peer;
    dot += fmt::format("  \"{}\" -- \"{}\" [color=\"{}\", tooltip=\"port {} to port {}, {}\"{}];\n",
                       fabric.node_of(upper).guid(), fabric.node_of(lower).guid(),
                       colour_of(picture, upper), number_and_socket(fabric, upper),
                       number_and_socket(fabric, lower), running_mode(fabric, upper),
                       fabric.node_of(upper).is_switch() ? "" : dot_port_labels(picture, upper));
  }
  return dot + "}\n";
}

}  // namespace weft
