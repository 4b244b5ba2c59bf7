"""The entry point of the command. It imports the rest only after Ctrl-C is handled."""


def _import_and_run() -> None:
    import gc

    gc.disable()  # Importing makes many objects and no garbage. `run_command` enables the collector again.
    from irquery.commands.main import run_command

    run_command()


def main() -> None:
    try:
        from irquery.commands.signals import run_with_handlers

        run_with_handlers(_import_and_run)
    except KeyboardInterrupt:  # It came before the handlers were installed.
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
