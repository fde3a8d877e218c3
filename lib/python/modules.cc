// Modules and their files, in the formats of the command line.

#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graft/ir/analysis.h"
#include "graft/ir/text.h"
#include "lib/python/binding.h"
#include "lib/tool/built_in.h"
#include "lib/tool/formats.h"

namespace graft::python {
namespace {

// Warnings become Python's own, once the GIL is back.
struct FileOptions : tool::Format::Options {
  explicit FileOptions(const Home& home) {
    input = home.path;
    warn = [this](const std::string& text) { warnings.push_back(text); };
  }
  FileOptions(const FileOptions&) = delete;
  FileOptions& operator=(const FileOptions&) = delete;
  ~FileOptions() = default;

  void Warn() const {
    for (const std::string& text : warnings) Import("warnings", "warn")(Text(text));
  }

  std::vector<std::string> warnings;
};

std::span<const std::byte> BytesOf(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

const tool::Format& FormatFor(const Home& home, const std::string& path) {
  const auto& formats = BuiltIn().formats;
  const auto own = std::ranges::find(formats, "." + home.module->dialect(), &tool::Format::ending);
  const tool::Format& usual = home.format != nullptr ? *home.format
                              : own != formats.end()
                                  ? *own
                                  : *std::ranges::find(formats, ".graft", &tool::Format::ending);
  return *tool::OutputFormat(BuiltIn(), {.output = path}, usual);
}

HeldModule Read(const nb::bytes& content, const std::filesystem::path& path,
                const std::optional<nb::bytes>& params,
                const std::optional<HeldRegistry>& registry) {
  const auto home = std::make_shared<Home>(Home{.registry = RegistryOf(registry), .path = path});
  const FileContents file = {BytesOf(content), Keep(content)};
  home->format = Take(tool::InputFormat(BuiltIn(), file));
  FileOptions options(*home);
  if (params && !home->format->takes_params) Raise("parameters are for Relay text");
  if (params) options.params = BytesOf(*params);
  home->module = Take(Run(home, Run::kRead).Released([&] {
    return home->format->read(*home->registry, file.bytes, file.owner, options);
  }));
  options.Warn();
  return {home};
}

void Save(const HeldModule& self, const std::filesystem::path& path) {
  const Module& module = *self;
  const tool::Format& format = FormatFor(*self.home, path);
  const FileOptions options(*self.home);
  Check(Run(self.home, Run::kRead).Released([&] {
    if (format.save)
      return format.save(module, path, options, [](int64_t) { return absl::OkStatus(); });
    return SaveFile(path,
                    [&](const ByteSink& sink) { return format.write(module, sink, options); });
  }));
  options.Warn();
}

nb::bytes ToBytes(const HeldModule& self, const std::string& ending) {
  const Module& module = *self;
  const tool::Format& format = FormatFor(*self.home, ending);
  if (!ending.empty() && format.ending != ending) Raise("no format has the ending " + ending);
  const FileOptions options(*self.home);
  std::string content;
  const ByteSink append = [&](std::span<const std::byte> bytes) {
    content.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return absl::OkStatus();
  };
  Check(Run(self.home, Run::kRead).Released([&] { return format.write(module, append, options); }));
  options.Warn();
  return nb::bytes(content.data(), content.size());
}

void BindRegistry(nb::module_& m) {
  nb::class_<HeldRegistry>(
      m, "Registry",
      "The operators of all dialects, and the custom ones that are named here, "
      "so that patterns can match them.")
      .def(
          "__init__",
          [](HeldRegistry* self, const std::vector<std::string>& ops) {
            auto registry = std::make_shared<Registry>();
            Check(tool::AddOperators(*registry));
            for (const std::string& name : ops) Check(registry->Register({name}));
            new (self) HeldRegistry{std::move(registry)};
          },
          "ops"_a = nb::tuple())
      .def_prop_ro("ops", [](const HeldRegistry& self) {
        std::vector<std::string> names;
        for (const OpDef* op : self.registry->ops()) names.push_back(op->name);
        return names;
      });
}

}  // namespace

const tool::Setup& BuiltIn() {
  // Never destroyed, as a thread may outlast the interpreter.
  static const tool::Setup* const setup = [] {
    auto made = std::make_unique<tool::Setup>();
    Check(tool::AddOperators(made->ops));
    Check(tool::AddFormatsAndPasses(*made));
    return made.release();
  }();
  return *setup;
}

std::shared_ptr<const Registry> RegistryOf(const std::optional<HeldRegistry>& given) {
  if (given) return given->registry;
  return {std::shared_ptr<void>(), &BuiltIn().ops};
}

void BindModules(nb::module_& m) {
  BindRegistry(m);
  using Self = const HeldModule&;
  nb::class_<HeldModule> type(m, "Module",
                              "Graphs that may call each other. The first is the main one. One "
                              "thread may use it at a time.");
  type.def(
          "__init__",
          [](HeldModule* self, const std::string& dialect,
             const std::optional<HeldRegistry>& registry) {
            const auto home = std::make_shared<Home>(Home{.registry = RegistryOf(registry)});
            home->module.emplace(*home->registry, dialect);
            new (self) HeldModule{home};
          },
          "dialect"_a, "registry"_a = nb::none(), "An empty one: 'tflite', 'onnx' or 'relay'.")
      .def_prop_ro("dialect", [](Self self) { return Text(self->dialect()); })
      .def_prop_ro("attrs", [](Self self) { return self->attrs(); })
      .def_prop_ro(
          "num_operators", [](Self self) { return CountOperators(*self); }, "In all graphs.")
      .def_prop_ro("graphs",
                   [](Self self) {
                     std::vector<HeldGraph> graphs;
                     graphs.reserve(self->num_graphs());
                     for (int i = 0; i < self->num_graphs(); ++i)
                       graphs.push_back(HoldGraph(self.home, self->graph(i)));
                     return graphs;
                   })
      .def(
          "graph",
          [](Self self, int index) {
            const Graph* graph = self->Find({index});
            if (graph == nullptr) throw nb::index_error("the module has no such graph");
            return HoldGraph(self.home, *graph);
          },
          "index"_a = 0)
      .def(
          "add_graph",
          [](Self self, std::string name, const Attrs& attrs) {
            const Run run(self.home, Run::kWrite);
            Graph& graph = self->AddGraph(std::move(name));
            graph.attrs() = attrs;
            return HoldGraph(self.home, graph);
          },
          "name"_a = "", "attrs"_a = nb::dict())
      .def(
          "clone",
          [](Self self) {
            const Home& home = *self.home;
            return HeldModule{
                std::make_shared<Home>(Home{home.registry, self->Clone(), home.format, home.path})};
          },
          "A copy that shares the data of constants.")
      .def(
          "verify", [](Self self) { Check(Verify(*self)); }, "Checks the structure of all graphs.")
      .def("save", Save, "path"_a, nb::sig("def save(self, path: str | os.PathLike[str]) -> None"),
           "Writes the format that the name's ending says, or else the module's own. If that "
           "fails, an old file stays as it was.")
      .def("to_bytes", ToBytes, "ending"_a = "", "What `save` writes to a name with this ending.")
      .def(
          "to_text",
          [](Self self, bool weights) { return Text(ToText(*self, {.weights = weights})); },
          nb::kw_only(), "weights"_a = true, "In the text form, which `load` reads.")
      .def(
          "to_dot", [](Self self) { return Text(ToDot(*self)); }, "A picture for Graphviz.")
      .def("__repr__", [](Self self) {
        return Text("<" + self->dialect() + " module of " + std::to_string(CountOperators(*self)) +
                    " operators>");
      });
  ShowInNotebook(type, "show_module");
  m.def("read", Read, "content"_a, "path"_a, "params"_a.none(), "registry"_a.none(),
        nb::sig("def read(content: bytes, path: str, params: bytes | None, registry: Registry | "
                "None) -> Module"),
        "The work behind `load`.");
}

}  // namespace graft::python
