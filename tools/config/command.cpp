// weft config show and weft config import: weftd's settings, and their conversion from opensm.conf.
#include "tools/cli/command.hpp"

#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "config/show.hpp"
#include "tools/cli/extensions.hpp"
#include "tools/config/partition_commands.hpp"

namespace weft {
namespace {

void print_config_notes(const config::Loaded& loaded, Console& console) {
  for (const auto& [severity, what] : loaded.notes) {
    if (severity == Severity::info) {
      console.note(to_string(what));
    } else {
      console.warn(what);
    }
  }
}

class ShowConfigCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "show",
            .summary = "List the settings that a config gives, and where each comes from",
            .details =
                "It reads a TOML file or an opensm.conf as weftd would. It does not ask a\n"
                "running weftd, so it does not show the effect of that one's flags.",
            .examples = "weft config show\nweft config show --changed /etc/opensm/opensm.conf"};
  }

  void declare(Options& options) override {
    options.custom(
        "FILE", "FILE", [this](const std::string& file) { sources_.file = file; },
        fmt::format("The config file (default: {})", config::default_file));
    options.flag("--changed", only_changed_,
                 "List only the settings that differ from the defaults");
  }

  Exit run(Console& console) override {
    const config::Loaded loaded = config::load(sources_);
    std::vector<config::ShownSetting> settings = config::shown_settings(loaded);
    if (only_changed_) std::erase_if(settings, [](const auto& row) { return !row.differs; });
    if (console.wants_json()) {
      const auto row_json = [](const config::ShownSetting& row) {
        return Json{{"key", row.key}, {"value", row.value}, {"origin", row.origin}};
      };
      console.print(Json{{"file", loaded.file.empty() ? Json() : Json(loaded.file)},
                         {"settings", Json::array(settings, row_json)},
                         {"notes", Json::array(loaded.notes, [](const auto& note) {
                            return Json(note.what).set("severity", note.severity);
                          })}});
      return Exit::fine;
    }
    print_config_notes(loaded, console);
    if (settings.empty()) {
      console.line("Every setting has its default value.");
      return Exit::fine;
    }
    // The value goes last, as a QoS table is long.
    TextTable table{{"KEY", "FROM", "VALUE"}};
    for (const auto& [key, value, origin, differs] : settings) {
      table.add({key, {origin, origin == "default" ? Style::faint : Style::plain}, value});
    }
    console.print(table);
    return Exit::fine;
  }

 private:
  config::Sources sources_;
  bool only_changed_{};
};

// A file with keys is never readable by others, not even while it is being written.
void create_config_file(const std::string& path, std::string_view text, bool has_keys) {
  const Descriptor file{
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_keys ? 0600 : 0644)};
  if (file && write(file.get(), text.data(), text.size()) == std::ssize(text) &&
      fsync(file.get()) == 0) {
    return;
  }
  const int cause = errno;
  if (file) unlink(path.c_str());
  throw Error{{.code = "file-unwritable",
               .place = path,
               .fault = fmt::format("cannot be created ({})", errno_text(cause)),
               .cure = cause == EEXIST ? "Move it away first, or name another file."
                                       : "Check the directory, its permissions and free space."}};
}

class ImportConfigCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "import",
            .summary = "Convert an opensm.conf to the equivalent TOML",
            .details =
                "Only settings that differ from Weft's defaults are written. The partition file,\n"
                "the QoS policy and guid2lid stay where they are, and the TOML refers to them.\n"
                "Keys are written only to an --output file, which only its owner can then read.",
            .examples = "weft config import /etc/opensm/opensm.conf -o /etc/weft/weft.toml",
            .takes_json = false};
  }

  void declare(Options& options) override {
    options.text("FILE", "FILE", file_, "The opensm.conf to convert").required();
    options.text("-o,--output", "FILE", output_, "Create this file instead of printing");
  }

  Exit run(Console& console) override {
    if (const std::string extension = extension_of(output_);
        is_foreign_extension(extension) || extension == ".json") {
      refuse_extension(output_, "It writes TOML, so end the name in .toml.");
    }
    const config::Loaded loaded = config::load({.file = file_});
    if (!loaded.from_opensm) {
      refuse_usage(file_, "has none of OpenSM's options", "weftd reads a TOML file as it is.");
    }
    print_config_notes(loaded, console);
    const std::string heading = fmt::format("# Imported from {}.\n\n", printable(file_));
    const std::string open = heading + to_toml(loaded.config, config::Secrets::hidden);
    const std::string whole = heading + to_toml(loaded.config, config::Secrets::written);
    if (!output_.empty()) {
      create_config_file(output_, whole, whole != open);
      return Exit::fine;
    }
    if (whole != open) console.note("Keys are hidden here. Use --output to have them written.");
    console.write(open);
    return Exit::fine;
  }

 private:
  std::string file_;
  std::string output_;
};

class ConfigCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "config",
            .summary = "Show or check weftd's settings, or convert them from or to OpenSM's",
            .examples = "weft config show\nweft config import /etc/opensm/opensm.conf",
            .takes_json = false};
  }

  [[nodiscard]] Commands subcommands() const override {
    return make_commands(std::make_unique<ShowConfigCommand>(), check_config_command(),
                         std::make_unique<ImportConfigCommand>(), export_config_command());
  }

  Exit run(Console& /*console*/) override {
    refuse_usage("weft config", "needs a subcommand",
                 "Run `weft config show`, or see `weft config --help`.");
  }
};

}  // namespace

std::unique_ptr<Command> config_command() { return std::make_unique<ConfigCommand>(); }

}  // namespace weft
