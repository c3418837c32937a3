"""Telling a script from a file of definitions, and finding the lines that its model needs.

People define a model in the file that also downloads data, trains and saves. Importing that
would do it all again. Nothing here runs any code.
"""

import ast
import re
import symtable
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

# Each is matched against the last name of a call, such as `save` in `torch.save(...)`.
TRAINS = re.compile(r"backward|step|fit")
WRITES = re.compile(
    r"save(z|z_compressed|txt|fig|_file|_image)?|dump|export|to_csv|write_(text|bytes)"
    r"|SummaryWriter"
)
READS_OR_WAITS = re.compile(
    r"DataLoader|ImageFolder|\w*MNIST|CIFAR10+|load_data(set)?|fetch_openml|read_csv|show|input"
)
# What sets up Python or PyTorch binds no name, and yet the model may depend on it.
SETS_UP = re.compile(r"sys\.path\b.*|os\.environ\b.*|torch\.(set_|backends).*|[\w.]*seed\w*")

Function = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """Every node that runs with a statement. The body of a function that it defines does not."""
    if not isinstance(node, Function | ast.Lambda):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _run_at_once(child)


def _last_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def _first_name(node: ast.expr) -> str:
    """`config` in `config.layers[0].append`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _trains(call: ast.Call) -> bool:
    name = _last_name(call)
    is_given_work = bool(call.args or call.keywords)  # unlike `model.train()`
    return bool(TRAINS.fullmatch(name)) or ("train" in name.lower() and is_given_work)


def _writes(call: ast.Call) -> bool:
    if _last_name(call) != "open":
        return bool(WRITES.fullmatch(_last_name(call)))
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    modes = (str(each.value) for each in given if isinstance(each, ast.Constant))
    return any(re.fullmatch(r"[wax][bt+]*", mode) for mode in modes)


def _reads_or_waits(call: ast.Call) -> bool:
    may_download = any(keyword.arg == "download" for keyword in call.keywords)
    return may_download or bool(READS_OR_WAITS.fullmatch(_last_name(call)))


def _globals_in(node: ast.AST) -> list[symtable.Symbol]:
    found = []
    scopes = [symtable.symtable(ast.unparse(node), "script", "exec")]
    for scope in scopes:
        found += [symbol for symbol in scope.get_symbols() if symbol.is_global()]
        scopes += scope.get_children()
    return found


def _is_main_guard(node: ast.stmt) -> bool:
    if not isinstance(node, ast.If) or node.orelse:
        return False
    return ast.unparse(node.test) in ("__name__ == '__main__'", "'__main__' == __name__")


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """`from data import loader, WIDTH` as two imports, since a model may need only one."""
    if not isinstance(node, ast.ImportFrom):
        return [node]
    imports = (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
    return [ast.copy_location(each, node) for each in imports]


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement at the top level of a file."""

    node: ast.stmt
    file: "SourceFile"

    @cached_property
    def calls(self) -> list[ast.Call]:
        """Its own calls, and those of the functions in this file that they lead to."""
        found = _calls_in([self.node])
        for call in found:
            for function in self.file.functions.get(_last_name(call), []):
                found += [each for each in _calls_in(function.body) if each not in found]
        return found

    @cached_property
    def trains(self) -> bool:
        return any(map(_trains, self.calls))

    @cached_property
    def is_harmful(self) -> bool:
        return self.trains or any(map(_writes, self.calls))

    @cached_property
    def uses(self) -> set[str]:
        node = self.node
        if isinstance(node, ast.ClassDef):
            node = self.file.without_idle_methods(node)
        return {symbol.get_name() for symbol in _globals_in(node) if symbol.is_referenced()}

    @cached_property
    def binds(self) -> set[str]:
        symbols = _globals_in(self.node)
        for name in set(map(_last_name, self.calls)):
            for function in self.file.functions.get(name, []):
                symbols += [each for each in _globals_in(function) if each.is_declared_global()]
        return {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}

    @cached_property
    def changes(self) -> set[str]:
        """The names that it binds, or alters as `args.width = 8` and `parser.add_argument()` do."""
        altered = set()
        for node in _run_at_once(self.node):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                if isinstance(node.value.func, ast.Attribute):
                    altered.add(_first_name(node.value.func))
            elif isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is ast.Store:
                altered.add(_first_name(node))
        return self.binds | (altered - self.file.imported)

    @property
    def sets_up(self) -> bool:
        match self.node:
            case ast.Expr(value=ast.Call(func=subject)) | ast.Assign(targets=[subject]):
                return bool(SETS_UP.fullmatch(ast.unparse(subject)))
            case ast.ImportFrom(module=module, names=[alias]):
                return module == "__future__" or alias.name == "*"
        return False


def _calls_in(nodes: Iterable[ast.stmt]) -> list[ast.Call]:
    return [each for node in nodes for each in _run_at_once(node) if isinstance(each, ast.Call)]


class SourceFile:
    def __init__(self, tree: ast.Module) -> None:
        nodes = [node for node in tree.body if not _is_main_guard(node)]
        self.statements = [Statement(each, self) for node in nodes for each in _one_name_each(node)]
        self.imported = {
            (alias.asname or alias.name).partition(".")[0]
            for node in ast.walk(tree)
            if isinstance(node, Import)
            for alias in node.names
        }
        self.functions: dict[str, list[Function]] = {}  # by the name that calls them
        self._called_by_methods = {"forward"}
        for node in ast.walk(tree):
            if isinstance(node, Function):
                self.functions.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.ClassDef):
                self._note_methods(node)

    def _note_methods(self, owner: ast.ClassDef) -> None:
        for method in owner.body:
            if not isinstance(method, Function):
                continue
            if method.name == "__init__":
                self.functions.setdefault(owner.name, []).append(method)
            if not any(map(_trains, _calls_in(method.body))):
                named = (each for each in ast.walk(method) if isinstance(each, ast.Attribute))
                self._called_by_methods.update(each.attr for each in named)

    def without_idle_methods(self, node: ast.ClassDef) -> ast.ClassDef:
        """A class less the methods that only its script calls, which may use the script's data."""

        def is_idle(member: ast.stmt) -> bool:
            if not isinstance(member, Function) or member.name.startswith("__"):
                return False
            return member.name not in self._called_by_methods

        pruned = ast.parse(ast.unparse(node)).body[0]
        assert isinstance(pruned, ast.ClassDef)
        pruned.body = [member for member in pruned.body if not is_idle(member)] or [ast.Pass()]
        return pruned

    @property
    def is_script(self) -> bool:
        """Whether importing it would train, write, fetch a dataset or wait for the user."""
        return any(
            each.is_harmful or any(map(_reads_or_waits, each.calls)) for each in self.statements
        )

    def needed_for(self, wanted: set[str]) -> list[Statement]:
        """The statements that give these names their values, up to where the script trains."""
        usable = [each for each in self.statements if not each.is_harmful]
        early = [each for each in self._before_training(wanted) if not each.is_harmful]
        needed = [each for each in early if each.sets_up]
        names = [*wanted, *(name for each in needed for name in each.uses)]
        for name in names:
            is_bound_early = any(name in each.binds for each in early)
            for each in early if is_bound_early else usable:
                if name in each.changes and each not in needed:
                    needed.append(each)
                    names += each.uses - set(names)
        return [each for each in self.statements if each in needed]

    def _before_training(self, wanted: set[str]) -> list[Statement]:
        """Those before the first that trains, once all that is wanted has been defined."""
        defined = -1
        for name in wanted:
            places = [at for at, each in enumerate(self.statements) if name in each.binds]
            definitions = [at for at in places if hasattr(self.statements[at].node, "name")]
            defined = max([defined, *(definitions or places[:1])])
        training = (at for at, each in enumerate(self.statements) if at > defined and each.trains)
        return self.statements[: next(training, None)]

    def reduced_to(self, needed: list[Statement]) -> ast.Module:
        """The needed statements. Other imports and definitions stay too, but may fail."""
        body: list[ast.stmt] = []
        for each in self.statements:
            if each in needed:
                body.append(each.node)
            elif isinstance(each.node, Import | Function | ast.ClassDef) and not each.is_harmful:
                handler = ast.ExceptHandler(ast.Name("Exception", ast.Load()), None, [ast.Pass()])
                body.append(ast.copy_location(ast.Try([each.node], [handler], [], []), each.node))
        return ast.fix_missing_locations(ast.Module(body, []))

    def asked_of_others(self, statements: list[Statement]) -> set[str]:
        """The names that these statements may take from the files that they import."""
        nodes = [node for each in statements for node in ast.walk(each.node)]
        names: set[str] = set()
        for node in nodes:
            if isinstance(node, ast.ImportFrom):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.Attribute) and _first_name(node) in self.imported:
                names.add(node.attr)
        if "*" in names:
            names.update(name for each in statements for name in each.uses)
        return names
