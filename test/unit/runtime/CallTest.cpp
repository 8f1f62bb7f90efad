#include "test/unit/runtime/Helpers.h"

#include <gtest/gtest.h>

#include <set>

namespace {

using namespace tilec;
using namespace tilec::test;
using enum ElementType;
using Kind = Parameter::Kind;
using Arguments = std::vector<NamedValue>;

/// f(x: Tensor[T, M, K], y: Out[T, M, K // 2], w: Tensor[U, P] | None = None,
///   n: S = 7, S: const = i64, B: const = tune(1, 2))
Signature makeSignature() {
  ExtentExpr half{ExtentExpr::Kind::FloorDiv,
                  0,
                  "",
                  {name("K"), {.literal = 2, .name = "", .operands = {}}}};
  Signature signature{"f",
                      {declare(Kind::Tensor, "x", "T", {name("M"), name("K")}),
                       declare(Kind::Out, "y", "T", {name("M"), half}),
                       declare(Kind::Tensor, "w", "U", {name("P")}),
                       declare(Kind::Scalar, "n", "S"),
                       declare(Kind::Const, "S"), declare(Kind::Const, "B"),
                       declare(Kind::Type, "T"), declare(Kind::Type, "U"),
                       declare(Kind::Extent, "M"), declare(Kind::Extent, "K"),
                       declare(Kind::Extent, "P")}};
  signature.parameters[2].optional = true;
  signature.parameters[3].defaults = {7};
  signature.parameters[4].defaults = {I64};
  signature.parameters[5].defaults = {1, 2};
  return signature;
}

class CallTest : public testing::Test {
protected:
  void complete(const Arguments &arguments) {
    call.bind(binder, arguments);
    call.complete();
  }
  std::string explain(const Arguments &arguments) {
    return catchError([&] { complete(arguments); });
  }
  Arguments with(const Arguments &others) const {
    Arguments arguments{{"x", x}, {"y", y}};
    arguments.insert(arguments.end(), others.begin(), others.end());
    return arguments;
  }
  uint64_t getBits(const char *parameter) const {
    return call.getBits(binder.getSignature().find(parameter));
  }

  Binder binder{makeSignature()};
  Call call;
  TensorView x = makeView(F32, {3, 8}), y = makeView(F32, {3, 4}, {}, 0x20000);
};

TEST_F(CallTest, InfersFromTensorsAndAppliesDefaults) {
  complete({{"", x}, {"", y}});
  EXPECT_EQ(getBits("M"), 3U);
  EXPECT_EQ(getBits("K"), 8U);
  EXPECT_EQ(getBits("n"), 7U);
  TensorFacts dense{1, 16, true, true};
  EXPECT_EQ(call.getSpecialization(),
            (Specialization{{{"S", I64}, {"T", F32}},
                            {{"x", dense}, {"y", dense}},
                            false}));
}

TEST_F(CallTest, DescribesWhatIsLeftOut) {
  call.bind(binder, Arguments{{"x", x}});
  EXPECT_EQ(formatType(call.describe(1)), "f32[3, 4]");
  call.bind(binder, Arguments{{"T", F32}, {"M", INT64_MAX}, {"K", 4}});
  EXPECT_EQ(catchError([&] { call.describe(0); }),
            "'x' would be f32[9223372036854775807, 4], and no tensor can");
  call.bind(binder, Arguments{{"T", F32}, {"M", 1}});
  EXPECT_EQ(catchError([&] { call.describe(1); }),
            "the extent 'K' has no value; give one, as in K=64");
}

TEST_F(CallTest, CompilesForAlignedTensorsUnlessExtentsForbid) {
  call.bind(binder, Arguments{{"T", I8}});
  call.completeForCompiling();
  EXPECT_EQ(call.getSpecialization().tensors.at("y"),
            (TensorFacts{1, 16, true, true}));
  call.bind(binder, Arguments{{"T", I8}, {"K", 12}});
  call.completeForCompiling();
  EXPECT_EQ(call.getSpecialization().tensors.at("y"),
            (TensorFacts{1, 2, true, false}));
  call.bind(binder, {});
  EXPECT_EQ(catchError([&] { call.completeForCompiling(); }),
            "the element type 'T' has no value; give one, as in T=f32");
}

TEST_F(CallTest, MismatchesNameBothArguments) {
  EXPECT_EQ(explain({{"x", x}, {"y", makeView(F32, {4, 4})}}),
            "dimension 0 of 'y' has 4 elements, but M is 3, as in dimension 0 "
            "of 'x'");
  EXPECT_EQ(explain({{"x", x}, {"y", makeView(F32, {3, 5})}}),
            "dimension 1 of 'y' has 5 elements, but must have K // 2 = 4; K is "
            "8, as in dimension 1 of 'x'");
  EXPECT_EQ(explain({{"x", x}, {"y", makeView(F16, {3, 4})}}),
            "'y' holds f16, but T is f32, as in 'x'");
  EXPECT_EQ(explain(with({{"M", 9}})),
            "dimension 0 of 'x' has 3 elements, but M is 9");
}

TEST_F(CallTest, RefusesWrongLists) {
  EXPECT_EQ(explain({{"x", x}}), "the tensor 'y' is missing");
  EXPECT_EQ(explain(with({{"x", x}})), "'x' is given twice");
  EXPECT_EQ(explain(with({{"", 1}})),
            "argument 3 has no name, but follows one that has");
  EXPECT_EQ(explain(with({{"q", 1}})),
            "'f' has no parameter 'q'; it has x, y, w, n, S, B, T, U, M, K, P");
  EXPECT_EQ(explain({{"", x},
                     {"", y},
                     {"", None{}},
                     {"", 1},
                     {"", I8},
                     {"", 1},
                     {"", F32}}),
            "too many arguments: 'f' takes at most 6 by position");
}

TEST_F(CallTest, RefusesWrongKinds) {
  EXPECT_EQ(explain({{"x", None{}}}), "'x' must be a tensor, but is None");
  EXPECT_EQ(explain(with({{"n", x}})),
            "'n' must be a number, but is a tensor of f32[3, 8]");
  EXPECT_EQ(explain(with({{"T", 1.0}})),
            "'T' must be an element type, such as f32, but is 1.0");
  EXPECT_EQ(explain(with({{"M", -1}})),
            "'M' must be a whole number that is not negative, but is -1");
  EXPECT_EQ(explain(with({{"B", UINT64_MAX}})),
            "'B' must be an i64, a float, a bool, a string or an element type, "
            "but is 18446744073709551615");
  EXPECT_EQ(explain(with({{"S", true}})),
            "'S' is the element type of 'n', but is True");
}

TEST_F(CallTest, RefusesWrongLayouts) {
  EXPECT_EQ(explain({{"x", makeView(F32, {3})}}),
            "'x' must have rank 2, but is f32[3]");
  EXPECT_EQ(explain({{"x", makeView(F32, {3, -1})}}),
            "'x' has a negative extent: it is f32[3, -1]");
  EXPECT_EQ(explain({{"y", makeView(F32, {3, 4}, {0, 1})}}),
            "'y' is written, but has stride 0 along dimension 0, so its 3 "
            "positions there are one element; pass a copy");
  EXPECT_EQ(explain({{"x", makeView(F32, {3, 8}, {0, 0})}, {"y", y}}),
            "no error");
  EXPECT_EQ(explain({{"x", makeView(F32, {3, 8}, {INT64_MAX / 4, 1})}}),
            "the extents and strides of 'x' reach past 2^63 bytes");
  EXPECT_EQ(explain({{"x", makeView(F32, {3, 8}, {}, 0)}}),
            "'x' has elements, but its address is null");
  EXPECT_EQ(explain({{"x", makeView(F32, {3, 8}, {}, 2)}}),
            "the address of 'x' is not a multiple of 4, the size of its "
            "elements; pass a copy");
}

TEST_F(CallTest, ScalarsMustFitTheirTypes) {
  auto convert = [&](ElementType type, const ArgumentValue &value) {
    std::string error = explain(with({{"S", type}, {"n", value}}));
    return error == "no error" ? std::optional(getBits("n")) : std::nullopt;
  };
  EXPECT_EQ(convert(I8, -128), 0x80U);
  EXPECT_EQ(convert(U8, 255), 0xffU);
  EXPECT_EQ(convert(U64, UINT64_MAX), UINT64_MAX);
  EXPECT_EQ(convert(Bool, 1), 1U);
  EXPECT_EQ(convert(F32, -1), 0xbf800000U);
  EXPECT_EQ(convert(BF16, true), 0x3f80U);
  for (const auto &[type, value] :
       std::vector<std::pair<ElementType, ArgumentValue>>{{I8, 128},
                                                          {I8, -129},
                                                          {U8, -1},
                                                          {U64, -1},
                                                          {I64, UINT64_MAX},
                                                          {I8, UINT64_MAX},
                                                          {Bool, 2},
                                                          {Bool, -1}})
    EXPECT_EQ(convert(type, value), std::nullopt) << getInfo(type).name;
  EXPECT_EQ(explain(with({{"n", 1.5}})),
            "'n' has the type i64, which cannot hold 1.5");
}

TEST_F(CallTest, SeesOverlapToTheByte) {
  auto overlaps = [&](const TensorView &output, const Arguments &others = {}) {
    y = output;
    complete(with(others));
    return call.getSpecialization().mayOverlap;
  };
  EXPECT_TRUE(overlaps(makeView(F32, {3, 4}, {}, x.address + 92)));
  EXPECT_FALSE(overlaps(makeView(F32, {3, 4}, {}, x.address + 96)));
  EXPECT_TRUE(overlaps(makeView(F32, {3, 4}, {-4, 1}, x.address + 124)));
  EXPECT_FALSE(overlaps(makeView(F32, {3, 4}, {-4, 1}, x.address + 128)));
  EXPECT_TRUE(overlaps(makeView(F32, {3, 4}, {1, 1}, 0x20000)));
  EXPECT_FALSE(overlaps(makeView(F32, {3, 4}, {}, 0x20000),
                        {{"w", makeView(F32, {8})}}));
}

TEST_F(CallTest, KeysDifferJustWhenSpecializationsDo) {
  std::set<std::string> keys;
  for (int64_t rows = 0; rows < 300; ++rows) {
    complete({{"x", makeView(F32, {rows, 8 * rows})},
              {"y", makeView(F32, {rows, 4 * rows}, {}, uint64_t{1} << 40)},
              {"n", rows}});
    keys.insert(call.getKey());
  }
  EXPECT_EQ(keys.size(), 1U);

  for (const Arguments &others :
       std::vector<Arguments>{{{"B", 1}},
                              {{"B", 2}},
                              {{"B", true}},
                              {{"B", 0.0}},
                              {{"B", -0.0}},
                              {{"B", "a"}},
                              {{"B", "b"}},
                              {{"B", F32}},
                              {{"S", I32}},
                              {{"w", makeView(F32, {8})}},
                              {{"w", makeView(F16, {8})}},
                              {{"w", makeView(F32, {8}, {2})}},
                              {{"w", makeView(F32, {8}, {}, 4)}},
                              {{"w", makeView(F32, {8}, {}, y.address)}}}) {
    complete(with(others));
    EXPECT_TRUE(keys.insert(call.getKey()).second) << keys.size();
  }
}

} // namespace
