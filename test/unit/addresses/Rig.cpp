#include "test/unit/addresses/Rig.h"

#include "runtime/cuda/CudaDevice.h"
#include "runtime/kernel/Numbers.h"
#include "simulator/Simulator.h"

#include "llvm/Support/Process.h"

#include <cstring>
#include <sys/mman.h>

namespace tilec::test {

SparseMatrix::SparseMatrix(ElementType type, std::array<int64_t, 2> shape,
                           std::array<int64_t, 2> strides, int64_t offset)
    : view{0, type, 2, {shape[0], shape[1]}, {strides[0], strides[1]}} {
  Footprint footprint = *getFootprint(view);
  view.address = llvm::alignTo(kGuardBytes - footprint.begin, kPageBytes) +
                 (offset * view.getElementBytes());
  bytes = llvm::alignTo(view.address + footprint.end + kGuardBytes, kPageBytes);

  Page guards;
  guards.fill(std::byte{0x7e});
  auto surround = [&](int64_t place) {
    for (int64_t near : {place - kGuardBytes, place + kGuardBytes})
      pages.try_emplace(near / kPageBytes * kPageBytes, guards);
  };
  surround(view.address - 1);
  for (int64_t row = 0; row < shape[0]; ++row)
    for (int64_t column = 0; column < shape[1]; ++column)
      surround(locate(row, column));
}

int64_t SparseMatrix::locate(int64_t row, int64_t column) const {
  return view.address +
         (((row * view.strides[0]) + (column * view.strides[1])) *
          view.getElementBytes());
}

void SparseMatrix::set(int64_t row, int64_t column, double value) {
  int64_t place = locate(row, column), within = place % kPageBytes;
  uint64_t bits = fromDouble(view.type, value);
  std::memcpy(&pages.at(place - within)[within], &bits, view.getElementBytes());
}

std::string SparseMatrix::findDifference(const SparseMatrix &other) const {
  for (const auto &[start, page] : pages) {
    auto [mine, theirs] = std::ranges::mismatch(page, other.pages.at(start));
    if (mine != page.end())
      return llvm::formatv("byte {0} from the first element is {1}, not {2}",
                           start + (mine - page.begin()) - locate(0, 0),
                           std::to_integer<int>(*mine),
                           std::to_integer<int>(*theirs));
  }
  return "";
}

Rig::Rig(llvm::StringRef text)
    : source(driver::Source::fromText("sweep.tile", text)),
      binder(source.findKernel("")) {
  using llvm::sys::Process;
  std::string kind = Process::GetEnv("TILEC_DEVICE").value_or("sim");
  if (kind == "cuda")
    device = &cuda::CudaDevice::get(0);
  else if (kind != "cpu")
    device = (simulator = sim::createSimulator()).get();
  if (device)
    options.backend.target = &driver::getTarget(
        Process::GetEnv("TILEC_TARGET").value_or(device->getTarget()));
}

uint64_t Rig::upload(const SparseMatrix &matrix) {
  if (device) {
    uint64_t address = device->allocate(matrix.bytes, nullptr);
    for (const auto &[start, page] : matrix.pages)
      device->write(address + start, page);
    return address;
  }
  void *data = mmap(nullptr, matrix.bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED)
    throw std::bad_alloc();
  for (const auto &[start, page] : matrix.pages)
    llvm::copy(page, static_cast<std::byte *>(data) + start);
  return reinterpret_cast<uint64_t>(data);
}

void Rig::download(uint64_t address, SparseMatrix &matrix) {
  auto *data = reinterpret_cast<std::byte *>(address);
  for (auto &[start, page] : matrix.pages) {
    if (device)
      device->read(address + start, page);
    else
      std::copy_n(data + start, page.size(), page.begin());
  }
  if (device)
    device->release(address, nullptr);
  else
    munmap(data, matrix.bytes);
}

void Rig::run(llvm::ArrayRef<SparseMatrix *> matrices,
              llvm::ArrayRef<int64_t> scalars) {
  std::vector<uint64_t> addresses;
  std::vector<NamedValue> arguments;
  for (SparseMatrix *matrix : matrices) {
    TensorView view = matrix->view;
    view.address += addresses.emplace_back(upload(*matrix));
    arguments.push_back({"", view});
  }
  for (int64_t scalar : scalars)
    arguments.push_back({"", scalar});
  Call call;
  call.bind(binder, arguments);
  call.complete();

  auto &[compilation, executable] = variants[call.getKey()];
  if (!compilation)
    compilation = std::make_unique<driver::Compilation>(
        source, source.findKernel(""), call.getSpecialization(), options);
  if (device) {
    if (!executable)
      executable = std::make_unique<Executable>(
          *device, compilation->finish(simulator ? driver::Cubin::Skip
                                                 : driver::Cubin::IfPossible));
    executable->run(call, nullptr);
    device->synchronize(nullptr);
  } else {
    compilation->interpret(call, driver::kDefaultProcessors);
  }
  for (auto [address, matrix] : llvm::zip_equal(addresses, matrices))
    download(address, *matrix);
}

} // namespace tilec::test
