import numpy as np
import pytest

from tcvrp_env import Instance
from tcvrp_env.dispatch import City
from tcvrp_env.generators.cities import random_city


@pytest.fixture(scope="session")
def town():
    return random_city(np.random.default_rng(3))


@pytest.fixture(scope="session")
def city(town):
    return City(town, orders_per_wave=15)


@pytest.fixture(scope="session")
def line():
    """Two places, 10 and 20 minutes from the depot, whose windows open at 08:00 and at 10:00."""
    return Instance(
        [[0, 0], [10, 0], [20, 0]],
        demand=1,
        early=[360, 480, 600],
        late=[780, 570, 720],
        service=5,
        capacity=3,
        clock_times=True,
    )
