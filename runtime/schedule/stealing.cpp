#include "runtime/schedule/stealing.hpp"

namespace coexec::detail {

bool repays_moving(const SideModel& device, const SideModel& cpu, Range chunks, double passes) {
  return passes * cpu.seconds(chunks) / cpu.servers() >=
         move_margin * device.offer().move_toll * device.move_seconds(chunks);
}

std::size_t worth_stealing(std::span<const SideModel> sides, std::size_t side, std::size_t victim,
                           Range left, double now, double passes) {
  const SideModel& thief = sides[side];
  const SideModel& owner = sides[victim];
  const bool front = victim == cpu_side;
  if (front && !repays_moving(thief, owner, front_of(left, 1), passes)) return 0;
  // Nothing is known until something is tried, but not with the workers' last chunks.
  const std::size_t trial = !front || left.size() > owner.servers() ? 1 : 0;
  if (!thief.known()) return trial;
  if (!front && !owner.known()) return left.size() > 1 || owner.finish({}, now) == now ? 1 : 0;

  // Calling caches back from a device costs about as much as a launch there.
  const double start = now + (front ? 0 : owner.fixed());
  const std::size_t sure = largest_count(left.size(), [&](std::size_t count) {
    const Range taken = front ? front_of(left, count) : back_of(left, count);
    if (front && !repays_moving(thief, owner, taken, passes)) return false;
    // The last chunk taken is the one in doubt, so the owner's time includes it.
    const std::size_t kept = left.size() - count + 1;
    // Workers stand aside for moves, whoever has the chunks.
    const double aside = front ? thief.offer().move_toll * thief.move_seconds(taken)
                               : (side == cpu_side ? -owner.offer().move_toll : 0) *
                                     owner.move_seconds(front_of(left, kept));
    return start + thief.launch_seconds(taken) <
           aside + owner.finish(front ? back_of(left, kept) : front_of(left, kept), now);
  });
  // Early in a first pass the owner may have met only cheap items.
  const bool early = !owner.familiar(left) && 8 * owner.chunks_done() < left.size();
  return sure == 0 && front && early ? trial : sure;
}

}  // namespace coexec::detail
