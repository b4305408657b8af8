from typing import Annotated

import typer

from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.user_code import CodeOption, import_user_code


@command("warm-up")
def warm_up_command(
    pipeline: Annotated[
        str | None,
        typer.Argument(
            metavar="[DIR]", help="A pipeline to tag with. Default: train any preset."
        ),
    ] = None,
    code: CodeOption = None,
) -> None:
    """Compile ahead of time, as when building an image."""
    from spacy_ga_ensemble.api.warm_up import warm_up

    import_user_code(code)
    print(f"The machine code is in {' and '.join(map(str, warm_up(pipeline)))}")
