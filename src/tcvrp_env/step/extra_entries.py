"""The observation's fixed entries that only some instances need."""

from collections.abc import Callable

import numpy as np

from tcvrp_env.problem.batch import ROW, Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.records import Record
from tcvrp_env.step.episodes import is_required, own_prize
from tcvrp_env.step.normalising import bounded, kind_entry, relative
from tcvrp_env.step.observation import NO_DEADLINE, Layout, Observation


def extra_entries(batch: Batch, all_params: Array, layout: Layout) -> Observation:
    """Those of the layout, (instances, ...)."""
    if not layout.entries:
        return {}
    params: Record = all_params.view(np.recarray)[:, None]
    rows = batch.all_rows.swapaxes(0, 1)
    is_customer = np.arange(rows.shape[-1]) >= layout.depots
    padding = np.zeros((len(batch), layout.kinds - batch.fleets.shape[1]), batch.fleets.dtype)
    fleets = np.concatenate([batch.fleets, padding], 1).view(np.recarray)
    exists = fleets.count[..., None] > 0

    def load(amounts: Array) -> Array:
        return np.minimum(amounts / params.capacity, NO_DEADLINE)

    ends = (rows[ROW.target] > 0, rows[ROW.origin] > 0)
    depots = np.stack([fleets.start, fleets.end], -1)[..., None]
    recipes: dict[str, Callable[[], Array]] = {
        "pickup": lambda: load(rows[ROW.pickup]),
        "prize": lambda: relative(own_prize(rows[ROW.prize]), params.scale) * is_customer,
        "optional": lambda: ~is_required(params, rows[ROW.prize]) & is_customer,
        "release": lambda: bounded(rows[ROW.release], params.horizon, 0.0, NO_DEADLINE),
        "shipment": lambda: np.stack([*ends, load(abs(rows[ROW.shipped]))], -1),
        "partner": lambda: rows[ROW.origin] + rows[ROW.target],
        "fleet": lambda: np.stack(kind_entry(params, fleets), -1) * exists,
        "fleet_depots": lambda: (depots == np.arange(layout.depots)) & exists[..., None],
    }
    return {
        key: recipe().astype(np.int64 if key == "partner" else np.float32)
        for key, recipe in recipes.items()
        if key in layout.entries
    }
