#include "compiler/driver/Isolation.h"
#include "compiler/driver/Compilation.h"

#include <gtest/gtest.h>

using namespace tilec;

TEST(Isolation, AFatalErrorOfLlvmLeavesTheProcessRunning) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      driver::runIsolated([] { llvm::report_fatal_error("cannot select"); });
      ADD_FAILURE();
    } catch (const driver::InternalError &error) {
      EXPECT_STREQ(error.what(), "LLVM failed: cannot select");
    }
  }
  EXPECT_THROW(driver::runIsolated([] { throw CompileError("no"); }),
               CompileError);
}
