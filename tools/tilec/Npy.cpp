#include "tools/tilec/Npy.h"

#include "tilec/Error.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace tilec::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// Such as `f4`.
std::string getTypeCode(ElementType type) {
  const ElementInfo &info = getInfo(type);
  return "biuf"[static_cast<int>(info.kind)] + std::to_string(info.bytes);
}

/// Reads a Python dictionary such as
/// `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }`.
class HeaderParser {
public:
  HeaderParser(std::string_view text, std::optional<ElementType> wanted)
      : rest(text), wanted(wanted) {
    expect("{");
    bool hasType = false, hasOrder = false, hasShape = false;
    readList("}", [&] {
      std::string_view key = readString();
      expect(":");
      if (key == "descr" && !std::exchange(hasType, true))
        readType();
      else if (key == "fortran_order" && !std::exchange(hasOrder, true))
        readOrder();
      else if (key == "shape" && !std::exchange(hasShape, true))
        readShape();
      else
        fail();
    });
    skipSpaces();
    if (!hasType || !hasOrder || !hasShape || !rest.empty())
      fail();
  }

  TensorView view;
  bool isBigEndian = false, isColumnMajor = false;

private:
  [[noreturn]] static void fail() { throw Error("its header is damaged"); }

  void skipSpaces() {
    rest.remove_prefix(
        std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  }

  bool accept(std::string_view token) {
    skipSpaces();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      fail();
  }

  void readList(std::string_view end, const auto &readEntry) {
    while (!accept(end)) {
      readEntry();
      if (!accept(","))
        return expect(end);
    }
  }

  std::string_view readString() {
    char quote = accept("'") ? '\'' : (expect("\""), '"');
    size_t end = rest.find(quote);
    if (end == std::string_view::npos)
      fail();
    std::string_view text = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return text;
  }

  void readType() {
    if (accept("[") || accept("("))
      throw Error("it holds a structured array; save each field on its own");
    std::string_view code = readString();
    isBigEndian = code.starts_with('>');
    bool hasByteOrder = isBigEndian || code.starts_with('<');
    if (code.find_first_of("<>|=") == 0)
      code.remove_prefix(1);
    if (code.starts_with('O'))
      throw Error("it holds pickled Python objects; save an array of numbers");
    if (code == "f1" || code == "V1" || code == "V2") {
      view.type = findExtendedType(code, hasByteOrder);
      return;
    }
    for (size_t i = 0; i < kElementInfo.size(); ++i) {
      view.type = static_cast<ElementType>(i);
      if (getSavedType(view.type) == view.type &&
          getTypeCode(view.type) == code)
        return;
    }
    auto isPlain = [](char c) { return c >= ' ' && c <= '~'; };
    if (code.size() > 16 || !std::ranges::all_of(code, isPlain))
      fail();
    throw Error(
        "it holds NumPy's type '" + std::string(code) +
        "', which tilec lacks; save bools, integers, or floats of 16 to "
        "64 bits");
  }

  /// NumPy saves ml_dtypes' `float8_e5m2` as `<f1`, `bfloat16` as `<V2`, and
  /// all its other types as `<V1`. Once loaded again, they lose their byte
  /// order.
  ElementType findExtendedType(std::string_view code, bool hasByteOrder) const {
    using enum ElementType;
    if (code == "f1")
      return F8E5M2;
    if (code == "V2") {
      if (hasByteOrder || wanted == BF16)
        return BF16;
      throw Error("it holds pairs of bytes of no type; if they are bfloat16, "
                  "put ':bf16' after the file's name");
    }
    if (wanted && (wanted == F8E4M3 || isFnuz(*wanted) ||
                   (wanted == F8E5M2 && !hasByteOrder)))
      return *wanted;
    throw Error(
        std::string("it holds bytes of no type; if they are "
                    "float8_e4m3fn, put ':f8e4m3' after the file's name") +
        (hasByteOrder ? "" : ", or if float8_e5m2, ':f8e5m2'") +
        "; the fnuz types take ':f8e4m3fnuz' and ':f8e5m2fnuz'; else save the "
        "array as float32");
  }

  void readOrder() {
    isColumnMajor = accept("True");
    if (!isColumnMajor)
      expect("False");
  }

  void readShape() {
    expect("(");
    readList(")", [&] {
      if (view.rank == TensorView::kMaxRank)
        throw Error("it has over " + std::to_string(TensorView::kMaxRank) +
                    " dimensions, which is the limit");
      int64_t &extent = view.shape[view.rank++];
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), extent);
      if (error != std::errc() || extent < 0)
        fail();
      rest.remove_prefix(end - rest.data());
      accept("L"); // Python 2 wrote this after a long integer.
    });
  }

  std::string_view rest;
  std::optional<ElementType> wanted;
};

/// Removes the first `count` bytes, which are part of the header.
std::string_view takeHeader(std::string_view &bytes, size_t count) {
  if (bytes.size() < count)
    throw Error("it is cut short in its header");
  std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

HeaderParser parseHeader(std::string_view &bytes,
                         std::optional<ElementType> wanted) {
  if (bytes.starts_with("PK"))
    throw Error("it is a zip archive, such as .npz or .pt; save one array with "
                "numpy.save");
  if (bytes.starts_with('\x80'))
    throw Error("it is a pickled Python object; save an array with numpy.save");
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size())))
    throw Error("it is not a .npy file; write one with numpy.save");
  takeHeader(bytes, kMagic.size());
  int version = static_cast<uint8_t>(takeHeader(bytes, 2).front());
  if (version < 1 || version > 3)
    throw Error("it is in version " + std::to_string(version) +
                " of the .npy format, and tilec reads 1 to 3");
  size_t length = 0, shift = 0;
  for (char byte : takeHeader(bytes, version == 1 ? 2 : 4))
    length |= size_t{static_cast<uint8_t>(byte)} << 8 * shift++;
  return HeaderParser(takeHeader(bytes, length), wanted);
}

} // namespace

NpyArray parseNpy(std::string_view bytes, std::optional<ElementType> wanted) {
  HeaderParser header = parseHeader(bytes, wanted);
  TensorView &view = header.view;
  auto transposeIfColumnMajor = [&] {
    if (header.isColumnMajor) {
      std::reverse(view.shape.begin(), view.shape.begin() + view.rank);
      std::reverse(view.strides.begin(), view.strides.begin() + view.rank);
    }
  };
  transposeIfColumnMajor();
  std::optional<int64_t> size = view.makeRowMajor();
  transposeIfColumnMajor();
  if (!size)
    throw Error("its shape, " + formatType(view) + ", is too large");
  if (std::cmp_less(bytes.size(), *size))
    throw Error("it is cut short: " + formatType(view) + " takes " +
                std::to_string(*size) + " bytes, and it has " +
                std::to_string(bytes.size()));

  // As for NumPy, whatever follows the array is another's.
  std::string data(bytes.substr(0, *size));
  if (header.isBigEndian)
    for (auto at = data.begin(); at != data.end(); at += view.getElementBytes())
      std::reverse(at, at + view.getElementBytes());
  if (view.type == ElementType::Bool)
    for (char &flag : data)
      flag = flag ? 1 : 0;
  return {view, std::move(data)};
}

ElementType getSavedType(ElementType type) {
  using enum ElementType;
  return type == BF16 || type == F8E4M3 || type == F8E5M2 || isFnuz(type)
             ? F32
             : type;
}

std::string formatNpyHeader(const TensorView &view) {
  ElementType type = getSavedType(view.type);
  std::string text =
      std::string("{'descr': '") + (getInfo(type).bytes == 1 ? '|' : '<') +
      getTypeCode(type) + "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : view.getShape())
    text += std::to_string(extent) + ", ";
  text += "), }";
  // The elements start at a multiple of 64 bytes.
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  text.append(63 - (kPrefixBytes + text.size()) % 64, ' ').push_back('\n');
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

} // namespace tilec::cli
