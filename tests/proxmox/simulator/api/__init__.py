"""The API's handlers. Importing a module registers its routes."""

from . import config, create, listing, move, power, resources, snapshots, storage

__all__ = ["config", "create", "listing", "move", "power", "resources", "snapshots", "storage"]
