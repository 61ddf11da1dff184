import numpy as np
import pytest

from mammo_export.search.optimizer import search
from mammo_export.search.sso import SimplifiedSwarm

BOUNDS = [(1, 512), (1, 99)] * 3 + [(1, 99)]
LOW, HIGH = np.array(BOUNDS).T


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


def test_an_interrupted_search_resumes_to_the_same_end(tmp_path):
    tried = []

    def counted(point):
        tried.append(point)
        return closeness(point)

    search(SimplifiedSwarm(BOUNDS, 5, 0), counted, 12, tmp_path / "log.json")
    resumed = search(SimplifiedSwarm(BOUNDS, 5, 0), counted, 30, tmp_path / "log.json")
    straight = search(SimplifiedSwarm(BOUNDS, 5, 0), closeness, 30, tmp_path / "other.json")
    assert len(tried) == 30
    assert [score for _, score in resumed] == [score for _, score in straight]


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
