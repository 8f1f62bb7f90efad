#include "runtime/ranks/Posix.h"

#include "tilec/Error.h"

#include <sys/mman.h>
#include <system_error>
#include <unistd.h>

namespace tilec::ranks {

void failWithErrno(const std::string &action) {
  std::string why = std::generic_category().message(errno);
  throw Error("error: cannot " + action + ": " + why);
}

File::~File() {
  if (number >= 0)
    close(number);
}

File File::createInMemory(size_t bytes) {
  File file(memfd_create("tilec", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0)
    failWithErrno("make shared memory");
  return file;
}

Mapping::Mapping(const File &file, size_t bytes)
    : data(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                0)),
      bytes(bytes) {
  if (data == MAP_FAILED)
    failWithErrno("map shared memory");
}

Mapping::~Mapping() { munmap(data, bytes); }

} // namespace tilec::ranks
