// The extension `graft._core`. The package in graft/ gives its names to users.

#include <exception>
#include <string>

#include "lib/python/binding.h"

namespace graft::python {
namespace {

void TranslateError(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::handle kind(static_cast<PyObject*>(type));
    const nb::object raised = kind(Text(std::string(error.status.message())));
    raised.attr("code") = absl::StatusCodeToString(error.status.code());
    PyErr_SetObject(kind.ptr(), raised.ptr());
  }
}

}  // namespace

void ShowInNotebook(nb::handle type, const char* function) {
  const auto show = [function](nb::handle self) {
    return nb::str(Import("graft._display", function)(self));
  };
  type.attr("_repr_html_") = nb::cpp_function(show, nb::is_method(), nb::name("_repr_html_"));
}

}  // namespace graft::python

NB_MODULE(_core, m) {             // NOLINT: the macro is nanobind's.
  using namespace graft::python;  // NOLINT(google-build-using-namespace)
  // A rule whose callback sees the rule is a cycle that lasts until the program ends.
  nb::set_leak_warnings(false);
  m.attr("version") = GRAFT_VERSION;
  nb::register_exception_translator(TranslateError,
                                    Import("graft._error", "Error").release().ptr());
  for (const auto bind :
       {BindTypes, BindGraphs, BindModules, BindPatterns, BindMatches, BindEdits, BindMeanings,
        BindTargets, BindObservers, BindRewriting, BindPasses, BindChecks}) {
    bind(m);
  }
}
