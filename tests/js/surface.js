// Prints what the package's type declarations promise, one name on each line.
// Options stand under the function that takes them, since a program need not name their type.

import { join } from "node:path";

import ts from "typescript";

const entries = ["node", "workerd", "browser", "worker"].map((name) => [
  name,
  join(import.meta.dirname, `../../host/js/dist/${name}/index.d.ts`),
]);
const options = { strict: true, skipLibCheck: true, target: "esnext", module: "nodenext" };
const program = ts.createProgram(
  entries.map(([, file]) => file),
  ts.convertCompilerOptionsFromJson(options, ".").options,
);
const checker = program.getTypeChecker();
const lines = new Set();

const described = new Set();

const spelled = (type) => checker.typeToString(type, undefined, ts.TypeFormatFlags.NoTruncation);
const isOurs = (symbol) => symbol?.declarations?.some((each) => each.getSourceFile().fileName.includes("/host/js/"));
const callOf = (type) => checker.getNonNullableType(type).getCallSignatures()[0];

function membersOf(type) {
  const members = (type.isUnion() ? type.types : [type]).flatMap((each) => checker.getPropertiesOfType(each));
  const isPublic = (member) => isOurs(member) && !/^(#|__)/.test(member.name);
  return members.filter(isPublic).map((member) => [member.name, checker.getTypeOfSymbol(member)]);
}

/** A class, or an interface such as `Store`, is described once under its own name. */
function describeObject(name, type) {
  const members = membersOf(type);
  const own = type.symbol?.name;
  if (type.isClassOrInterface() && members.some(([member, each]) => callOf(each) && !/^(on|decode)/.test(member))) {
    if (described.has(own)) return;
    described.add(own);
    name = own;
  }
  for (const [member, each] of members) describe(`${name}.${member}`, each);
}

function describe(name, type) {
  const call = callOf(type);
  if (!call) {
    // A list of words may grow.
    if (type.isUnion() && type.types.every((each) => each.isStringLiteral()))
      return type.types.forEach((each) => describe(name, each));
    const isPlain = !membersOf(type).length;
    return lines.add(isPlain ? `${name}: ${spelled(type)}` : name);
  }
  lines.add(`${name}()`);
  call.parameters.forEach((parameter, place) => {
    const each = checker.getNonNullableType(checker.getTypeOfSymbol(parameter));
    describe(`${name}(${place})`, each);
    describeObject(`${name}(${place})`, each);
  });
  // reports.txt has the members of the reports.
  const result = checker.getAwaitedType(call.getReturnType());
  const isReport = result.symbol?.declarations?.[0].getSourceFile().fileName.endsWith("/reports.d.ts");
  if (!isReport) describeObject(`${name}()`, result);
}

for (const [runtime, file] of entries) {
  for (const exported of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))) {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    lines.add(`${runtime} exports ${exported.name}`);
    if (symbol.flags & ts.SymbolFlags.Class) describeObject(exported.name, type);
    else if (symbol.flags & ts.SymbolFlags.Value) describe(exported.name, checker.getTypeOfSymbol(symbol));
  }
}
console.log([...lines].join("\n"));
