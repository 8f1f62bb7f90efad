#include "runtime/kernel/Binder.h"

#include "runtime/kernel/Extents.h"

#include <algorithm>
#include <bit>

namespace tilec {

using Kind = Parameter::Kind;

uint64_t fingerprint(const ArgumentValue &value) {
  if (const auto *integer = std::get_if<int64_t>(&value))
    return *integer;
  if (const auto *type = std::get_if<ElementType>(&value))
    return static_cast<uint64_t>(*type);
  if (const auto *flag = std::get_if<bool>(&value))
    return *flag;
  if (const auto *real = std::get_if<double>(&value))
    return std::bit_cast<uint64_t>(*real);
  const auto *text = std::get_if<std::string_view>(&value);
  return text ? text->size() : 0;
}

Binder::Binder(Signature source) : signature(std::move(source)) {
  for (const Parameter &parameter : signature.parameters) {
    Annotation &annotation = annotations.emplace_back();
    if (const auto *name = std::get_if<std::string>(&parameter.elementType))
      annotation.type = signature.find(*name);
    for (const ExtentExpr &extent : parameter.shape)
      annotation.extents.push_back(extent.kind == ExtentExpr::Kind::Name
                                       ? signature.find(extent.name)
                                       : -1);
    annotation.hasExpression = std::ranges::count(annotation.extents, -1) > 0;

    int index = static_cast<int>(annotations.size()) - 1;
    if (parameter.isTensor())
      tensors.push_back(index);
    if (parameter.isList)
      lists.push_back(index);
    annotation.isPerMember = isPerMember(signature, parameter);
    if (parameter.isWritable())
      writables.push_back(index);
    if (parameter.optional || parameter.defaults.size() == 1)
      defaulted.push_back(index);
    if (parameter.kind == Kind::Scalar)
      scalars.push_back(index);
    else if (parameter.kind != Kind::Extent)
      keyed.push_back(index);
    written += !parameter.isImplied();
    annotation.isFreeScalar =
        parameter.kind == Kind::Scalar &&
        std::ranges::none_of(signature.parameters, [&](const Parameter &user) {
          return std::ranges::any_of(user.shape, [&](const ExtentExpr &extent) {
            return mentions(extent, parameter.name);
          });
        });
  }
}

std::span<const uint64_t> Binder::outline(std::array<uint64_t, 2> head,
                                          std::span<const NamedValue> arguments,
                                          std::vector<uint64_t> &room) const {
  constexpr size_t kMostWords = 2 + 2 * TensorView::kMaxRank;
  constexpr uint64_t kAlignment = 16;
  size_t most = head.size() + kMostWords * arguments.size();
  for (const NamedValue &argument : arguments) {
    if (const auto *text = std::get_if<std::string_view>(&argument.value))
      most += text->size();
    else if (const auto *list = std::get_if<TensorList>(&argument.value))
      most += kMostWords * list->size();
  }
  if (room.size() < most)
    room.resize(most);

  uint64_t *next = std::ranges::copy(head, room.data()).out;
  auto addTensor = [&](const TensorView &tensor) {
    *next++ = tensor.rank << 16 | static_cast<int>(tensor.type) << 8 |
              (tensor.address ? tensor.address % kAlignment : kAlignment);
    for (int dim = 0; dim < tensor.rank; ++dim) {
      *next++ = tensor.shape[dim];
      *next++ = tensor.strides[dim];
    }
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto &[name, value] = arguments[i];
    // An unknown name gives a number that no parameter has.
    size_t parameter =
        name.empty() ? i : static_cast<uint32_t>(signature.find(name));
    *next++ = parameter << 8 | value.index() << 1 | name.empty();
    if (const auto *tensor = std::get_if<TensorView>(&value)) {
      addTensor(*tensor);
    } else if (const auto *list = std::get_if<TensorList>(&value)) {
      *next++ = list->size();
      for (const TensorView &member : *list)
        addTensor(member);
    } else if (parameter >= annotations.size() ||
               !annotations[parameter].isFreeScalar) {
      const auto *large = std::get_if<uint64_t>(&value);
      *next++ = large ? *large : fingerprint(value);
      if (const auto *text = std::get_if<std::string_view>(&value))
        next = std::ranges::copy(*text, next).out;
    }
  }
  return {room.data(), next};
}

} // namespace tilec
