include "dialects/tile/Base.td"

def Diff_Dialect : Dialect {
  let name = "diff";
  let cppNamespace = "::tilec::diff";
  let summary = "What differentiation must know beyond a kernel's values";
  let description = [{
    Only a kernel that is built to be differentiated has these ops, and the last
    differentiation leaves none. An op's `order` says which one it is meant for:
    1 is the next. To the others it is its first operand.
  }];
}

class Diff_Op<string mnemonic, list<Trait> traits = []>
    : Op<Diff_Dialect, mnemonic, traits # [Pure]>;

def Diff_DeclareOp : Diff_Op<"declare", [Elementwise, SameOperandsAndResultType]> {
  let summary = "Has the value of one operand, and the derivative of the other";
  let arguments = (ins Tile_Value:$value, Tile_Value:$surrogate, I64Attr:$order);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$value `as` $surrogate `order` $order attr-dict `:` type($result)";
}

def Diff_HoldOp : Diff_Op<"hold", [Elementwise, SameOperandsAndResultType]> {
  let summary = "Counts as a constant; with an order of 0, to every differentiation";
  let arguments = (ins Tile_Value:$value, I64Attr:$order);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$value `order` $order attr-dict `:` type($result)";
}

def Diff_MissingOp : Diff_Op<"missing"> {
  let summary = "A value that cannot be had, which is an error only if it is needed";
  let arguments = (ins StrAttr:$reason);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$reason attr-dict `:` type($result)";
}

def Diff_DerivativeOp : Diff_Op<"derivative", [SameOperandsAndResultType]> {
  let summary = "The derivative of its body, a function of each element, at a point";
  let description = [{
    To the ops in the body, this is the next differentiation. It is expanded
    before anything else sees the kernel.
  }];
  let arguments = (ins Tile_Value:$point);
  let results = (outs Tile_Value:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$point `:` type($result) $body attr-dict";
}

def Diff_YieldOp : Diff_Op<"yield", [Terminator, HasParent<"DerivativeOp">]> {
  let summary = "Gives the function's value";
  let arguments = (ins Tile_Value:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}
