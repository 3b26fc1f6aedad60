#pragma once

// <hip/hip_cooperative_groups.h>, with CUDA's reductions and scans. What hipRTC has built in depends on its version, so
// every provider gets this one, under a name that does not clash with it.
#include <reprise/group_primitives.h>

#if defined(__HIP__)
// Not __reprise_..., since a variable whose symbol holds that is not counted as the program's.
#define cooperative_groups __portable_cooperative_groups
#endif

namespace cooperative_groups {

/// Any group.
class thread_group {
 public:
  enum class Kind { grid, block, lanes };

  __device__ explicit thread_group(Kind kind, __reprise::Members members = {}) : kind_{kind}, members_{members} {}

  __device__ unsigned size() const {
    if (kind_ == Kind::lanes) return members_.count();
    return __reprise::threads_in_block() * (kind_ == Kind::grid ? __reprise::blocks_in_grid() : 1);
  }
  __device__ unsigned num_threads() const { return size(); }
  __device__ unsigned thread_rank() const {
    if (kind_ == Kind::lanes) return members_.rank();
    const unsigned block = kind_ == Kind::grid ? __reprise::block_rank_in_grid() : 0;
    return block * __reprise::threads_in_block() + __reprise::rank_in_block();
  }
  __device__ bool is_valid() const { return kind_ != Kind::grid || __reprise::is_cooperative(); }
  __device__ void sync() const {
    if (kind_ == Kind::lanes) return members_.wait_for_members();
    if (kind_ == Kind::block) return __syncthreads();
    if (!is_valid()) __reprise::fail("a grid can be synchronised only in a cooperative launch");
    __reprise::wait_for_grid();
  }

  __device__ const __reprise::Members& members() const { return members_; }
  __device__ __reprise::Members tile_members(unsigned size) const {
    if (kind_ == Kind::grid || size == 0 || size > __reprise::kLargestTile || (size & (size - 1)) != 0)
      __reprise::fail("a tile is part of a block, and its size is a power of two that is no larger than a wave");
    return kind_ == Kind::block ? __reprise::Members::tile_of_block(size) : members_.tile_of(size);
  }

 private:
  Kind kind_;
  __reprise::Members members_;
};

class grid_group : public thread_group {
 public:
  __device__ grid_group() : thread_group{Kind::grid} {}
  __device__ static unsigned long long num_blocks() { return __reprise::blocks_in_grid(); }
  __device__ static unsigned long long block_rank() { return __reprise::block_rank_in_grid(); }
  __device__ static dim3 block_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
  __device__ static dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
};

class thread_block : public thread_group {
 public:
  __device__ thread_block() : thread_group{Kind::block} {}
  __device__ static unsigned size() { return __reprise::threads_in_block(); }
  __device__ static unsigned num_threads() { return size(); }
  __device__ static unsigned thread_rank() { return __reprise::rank_in_block(); }
  __device__ static void sync() { __syncthreads(); }
  __device__ static dim3 group_index() { return grid_group::block_index(); }
  __device__ static dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
  __device__ static dim3 group_dim() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
  __device__ static dim3 dim_threads() { return group_dim(); }
};

/// Some lanes of a wave. Shuffles and masks number them by rank.
class coalesced_group : public thread_group {
 public:
  __device__ explicit coalesced_group(__reprise::Members members, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group{Kind::lanes, members}, meta_rank_{meta_rank}, meta_size_{meta_size} {}
  /// This thread's tile of `parent`.
  __device__ coalesced_group(const thread_group& parent, unsigned size) : coalesced_group{parent.tile_members(size)} {
    meta_rank_ = parent.thread_rank() / size;
    meta_size_ = (parent.size() + size - 1) / size;
  }

  __device__ unsigned meta_group_rank() const { return meta_rank_; }
  __device__ unsigned meta_group_size() const { return meta_size_; }

  template <class T>
  __device__ T shfl(T value, unsigned rank) const {
    return members().value_from(rank < size() ? rank : rank % size(), value);
  }
  template <class T>
  __device__ T shfl_up(T value, unsigned distance) const {
    return members().value_from(thread_rank() - distance, value);
  }
  template <class T>
  __device__ T shfl_down(T value, unsigned distance) const {
    return members().value_from(thread_rank() + distance, value);
  }
  template <class T>
  __device__ T shfl_xor(T value, unsigned mask) const {
    return members().value_from(thread_rank() ^ mask, value);
  }

  __device__ unsigned long long ballot(int predicate) const {
    return members().ranks_of(members().lanes_where(predicate != 0));
  }
  __device__ int any(int predicate) const { return members().lanes_where(predicate != 0) != 0; }
  __device__ int all(int predicate) const { return members().lanes_where(predicate == 0) == 0; }
  template <class T>
  __device__ unsigned long long match_any(T value) const {
    return members().ranks_of(members().lanes_matching(value));
  }
  template <class T>
  __device__ unsigned long long match_all(T value, int& are_equal) const {
    are_equal = members().lanes_matching(value) == members().lanes;
    return are_equal != 0 ? __reprise::lanes_below(size()) : 0;
  }

 private:
  unsigned meta_rank_, meta_size_;
};
using tiled_group = coalesced_group;

template <unsigned kSize, class Parent = void>
class thread_block_tile;

template <unsigned kSize>
class thread_block_tile<kSize, void> : public coalesced_group {
  static_assert(kSize > 0 && kSize <= __reprise::kLargestTile && (kSize & (kSize - 1)) == 0,
                "a tile's size is a power of two that is no larger than this chip's wave");

 public:
  __device__ explicit thread_block_tile(const thread_group& parent, unsigned size) : coalesced_group{parent, size} {}
  __device__ static constexpr unsigned size() { return kSize; }
  __device__ static constexpr unsigned num_threads() { return kSize; }
};

template <unsigned kSize, class Parent>
class thread_block_tile : public thread_block_tile<kSize, void> {
 public:
  using thread_block_tile<kSize, void>::thread_block_tile;
};

__device__ inline grid_group this_grid() { return {}; }
__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline thread_block_tile<1> this_thread() { return thread_block_tile<1>{this_thread_block(), 1}; }
__device__ inline coalesced_group coalesced_threads() {
  return coalesced_group{__reprise::Members{__activemask(), __reprise::kWaveSize}};
}

template <unsigned kSize, class Parent>
__device__ thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<kSize, Parent>{parent, kSize};
}
__device__ inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) { return {parent, size}; }

template <class Label>
__device__ coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  const __reprise::Members& members = parent.members();
  if (members.span > __reprise::kWaveSize) __reprise::fail("only a group within one wave can be split by a label");
  const __reprise::Lanes same = members.lanes_matching(label);
  const unsigned leader = __ffsll(same) - 1;
  const __reprise::Lanes leaders = members.lanes_where(leader == members.own_lane());
  return coalesced_group(__reprise::Members{same, members.span}, __popcll(leaders & __reprise::lanes_below(leader)),
                         __popcll(leaders));
}
__device__ inline coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
  return coalesced_group(labeled_partition(parent, predicate).members(), predicate, 2);
}

template <class Group>
__device__ void sync(const Group& group) {
  group.sync();
}
template <class Group>
__device__ unsigned group_size(const Group& group) {
  return group.size();
}
template <class Group>
__device__ unsigned thread_rank(const Group& group) {
  return group.thread_rank();
}
template <class Group>
__device__ bool is_valid(const Group& group) {
  return group.is_valid();
}

#define __REPRISE_GROUP_OPERATION(name, ...)                        \
  template <class T>                                                \
  struct name {                                                     \
    __device__ T operator()(T a, T b) const { return __VA_ARGS__; } \
  };
__REPRISE_GROUP_OPERATION(plus, a + b)
__REPRISE_GROUP_OPERATION(less, b < a ? b : a)
__REPRISE_GROUP_OPERATION(greater, a < b ? b : a)
__REPRISE_GROUP_OPERATION(bit_and, (a & b))
__REPRISE_GROUP_OPERATION(bit_or, a | b)
__REPRISE_GROUP_OPERATION(bit_xor, a ^ b)

template <class T, class Operation = plus<T>>
__device__ T inclusive_scan(const coalesced_group& group, T value, Operation operation = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T before = group.shfl_up(value, distance);
    if (group.thread_rank() >= distance) value = operation(before, value);
  }
  return value;
}
/// The first thread gets T{}, whatever the operation.
template <class T, class Operation = plus<T>>
__device__ T exclusive_scan(const coalesced_group& group, T value, Operation operation = {}) {
  const T before = group.shfl_up(cooperative_groups::inclusive_scan(group, value, operation), 1);
  return group.thread_rank() == 0 ? T{} : before;
}
/// Every thread gets the same bits.
template <class T, class Operation>
__device__ T reduce(const coalesced_group& group, T value, Operation operation) {
  return group.shfl(cooperative_groups::inclusive_scan(group, value, operation), group.size() - 1);
}

}  // namespace cooperative_groups
