import warnings

import gputime
import pytest
import torch
from gputime import region

from tests.python.common import counts, python
from tests.python.models import DEVICE, build

pytestmark = pytest.mark.filterwarnings("ignore::gputime.GputimeWarning")


def graphs_of(function, *arguments, **options):
    """The operations of each graph that three calls compile, and the last result."""
    graphs = []

    def backend(graph, inputs):
        graphs.append([str(node.target) for node in graph.graph.nodes if "call" in node.op])
        return graph

    torch.compiler.reset()
    compiled = torch.compile(function, backend=backend, **options)
    for _ in range(3):
        result = compiled(*arguments)
    return graphs, result.tolist()


def plain(x):
    for _ in range(3):
        x = x.sin() + 1
    return x


def with_blocks(x):
    for index in range(3):
        with gputime.region(f"turn {index}", work=x.numel(), unit="items"), region("inner"):
            x = x.sin() + 1
    return x


@region("turn", gputime.HOST)
def turn(x):
    return x.sin() + 1


@region("all")
def with_decorators(x):
    for _ in range(3):
        x = turn(x)
    return x


MADE_BEFORE = region("made before")


def with_a_kept_region(x):
    for _ in range(3):
        with MADE_BEFORE:
            x = x.sin() + 1
    return x


@pytest.mark.parametrize("function", [with_blocks, with_decorators, with_a_kept_region])
def test_regions_change_no_graph(function):
    x = torch.ones(4, device=DEVICE)
    assert graphs_of(function, x, fullgraph=True) == graphs_of(plain, x, fullgraph=True)
    assert counts() == {}


def test_the_programs_own_graph_break_inside_a_region_stays_one():
    def broken(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    def timed(x):
        with region("around"):
            x = x.sin()
            torch._dynamo.graph_break()
            return x.cos()

    x = torch.ones(4, device=DEVICE)
    assert graphs_of(timed, x) == graphs_of(broken, x) == graphs_of(region("outer")(broken), x)


def test_many_decorated_functions_are_all_compiled():
    torch.compiler.reset()
    for power in range(12):
        scope: dict[str, object] = {}
        exec(f"def f(x): return x ** {power}", scope)
        function = region("f")(scope["f"])  # type: ignore[type-var]
        torch.compile(function, backend="eager", fullgraph=True)(torch.ones(2, device=DEVICE))


def test_a_region_around_a_compiled_function_is_measured():
    timed = region("compiled")(torch.compile(plain, backend="eager"))
    timed(torch.ones(4, device=DEVICE))
    assert counts() == {"compiled": 1}


def test_watch_changes_no_graph():
    model, loss_of = build("llama")
    with warnings.catch_warnings(), torch.no_grad():
        unwatched = graphs_of(loss_of, model)
        with gputime.torch.watch(model):
            assert graphs_of(loss_of, model) == unwatched


@pytest.mark.parametrize("imports", ["gputime, torch", "torch._dynamo, gputime"])
def test_it_warns_once_whichever_is_imported_first(imports):
    source = f"""
        import warnings, {imports}
        warnings.simplefilter("always", gputime.GputimeWarning)
        @torch.compile(backend="eager", fullgraph=True)
        def f(x):
            with gputime.region("a"), gputime.region("b"):
                return x + 1
        f(torch.ones(2)), f(torch.ones(2, 2))
    """
    assert python(source).stderr.count("gputime does not measure") == 1
