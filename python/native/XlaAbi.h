/// The parts of XLA's foreign function interface that tilec uses. They are
/// declared here so that building needs no jaxlib. Within major version 0 XLA
/// only appends to them.

#ifndef TILEC_PYTHON_NATIVE_XLAABI_H
#define TILEC_PYTHON_NATIVE_XLAABI_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilec::python::xla {

struct Extension;
struct Context;
struct Error;

/// Most structures start with their size, and a list of extensions.
struct Header {
  size_t size;
  Extension *extensions = nullptr;
};

struct Version {
  Header header;
  int major, minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

/// With this one, a call only asks a handler to describe itself.
struct Extension {
  static constexpr int kMetadata = 1;
  size_t size;
  int type;
  Extension *next;
  Metadata *metadata;
};

struct Buffer {
  Header header;
  int type;
  void *data;
  int64_t rank;
  int64_t *extents;
};

struct Buffers {
  Header header;
  int64_t count;
  const int *kinds;
  const Buffer *const *buffers;
};

struct Scalar {
  int type;
  const void *value;
};

struct Attributes {
  Header header;
  int64_t count;
  const int *kinds;
  const void *names;
  const Scalar *const *values;
};

struct Failure {
  static constexpr int kUnknown = 2;
  Header header{sizeof(Failure)};
  const char *message = nullptr;
  int code = kUnknown;
};

/// Asks for something of a call's context.
template <typename Answer>
struct Question {
  Header header{sizeof(Question)};
  Context *context = nullptr;
  Answer answer{};
};

struct Api {
  Header header;
  Version version;
  const void *internal;
  Error *(*createError)(Failure *);
  std::array<void *, 3> unusedBeforeStream;
  Error *(*getStream)(Question<void *> *);
  std::array<void *, 12> unusedBeforeOrdinal;
  Error *(*getDeviceOrdinal)(Question<int32_t> *);
};

struct CallFrame {
  Header header;
  const Api *api;
  Context *context;
  int stage;
  Buffers arguments, results;
  Attributes attributes;
};

} // namespace tilec::python::xla

#endif // TILEC_PYTHON_NATIVE_XLAABI_H
