"""Print the command reference, from each command's --help. An option that several commands share is listed once."""

from collections import Counter

import click

from irquery.commands.main import COMMANDS, cli

WIDTH = 100
INTRO = """# Commands

`make reference` writes this page from each command's `--help`."""


def block(title, text):
    return f"\n## {title}\n\n```text\n{text.rstrip()}\n```"


def options_text(records):
    formatter = click.HelpFormatter(width=WIDTH)
    with formatter.section("Options"):
        formatter.write_dl(records)
    return formatter.getvalue()


def main():
    root = click.Context(cli, info_name="irquery", terminal_width=WIDTH, help_option_names=[])
    contexts = [click.Context(cli.get_command(root, name), root, name) for name in COMMANDS]
    options = {each: list(filter(None, (p.get_help_record(each) for p in each.command.params))) for each in contexts}
    uses = Counter(record for records in options.values() for record in records)
    print(INTRO)
    for context, records in options.items():
        text = context.get_help().partition("\nOptions:")[0]
        if own := [record for record in records if uses[record] < 3]:
            text += f"\n{options_text(own)}"
        shared = [name.split(", ")[-1].split()[0] for name, help_text in records if uses[name, help_text] >= 3]
        if "--op" in shared:
            shared[shared.index("--nodes") : shared.index("--match") + 1] = ["the selectors"]
        print(block(context.info_name, f"{text}\n{click.wrap_text('Shared: ' + ', '.join(shared), WIDTH)}"))
    print(block("Shared options", options_text([record for record, count in uses.items() if count >= 3])))


if __name__ == "__main__":
    main()
