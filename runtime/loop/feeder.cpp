#include "runtime/loop/feeder.hpp"

#include <bit>

#include "runtime/loop/launcher.hpp"
#include "runtime/loop/offer.hpp"
#include "runtime/loop/stager.hpp"

namespace coexec::detail {
namespace {

/// A display GPU kills long kernels, and cancellation waits for the running one.
constexpr double longest_launch_seconds = 0.1;
constexpr std::size_t launch_growth = 16;
constexpr double deadline_factor = 20;

/// Asks the queue until it gives chunks, or none for good. Meanwhile the workers have the cores.
std::optional<Claim> next_claim(Pass& pass, Device& device, std::size_t side,
                                std::optional<Claim> last) {
  for (;; last.reset()) {
    const unsigned seen = pass.changed().epoch();
    const std::optional<Claim> claim = pass.queue().next(side, last, pass.now());
    if (!claim || !claim->chunks.empty()) return claim;
    device.set_deadline(device.patience() + watch_seconds);
    pass.changed().sleep(seen, std::min(watch_seconds, claim->started - pass.now()));
  }
}

class Feeder {
 public:
  Feeder(const std::shared_ptr<Binding>& binding, Session& session, Pass& pass, std::size_t side)
      : binding_(binding),
        device_(*binding->device),
        session_(session),
        pass_(pass),
        side_(side),
        stager_(binding, session, pass, stats_),
        has_partials_(has(Role::partial)),
        updates_in_place_(has(Role::inout)) {}

  /// Whatever stops it, a device that has not failed is left idle, and ready for other passes.
  void run(const Claim& first) {
    try {
      return run_claims(first);
    } catch (const Cancelled&) {
      // The pass has failed, and may be over.
    } catch (...) {
      blame_loop(*binding_);
    }
    pass_.queue().withdraw(side_);
    session_.set_busy({}, {});
    try {
      // It may have updated a mirror in place, which cannot be done again.
      drain();
      if (next_.begun) stager_.spoil(next_);
      pass_.record(side_, stats_, spans_);
    } catch (const Cancelled&) {
      // The same.
    }
    session_.wait();
    release(running_);
    release(next_);
  }

 private:
  void run_claims(std::optional<Claim> claim) {
    transfer(Span::Kind::upload, {}, [&] { stager_.begin_pass(); });
    claim->started = pass_.now();
    const std::size_t sent_first = stats_.bytes_to_device;
    Stager::Moved moved;
    while (claim) {
      // A chunk kernel has been warmed up, but any other first launch may build programs.
      const bool telling = binding_->largest_launch > 0 ||
                           (!binding_->body->enqueue && !binding_->body->whole_arrays);
      run_claim(pass_.setup().items_of(claim->chunks));
      const Stager::Moved now = stager_.take_moved();
      claim->moving = now.seconds + std::exchange(awaiting_moves_, 0);
      moved = {moved.bytes + now.bytes, moved.seconds + claim->moving};
      claim = next_claim(pass_, device_, side_, telling ? claim : std::nullopt);
    }
    device_.uploaded(moved.bytes, moved.seconds);
    const std::size_t copied =
        stats_.bytes_to_device + stats_.bytes_to_host - sent_first - moved.bytes;
    if (const double steady = stats_.busy_seconds - moved.seconds; steady > 0)
      binding_->copying_cores = static_cast<double>(copied) / steady / core_copy_rate;
    if (!unconfirmed_.empty() && !pass_.stopped()) {
      next_.confirms = true;
      conclude();
      next_.commands = std::exchange(session_.commands(), {});
      finish(next_);
    }
    const auto access = pass_.host_access(device_);
    pass_.record(side_, stats_, spans_);
    pass_.queue().retire(side_, pass_.now());
  }

  bool has(Role role) const {
    return std::ranges::any_of(binding_->body->arguments, [role](const Array& array) {
      return array.state()->role() == role;
    });
  }

  /// Two pieces are in flight: the next is uploaded and enqueued while the last one runs.
  void run_claim(Range items) {
    const double started = pass_.now();
    session_.set_busy(pass_.setup().caches, items);
    // The wait is on another device, whose own deadline covers it.
    device_.set_deadline(2 * startup_patience * device_.patience());
    const bool recalled = pass_.recall(items, device_.location());
    device_.set_deadline(device_.patience());

    // Partials normally stay on the device until the pass ends, and a loss runs all its chunks
    // again. An update in place cannot be repeated, so there they are committed with each piece.
    const bool lockstep = has_partials_ && updates_in_place_;
    while (recalled && !items.empty() && !pass_.stopped()) {
      next_ = stager_.cut({items.begin, items.begin + timely(items.size())});
      items.begin = next_.items.end;
      if (next_.alone || binding_->largest_launch < next_.items.size()) drain();
      set_deadline(next_.items.size() + running_.items.size());
      transfer(Span::Kind::upload, next_.items, [&] { stager_.upload(next_); });
      launch_next();
      stager_.download(next_, !items.empty());
      // The partials come with the pass's last piece, so that it costs one wait.
      next_.confirms =
          lockstep || !has_partials_ || (items.empty() && pass_.queue().unclaimed() == 0);
      if (next_.confirms) conclude();
      next_.commands = std::exchange(session_.commands(), {});
      drain();
      running_ = std::exchange(next_, {});
      if (lockstep || binding_->largest_launch < running_.items.size()) drain();
      if (lockstep) stager_.reset_partials();
    }
    drain();
    session_.set_busy({}, {});
    stats_.busy_seconds += pass_.now() - started;
  }

  void launch_next() {
    next_.launched = pass_.now();
    const Launcher launcher(binding_, session_, next_.items, next_.arguments, stager_.scalars(),
                            &pass_);
    try {
      launcher.launch();
    } catch (...) {
      next_.begun = launcher.began();
      throw;
    }
    next_.begun = true;
    last_arguments_ = next_.arguments;
    ++stats_.launches;
  }

  void conclude() {
    if (binding_->tuning.conclude && has_partials_) {
      binding_->tuning.conclude(
          Launcher(binding_, session_, {}, last_arguments_, stager_.scalars(), &pass_));
    }
    stager_.download_partials(next_);
  }

  void drain() {
    if (!running_.items.empty()) finish(running_);
    running_ = {};
  }

  static void release(Piece& piece) {
    for (const Piece::Result& result : std::exchange(piece.results, {})) result.reading.release();
  }

  /// How many of `count` items make a launch that is sure to be short.
  std::size_t timely(std::size_t count) const {
    const Binding& binding = *binding_;
    double most =
        static_cast<double>(std::max(pass_.setup().chunk, launch_growth * binding.largest_launch));
    if (binding.seconds_per_item > 0) {
      // Until a launch fills a GPU, it takes as long as one chunk does, and so must be let grow.
      const double seconds = std::max(longest_launch_seconds, 2.5 * binding.chunk_seconds);
      most = std::min(most, seconds / binding.seconds_per_item);
    }
    if (static_cast<double>(count) <= most) return count;
    const std::size_t rounded = std::bit_floor(static_cast<std::size_t>(most));
    // Below a chunk a launch may not fill the device, and would take as long.
    const std::size_t least = std::max(rounded, pass_.setup().chunk);
    return std::min(count, round_up(least, binding.grain));
  }

  void set_deadline(std::size_t items) {
    // A callback builds its programs when it is first called, and so does PoCL.
    if (binding_->largest_launch == 0) return device_.allow_building();
    const double predicted = binding_->seconds_per_item * static_cast<double>(items);
    device_.set_deadline(std::max(device_.patience(), deadline_factor * predicted));
  }

  void finish(Piece& piece) {
    if (piece.moved) {
      const double began = pass_.now();
      wait_for(piece.moved);
      awaiting_moves_ += pass_.now() - began;
    }
    await(piece);
    const double began = std::max(piece.launched, last_finished_);
    last_finished_ = pass_.now();
    if (!piece.items.empty()) {
      if (2 * piece.items.size() >= binding_->largest_launch) {
        binding_->seconds_per_item =
            (last_finished_ - began) / static_cast<double>(piece.items.size());
      }
      if (piece.items.size() <= pass_.setup().chunk)
        binding_->chunk_seconds = last_finished_ - began;
      binding_->largest_launch = std::max(binding_->largest_launch, piece.items.size());
      trace(Span::Kind::compute, piece.items, began);
    }

    transfer(Span::Kind::download, piece.items, [&] {
      const auto access = pass_.host_access(device_);
      try {
        stager_.deliver(piece);
      } catch (...) {
        // Part of it has been merged, so the items can neither be committed nor run again.
        pass_.stop(std::current_exception());
        throw Cancelled();
      }
      unconfirmed_.add(piece.items);
      if (!piece.confirms) return;
      for (const Range items : unconfirmed_.ranges()) {
        pass_.commit(items);
        pass_.record(side_, {.items = items.size()}, {});
      }
      unconfirmed_.clear();
    });
    release(piece);
  }

  /// Also learns whether the driver spins.
  void await(Piece& piece) {
    constexpr double telling_wait = 0.5e-3;
    constexpr double enough_seconds = 5e-3;
    Binding& binding = *binding_;
    const bool timed = binding.waited_seconds < enough_seconds;
    const double began = pass_.now();
    const double cpu_began = timed ? thread_cpu_seconds() : 0;
    // The last command first: the others are then done, and the thread sleeps only once.
    for (auto result = piece.results.rbegin(); result != piece.results.rend(); ++result) {
      wait_for(result->reading.arrived);
    }
    piece.commands.confirm();
    if (const double waited = pass_.now() - began; timed && waited > telling_wait) {
      binding.waited_seconds += waited;
      binding.waited_cpu_seconds += thread_cpu_seconds() - cpu_began;
      device_.set_spins(binding.waited_cpu_seconds > 0.4 * binding.waited_seconds);
    }
  }

  template <class Move>
  void transfer(Span::Kind kind, Range items, Move move) {
    const double began = pass_.now();
    const std::size_t sent = stats_.bytes_to_device;
    move();
    stats_.transfer_seconds += pass_.now() - began;
    const bool moved = kind == Span::Kind::upload ? stats_.bytes_to_device > sent
                                                  : stats_.bytes_to_host > traced_to_host_;
    if (kind == Span::Kind::download) traced_to_host_ = stats_.bytes_to_host;
    if (moved) trace(kind, items, began);
  }

  void trace(Span::Kind kind, Range items, double began) {
    if (pass_.setup().trace) spans_.push_back({kind, side_, 0, items, began, pass_.now() - began});
  }

  std::shared_ptr<Binding> binding_;
  Device& device_;
  Session& session_;
  Pass& pass_;
  std::size_t side_;
  SideStats stats_;
  std::vector<Span> spans_;
  Stager stager_;
  Piece running_;
  Piece next_;
  std::vector<cl_mem> last_arguments_;
  bool has_partials_;
  bool updates_in_place_;
  Intervals unconfirmed_;  ///< Items that have run, whose partials are still on the device.
  double last_finished_ = 0;
  double awaiting_moves_ = 0;
  std::size_t traced_to_host_ = 0;
};

}  // namespace

void feed(const std::shared_ptr<Binding>& binding, Session& session, Pass& pass, std::size_t side,
          bool late) {
  if (!pass.join(side)) return;
  if (late) pass.queue().join(side, offer_of(*binding, pass.setup()));
  if (const std::optional<Claim> claim = next_claim(pass, *binding->device, side, std::nullopt))
    Feeder(binding, session, pass, side).run(*claim);
  pass.leave(side);
}

}  // namespace coexec::detail
