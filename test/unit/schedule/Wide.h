#ifndef TILEC_TEST_UNIT_SCHEDULE_WIDE_H
#define TILEC_TEST_UNIT_SCHEDULE_WIDE_H

#include "compiler/target/Target.h"

namespace tilec::wide {

/// A GPU unlike NVIDIA's, which exists only to be scheduled for: 64 lanes, one
/// role, and nothing asynchronous.
const Target &getTarget();

} // namespace tilec::wide

#endif // TILEC_TEST_UNIT_SCHEDULE_WIDE_H
