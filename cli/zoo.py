"""`e2e-track zoo`."""

import click

from deeptrack_e2e.runtime.registry import DEFAULT, manifest


@click.command()
def zoo() -> None:
    """List the shipped models."""
    for name, entry in manifest().items():
        click.secho(f"{name} (the default)" if name == DEFAULT else name, bold=True)
        low, high = entry["valid_range"]["diameter_px"]
        click.echo(f"  {entry['description']}")
        click.echo(f"  Diameters: {low:g} to {high:g} px")
        for scene, scores in entry["scores"].items():
            click.echo(
                f"  On {scene}: " + ", ".join(f"{figure} {value:g}" for figure, value in scores.items())
            )
        click.echo(f"  Recipe: {entry['recipe']}")
