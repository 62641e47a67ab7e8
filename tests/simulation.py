"""Running the simulator in this process."""

from kofn.simulator import runner, scenario


def simulated(folder, text):
    """The results of the one run that a scenario's text describes."""
    (folder / "scenario.toml").write_text(text)
    _, (only,) = scenario.load(folder / "scenario.toml")
    return runner.simulate(only, str(folder / "net"))
