// Every MPI call. An error in one ends all the ranks, which is MPI's default.
//
// A rank that fails tells rank 0, which listens whenever it waits. So there is one message, and
// nobody is left waiting in an exchange that will never be complete.
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <thread>

#include "apps/distributed/world.hpp"

namespace coexec {
namespace {

using namespace std::chrono_literals;

enum Tag { data_tag, failure_tag };
constexpr std::size_t longest_message = std::size_t{1} << 30;

/// Waiting for another rank may take any time. Bytes in transit move only while they are polled.
enum class Wait { for_rank, for_bytes };

class Mpi final : public World {
 public:
  explicit Mpi(Report report) : World(report) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    meet_neighbours();
    if (rank_ == 0)
      MPI_Irecv(failure_.data(), failure_.size() - 1, MPI_CHAR, MPI_ANY_SOURCE, failure_tag,
                MPI_COMM_WORLD, &listening_);
  }

  std::size_t rank() const override { return rank_; }
  std::size_t size() const override { return size_; }
  Neighbourhood neighbourhood() const override { return neighbourhood_; }
  double seconds_waited() const override { return waited_; }

  void allreduce(std::span<std::int64_t> words) const override {
    // More than this takes many polls even after the last rank has come, so the ranks meet first.
    const bool bulky = words.size_bytes() > (std::size_t{32} << 10);
    if (bulky) complete(Wait::for_rank, MPI_Ibarrier);
    for (std::size_t at = 0; at < words.size(); at += longest_message) {
      complete(bulky ? Wait::for_bytes : Wait::for_rank, MPI_Iallreduce, MPI_IN_PLACE, &words[at],
               std::min(longest_message, words.size() - at), MPI_INT64_T, MPI_SUM);
    }
  }

  std::vector<std::string> allgather(std::string_view own) const override {
    if (own.size() > longest_message / size_)
      throw Error("the ranks have too much to exchange at once");
    const auto length = static_cast<int>(own.size());
    std::vector<int> lengths(size_);
    complete(Wait::for_rank, MPI_Iallgather, &length, 1, MPI_INT, lengths.data(), 1, MPI_INT);
    std::vector<int> starts(size_ + 1);
    std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
    std::string bytes(starts.back(), '\0');
    complete(Wait::for_bytes, MPI_Iallgatherv, own.data(), length, MPI_BYTE, bytes.data(),
             lengths.data(), starts.data(), MPI_BYTE);
    std::vector<std::string> all;
    for (int rank = 0; rank < size_; ++rank)
      all.push_back(bytes.substr(starts[rank], lengths[rank]));
    return all;
  }

  // The length goes first, and synchronously, so that senders cannot fill the memory of one that is
  // busy.
  void send(std::size_t to, std::string_view bytes) const override {
    const std::uint64_t length = bytes.size();
    complete(Wait::for_rank, MPI_Issend, &length, 1, MPI_UINT64_T, to, data_tag);
    complete(Wait::for_bytes, MPI_Isend, bytes.data(), bytes.size(), MPI_BYTE, to, data_tag);
  }

  std::string receive(std::size_t from) const override {
    std::string bytes(next_length(from), '\0');
    complete(Wait::for_bytes, MPI_Irecv, bytes.data(), bytes.size(), MPI_BYTE, from, data_tag);
    return bytes;
  }

  void receive_into(std::size_t from, std::span<std::byte> bytes) const override {
    next_length(from);
    complete(Wait::for_bytes, MPI_Irecv, bytes.data(), bytes.size(), MPI_BYTE, from, data_tag);
  }

  void fail(int status, std::string_view message) const override {
    if (rank_ != 0) {
      const std::string text =
          static_cast<char>(status) + std::string(message.substr(0, failure_.size() - 2));
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isend(text.data(), static_cast<int>(text.size()), MPI_CHAR, 0, failure_tag,
                MPI_COMM_WORLD, &request);
      // Rank 0 ends this one, unless it is in a very long pass.
      for (int tick = 0, sent = 0; tick < 3000; ++tick) {
        MPI_Test(&request, &sent, MPI_STATUS_IGNORE);
        std::this_thread::sleep_for(10ms);
      }
    }
    report_(message);
    MPI_Abort(MPI_COMM_WORLD, status);
  }

  void close() const override {
    complete(Wait::for_rank, MPI_Ibarrier);
    if (rank_ == 0) {
      MPI_Cancel(&listening_);
      MPI_Wait(&listening_, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
  }

 private:
  /// A core counts as a fraction for each rank that may run on it.
  void meet_neighbours() {
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    int index = 0;
    int count = 0;
    MPI_Comm_rank(machine, &index);
    MPI_Comm_size(machine, &count);
    cpu_set_t mask{};
    sched_getaffinity(0, sizeof mask, &mask);
    std::vector<int> users(CPU_SETSIZE);
    for (int core = 0; core < CPU_SETSIZE; ++core) users[core] = CPU_ISSET(core, &mask) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
    MPI_Comm_free(&machine);
    cpu_set_t launchers{};
    sched_getaffinity(getppid(), sizeof launchers, &launchers);
    unsigned idle = 0;
    for (int core = 0; core < CPU_SETSIZE; ++core)
      idle += CPU_ISSET(core, &launchers) && users[core] == 0 ? 1 : 0;
    double cores = 1e-6;
    for (int core = 0; core < CPU_SETSIZE; ++core)
      cores += CPU_ISSET(core, &mask) ? 1.0 / users[core] : 0;
    neighbourhood_ = {static_cast<unsigned>(index), static_cast<unsigned>(count),
                      count > 1 ? std::max(1U, static_cast<unsigned>(cores)) : 0, idle};
  }

  std::uint64_t next_length(std::size_t from) const {
    std::uint64_t length = 0;
    complete(Wait::for_rank, MPI_Irecv, &length, 1, MPI_UINT64_T, from, data_tag);
    return length;
  }

  // MPI's own waits spin, which takes a core from a rank that is still working. This one spins only
  // at first. Its sleeps are then a small part of the wait so far, and so is the delay they add.
  template <class Start, class... Arguments>
  void complete(Wait wait, Start start, Arguments... arguments) const {
    using Seconds = std::chrono::duration<double>;
    constexpr Seconds shortest_sleep = 20us;
    // On a shared core, time spent spinning is taken from the next pass.
    const Seconds spin = wait == Wait::for_rank ? 50us : 1ms;
    const Seconds longest_sleep = wait == Wait::for_rank ? 4ms : shortest_sleep;
    const double began = MPI_Wtime();
    MPI_Request request = MPI_REQUEST_NULL;
    start(arguments..., MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
      int failed = 0;
      if (rank_ == 0) MPI_Test(&listening_, &failed, MPI_STATUS_IGNORE);
      if (failed != 0) fail(failure_[0], &failure_[1]);
      const Seconds so_far(MPI_Wtime() - began);
      if (so_far > spin)
        std::this_thread::sleep_for(std::clamp(so_far / 64, shortest_sleep, longest_sleep));
    }
    waited_ += MPI_Wtime() - began;
  }

  int rank_ = 0;
  int size_ = 1;
  Neighbourhood neighbourhood_;
  std::array<char, 4096> failure_{};  ///< An exit status, and a message.
  mutable MPI_Request listening_ = MPI_REQUEST_NULL;
  mutable double waited_ = 0;
};

}  // namespace
}  // namespace coexec

coexec::World* coexec_join_mpi(coexec::World::Report report) { return new coexec::Mpi(report); }
