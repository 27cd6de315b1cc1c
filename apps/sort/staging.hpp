// Holds records on their way to buckets in a file, since writing to each of those maps a page.
#pragma once

#include "apps/common/paging.hpp"

namespace coexec::sort {

template <class Record>
class Staging {
 public:
  /// `places` are where each bucket's records go. It holds about `records` in all.
  Staging(const Runtime& runtime, std::vector<Record*> places, std::size_t records)
      : runtime_(runtime),
        places_(std::move(places)),
        room_(1 + records / places_.size()),
        held_(places_.size() * room_),
        sizes_(places_.size()) {}

  void add(std::size_t bucket, const Record& record) {
    held_[bucket * room_ + sizes_[bucket]] = record;
    if (++sizes_[bucket] == room_) send(bucket);
  }

  void send_all() {
    for (std::size_t bucket = 0; bucket < places_.size(); ++bucket) send(bucket);
  }

 private:
  void send(std::size_t bucket) {
    places_[bucket] = std::copy_n(&held_[bucket * room_], sizes_[bucket], places_[bucket]);
    sizes_[bucket] = 0;
    tend(runtime_);
  }

  const Runtime& runtime_;
  std::vector<Record*> places_;
  std::size_t room_;
  std::vector<Record> held_;
  std::vector<std::size_t> sizes_;
};

}  // namespace coexec::sort
