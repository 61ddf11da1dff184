import numpy as np
import pytest

from mammo_export.optimizers import optimizer
from mammo_export.optimizers.annealing import Annealing
from mammo_export.optimizers.baselines import RandomSearch, TreeParzen
from mammo_export.optimizers.grey_wolf import MODIFICATIONS, GreyWolves
from mammo_export.optimizers.optimizer import Problem, search
from mammo_export.optimizers.sso import SimplifiedSwarm
from mammo_export.optimizers.table import OPTIMIZERS

NUMBERS = [(1, 512), (1, 99)] * 3 + [(1, 99)]
SUBSETS = [(0, 1)] * 60
ANSWERS = {len(NUMBERS): (209, 70, 393, 15, 417, 2, 47), len(SUBSETS): np.arange(60) % 3 == 0}
START = [10, 20, 40, 20, 100, 20, 50]
CASES = {
    **{name: (build, NUMBERS) for name, build in OPTIMIZERS.items()},
    **{f"{name} on subsets": (OPTIMIZERS[name], SUBSETS) for name in ("sso", "gwo", "mgwo")},
    **{f"gwo with {name}": (lambda task, name=name: GreyWolves(task, [name]), NUMBERS) for name in MODIFICATIONS},
    "improved annealing": (lambda task: Annealing(task, temperature=0.5), SUBSETS),
    "plain annealing": (lambda task: Annealing(task, counts=(20, 20), temperature=0.5), SUBSETS),
}


def closeness(point):
    spans = np.array(NUMBERS)[:, 1] if len(point) == len(NUMBERS) else 1
    return -float((((point.astype(int) - ANSWERS[len(point)]) / spans) ** 2).sum())


def best_found(build, problem):
    searcher, best = build(problem), -np.inf
    for _ in range(problem.trials):
        point = searcher.ask()
        assert ((point >= problem.low) & (point <= problem.high)).all()
        searcher.tell(fitness := closeness(point))
        best = max(best, fitness)
    return best


@pytest.mark.parametrize(("build", "bounds"), CASES.values(), ids=CASES)
def test_the_contract(build, bounds, tmp_path, monkeypatch):
    """Bounded, better than random search, seeded, resumable, and the same with idle workers trying ahead."""
    problems = [Problem(bounds, 60 if build is TreeParzen else 300, seed) for seed in range(8)]
    found, drawn = (np.mean([best_found(each, problem) for problem in problems]) for each in (build, RandomSearch))
    assert found > 0.9 * drawn or build is RandomSearch

    def scores(seed, trials, log, fitness=closeness):
        return [score for _, score in search(build(Problem(bounds, 30, seed)), fitness, trials, tmp_path / log)]

    tried = []

    def counted(point):
        tried.append(point)
        return closeness(point)

    straight = scores(0, 30, "straight")
    scores(0, 12, "resumed", counted)
    assert scores(0, 30, "resumed", counted) == straight != scores(1, 30, "other")
    assert len(tried) <= 30
    monkeypatch.setattr(optimizer, "idle_cores", lambda: 3)
    assert scores(0, 30, "ahead") == straight


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_search_starts_where_it_is_told(name):
    assert OPTIMIZERS[name](Problem(NUMBERS, 10, 0, start=START)).ask().tolist() == START


def test_ssos_update_rule_follows_the_papers_tables():
    swarm = SimplifiedSwarm(Problem([(0, 10**9)] * 20000, 6, 0, population=2))
    points = []
    for fitness in (2, 1, 0, 0, 0, 0):
        points.append(swarm.ask())
        swarm.tell(fitness)
    leader, own_best, moved = points[0], points[1], points[3]
    assert (moved == leader).mean() == pytest.approx(0.2, abs=0.01)
    assert (moved == own_best).mean() == pytest.approx(0.4 + 0.1, abs=0.01)  # its best is still its current
    fresh = (moved != leader) & (moved != own_best)
    assert (points[5] == moved)[fresh].mean() == pytest.approx(0.1, abs=0.02)


def test_opposition_tries_each_first_wolfs_opposite():
    pack, points = GreyWolves(Problem(SUBSETS, 100, 0), ["opposition"]), []
    for _ in range(10):
        points.append(pack.ask())
        pack.tell(0)
    assert (np.add(points[:5], points[5:]) == 1).all()


@pytest.mark.parametrize("counts", [(10, 40), (25, 25)])
def test_annealing_keeps_its_count(counts, tmp_path):
    history = search(Annealing(Problem(SUBSETS, 200, 0), counts=counts), closeness, 200, tmp_path / "log")
    assert all(counts[0] <= mask.sum() <= counts[1] for mask, _ in history)
