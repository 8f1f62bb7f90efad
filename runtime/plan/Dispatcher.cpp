#include "runtime/plan/Dispatcher.h"

#include "runtime/support/Interrupt.h"

namespace tilec {

Runner loadRunner(Device &device, const Variant &variant, uint32_t sharers) {
  uint32_t processors = std::max(device.getProcessors() / sharers, 1U);
  // The driver may wait for the GPU, or for its own part in a fork.
  ForkScope forks(ForkScope::Allow);
  return {std::bind_front(&Executable::run, std::make_shared<const Executable>(
                                                device, variant, processors)),
          variant.warnings};
}

Dispatcher::Dispatcher(Signature signature) : binder(std::move(signature)) {
  const std::vector<Parameter> &parameters = getSignature().parameters;
  for (size_t i = 0; i < parameters.size(); ++i)
    if (parameters[i].kind == Parameter::Kind::Out && !parameters[i].optional)
      outputsEnd = i + 1;
}

std::span<const CallMemory::Output>
Dispatcher::findOutputs(std::span<const NamedValue> arguments,
                        CallMemory &memory) const {
  auto &[key, isKnown, outputs] = memory.outputs.find(
      binder.outline({runners->serial, 0}, arguments, memory.room));
  if (isKnown)
    return outputs;
  Call call;
  call.bind(binder, arguments);
  call.checkInputs();
  outputs.clear();
  for (int i = 0; i < std::ssize(getSignature().parameters); ++i)
    if (getSignature().parameters[i].kind == Parameter::Kind::Out &&
        !call.isBound(i))
      outputs.push_back({i, call.describeAll(i)});
  isKnown = true;
  return outputs;
}

Call Dispatcher::complete(std::span<const NamedValue> arguments) const {
  Call call;
  call.bind(binder, arguments);
  call.complete();
  return call;
}

Route &Dispatcher::prepare(std::span<const NamedValue> arguments,
                           const Request &request, CallMemory &memory) {
  uint64_t place = request.getPlace() << 1 | request.tune;
  auto &[key, isKnown, route] = memory.routes.find(
      binder.outline({runners->serial, place}, arguments, memory.room));
  if (!isKnown || !route.call.rebind(arguments)) {
    isKnown = false;
    route.call.bind(binder, arguments);
    route.call.complete();
    route.intent.clear();
    ForkScope forks(ForkScope::Delay);
    Selection selection = select(route.call, request);
    route.runner = &selection.runner;
    isKnown = !selection.isProvisional;
  }
  return route;
}

const Runner &Dispatcher::getRunner(const Request &request,
                                    const std::string &key,
                                    const std::function<Runner()> &make) {
  std::unique_lock lock(runners->mutex);
  Entry &entry = runners->entries[request.getPlace()][key];
  lock.unlock();
  std::unique_lock making = awaitLock(entry.making);
  if (!entry.isMade) {
    entry.runner = make();
    entry.isMade = true;
    ++variantCount;
  }
  return entry.runner;
}

bool Dispatcher::hasRunner(const Request &request,
                           const std::string &key) const {
  std::scoped_lock lock(runners->mutex);
  const auto &entries = runners->entries[request.getPlace()];
  auto found = entries.find(key);
  return found != entries.end() && found->second.isMade;
}

void Dispatcher::forgetSelections() { runners->serial = takeSerial(); }

} // namespace tilec
