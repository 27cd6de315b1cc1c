// Ranks that are threads, so that a test can say when rows move and where.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "apps/distributed/collective.hpp"

namespace coexec::test {

class ThreadRank final : public Collective {
 public:
  static void run(std::size_t size, const std::function<void(const Collective&)>& job) {
    Post post;
    std::vector<std::jthread> threads;
    for (std::size_t rank = 0; rank < size; ++rank)
      threads.emplace_back([&, rank] { job(ThreadRank(post, rank, size)); });
  }

  std::size_t rank() const override { return rank_; }
  std::size_t size() const override { return size_; }

  void allreduce(std::span<std::int64_t> words) const override {
    const std::vector<std::int64_t> all = join<std::int64_t>(words);
    for (std::size_t at = 0; at < words.size(); ++at) {
      std::uint64_t sum = 0;
      for (std::size_t rank = 0; rank < size_; ++rank) sum += all[rank * words.size() + at];
      words[at] = static_cast<std::int64_t>(sum);
    }
  }

  std::vector<std::string> allgather(std::string_view own) const override {
    for (std::size_t rank = 0; rank < size_; ++rank) send(rank, own);
    std::vector<std::string> all;
    for (std::size_t rank = 0; rank < size_; ++rank) all.push_back(receive(rank));
    return all;
  }

  void send(std::size_t to, std::string_view bytes) const override {
    const std::lock_guard lock(post_.mutex);
    post_.boxes[{rank_, to}].emplace_back(bytes);
    post_.sent.notify_all();
  }

  std::string receive(std::size_t from) const override {
    std::unique_lock lock(post_.mutex);
    std::deque<std::string>& box = post_.boxes[{from, rank_}];
    post_.sent.wait(lock, [&] { return !box.empty(); });
    std::string bytes = std::move(box.front());
    box.pop_front();
    return bytes;
  }

 private:
  struct Post {
    std::mutex mutex;
    std::condition_variable sent;
    std::map<std::pair<std::size_t, std::size_t>, std::deque<std::string>> boxes;
  };

  ThreadRank(Post& post, std::size_t rank, std::size_t size)
      : post_(post), rank_(rank), size_(size) {}

  Post& post_;
  std::size_t rank_;
  std::size_t size_;
};

}  // namespace coexec::test
