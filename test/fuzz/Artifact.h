#ifndef TILEC_TEST_FUZZ_ARTIFACT_H
#define TILEC_TEST_FUZZ_ARTIFACT_H

#include <string_view>

namespace tilec::test {

/// Reads `payload` as a .tilebin whose checksum is right, and calls each of its
/// variants on a device that does nothing. Returns whether it was accepted.
bool tryPayload(std::string_view payload);

} // namespace tilec::test

#endif // TILEC_TEST_FUZZ_ARTIFACT_H
