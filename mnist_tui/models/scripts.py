"""What a statement in a user's file does, as far as its text shows. Nothing here runs any code.

People define a model in the same file that downloads data, trains, plots and saves.
"""

import ast
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

# Each is matched against a call as it is written, such as `torch.save`.
TRAINS = re.compile(r".*\.backward|\w*[tT]rainer\.fit")
SAVES = re.compile(r".*\.(save\w*|dump|export|to_csv)")
ALWAYS_DOWNLOADS = re.compile(r"(.*\.)?(load_data|load_dataset|fetch_openml|urlretrieve)")
READS_DATA = re.compile(r"(.*\.)?(\w*MNIST|CIFAR10+|ImageFolder|read_csv|loadtxt|genfromtxt)")

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]),
)

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Loop = ast.For | ast.While


def is_local(place: str) -> bool:
    """Whether a file or folder is the user's, and no part of a library."""
    is_library = any(Path(place).is_relative_to(each) for each in _LIBRARIES)
    is_installed = bool({"site-packages", "dist-packages"} & set(Path(place).parts))
    is_made_by_torch = "_remote_module" in place
    return not (is_library or is_installed or is_made_by_torch) and Path(place).exists()


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a statement, less the bodies of what it only defines."""
    yield node
    if not isinstance(node, Definition | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _run_at_once(child)


def calls(statement: ast.stmt, pattern: re.Pattern[str]) -> bool:
    found = (node for node in _run_at_once(statement) if isinstance(node, ast.Call))
    return any(pattern.fullmatch(ast.unparse(call.func)) for call in found)


def work_of(statement: ast.stmt) -> str:
    """Why a statement must not even be started, if it mustn't."""
    if isinstance(statement, Loop | ast.Expr) and calls(statement, TRAINS):
        return "trains"
    if isinstance(statement, ast.Expr) and calls(statement, SAVES):
        return "saves"
    if isinstance(statement, ast.With) and all(work_of(each) == "saves" for each in statement.body):
        return "saves"
    if calls(statement, ALWAYS_DOWNLOADS):
        return "downloads"
    return ""


def names_set_by(statement: ast.stmt) -> set[str]:
    names = set()
    for node in _run_at_once(statement):
        if isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def target_of(statement: ast.stmt) -> str:
    """What an assignment sets, such as `config['width']`. Empty for any other statement."""
    match statement:
        case ast.Assign(targets=[target]) | ast.AugAssign(target) | ast.AnnAssign(target):
            return ast.unparse(target)
    return ""


def mentions(statement: ast.stmt, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in _run_at_once(statement))


def is_main_guard(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If) or statement.orelse:
        return False
    return ast.unparse(statement.test) == "__name__ == '__main__'"


class _Quietener(ast.NodeTransformer):
    """Datasets are read only if they are here already, and no plot waits to be closed."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if ast.unparse(node.func) in ("plt.show", "pyplot.show"):
            return ast.copy_location(ast.Constant(None), node)
        for keyword in node.keywords:
            if keyword.arg == "download":
                keyword.value = ast.copy_location(ast.Constant(value=False), keyword.value)
        return node


def statements_of(source: bytes, path: str) -> list[ast.stmt]:
    """Those at the top level. Each imported name gets its own, so that it can fail alone."""
    statements: list[ast.stmt] = []
    for node in _Quietener().visit(ast.parse(source, path)).body:
        if isinstance(node, ast.ImportFrom):
            imports = (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
            statements += (ast.copy_location(each, node) for each in imports)
        elif isinstance(node, ast.Import):
            statements += (ast.copy_location(ast.Import([name]), node) for name in node.names)
        else:
            statements.append(node)
    return statements
