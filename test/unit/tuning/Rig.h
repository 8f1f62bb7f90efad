#ifndef TILEC_TEST_UNIT_TUNING_RIG_H
#define TILEC_TEST_UNIT_TUNING_RIG_H

#include "compiler/tuning/Tuner.h"

#include "llvm/Support/FileSystem.h"

#include <gtest/gtest.h>

#include <filesystem>

namespace tilec::tuning {

/// Gives each test an empty cache.
class TuningTest : public testing::Test {
protected:
  void SetUp() override {
    llvm::SmallString<128> path;
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("tilec-tuning", path));
    cache = path.str().str();
    setenv("TILEC_CACHE_DIR", cache.c_str(), 1);
    unsetenv("TILEC_CACHE_LIMIT");
  }
  void TearDown() override { std::filesystem::remove_all(cache); }

  std::filesystem::path cache;
};

/// A program with one kernel.
struct Rig {
  explicit Rig(llvm::StringRef text)
      : source(driver::Source::fromText("rig.tile", text)),
        binder(source.findKernel("")) {}

  Call bind(std::vector<NamedValue> arguments) const {
    Call call;
    call.bind(binder, arguments);
    call.completeForCompiling();
    return call;
  }
  Subject getSubject(const Call &call) const {
    return {source, binder.getSignature(), call.getSpecialization(), {}};
  }

  driver::Source source;
  Binder binder;
};

} // namespace tilec::tuning

#endif // TILEC_TEST_UNIT_TUNING_RIG_H
