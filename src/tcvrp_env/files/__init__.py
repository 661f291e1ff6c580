"""Instances in, plans in and out."""

from tcvrp_env.files.instances import read, read_folder
from tcvrp_env.files.plan_reading import read_plan, read_plan_settings, read_routes_and_vehicles
from tcvrp_env.files.plan_writing import check_plan_path, write_plan
from tcvrp_env.files.progress import judge_plan
from tcvrp_env.files.sheet import SHEET_OPTIONS
from tcvrp_env.files.text import FileWarning

__all__ = [
    "SHEET_OPTIONS",
    "FileWarning",
    "check_plan_path",
    "judge_plan",
    "read",
    "read_folder",
    "read_plan",
    "read_plan_settings",
    "read_routes_and_vehicles",
    "write_plan",
]
