// Gets a launch's arrays to the device and its results back, as each array's role says.
#pragma once

#include <utility>

#include "runtime/device/session.hpp"
#include "runtime/loop/binding.hpp"
#include "runtime/loop/pass.hpp"

namespace coexec::detail {

/// One launch: part of a claim that lies in one segment and fits a slot.
struct Piece {
  /// How one per-item argument reaches the kernel.
  enum class Route {
    direct,    ///< A window on a resident segment.
    gathered,  ///< Resident, but misaligned or across segments: copied to the slot on the device.
    streamed,  ///< Between the host and the slot.
    whole,     ///< In a buffer of all the items.
  };
  struct Window {
    std::shared_ptr<ArrayState> array;
    Route route = Route::direct;
    std::size_t slot_offset = 0;
  };
  struct Result {
    std::shared_ptr<ArrayState> array;
    Reading reading;
  };

  Range items;
  std::vector<Window> windows;
  const Block* slot = nullptr;
  bool alone = false;  ///< Its transfers may not happen under a running kernel.
  std::vector<cl_mem> arguments;
  std::vector<Buffer> views;
  std::vector<Result> results;
  Event moved;  ///< The arrival of its data, if some of that is to stay.
  Event done;
  Commands commands;   ///< All that its results depend on, since the last piece's.
  bool begun = false;  ///< Some of its launch may have run.
  double launched = 0;
  bool confirms = false;  ///< With its results, all that the device has run is on the host.
};

class Stager {
 public:
  Stager(std::shared_ptr<Binding> binding, Session& session, Pass& pass, SideStats& stats)
      : binding_(std::move(binding)), session_(session), pass_(pass), stats_(stats) {}

  /// Uploads the broadcasts that have changed, reads the scalars, and resets the partials.
  void begin_pass();
  std::span<const std::vector<std::byte>> scalars() const { return scalars_; }

  /// The longest piece at the start of `items` that can be one launch.
  Piece cut(Range items);
  /// Before the launch.
  void upload(Piece& piece);
  /// After it is enqueued. Enqueues the reads of its results.
  void download(Piece& piece, bool more_to_come);
  /// Adds the partials so far to the piece's results.
  void download_partials(Piece& piece);
  void reset_partials();
  /// Once the results have arrived, and with host access held.
  void deliver(const Piece& piece);

  /// After a launch that may have run in part: the device's copy of what it writes is of no use.
  void spoil(const Piece& piece);

  /// What has been sent of the arrays that last.
  struct Moved {
    std::size_t bytes = 0;
    double seconds = 0;
  };
  Moved take_moved() { return std::exchange(moved_, {}); }

 private:
  void send(const ArrayState& array, Range bytes, const Block& block, std::size_t offset);
  /// The same for what every pass sends, with the cores that the workers leave.
  void stream(const ArrayState& array, Range bytes, const Block& block, std::size_t offset);
  /// The same, with all the cores that it needs if it is to stay there.
  void move(const std::shared_ptr<ArrayState>& array, Range bytes, const Block& block,
            std::size_t offset);
  void use_usual_cores();
  Piece cut_whole(Range items);
  cl_mem upload_whole(const std::shared_ptr<ArrayState>& array, Range items);
  void refresh(const std::shared_ptr<ArrayState>& array, Range items);
  void copy_on_device(Piece& piece, const Piece::Window& window, bool to_slot);
  void read(Piece& piece, const std::shared_ptr<ArrayState>& array, const Block& block,
            std::size_t offset, std::size_t bytes, bool more_to_come);
  std::vector<Range> absent(const std::shared_ptr<ArrayState>& array, Range items);

  std::shared_ptr<Binding> binding_;
  Session& session_;
  Pass& pass_;
  SideStats& stats_;
  std::vector<std::vector<std::byte>> scalars_;
  std::size_t turn_ = 0;
  Moved moved_;
};

}  // namespace coexec::detail
