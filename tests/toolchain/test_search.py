import numpy as np
import pytest

from mammo_export.search import optimizer
from mammo_export.search.annealing import Annealing
from mammo_export.search.baselines import RandomSearch, TreeParzen
from mammo_export.search.optimizer import search
from mammo_export.search.sso import SimplifiedSwarm

BOUNDS = [(1, 512), (1, 99)] * 3 + [(1, 99)]
LOW, HIGH = np.array(BOUNDS).T
START = [10, 20, 40, 20, 100, 20, 50]
OPTIMIZERS = {
    "sso": lambda seed: SimplifiedSwarm(BOUNDS, 5, seed, START),
    "random": lambda seed: RandomSearch(BOUNDS, seed, START),
    "tpe": lambda seed: TreeParzen(BOUNDS, seed, START),
}


def closeness(point):
    return -float((((point - (209, 70, 393, 15, 417, 2, 47)) / HIGH) ** 2).sum())


def test_sso_stays_in_bounds_and_beats_random_search(tmp_path):
    swarm, random = [], []
    for seed in range(20):
        history = search(SimplifiedSwarm(BOUNDS, 5, seed), closeness, 55, tmp_path / f"{seed}.json")
        assert all((point >= LOW).all() and (point <= HIGH).all() for point, _ in history)
        swarm.append(max(score for _, score in history))
        random.append(max(map(closeness, np.random.default_rng(seed).integers(LOW, HIGH + 1, (55, 7)))))
    assert np.mean(swarm) > 0.7 * np.mean(random)


@pytest.mark.parametrize("build", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_an_optimizer_starts_where_told_keeps_its_bounds_and_resumes(build, tmp_path):
    tried = []

    def counted(point):
        tried.append(point)
        return closeness(point)

    search(build(0), counted, 12, tmp_path / "log.json")
    resumed = search(build(0), counted, 30, tmp_path / "log.json")
    straight = search(build(0), closeness, 30, tmp_path / "straight.json")
    assert len(tried) == 30
    assert tried[0].tolist() == START
    assert ((tried >= LOW) & (tried <= HIGH)).all()
    assert [score for _, score in resumed] == [score for _, score in straight]
    assert search(build(1), closeness, 3, tmp_path / "other.json")[2][1] != straight[2][1]


@pytest.mark.parametrize("build", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_trying_ahead_on_idle_workers_changes_no_result(build, tmp_path, monkeypatch):
    alone = search(build(0), closeness, 25, tmp_path / "alone.json")
    monkeypatch.setattr(optimizer, "idle_cores", lambda: 3)
    ahead = search(build(0), closeness, 25, tmp_path / "ahead.json")
    assert [score for _, score in ahead] == [score for _, score in alone]


def test_the_update_rule_follows_the_papers_tables():
    swarm = SimplifiedSwarm([(0, 10**9)] * 20000, 2, 0)
    points = []
    for fitness in (2, 1, 0, 0, 0, 0):
        points.append(swarm.ask())
        swarm.tell(fitness)
    leader, own_best, moved = points[0], points[1], points[3]
    assert (moved == leader).mean() == pytest.approx(0.2, abs=0.01)
    assert (moved == own_best).mean() == pytest.approx(0.4 + 0.1, abs=0.01)  # its best is still its current
    fresh = (moved != leader) & (moved != own_best)
    assert (points[5] == moved)[fresh].mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("counts", [(10, 40), (25, 25)])
def test_annealing_keeps_its_count_resumes_and_beats_random_subsets(counts, tmp_path):
    def matches(mask):
        return float((mask == (np.arange(104) % 5 == 0)).sum())

    annealed, drawn = [], []
    for seed in range(5):
        search(Annealing(range(104), counts, seed), matches, 30, tmp_path / f"{seed}.json")
        history = search(Annealing(range(104), counts, seed), matches, 400, tmp_path / f"{seed}.json")
        assert all(counts[0] <= mask.sum() <= counts[1] and matches(mask) == score for mask, score in history)
        annealed.append(max(score for _, score in history))
        rng = np.random.default_rng(seed)
        drawn.append(max(matches(rng.permutation(104) < rng.integers(*counts, endpoint=True)) for _ in range(400)))
    assert np.mean(annealed) > np.mean(drawn)
