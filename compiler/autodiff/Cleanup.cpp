#include "compiler/autodiff/Cleanup.h"

#include "compiler/autodiff/Nest.h"
#include "compiler/autodiff/Overlap.h"
#include "compiler/autodiff/Partials.h"
#include "compiler/transforms/Passes.h"
#include "dialects/diff/DiffOps.h"
#include "dialects/tile/DeadValues.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilec::autodiff {

/// Whether `reader` may run after `writer`, within one run of `scope`.
static bool mayFollow(Operation *reader, Operation *writer, Block *scope) {
  for (Operation *own = reader;; own = own->getParentOp()) {
    Operation *other = own->getBlock()->findAncestorOpInBlock(*writer);
    if (other &&
        (other->isBeforeInBlock(own) ||
         (other == own && isa<LoopLikeOpInterface, tile::GridOp>(own))))
      return true;
    if (own->getBlock() == scope)
      return false;
  }
}

static bool maySee(Operation *reader, Operation *writer, Value storage,
                   ArrayRef<tile::StoreOp> overwrites) {
  auto hides = [&](tile::StoreOp overwrite) {
    Operation *launch = getLaunch(overwrite);
    Block *block = launch->getBlock();
    Operation *read = block->findAncestorOpInBlock(*reader),
              *written = block->findAncestorOpInBlock(*writer);
    return tile::getStorage(overwrite.getMemory()) == storage && read &&
           launch->isBeforeInBlock(read) &&
           (!written || written->isBeforeInBlock(launch) ||
            !mayFollow(reader, writer, block));
  };
  return mayFollow(reader, writer, storage.getParentBlock()) &&
         llvm::none_of(overwrites, hides);
}

void removeUnneeded(func::FuncOp kernel, ArrayRef<tile::StoreOp> overwrites) {
  tile::removeDeadValues(
      kernel.front(), [&](Operation *op, tile::IsLive isLive) {
        if (!isa<tile::StoreOp, tile::AtomicOp>(op))
          return !isa<tile::GridOp>(op);
        Value storage =
            tile::getStorage(cast<tile::AccessOpInterface>(op).getMemory());
        return !storage.getDefiningOp<tile::ScratchOp>() ||
               llvm::any_of(listAccesses(storage), [&](Operation *reader) {
                 return !isa<tile::StoreOp>(reader) && isLive(reader) &&
                        maySee(reader, op, storage, overwrites);
               });
      });
}

void sinkIntoBranch(tile::LoadOp load) {
  Operation *user = load->use_empty() ? nullptr : *load->user_begin();
  auto branch = dyn_cast_if_present<scf::IfOp>(
      user ? load->getBlock()->findAncestorOpInBlock(*user) : nullptr);
  if (branch && getLaunch(load) && !readsChangingMemory(load) &&
      llvm::all_of(load->getUsers(), [&](Operation *each) {
        return branch.getThenRegion().isAncestor(each->getParentRegion());
      }))
    load->moveBefore(&branch.thenBlock()->front());
}

void simplify(func::FuncOp kernel) {
  removeUnneeded(kernel);
  PassManager pm = PassManager::on<func::FuncOp>(kernel.getContext());
  pm.enableVerifier(false);
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
  pm.addPass(createFuseAccumulators());
  (void)pm.run(kernel);
  removeUnneeded(kernel);
}

void dropEffects(Operation *clone) {
  clone->walk([](Operation *op) {
    if (isa<tile::AtomicOp>(op))
      op->getResult(0).replaceAllUsesWith(
          TileBuilder(op).zero(op->getResult(0).getType()));
    if (isa<tile::StoreOp, tile::AtomicOp, tile::WaitOp, tile::AssertOp,
            tile::PrintOp>(op))
      op->erase();
  });
}

void retireDeclarations(Operation *root, bool isLast) {
  auto retire = [&](auto op) {
    if (isLast || op.getOrder() == 1) {
      op.replaceAllUsesWith(op.getValue());
      op.erase();
    } else if (op.getOrder() > 1) {
      op.setOrder(op.getOrder() - 1);
    }
  };
  root->walk([&](diff::DeclareOp op) { retire(op); });
  root->walk([&](diff::HoldOp op) { retire(op); });
}

LogicalResult refuseMissing(func::FuncOp kernel) {
  SmallVector<diff::MissingOp> missing = collect<diff::MissingOp>(kernel);
  if (!missing.empty())
    emitRefusal(missing.front().getLoc(), missing.front().getReason());
  return success(missing.empty());
}

} // namespace tilec::autodiff
