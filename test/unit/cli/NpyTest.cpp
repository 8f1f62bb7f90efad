// What NumPy itself writes and reads is tested in test/lit/cli.

#include "tools/tilec/Npy.h"
#include "test/unit/runtime/Helpers.h"

#include <gtest/gtest.h>

namespace {

using namespace tilec;
using namespace tilec::cli;
using namespace tilec::test;

std::string explain(std::string_view bytes) {
  return catchError([&] { parseNpy(bytes); });
}

std::string explainHeader(const std::string &header) {
  return explain(std::string("\x93NUMPY\1\0", 8) +
                 static_cast<char>(header.size()) + '\0' + header +
                 std::string(64, '\0'));
}

std::string explainFields(const std::string &type, const std::string &shape) {
  return explainHeader("{'descr': " + type +
                       ", 'fortran_order': False, 'shape': " + shape + "}");
}

TEST(Npy, EveryCutIsRefused) {
  std::string file =
      formatNpyHeader(makeView(ElementType::I16, {2, 3})) + "aabbccddeeff";
  EXPECT_EQ(parseNpy(file).data, "aabbccddeeff");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_TRUE(explain(file.substr(0, size)).starts_with("it is cut short"))
        << size;
}

TEST(Npy, NoChangedByteReadsPastTheFile) {
  std::string file =
      formatNpyHeader(makeView(ElementType::I16, {2, 3})) + "aabbccddeeff";
  for (char &byte : file) {
    for (int step = 0; step < 256; ++step) {
      byte = static_cast<char>(byte + 1);
      catchError([&] {
        NpyArray array = parseNpy(file);
        EXPECT_LT(array.data.size(), file.size());
        EXPECT_EQ(getFootprint(array.view).value_or(Footprint{}).end,
                  std::ssize(array.data));
      });
    }
  }
}

TEST(Npy, HeadersMayBeWrittenAnyWay) {
  EXPECT_EQ(
      explainHeader(R"({"shape":(2L,3L),"fortran_order":True,"descr":"=u2"})"),
      "no error");
  EXPECT_EQ(explainFields("'|b1'", "()"), "no error");
}

TEST(Npy, TheTypesOfMlDtypesAreKnownOrNamed) {
  using enum ElementType;
  auto read = [](const std::string &code, std::optional<ElementType> wanted) {
    std::string header = "{'descr': '" + code +
                         "', 'fortran_order': False, 'shape': ()}",
                name;
    std::string error = catchError([&] {
      name = getInfo(parseNpy(std::string("\x93NUMPY\1\0", 8) +
                                  static_cast<char>(header.size()) + '\0' +
                                  header + "ab",
                              wanted)
                         .view.type)
                 .name;
    });
    return name.empty() ? error : name;
  };
  EXPECT_EQ(read("<V2", {}), "bf16");
  EXPECT_EQ(read("<V2", F16), "bf16");
  EXPECT_EQ(read("<f1", F8E4M3), "f8e5m2");
  EXPECT_EQ(read("<V1", F8E4M3), "f8e4m3");
  EXPECT_EQ(read("<V1", F8E4M3FNUZ), "f8e4m3fnuz");
  EXPECT_EQ(read("<V1", F8E5M2FNUZ), "f8e5m2fnuz");
  EXPECT_EQ(read("|V1", F8E5M2FNUZ), "f8e5m2fnuz");
  EXPECT_EQ(read("<f1", F8E5M2FNUZ), "f8e5m2");
  EXPECT_EQ(read("|V2", BF16), "bf16");
  EXPECT_EQ(read("|V1", F8E5M2), "f8e5m2");
  EXPECT_EQ(read("|V2", F16), "it holds pairs of bytes of no type; if they are "
                              "bfloat16, put ':bf16' after the file's name");
  EXPECT_EQ(read("<V1", F8E5M2),
            "it holds bytes of no type; if they are float8_e4m3fn, put "
            "':f8e4m3' after the file's name; the fnuz types take "
            "':f8e4m3fnuz' and ':f8e5m2fnuz'; else save the array as float32");
  EXPECT_NE(read("|V1", {}).find("or if float8_e5m2, ':f8e5m2'"),
            std::string::npos);
}

TEST(Npy, FaultsAreNamed) {
  EXPECT_EQ(explain("1,2,3\n"),
            "it is not a .npy file; write one with numpy.save");
  EXPECT_EQ(explain(std::string("\x93NUMPY\4\0", 8)),
            "it is in version 4 of the .npy format, and tilec reads 1 to 3");
  EXPECT_EQ(explainFields("'<f4'", "(1,1,1,1,1,1,1,1,1)"),
            "it has over 8 dimensions, which is the limit");
  EXPECT_EQ(explainFields("'<f4'", "(4611686018427387904,)"),
            "its shape, f32[4611686018427387904], is too large");
  for (const char *shape : {"(-1,)", "(1 2)", "(99999999999999999999,)", "3",
                            "(1,), 'shape': (1,)"})
    EXPECT_EQ(explainFields("'<f4'", shape), "its header is damaged") << shape;
  EXPECT_EQ(explainFields("'\x1b[2J'", "()"), "its header is damaged");
  EXPECT_EQ(explainHeader("{'descr': '<f4', 'shape': ()}"),
            "its header is damaged");
}

} // namespace
