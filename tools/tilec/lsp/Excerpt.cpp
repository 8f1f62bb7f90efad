#include "tools/tilec/lsp/Excerpt.h"

#include "llvm/ADT/STLExtras.h"

namespace tilec::lsp {

void Excerpt::substitute(syntax::SourceRange range,
                         llvm::StringRef replacement) {
  uint32_t begin = text.size();
  text += replacement;
  pieces.push_back(
      {begin, static_cast<uint32_t>(text.size()), {range.begin, range.end}});
}

void Excerpt::append(const Excerpt &other) {
  uint32_t shift = text.size();
  text += other.text;
  for (auto [begin, end, source] : other.pieces)
    pieces.push_back({begin + shift, end + shift, source});
}

Offsets Excerpt::toDocument(syntax::SourceRange range) const {
  auto map = [&](uint32_t offset, bool isEnd) -> uint32_t {
    // An end belongs to the piece before a seam, and a start to the one after.
    auto after = llvm::partition_point(pieces, [&](const Piece &piece) {
      return piece.begin + isEnd <= offset;
    });
    if (after == pieces.begin())
      return pieces.empty() ? 0 : after->source.begin;
    const Piece &piece = after[-1];
    return offset >= piece.end
               ? piece.source.end
               : std::min(piece.source.begin + offset - piece.begin,
                          piece.source.end);
  };
  uint32_t first = map(range.begin, /*isEnd=*/false);
  return {first, std::max(first, map(range.end, /*isEnd=*/true))};
}

std::optional<uint32_t> Excerpt::fromDocument(uint32_t offset) const {
  for (const Piece &piece : llvm::reverse(pieces))
    if (piece.source.contains(offset))
      return std::min(piece.begin + offset - piece.source.begin, piece.end);
  return std::nullopt;
}

} // namespace tilec::lsp
