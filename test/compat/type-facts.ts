// Flattens a package's declarations into facts, such as `status()<0>.percent can be number`, so that two can be compared.
// Plain assignability will not do: it counts a new method of a store, or a new state of a node, as a break.
import ts from "typescript";

export interface TypeFacts {
  /** What a program may rely on: each member, each kind of value that it takes, and what is optional or always there. */
  readonly offered: Set<string>;
  /** The parameters and members that a program must supply, each with the path of what holds it. */
  readonly demanded: Map<string, string>;
}

/** Who makes the value. For an exported type it may be either. */
type Maker = "program" | "library" | "either";

/** A program gets these from `connect`, and only passes them on. */
const OPAQUE_ARGUMENTS = new Set(["Target", "Store"]);
const MAX_DEPTH = 9;
const OTHER: Record<Maker, Maker> = { program: "library", library: "program", either: "either" };

export function typeFactsOf(program: ts.Program, entry: string): TypeFacts {
  const checker = program.getTypeChecker();
  const facts: TypeFacts = { offered: new Set(), demanded: new Map() };

  const isForeign = ({ symbol }: ts.Type) =>
    symbol?.declarations?.some((declaration) =>
      /\/node_modules\/(typescript|@types)\//.test(declaration.getSourceFile().fileName),
    ) && !symbol.name.startsWith("__");

  function visit(type: ts.Type, path: string, maker: Maker, parents: ts.Type[]): void {
    const kinds = type.isUnion() ? type.types : [type];
    const mayBeAbsent = kinds.some(({ flags }) => flags & (ts.TypeFlags.Undefined | ts.TypeFlags.Null));
    if (maker === "library" && !mayBeAbsent) facts.offered.add(`${path} is always there`);
    for (const kind of kinds) {
      // A result that can no longer be undefined breaks nothing.
      if (maker !== "program" && kind.flags & ts.TypeFlags.Undefined) continue;
      visitKind(kind, path, maker, parents);
    }
  }

  function visitKind(type: ts.Type, path: string, maker: Maker, parents: ts.Type[]): void {
    if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) {
      return void facts.offered.add(`${path} can be ${checker.typeToString(type)}`);
    }
    if (parents.includes(type) || parents.length > MAX_DEPTH) return;
    if (maker === "program" && OPAQUE_ARGUMENTS.has(type.symbol?.name)) return;
    const inside = [...parents, type];

    if (checker.isArrayType(type) || checker.isTupleType(type) || isForeign(type)) {
      const name = type.symbol?.name.replace("Readonly", "") ?? "Array";
      facts.offered.add(`${path} can be ${name}`);
      const parts = (type as ts.TypeReference).target ? checker.getTypeArguments(type as ts.TypeReference) : [];
      if (name !== "Uint8Array") parts.forEach((part, index) => visit(part, `${path}<${index}>`, maker, inside));
      return;
    }

    facts.offered.add(`${path} can be an object`);
    for (const signature of [...type.getCallSignatures(), ...type.getConstructSignatures()]) {
      signature.parameters.forEach((parameter, index) => {
        const isOptional = checker.isOptionalParameter(parameter.valueDeclaration as ts.ParameterDeclaration);
        if (maker === "library" && !isOptional) facts.demanded.set(`${path}(${index})`, path);
        visit(checker.getTypeOfSymbol(parameter), `${path}(${index})`, OTHER[maker], inside);
      });
      visit(signature.getReturnType(), `${path}()`, maker, inside);
    }
    for (const member of type.getProperties()) {
      const modifiers = member.valueDeclaration ? ts.getCombinedModifierFlags(member.valueDeclaration) : 0;
      if (modifiers & ts.ModifierFlags.Private || /^(#|__@|prototype$)/.test(member.name)) continue;
      const isOptional = member.flags & ts.SymbolFlags.Optional;
      if (maker === "program" && !isOptional) facts.demanded.set(`${path}.${member.name}`, path);
      visit(checker.getTypeOfSymbol(member), `${path}.${member.name}`, maker, inside);
    }
  }

  for (const exported of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))) {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    if (symbol.flags & ts.SymbolFlags.Type)
      visit(checker.getDeclaredTypeOfSymbol(symbol), `type ${exported.name}`, "either", []);
    // A constant's type is its value, which may change. The program in scenarios/ checks those that may not.
    if (symbol.flags & ts.SymbolFlags.Variable && /^[A-Z_]+$/.test(exported.name)) facts.offered.add(exported.name);
    else if (symbol.flags & ts.SymbolFlags.Value) visit(checker.getTypeOfSymbol(symbol), exported.name, "library", []);
  }
  return facts;
}
