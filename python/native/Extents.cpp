#include "python/native/Extents.h"

namespace tilec::python {
namespace {

struct Evaluation {
  nb::handle lookUp, operators;
  /// Owns what the library has been given.
  nb::list values;
  std::exception_ptr error;
};

/// Runs `action` for the library. Null if it, or an earlier one, has thrown.
template <typename Action>
void *callBack(void *context, Action action) {
  auto &evaluation = *static_cast<Evaluation *>(context);
  if (evaluation.error)
    return nullptr;
  try {
    nb::object value = action(evaluation);
    evaluation.values.append(value);
    return value.ptr();
  } catch (...) {
    evaluation.error = std::current_exception();
    return nullptr;
  }
}

nb::handle toPython(void *value) { return static_cast<PyObject *>(value); }

} // namespace

nb::object evaluateExtent(const Handle &handle, size_t parameter, size_t dim,
                          nb::handle lookUp, nb::handle operators) {
  Evaluation evaluation{lookUp, operators, {}, {}};
  TilecSymbols symbols{};
  symbols.size = sizeof symbols;
  symbols.context = &evaluation;
  symbols.make = [](void *context, int64_t value) {
    return callBack(context, [&](Evaluation &) { return nb::int_(value); });
  };
  symbols.lookUp = [](void *context, const char *name) {
    return callBack(context, [&](Evaluation &e) { return e.lookUp(name); });
  };
  symbols.isZero = [](void *context, void *value) -> int32_t {
    return callBack(context, [&](Evaluation &) {
             return nb::bool_(toPython(value).equal(nb::int_(0)));
           }) == Py_True;
  };
  symbols.apply = [](void *context, const char *operation, void *a, void *b) {
    return callBack(context, [&](Evaluation &e) {
      return e.operators[operation](toPython(a), toPython(b));
    });
  };

  void *extent = nullptr;
  TilecStatus status =
      tilecEvaluateExtent(handle.kernel, parameter, dim, &symbols, &extent);
  if (evaluation.error)
    std::rethrow_exception(evaluation.error);
  if (status != TILEC_OK)
    throw nb::value_error(tilecGetError());
  return nb::borrow(toPython(extent));
}

} // namespace tilec::python
