"""What the keys and sections of a VRPLIB file mean. Beyond the classic ones, they are PyVRP's."""

import numpy as np

from tcvrp_env.files.contents import Contents
from tcvrp_env.files.shipments import pair_shipments
from tcvrp_env.files.text import TextFile
from tcvrp_env.files.vrplib_syntax import Document

_NODE_SECTIONS = {  # and their columns, as `Instance` names them
    "DEMAND_SECTION": ("demand",),
    "LINEHAUL_SECTION": ("demand",),
    "BACKHAUL_SECTION": ("pickup",),
    "TIME_WINDOW_SECTION": ("early", "late"),
    "SERVICE_TIME_SECTION": ("service",),
    "RELEASE_TIME_SECTION": ("release",),
    "PRIZE_SECTION": ("prize",),
    "PICKUP_AND_DELIVERY_SECTION": ("demand", "early", "late", "service", "from", "to"),
}
_NODE_KEYS = {"SERVICE_TIME": "service", "RELEASE_TIME": "release"}  # for every customer
_VEHICLE_KEYS = {  # as `Vehicle` names them; each is a key for all, or a section
    "CAPACITY": "capacity",
    "VEHICLES_DEPOT": "start",
    "VEHICLES_MAX_DISTANCE": "max_distance",
    "VEHICLES_MAX_DURATION": "max_duration",
    "VEHICLES_FIXED_COST": "fixed_cost",
    "VEHICLES_UNIT_DISTANCE_COST": "distance_cost",
}
_KNOWN = {
    *("NAME", "COMMENT", "TYPE", "DIMENSION", "VEHICLES", "DISTANCE", "DEPOT_SECTION", "SCALE"),
    *("EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT", "EDGE_WEIGHT_SECTION"),
    *("NODE_COORD_TYPE", "NODE_COORD_SECTION", "DISPLAY_DATA_TYPE", "DISPLAY_DATA_SECTION"),
    *_NODE_SECTIONS,
    *_NODE_KEYS,
    *_VEHICLE_KEYS,
    *(f"{key}_SECTION" for key in _VEHICLE_KEYS),
}
_WEIGHT_TYPES = ("EUC_2D", "EXACT_2D", "FLOOR_2D", "EXPLICIT")
_WINDOWS = "TIME_WINDOW_SECTION"
_TYPES = {  # and the sections without which the file must have been cut short
    **dict.fromkeys(("VRP", "CVRP", "ACVRP", "DCVRP", "OVRP", "MDVRP", "HFVRP"), ()),
    **dict.fromkeys(("VRPTW", "CVRPTW", "ACVRPTW", "OVRPTW", "MDVRPTW", "HFVRPTW"), (_WINDOWS,)),
    **dict.fromkeys(("VRPB", "VRPSPD", "VRPMPD"), ("BACKHAUL_SECTION",)),
    "VRPBTW": ("BACKHAUL_SECTION", _WINDOWS),
    "PCVRP": ("PRIZE_SECTION",),
    "PCVRPTW": ("PRIZE_SECTION", _WINDOWS),
    "PDPTW": ("PICKUP_AND_DELIVERY_SECTION",),
}


def read_vrplib(file: TextFile) -> Contents:
    document = Document(file)
    if unknown := [key for key in document.entries if key not in _KNOWN]:
        message = f"{', '.join(unknown)}: not modelled here, so a plan would not respect it"
        raise document.error(unknown[0], message)
    problem = document.choice("TYPE", _TYPES)
    for section in _TYPES.get(problem, ()):
        document.required(section)
    contents = Contents(
        name=document.entries["NAME"].value if "NAME" in document else file.path.stem,
        ids=[str(node) for node in range(1, document.nodes + 1)],
        depots=document.depots(),
        pickups_last=problem.startswith("VRPB"),
        vehicles=document.sizes.get("VEHICLES"),
    )
    _read_places(document, contents)
    _read_nodes(document, contents)
    _read_fleet(document, contents)
    if problem.startswith("OVRP"):
        contents.fleet["end"] = None
    return contents


def _read_places(document: Document, contents: Contents) -> None:
    weight_type = document.choice("EDGE_WEIGHT_TYPE", _WEIGHT_TYPES)
    # LKH-3 multiplies lengths by SCALE before it makes them whole.
    scale = document.number("SCALE") if "SCALE" in document else 1
    if weight_type == "FLOOR_2D":
        if scale != 10:
            raise document.error("EDGE_WEIGHT_TYPE", "FLOOR_2D is supported only with SCALE : 10")
        contents.rounding = "dimacs"
    elif scale != 1 and "EDGE_WEIGHT_SECTION" in document:
        raise document.error("SCALE", "SCALE is supported only with coordinates")
    if weight_type == "EXPLICIT" or "EDGE_WEIGHT_SECTION" in document:
        contents.distances = document.weights()
    else:
        document.required("NODE_COORD_SECTION")
    for section in ("DISPLAY_DATA_SECTION", "NODE_COORD_SECTION"):
        if section in document:
            contents.columns["coords"], contents.lines["coords"] = document.table(section, 2)


def _read_nodes(document: Document, contents: Contents) -> None:
    columns, sources = contents.columns, dict[str, str]()
    for section, names in _NODE_SECTIONS.items():
        if section in document:
            table, lines = document.table(section, len(names))
            for name, values in zip(names, table.T, strict=True):
                if sources.setdefault(name, section) != section:
                    document.refuse_both(sources[name], section)
                columns[name], contents.lines[name] = values, lines
    if "demand" not in columns:
        document.required("DEMAND_SECTION")
    for key, name in _NODE_KEYS.items():
        if key in document and name not in columns:
            columns[name] = np.full(document.nodes, document.number(key))
            columns[name][contents.depots] = 0
            contents.lines[name] = [document.entries[key].line] * document.nodes
    if "prize" in columns:
        columns["prize"][columns["prize"] == 0] = np.inf  # such a customer must be served
    if "from" in columns:
        partners = np.column_stack([columns.pop("from"), columns.pop("to")])
        pair_shipments(document.file, contents, partners)


def _read_fleet(document: Document, contents: Contents) -> None:
    fleet = contents.fleet
    for key, name in _VEHICLE_KEYS.items():
        document.refuse_both(key, section := f"{key}_SECTION")
        if key in document:
            fleet[name] = document.number(key)
        elif section in document:
            document.required("VEHICLES")
            fleet[name] = document.table(section, 1, "VEHICLES")[0][:, 0].tolist()
    if "DISTANCE" in document:
        name = _distance_limit(document, contents)
        fleet[name] = np.minimum(fleet.get(name, np.inf), document.number("DISTANCE")).tolist()
    if "start" in fleet:
        fleet["start"] = fleet["end"] = _depot_ranks(document, contents)
    elif len(contents.depots) > 1:
        document.required("VEHICLES_DEPOT_SECTION")


def _distance_limit(document: Document, contents: Contents) -> str:
    """The classic files count service times towards DISTANCE, which makes it a duration."""
    if not np.any(contents.columns.get("service", 0)):
        return "max_distance"
    if "late" in contents.columns:
        remedy = "write VEHICLES_MAX_DISTANCE or VEHICLES_MAX_DURATION instead"
        raise document.error("DISTANCE", f"DISTANCE may or may not count service: {remedy}")
    return "max_duration"


def _depot_ranks(document: Document, contents: Contents) -> int | list[int]:
    """The vehicles' depots as rows of the instance, which puts the depots first."""
    ranks = {depot + 1: rank for rank, depot in enumerate(contents.depots)}
    starts = contents.fleet["start"]
    for node in sorted(set(np.atleast_1d(starts).tolist()) - ranks.keys()):
        key = next(key for key in document.entries if key.startswith("VEHICLES_DEPOT"))
        raise document.error(key, f"{key} has node {node:g}, which is not in DEPOT_SECTION")
    return [ranks[node] for node in starts] if isinstance(starts, list) else ranks[starts]
