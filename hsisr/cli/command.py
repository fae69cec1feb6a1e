"""What all commands do beyond Typer's own."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from hsisr.core.errors import UsageError

REMEDIES = {
    "--variable": "name the reference's with --reference-variable",
    "--bands": "join them, as in --bands 1-30,42",
}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated option that takes one value, of which Typer would keep the last."""
        given = Counter(self.make_parser(ctx).parse_args(args=list(args))[2])
        for option, count in given.items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", True)):
                name = option.opts[0]
                remedy = REMEDIES.get(name, "give it once")
                raise UsageError(f"{name} takes one value, and was given {count} times; {remedy}.")
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Show the help, without the names of Python's types beside flags and arguments."""
        for parameter in self.get_params(ctx):
            if getattr(parameter, "is_flag", True):  # Arguments lack the attribute.
                vars(parameter)["display_type"] = lambda ctx: None
        super().format_help(ctx, formatter)
