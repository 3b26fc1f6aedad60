#include "ops/common/provenance.hpp"

#include "ir/extract.hpp"

namespace reprise::ops {

Expr under_views(Expr x) { return {x.builder(), ir::under_views(x.builder().program(), x.value())}; }

bool follows_shapes(Expr x) {
  const ir::Program& program = x.builder().program();
  bool reads_data = false;
  ir::cone_of(program, {x.value()}, [&](ir::Value value) {
    reads_data = reads_data || program[value].op == ir::Op::input || program[value].op == ir::Op::kept;
    return reads_data || program[value].is_constant;
  });
  return !reads_data && !x.is_constant();
}

}  // namespace reprise::ops
