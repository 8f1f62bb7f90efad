#include "tools/tilec/Compare.h"
#include "compiler/driver/Compilation.h"
#include "test/unit/runtime/Helpers.h"

#include <gtest/gtest.h>

namespace {

using namespace tilec;

template <typename T>
std::string compare(ElementType type, std::vector<T> got, std::vector<T> want,
                    double tolerance) {
  auto view = [&](std::vector<T> &values) {
    return test::makeView(type, {2, std::ssize(values) / 2}, {},
                          std::bit_cast<uint64_t>(values.data()));
  };
  return cli::findMismatch(view(got), view(want), tolerance).value_or("");
}

TEST(Compare, TheCoarsestRoundingSetsTheTolerance) {
  auto find = [](const std::string &value) {
    auto source = driver::Source::fromText("f.tile", R"(
@kernel
def f(h: Tensor[bf16, 16, 16], x: Tensor[f32, 16, 16], y: Out[f32, 16, 16]):
    for i in grid(1):
        y[:, :] = )" + value);
    Specialization specialization{{}, {{"h", {}}, {"x", {}}, {"y", {}}}};
    return cli::findTolerance(
        driver::Compilation(source, source.findKernel(""), specialization)
            .getKernel());
  };
  EXPECT_EQ(find("x[:, :].T"), 0);
  EXPECT_EQ(find("h[:, :] @ h[:, :]"), 1e-4);
  EXPECT_EQ(find("dot(x[:, :], x[:, :], precision='tf32')"), 3e-3);
  EXPECT_EQ(find("exp(x[:, :]).to(bf16).to(f32)"), 2e-2);
}

TEST(Compare, IntegersMustBeEqual) {
  EXPECT_EQ(compare<int64_t>(ElementType::I64, {1, 2, INT64_MAX, 5},
                             {1, 2, INT64_MAX - 1, 4}, 0.5),
            "2 of 4 elements; at [1, 0] it is 9223372036854775807, not "
            "9223372036854775806");
}

TEST(Compare, FloatsHaveTheScaleOfTheWholeTensor) {
  auto check = [](float second) {
    return compare<float>(ElementType::F32, {200, second, 0, 0}, {200, 0, 0, 0},
                          0.01);
  };
  EXPECT_EQ(check(0.9F), "");
  EXPECT_EQ(check(1.1F), "1 of 4 elements; at [0, 1] it is 1.1, not 0");
}

TEST(Compare, NanAndInfinityMustMatch) {
  auto agree = [](float got, float want) {
    return compare<float>(ElementType::F32, {got, 1}, {want, 1}, 0.5).empty();
  };
  EXPECT_TRUE(agree(NAN, -NAN));
  EXPECT_TRUE(agree(INFINITY, INFINITY));
  EXPECT_FALSE(agree(NAN, 1));
  EXPECT_FALSE(agree(1, NAN));
  EXPECT_FALSE(agree(INFINITY, -INFINITY));
  EXPECT_FALSE(agree(3.4e38F, INFINITY));
}

TEST(Compare, SubnormalsMayBeNeighbours) {
  EXPECT_EQ(compare<uint16_t>(ElementType::F16, {1, 2}, {2, 2}, 1e-3), "");
  EXPECT_NE(compare<uint16_t>(ElementType::F16, {0, 2}, {2, 2}, 1e-3), "");
  EXPECT_NE(compare<uint16_t>(ElementType::F16, {1, 2}, {2, 2}, 0), "");
}

} // namespace
