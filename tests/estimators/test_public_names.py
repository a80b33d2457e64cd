import ast
import inspect

import qpsvm


def test_type_checkers_see_the_names_that_exist():
    imports = [
        node
        for node in ast.walk(ast.parse(inspect.getsource(qpsvm)))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("qpsvm.")
    ]
    seen = {node.names[0].asname: node.module.removeprefix("qpsvm.") for node in imports}
    assert seen == qpsvm._MODULE_OF
