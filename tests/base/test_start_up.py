from inspan.cli.main import _COMMANDS


def test_each_commands_module_can_be_the_first_to_load(cli):
    """The other tests mostly fork their commands with every module loaded, which would hide an import circle."""
    cli.warm = False
    for command in {module: name for name, (module, _) in _COMMANDS.items()}.values():
        assert cli(*command.split(), "--help").out.startswith(f"Usage: inspan {command}")
