#include "runtime/Dispatcher.h"

namespace tilec {
namespace {

uint64_t takeSerial() {
  static std::atomic<uint64_t> last;
  return ++last;
}

/// One thread's recent selections. Direct-mapped, so it never grows.
class Memory {
public:
  struct Slot {
    std::string key;
    const Runner *runner = nullptr;
  };

  /// The slot for such calls, emptied if it was another's.
  Slot &find(uint64_t serial, const Call &call, const Request &request) {
    std::array<uint64_t, 2> head{
        serial, static_cast<uint64_t>(request.device) << 1 | request.tune};
    key.assign(reinterpret_cast<const char *>(head.data()), sizeof head);
    call.appendExtents(key);
    key += call.getKey();
    Slot &slot = slots[std::hash<std::string>()(key) % slots.size()];
    if (slot.key != key) {
      slot.key = key;
      slot.runner = nullptr;
    }
    return slot;
  }

private:
  std::string key;
  /// Enough for every kernel and shape in a pass through a large model.
  std::vector<Slot> slots{1024};
};

} // namespace

Runner loadRunner(Device &device, const Variant &variant) {
  return std::bind_front(&Executable::run,
                         std::make_shared<const Executable>(device, variant));
}

Dispatcher::Dispatcher(Signature signature)
    : binder(std::move(signature)), serial(takeSerial()) {}

void Dispatcher::run(const Call &call, const Request &request) {
  thread_local Memory memory;
  Memory::Slot &slot =
      memory.find(serial.load(std::memory_order_relaxed), call, request);
  const Runner *runner = slot.runner;
  if (!runner) {
    Selection selection = select(call, request);
    runner = &selection.runner;
    slot.runner = selection.isProvisional ? nullptr : runner;
  }
  (*runner)(call, request.stream);
}

const Runner &Dispatcher::getRunner(int device, const std::string &key,
                                    const std::function<Runner()> &make) {
  std::unique_lock lock(entriesMutex);
  Entry &entry = entries[device][key];
  lock.unlock();
  std::scoped_lock making(entry.making);
  if (!entry.runner) {
    entry.runner = make();
    ++variantCount;
  }
  return entry.runner;
}

void Dispatcher::forgetSelections() { serial = takeSerial(); }

} // namespace tilec
