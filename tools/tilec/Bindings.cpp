#include "tools/tilec/Bindings.h"

#include "tools/tilec/Commands.h"

#include <charconv>

using llvm::StringRef;

namespace tilec::cli {

std::vector<Binding> splitBindings(std::span<const std::string> words) {
  std::vector<Binding> bindings;
  for (StringRef word : words) {
    auto [name, value] = word.split('=');
    if (name.empty() || value.empty())
      throw UsageError("error: expected NAME=VALUE, but found '" + word.str() +
                       "'");
    bindings.push_back({name, value});
  }
  return bindings;
}

static std::optional<ArgumentValue> parseNumber(StringRef text) {
  std::string plain = text.str();
  if (llvm::isDigit(text.ltrim("+-").substr(0, 1).str()[0]))
    std::erase(plain, '_');
  StringRef digits = plain;
  digits.consume_front("+");
  // A leading zero does not mean octal.
  unsigned radix = digits.contains_insensitive("0x") ? 0 : 10;
  if (int64_t integer = 0; !digits.getAsInteger(radix, integer))
    return integer;
  if (uint64_t large = 0; !digits.getAsInteger(radix, large))
    return large;
  double real = 0;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), real);
  if (error == std::errc() && end == digits.end())
    return real;
  return std::nullopt;
}

ArgumentValue parseValue(StringRef text) {
  if (text == "None")
    return None{};
  if (text == "True" || text == "true")
    return true;
  if (text == "False" || text == "false")
    return false;
  if (std::optional<ElementType> type = parseElementType(text))
    return *type;
  if (std::optional<ArgumentValue> number = parseNumber(text))
    return *number;
  if (text.size() >= 2 && text.front() == text.back() &&
      (text.front() == '"' || text.front() == '\''))
    text = text.drop_front().drop_back();
  return std::string_view(text);
}

static TensorView describeTensor(ElementType type, StringRef shape) {
  TensorView view{.type = type};
  for (StringRef extent : llvm::split(shape, ',')) {
    if (shape.empty())
      break;
    if (view.rank == TensorView::kMaxRank)
      throw Error("it has too many dimensions");
    uint32_t value = 0;
    if (extent.trim().getAsInteger(10, value))
      throw Error("'" + extent.str() + "' is not an extent");
    view.shape[view.rank++] = value;
  }
  constexpr int64_t kMostBytes = int64_t{1} << 44;
  if (view.makeRowMajor().value_or(kMostBytes) >= kMostBytes)
    throw Error("it is too large");
  return view;
}

TensorSource parseTensorSource(StringRef text) {
  TensorSource source;
  auto [head, rest] = text.split('[');
  if (std::optional<ElementType> type = parseElementType(head);
      type && rest.contains(']') && !rest.contains(".npy")) {
    auto [shape, views] = rest.split(']');
    source.described = describeTensor(*type, shape);
    source.views = views;
    return source;
  }
  source.isAlias = text.consume_front("@");
  size_t end = text.size();
  if (source.isAlias) {
    end = text.find_first_of("[.:");
  } else if (size_t at = text.rfind(".npy");
             at != StringRef::npos && !text.substr(at).contains('/') &&
             text.substr(at + 4).find_first_of("[.:") == 0) {
    end = at + 4;
  } else if (parseElementType(text.rsplit(':').second)) {
    end = text.rfind(':');
  }
  source.origin = text.take_front(end);
  source.views = text.substr(source.origin.size());

  // The type is after the one colon that no brackets hold.
  StringRef views = source.views;
  for (size_t at = 0; at < views.size(); ++at) {
    if (views[at] == '[')
      at = views.find(']', at);
    if (at == StringRef::npos)
      break;
    if (views[at] != ':')
      continue;
    StringRef name = views.substr(at + 1).take_while(llvm::isAlnum);
    source.type = parseElementType(name);
    if (source.isAlias)
      throw Error("memory that is passed again cannot be converted");
    if (!source.type)
      throw Error("'" + name.str() + "' is not an element type, such as bf16");
    source.views.erase(at, name.size() + 1);
    break;
  }
  return source;
}

} // namespace tilec::cli
