import pytest

from hybridopt.reports.repeating import as_flag, repeat_command, shell_line


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        ("R&D.csv", '"R&D.csv"'),
        ("strength>=45", '"strength>=45"'),
        ("C:\\my runs\\", '"C:\\my runs\\\\"'),
        ("", '""'),
        ("D:\\数据\\mix-1.xlsx", "D:\\数据\\mix-1.xlsx"),
    ],
)
def test_windows_gets_quotes_around_what_its_shell_would_act_on(word, typed):
    assert shell_line(["hybridopt", word], windows=True) == f"hybridopt {typed}"


@pytest.mark.parametrize(
    ("name", "value", "typed"),
    [
        ("test_size", "0.2", "--test-size 0.2"),
        ("transpose", "true", "--transpose"),
        ("cut", "false", "--no-cut"),
        ("optimizer", None, "--opt"),
        ("settings", None, "--set"),
        ("next_steps", "true", "--next"),
    ],
)
def test_the_terminal_writes_options_as_flags(name, value, typed):
    assert as_flag(name, value) == typed


def test_a_command_has_a_flag_for_each_value():
    options = {"target": ["a", "true"], "cut": False, "seed": 0, "jobs": None, "settings": {"opt.x": "1"}}
    line = "hybridopt combine d.csv --target a --target true --no-cut --seed 0 --set opt.x=1"
    assert repeat_command(["combine", "d.csv"], options) == line
