"""`e2e-track zoo`."""

import click

from deeptrack_e2e.zoo import DEFAULT, manifest


@click.command()
def zoo() -> None:
    """List the shipped models."""
    for name, card in manifest().items():
        click.secho(f"{name} (the default)" if name == DEFAULT else name, bold=True)
        low, high = card["valid_range"]["diameter_px"]
        click.echo(f"  {card['description']}")
        click.echo(f"  Diameters: {low:g} to {high:g} px")
        for scene, scores in card["scores"].items():
            click.echo(
                f"  On {scene}: " + ", ".join(f"{figure} {value:g}" for figure, value in scores.items())
            )
        click.echo(f"  Recipe: {card['recipe']}")
