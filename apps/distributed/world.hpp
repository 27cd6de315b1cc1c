// The ranks of the command. This class is one process on its own.
#pragma once

#include <memory>

#include "apps/distributed/collective.hpp"

namespace coexec {

class World : public Collective {
 public:
  /// This rank among those on its machine.
  struct Neighbourhood {
    unsigned index = 0;
    unsigned size = 1;
    unsigned cores = 0;       ///< Its part of those that it may run on. 0 if it need not share.
    unsigned idle_cores = 0;  ///< That the launcher has, and has bound no rank to.
  };
  /// Tells the user, and tidies up.
  using Report = void (*)(std::string_view message);

  explicit World(Report report) : report_(report) {}

  virtual Neighbourhood neighbourhood() const { return {}; }
  /// For other ranks, so far.
  virtual double seconds_waited() const { return 0; }
  /// Reports once, however many ranks fail, and ends them all. It returns only on its own.
  virtual void fail(int /*status*/, std::string_view message) const { report_(message); }
  virtual void close() const {}

 protected:
  Report report_;
};

/// Starts MPI only under a launcher such as mpirun.
std::unique_ptr<World> join_world(World::Report report);

}  // namespace coexec

/// MPI is in a module of its own, so that a run without it neither needs nor loads it.
extern "C" [[gnu::visibility("default")]] coexec::World* coexec_join_mpi(
    coexec::World::Report report);
