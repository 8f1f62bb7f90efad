include "dialects/tilegpu/Interfaces.td"

def TargetAttr : AttrInterface<"TargetAttr", [TileGPU_Gpu]> {
  let cppNamespace = "::tilec";
  let description = [{ How the IR names a `Target`. }];
  let methods = [InterfaceMethod<"", "const ::tilec::Target &", "getTarget">];
}
