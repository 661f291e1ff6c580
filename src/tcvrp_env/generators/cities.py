"""Road-like cities for dispatch in waves. Times are whole seconds from the depot's opening."""

import numpy as np

from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance

_HOUR = 3600.0


def random_city(rng: np.random.Generator) -> Instance:
    """Towns and countryside with a depot among them or far off, and one shop's habits."""
    size = int(rng.integers(200, 401))
    coords = _places(rng, size)
    times = _road_times(rng, coords)
    early, late = _windows(rng, size)
    stops = np.exp(rng.uniform(np.log(12), np.log(40)))  # that fill a vehicle
    spread, service = rng.uniform(0.3, 0.7), rng.uniform(300, 850)
    return Instance(
        coords,
        np.append(0, np.ceil(6 * rng.lognormal(-(spread**2) / 2, spread, size)).clip(max=6 * 8)),
        np.append(0, early),
        np.append(late.max() + rng.uniform(0.5, 3) * _HOUR // 60 * 60, late),
        np.append(0, np.ceil(service * rng.lognormal(-0.06, 0.35, size) / 60) * 60),
        capacity=round(6.5 * stops),
        durations=times,
        name="generated city",
    )


def _places(rng: np.random.Generator, size: int) -> Array:
    """(1 + size, 2) in kilometres, the depot first."""
    radius, towns = np.exp(rng.uniform(np.log(6), np.log(50))), rng.integers(3, 60)
    centres = rng.normal(size=(towns, 2)) * radius * rng.uniform(0.4, 0.8, 2)
    shares = rng.dirichlet(np.full(towns, rng.uniform(0.5, 2)))
    widths = rng.uniform(0.5, 1.5, towns) * (0.4 + 4 * np.sqrt(shares))
    town, is_rural = rng.choice(towns, size, p=shares), rng.random(size) < rng.uniform(0, 0.25)
    scatter = np.where(is_rural, radius / 3, widths[town])
    places = centres[town] + rng.normal(size=(size, 2)) * scatter[:, None]
    angle, way = rng.uniform(0, 2 * np.pi), rng.uniform(0, 35)
    return np.vstack([places.mean(axis=0) + way * np.array([np.cos(angle), np.sin(angle)]), places])


def _road_times(rng: np.random.Generator, coords: Array) -> Array:
    """Long legs are faster, some districts are slower, and each street takes a while to leave."""
    waves = rng.normal(size=(2, 6)) / 6  # per kilometre: rivers and ring roads bend the map
    bent = coords + np.sin(coords @ waves + rng.uniform(0, 7, 6)) @ rng.normal(size=(6, 2)) * 0.7
    x, y = bent.T
    # A power below 1 keeps the triangle inequality.
    times = rng.uniform(120, 190) * np.hypot(x[:, None] - x, y[:, None] - y) ** 0.8
    leaving, entering = rng.exponential(25, (2, len(coords)))
    whole: Array = np.ceil(times + leaving[:, None] + entering)
    return whole


def _windows(rng: np.random.Generator, size: int) -> tuple[Array, Array]:
    """Slots that open each hour, and some long windows that open early."""
    first, slots = rng.uniform(1, 3.5), rng.integers(5, 9)
    widths = rng.choice([1.0, 2.0, 3.0, 4.0], slots, p=[0.1, 0.65, 0.2, 0.05])
    popularity = rng.dirichlet(8 * np.exp(-rng.uniform(0, 0.4) * np.arange(slots)))
    slot = rng.choice(slots, size, p=popularity)
    is_long = rng.random(size) < rng.uniform(0, 0.5)
    early = first + np.where(is_long, rng.choice(rng.uniform(0, 3, 2), size), slot)
    late = early + np.where(is_long, rng.uniform(4, 7), widths[slot])
    return (early * _HOUR // 300 * 300, late * _HOUR // 300 * 300)
