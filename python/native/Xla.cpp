// XLA runs a custom call on a thread of its own, without the GIL. So all that
// Python knows of a call is noted when it is traced, under a key that the
// program carries as its one attribute.

#include "python/native/Xla.h"

#include "python/native/Framework.h"
#include "python/native/Kernel.h"
#include "python/native/XlaAbi.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tilec::python {
namespace {

struct NotedCall {
  struct Buffer {
    const TilecParameter *parameter;
    DLDataType type;
  };
  const Handle *handle = nullptr;
  /// XLA's arguments, and then its results.
  std::vector<Buffer> buffers;
  std::vector<TilecArgument> options;
  std::deque<std::string> strings;
};

/// Compiled programs may run at any time, so entries stay.
struct Notes {
  std::mutex mutex;
  std::map<int64_t, NotedCall> calls;
};

Notes &getNotes() {
  static auto *notes = new Notes;
  return *notes;
}

TilecArgument readOption(NotedCall &call, nb::handle name, nb::handle value) {
  auto keep = [&](nb::handle text) {
    return call.strings.emplace_back(nb::cast<nb::str>(text).c_str()).c_str();
  };
  TilecArgument option{keep(name), TILEC_TYPE, {}};
  if (nb::isinstance<nb::str>(value)) {
    option.kind = TILEC_STRING;
    option.value.string = keep(value);
  } else if (nb::isinstance<nb::float_>(value)) {
    option.kind = TILEC_REAL;
    option.value.real = nb::cast<double>(value);
  } else if (!nb::isinstance<nb::int_>(value)) {
    option.value.type = unpackType(nb::cast<int>(value.attr("code")));
  } else if (nb::try_cast(value, option.value.integer)) {
    option.kind = nb::isinstance<nb::bool_>(value) ? TILEC_BOOL : TILEC_INTEGER;
  } else {
    option.kind = TILEC_UNSIGNED;
    option.value.unsignedInteger = nb::cast<uint64_t>(value);
  }
  return option;
}

/// Each of `buffers` is a parameter's name and the code of its element type.
void note(int64_t key, Handle &handle, const nb::list &buffers,
          const nb::dict &options) {
  NotedCall call;
  call.handle = &handle;
  nb::find(handle).inc_ref();
  for (nb::handle buffer : buffers)
    call.buffers.push_back(
        {handle.findParameter(nb::cast<nb::str>(buffer[0]).c_str()),
         unpackType(nb::cast<int>(buffer[1]))});
  for (auto [name, value] : options)
    call.options.push_back(readOption(call, name, value));
  std::scoped_lock lock(getNotes().mutex);
  getNotes().calls.try_emplace(key, std::move(call));
}

const NotedCall *findCall(const xla::CallFrame &frame) {
  int64_t key = 0;
  std::memcpy(&key, frame.attributes.values[0]->value, sizeof key);
  std::scoped_lock lock(getNotes().mutex);
  auto found = getNotes().calls.find(key);
  return found == getNotes().calls.end() ? nullptr : &found->second;
}

TilecStatus run(const NotedCall &call, const xla::CallFrame &frame,
                DLDevice device, void *stream) {
  std::vector<TilecArgument> arguments = call.options;
  std::deque<DLTensor> tensors;
  // What tilec takes for its own allocations starts as zeros.
  std::vector<const DLTensor *> outputs(call.handle->parameters.size());
  for (int64_t i = 0; const auto &[parameter, type] : call.buffers) {
    int64_t result = i - frame.arguments.count;
    const xla::Buffer &buffer = result < 0 ? *frame.arguments.buffers[i]
                                           : *frame.results.buffers[result];
    ++i;
    const DLTensor &tensor = tensors.emplace_back(
        DLTensor{buffer.data, device, static_cast<int32_t>(buffer.rank), type,
                 buffer.extents, nullptr, 0});
    if (parameter->kind == TILEC_PARAMETER_OUT && !parameter->optional)
      outputs[std::ranges::find(call.handle->parameters, parameter) -
              call.handle->parameters.begin()] = &tensor;
    else
      arguments.push_back({parameter->name, TILEC_TENSOR, {.tensor = &tensor}});
  }
  TilecCallOptions options{};
  options.size = sizeof options;
  options.stream = stream;
  options.context = &outputs;
  options.allocate = [](void *context, size_t parameter, const DLTensor *) {
    return (*static_cast<decltype(outputs) *>(context))[parameter];
  };
  return tilecCallKernelWith(call.handle->kernel, arguments.data(),
                             arguments.size(), &options);
}

template <DLDeviceType Type>
xla::Error *handleCall(xla::CallFrame *frame) {
  const xla::Api &api = *frame->api;
  if (const xla::Extension *asked = frame->header.extensions;
      asked && asked->type == xla::Extension::kMetadata) {
    asked->metadata->version = api.version;
    asked->metadata->version.major = 0;
    asked->metadata->traits = 0;
    return nullptr;
  }
  xla::Question<void *> stream{.context = frame->context};
  xla::Question<int32_t> ordinal{.context = frame->context};
  if (Type != kDLCPU)
    for (xla::Error *error :
         {api.getStream(&stream), api.getDeviceOrdinal(&ordinal)})
      if (error)
        return error;
  const NotedCall *call = findCall(*frame);
  if (call &&
      run(*call, *frame, {Type, ordinal.answer}, stream.answer) == TILEC_OK)
    return nullptr;
  xla::Failure failure{
      .message = call ? tilecGetError()
                      : "error: this program calls a tilec kernel that this "
                        "process has not traced"};
  return api.createError(&failure);
}

} // namespace

void defineXla(nb::module_ &module) {
  module.def("note_xla_call", note);
  nb::dict handlers;
  handlers["cpu"] = nb::capsule(reinterpret_cast<void *>(handleCall<kDLCPU>));
  handlers["CUDA"] = nb::capsule(reinterpret_cast<void *>(handleCall<kDLCUDA>));
  module.attr("xla_handlers") = handlers;
}

} // namespace tilec::python
