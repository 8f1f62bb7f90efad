#ifndef TILEC_TEST_UNIT_HIP_FIXTURE_H
#define TILEC_TEST_UNIT_HIP_FIXTURE_H

#include "runtime/hip/Driver.h"
#include "runtime/plan/Executable.h"
#include "test/unit/hip/StandIn.h"
#include "test/unit/runtime/Helpers.h"

#include <gtest/gtest.h>

namespace tilec::test {

/// A plan for `work(x: Tensor[f32, N])` that launches N CTAs.
class HipTest : public testing::Test {
protected:
  using MemoryCalls = decltype(standin::hip::Record::memoryCalls);
  enum : plan::Register { kX, kStride, kN, kScratch, kScratchStride, kEnd };

  HipTest() {
    record.launches.clear();
    record.memoryCalls.clear();
    variant.specialization.tensors["x"] = {.alignment = 4};
    variant.plan.registers.resize(kEnd);
    variant.plan.inputs = {{0, kX}, {1, kN}};
    variant.plan.steps = {
        plan::Launch{"work", {.threads = 256}, false, kN, {kX}}};
    aimAt("gfx942");
  }

  /// Nothing may be left behind, not even an error that was dealt with.
  void TearDown() override {
    EXPECT_EQ(record.modules, 0);
    EXPECT_TRUE(record.allocations.empty());
    EXPECT_FALSE(record.spoiledCapture);
    EXPECT_EQ(driver.takeLastError(), 0);
    int current = -1;
    driver.getCurrentDevice(&current);
    EXPECT_EQ(current, 0);
  }

  void aimAt(const char *target) {
    variant.target = target;
    variant.cubin = standin::hip::makeCodeObject(target);
  }

  plan::Launch &getLaunch() {
    return std::get<plan::Launch>(variant.plan.steps.back());
  }

  /// N zeroed floats.
  void addScratch() {
    variant.plan.steps.insert(
        variant.plan.steps.begin(),
        plan::Scratch{
            kScratch, ElementType::F32, {kN}, 16, true, false, "<", ">"});
  }

  const hip::Driver &driver = hip::getDriver();
  standin::hip::Record &record = standin::hip::getRecord();
  Signature signature{
      "work",
      {declare(Parameter::Kind::Tensor, "x", ElementType::F32, {name("N")}),
       declare(Parameter::Kind::Extent, "N")}};
  Variant variant;
  /// Only its address matters.
  Stream stream = &variant;
};

} // namespace tilec::test

#endif // TILEC_TEST_UNIT_HIP_FIXTURE_H
