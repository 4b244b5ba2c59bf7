"""Print the command reference, from each command's --help."""

import click

from irquery.commands.main import COMMANDS, cli

INTRO = """# Commands

`make reference` writes this page from each command's `--help`. What the commands share is in
[Asking questions](queries.md).
"""


def main():
    root = click.Context(cli, info_name="irquery", terminal_width=100, help_option_names=["-h", "--help"])
    print(INTRO, "```text", cli.get_help(root), "```", sep="\n")
    for name in COMMANDS:
        command = cli.get_command(root, name)
        print(f"\n## {name}\n", "```text", command.get_help(click.Context(command, root, name)), "```", sep="\n")


if __name__ == "__main__":
    main()
