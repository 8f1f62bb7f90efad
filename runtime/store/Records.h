/// Turns plain data into bytes and back.
///
/// A number is LEB128, zigzagged if its type is signed. A string or a list is
/// its length, then its contents. A variant is its index, then its value. A
/// struct is a record: its length in bytes, then its fields, which one function
/// in this namespace names for both directions:
///
///   void listFields(auto &io, Input &input) {
///     auto &[parameter, first] = input;
///     io(parameter, first);
///   }
///
/// So `Input{3, 200}` is the bytes 3, 6, 200, 1. A record may end early, and a
/// struct that gains a field at its end can still read what was written before.

#ifndef TILEC_RUNTIME_STORE_RECORDS_H
#define TILEC_RUNTIME_STORE_RECORDS_H

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tilec::records {

/// The bytes do not hold what the reader expected.
class Malformed : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

class Writer {
public:
  void operator()(const auto &...values) { (put(values), ...); }
  const std::string &getBytes() const { return bytes; }

private:
  template <Number T>
  void put(const T &number) {
    auto bits = static_cast<uint64_t>(number);
    if constexpr (std::is_signed_v<T>)
      bits = bits << 1 ^ (number < 0 ? ~uint64_t{0} : 0);
    for (; bits >= 0x80; bits >>= 7)
      bytes += static_cast<char>(bits | 0x80);
    bytes += static_cast<char>(bits);
  }
  void put(const double &real) { put(std::bit_cast<uint64_t>(real)); }
  void put(const std::string &text) {
    put(text.size());
    bytes += text;
  }
  template <typename A, typename B>
  void put(const std::pair<A, B> &pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename... Ts>
  void put(const std::variant<Ts...> &choice) {
    put(choice.index());
    std::visit([&](const auto &held) { put(held); }, choice);
  }
  template <typename T>
  void put(const T &value) {
    if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto &element : value)
        put(element);
    } else {
      Writer record;
      listFields(record, const_cast<T &>(value));
      put(record.bytes);
    }
  }

  std::string bytes;
};

class Reader {
public:
  explicit Reader(std::string_view bytes, int depth = 0)
      : bytes(bytes), depth(depth) {}

  /// Reads a whole record. Fields past its end keep their values.
  void operator()(auto &...values) {
    ((bytes.empty() ? void() : get(values)), ...);
    require(bytes.empty(), "a record has unknown fields");
  }

private:
  static void require(bool holds, const char *otherwise) {
    if (!holds)
      throw Malformed(otherwise);
  }

  uint64_t getBits() {
    uint64_t bits = 0;
    for (int shift = 0;; shift += 7) {
      require(!bytes.empty() && shift < 64, "a number does not end");
      auto byte = static_cast<uint8_t>(bytes.front());
      bytes.remove_prefix(1);
      bits |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80)
        return bits;
    }
  }
  /// Everything takes a byte at least, which bounds what a count can allocate.
  size_t getCount() {
    uint64_t count = getBits();
    require(count <= bytes.size(), "a length passes the end of its record");
    return count;
  }
  std::string_view getSpan() {
    size_t count = getCount();
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  }

  template <Number T>
  void get(T &number) {
    uint64_t bits = getBits();
    if constexpr (std::is_signed_v<T>)
      bits = bits >> 1 ^ -(bits & 1);
    number = static_cast<T>(bits);
    require(static_cast<uint64_t>(number) == bits, "a number is too large");
  }
  void get(double &real) { real = std::bit_cast<double>(getBits()); }
  void get(std::string &text) { text = getSpan(); }
  template <typename A, typename B>
  void get(std::pair<A, B> &pair) {
    get(pair.first);
    get(pair.second);
  }
  template <typename... Ts>
  void get(std::variant<Ts...> &choice) {
    uint64_t wanted = getBits(), index = 0;
    require(wanted < sizeof...(Ts), "a choice is of an unknown kind");
    ((index++ == wanted ? get(choice.template emplace<Ts>()) : void()), ...);
  }
  template <typename T>
  void get(std::vector<T> &list) {
    for (size_t count = getCount(); count > 0; --count)
      get(list.emplace_back());
  }
  template <typename T, size_t N>
  void get(std::array<T, N> &list) {
    size_t count = getCount();
    require(count <= N, "a list is too long");
    for (size_t i = 0; i < count; ++i)
      get(list[i]);
  }
  template <typename Key, typename Value>
  void get(std::map<Key, Value> &map) {
    std::vector<std::pair<Key, Value>> entries;
    get(entries);
    map.insert(entries.begin(), entries.end());
  }
  template <typename T>
  void get(T &value) {
    constexpr int kDeepest = 512;
    require(depth < kDeepest, "records are nested too deeply");
    Reader record(getSpan(), depth + 1);
    listFields(record, value);
  }

  std::string_view bytes;
  int depth;
};

} // namespace tilec::records

#endif // TILEC_RUNTIME_STORE_RECORDS_H
