"""Builds the assets' links to the explorer. They use HTTP, since browsers follow no `file:` link from a page."""

from urllib.parse import urlsplit

import dagster as dg

from corpus_assets.explorer.address import HOST, RELEASED, explorer_address
from corpus_assets.recipe.model import Recipe


def explorer_link(recipe: Recipe, release: str = RELEASED, page: str = "") -> dg.MetadataValue:
    return dg.MetadataValue.url(f"{explorer_address()}/{recipe.name}/{release}/{page}")


def linked_port(instance: dg.DagsterInstance, recipe: Recipe) -> int | None:
    """Return the port on loopback that the `report` link of the recipe's last build names, if there is one."""
    event = instance.get_latest_materialization_event(dg.AssetKey([recipe.name, "verification_report"]))
    link = event.asset_materialization.metadata.get("report") if event and event.asset_materialization else None
    address = urlsplit(str(link.value if link else ""))
    return address.port if address.hostname == HOST else None
