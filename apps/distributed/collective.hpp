// All that a job sees of the ranks, the processes that each hold the next run of its rows. This
// class is one process on its own, for which every call does nothing; mpi.cpp has the other kind.
#pragma once

#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <coexec/types.hpp>

#include "kernels/exact/exact_sum.hpp"

namespace coexec {

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Where one rank's run lies among all.
struct Place {
  bool holds(std::size_t index) const { return index >= own.begin && index < own.end; }

  Range own;
  std::size_t all = 0;
};

/// Every rank makes the same calls in the same order, apart from sending and receiving.
class Collective {
 public:
  virtual ~Collective() = default;

  virtual std::size_t rank() const { return 0; }
  virtual std::size_t size() const { return 1; }
  /// Sums over the ranks, in place.
  virtual void allreduce(std::span<std::int64_t> /*words*/) const {}
  /// Each rank's bytes.
  virtual std::vector<std::string> allgather(std::string_view own) const {
    return {std::string(own)};
  }
  virtual void send(std::size_t /*to*/, std::string_view /*bytes*/) const {
    throw Error("there is no other rank");
  }
  virtual std::string receive(std::size_t /*from*/) const { throw Error("there is no other rank"); }
  /// For a message whose size is known.
  virtual void receive_into(std::size_t from, std::span<std::byte> bytes) const {
    std::memcpy(bytes.data(), receive(from).data(), bytes.size());
  }

  /// Each rank's values, one after another.
  template <class T>
  std::vector<T> join(std::span<const T> own) const {
    std::vector<T> all;
    for (const std::string& bytes : allgather(bytes_of(own))) {
      all.resize(all.size() + bytes.size() / sizeof(T));
      if (!bytes.empty())
        std::memcpy(&all[all.size() - bytes.size() / sizeof(T)], bytes.data(), bytes.size());
    }
    return all;
  }

  template <class T>
  std::vector<T> each(const T& own) const {
    return join<T>({&own, 1});
  }

  /// Each rank's texts, one after another. None may have a NUL.
  std::vector<std::string> join_texts(std::span<const std::string> own) const {
    std::string bytes;
    for (const std::string& text : own) (bytes += text) += '\0';
    const std::vector<char> all = join<char>(bytes);
    std::vector<std::string> texts;
    for (std::size_t at = 0; at < all.size(); at += texts.back().size() + 1)
      texts.emplace_back(&all[at]);
    return texts;
  }

  /// Replaces each value by all the ranks' combined, in order, with its `include`.
  template <class T>
  void combine(std::vector<T>& own) const {
    const std::vector<T> all = join<T>(own);
    for (std::size_t at = 0; at < all.size(); ++at)
      at < own.size() ? void(own[at] = all[at]) : own[at % own.size()].include(all[at]);
  }

  Place place(std::size_t count) const {
    const std::vector<std::size_t> counts = each(count);
    const std::size_t before = std::reduce(counts.data(), counts.data() + rank());
    return {{before, before + count}, std::reduce(counts.begin(), counts.end())};
  }

  /// A sum of zeros and one value is that value, so this also shares values that one rank has each.
  template <class T>
  void add_up(std::vector<T>& values) const {
    if (size() == 1 || values.empty()) return;
    std::vector<std::int64_t> words((values.size() * sizeof(T) + 7) / 8);
    std::memcpy(words.data(), values.data(), values.size() * sizeof(T));
    allreduce(words);
    std::memcpy(values.data(), words.data(), values.size() * sizeof(T));
  }

  void add_up(std::span<ExactSum> sums) const {
    if (size() == 1) return;
    std::vector<std::int64_t> words(sums.size() * ExactSum::word_count);
    const auto words_of = [&](std::size_t i) {
      return std::span(words).subspan(i * ExactSum::word_count);
    };
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].add_to(words_of(i));
    allreduce(words);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = ExactSum(words_of(i));
  }
};

inline const Collective& alone() {
  static const Collective one;
  return one;
}

}  // namespace coexec
